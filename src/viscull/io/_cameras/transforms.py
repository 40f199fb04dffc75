"""The dialects of transforms.json: NeRF's, Instant NGP's, Nerfstudio's and their relatives'."""

import math
import re
from contextlib import suppress
from pathlib import Path

import numpy as np
from PIL import Image

from viscull import _checks
from viscull._camera import Camera
from viscull.io._cameras.pinhole import (
    Distortion,
    Pinhole,
    Wishes,
    default_size,
    focal_share,
    pose_of,
)
from viscull.io._files import Json, parse_json
from viscull.io._references import OutOfReachError, referenced

_PLAIN_MODELS = ("PINHOLE", "SIMPLE_PINHOLE", "RADIAL", "SIMPLE_RADIAL", "OPENCV", "FULL_OPENCV")
_SYNONYMS = {"width": "w", "height": "h", "fx": "fl_x", "fy": "fl_y"}
_FOCAL_KEYS = {"fl_x", "fl_y", "camera_angle_x", "camera_angle_y"}
# Keys that make a camera something other than one pinhole, unless they are zero or false.
_OTHER_LENSES = re.compile(
    r"(is_?)?fisheye\w*|latlong|equirectangular|orthographic|ftheta_p\d|rolling_shutter|skew|xi"
    r"|radial|tangential|(?-i:[KP]\d)|s[xy]?\d"
    r"|(?!distortion_(params|model)$)(\w*distortion\w*|dist|dist_?coef\w*|d)",
    re.IGNORECASE,
)
_OTHER_MODELS = re.compile(
    r"fisheye|equi|pano|ortho|spher|omni|lat_?long|theta|kannala", re.IGNORECASE
)


def read_transforms(path: Path, wishes: Wishes) -> list[Camera]:
    root = parse_json(path.read_bytes())
    if isinstance(root, list):  # the cameras.json of Gaussian splatting
        root = {"frames": root}
    frames = [*root["frames"], *root.get("test_frames", [])]
    shared = _spelt_alike(root)
    # A frame's own focal length or angle takes the place of all of the file's.
    unfocused = {key: value for key, value in shared.items() if key not in _FOCAL_KEYS}
    cameras = []
    for number, frame in enumerate(frames):
        try:
            own = _spelt_alike(frame)
            defaults = unfocused if own.keys() & {"fl_x", "camera_angle_x"} else shared
            known = defaults | own
            if not known.keys() & {"w", "h", "cx", "cy"}:
                known |= _image_size(path, known.get("file_path"))
            cameras.append(_camera(known, wishes))
        except ValueError as error:
            raise ValueError(f"frame {number}: {error}") from error
    return cameras


def _image_size(path: Path, name: object) -> Json:
    """NeRF's own files leave the size to the images, whose names lack their suffix."""
    for suffix in ("", ".png", ".jpg") if isinstance(name, str) else ():
        with suppress(OSError, OutOfReachError, Image.DecompressionBombError):
            if (file := referenced(path, f"{name}{suffix}", allow_outside=False)).is_file():
                with Image.open(file, formats=("PNG", "JPEG")) as image:
                    return {"w": image.width, "h": image.height}
    return {}


def _spelt_alike(given: Json) -> Json:
    known = {_SYNONYMS.get(key, key): value for key, value in given.items() if value is not None}
    for key, value in known.items():
        if re.search("model|type|projection|lens", key, re.IGNORECASE) and _OTHER_MODELS.search(
            str(value)
        ):
            raise ValueError(f"the {key} {value!s:.40} has distortion that is not supported")
        if _OTHER_LENSES.fullmatch(key) and np.any(value):
            raise ValueError(f"{key} is a kind of lens or distortion that is not supported")
    for axis in "xy":
        if f"{axis}_fov" in known:
            known[f"camera_angle_{axis}"] = math.radians(known[f"{axis}_fov"])
    for key in known.keys() & {"intrinsics", "intrinsic_matrix", "K"}:
        matrix = _checks.floats(key, known[key], (3, 3), (4, 4)).tolist()
        (fx, skew, cx), (_, fy, cy) = matrix[0][:3], matrix[1][:3]
        if skew:
            raise ValueError(f"{key} has skew, which is not supported")
        known = {"fl_x": fx, "fl_y": fy, "cx": cx, "cy": cy} | known
    return known


def _camera(frame: Json, wishes: Wishes) -> Camera:
    if str(frame.get("camera_model", "PINHOLE")).upper() not in _PLAIN_MODELS:
        raise ValueError(f"the camera_model {frame['camera_model']} is not supported")
    if "camtoworld" in frame:  # SDFStudio
        pose = pose_of(frame["camtoworld"], looks_along_z=True)
    elif "transform_matrix" not in frame and "position" in frame:
        pose = pose_of(np.column_stack([frame["rotation"], frame["position"]]), looks_along_z=True)
    else:
        pose = pose_of(frame["transform_matrix"])
    return _lens(frame, wishes).camera(pose, wishes)


def _lens(frame: Json, wishes: Wishes) -> Pinhole:
    width = frame.get("w") or 2 * frame.get("cx", 0)
    height = frame.get("h") or 2 * frame.get("cy", 0)
    if bool(width) != bool(height):
        raise ValueError("the image size needs both w and h")
    if wishes.size and not width and "fl_x" in frame and "camera_angle_x" not in frame:
        width, height = wishes.size

    def focal(axis: str, side: float) -> float | None:
        angle = frame.get(f"camera_angle_{axis}")
        if f"fl_{axis}" in frame and (side or angle is None):
            if not side:
                raise ValueError(f"fl_{axis} is in pixels, but the image size (w, h) is missing")
            return float(frame[f"fl_{axis}"] / side)
        return None if angle is None else focal_share(f"camera_angle_{axis}", angle)

    across, down = focal("x", width), focal("y", height)
    if width:
        aspect, size = width / height, (round(width), round(height))
    else:
        aspect = down / across if across and down else wishes.aspect
        size = default_size(aspect)
    if not (across := across or (down and down / aspect)):
        raise ValueError("it has neither a focal length (fl_x) nor an angle (camera_angle_x)")
    center = (
        frame["cx"] / width if "cx" in frame else 0.5,
        frame["cy"] / height if "cy" in frame else 0.5,
    )
    return Pinhole((across, down or across * aspect), center, size, _distortion(frame))


def _distortion(frame: Json) -> Distortion:
    if np.any(listed := frame.get("distortion_params", 0)):
        *radial, p1, p2 = _checks.floats("distortion_params", listed, (6,)).tolist()
        return Distortion(tuple(radial), (), (p1, p2))
    terms = tuple(float(frame.get(f"k{power}", 0)) for power in range(1, 7))
    tangential = float(frame.get("p1", 0)), float(frame.get("p2", 0))
    # Nerfstudio's k4 is a fourth power, and OpenCV's begins a divisor that goes on to k6.
    if "k5" in frame or "k6" in frame:
        return Distortion(terms[:3], terms[3:], tangential)
    return Distortion(terms[:4], (), tangential)
