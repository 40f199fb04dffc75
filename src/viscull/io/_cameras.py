"""Cameras from transforms.json and from glTF."""

import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from viscull import _checks
from viscull._camera import Camera
from viscull._checks import Floats
from viscull._lens import handedness
from viscull._storage import PathLike, as_path, reading
from viscull.io._gltf_document import Document, Json, parse_json

Size = tuple[int, int]

_ROWS, _ASPECT, _NEAR = 1080, 16 / 9, 0.1
_PINHOLE_MODELS = ("PINHOLE", "SIMPLE_PINHOLE", "OPENCV", "RADIAL", "SIMPLE_RADIAL")
_DISTORTIONS = ("k1", "k2", "k3", "k4", "k5", "k6", "p1", "p2", "distortion_params", "is_fisheye")


def load_cameras(
    path: PathLike, *, size: Size | None = None, near: float | None = None
) -> list[Camera]:
    """Reads the cameras of a `transforms.json`, glTF or GLB file.

    Parameters
    ----------
    size
        (width, height) in pixels, in place of the file's. The field of view stays as the file has
        it. A file with no image size gives 1080 rows at its aspect ratio, or else at 16:9.
    near
        The distance of the near plane, in place of the file's, or of 0.1 if it has none.

    Raises
    ------
    FormatError
        If the file cannot be read, or its lenses have distortion.
    """
    file = as_path(path)
    if size is not None:
        size = _checks.size(size)
    if near is not None and not 0 < _checks.number("near", near) < math.inf:
        raise ValueError(f"near must be positive and finite, not {near}")
    with reading(file):
        if file.suffix.lower() in (".gltf", ".glb"):
            return list(_gltf_cameras(file, size, near))
        root = parse_json(file.read_bytes())
        return [
            _frame_camera(_with_defaults(frame, root), size, near or _NEAR)
            for frame in root["frames"]
        ]


def _with_defaults(frame: Json, root: Json) -> Json:
    # A frame's own angle takes the place of the file's focal lengths.
    replaced = ("fl_x", "fl_y", "camera_angle_y") if "camera_angle_x" in frame else ()
    return {key: value for key, value in root.items() if key not in replaced} | frame


def _default_size(aspect: float) -> Size:
    return max(round(_ROWS * aspect), 1), _ROWS


def _pose(world_from_camera: ArrayLike) -> tuple[Floats, Floats]:
    """The rotation and translation into OpenCV's axes, for a camera that looks along its -z."""
    matrix = _checks.floats(
        "a camera's transform", world_from_camera, (4, 4), (3, 4), (16,)
    ).reshape(-1, 4)
    if len(matrix) == 4:
        _checks.affine("a camera's transform", matrix, (4, 4))
    axes = matrix[:3, :3]
    handedness("a camera's transform", *axes.T)
    # A scale on the camera's node does not change its lens.
    rotation = np.linalg.inv(axes / np.linalg.norm(axes, axis=0) * (1, -1, -1))
    return rotation, -rotation @ matrix[:3, 3]


def _frame_camera(frame: Json, size: Size | None, near: float) -> Camera:
    if frame.get("camera_model", "PINHOLE") not in _PINHOLE_MODELS:
        raise ValueError(f"the camera_model {frame['camera_model']} is not supported")
    for key in _DISTORTIONS:
        if np.any(frame.get(key)):
            raise ValueError(
                f"lens distortion ({key}) is not supported; undistort the images first"
            )

    # Everything here is a share of the image's width or height, so that any size can be put in.
    def focal(axis: str, side: float) -> float | None:
        angle = frame.get(f"camera_angle_{axis}")
        if f"fl_{axis}" in frame and (side or angle is None):
            if not side:
                raise ValueError(f"fl_{axis} is in pixels, but the image size (w, h) is missing")
            return float(frame[f"fl_{axis}"] / side)
        return None if angle is None else _focal_share(f"camera_angle_{axis}", angle)

    width = frame.get("w") or frame.get("width") or 2 * frame.get("cx", 0)
    height = frame.get("h") or frame.get("height") or 2 * frame.get("cy", 0)
    if bool(width) != bool(height):
        raise ValueError("the image size needs both w and h")
    if size and not width and "fl_x" in frame and "camera_angle_x" not in frame:
        width, height = size
    across, down = focal("x", width), focal("y", height)
    if width and height:
        aspect, size = width / height, size or (round(width), round(height))
    else:
        aspect = down / across if across and down else size[0] / size[1] if size else _ASPECT
        size = size or _default_size(aspect)
    across = across or (down and down / aspect)
    if not across:
        raise ValueError("a frame has neither a focal length (fl_x) nor an angle (camera_angle_x)")
    center = (
        frame["cx"] / width if "cx" in frame else 0.5,
        frame["cy"] / height if "cy" in frame else 0.5,
    )
    intrinsics = _intrinsics((across, down or across * aspect), center, size)
    return Camera.from_opencv(intrinsics, *_pose(frame["transform_matrix"]), size=size, near=near)


def _focal_share(name: str, angle: float) -> float:
    if not 0 < angle < math.pi:
        raise ValueError(f"{name} must be in radians, between 0 and pi, not {angle}")
    return 0.5 / math.tan(angle / 2)


def _intrinsics(focal: tuple[float, float], center: tuple[float, float], size: Size) -> Floats:
    """OpenCV's K, from shares of the image's width and height."""
    width, height = size
    return np.array(
        [
            (focal[0] * width, 0, center[0] * width - 0.5),
            (0, focal[1] * height, center[1] * height - 0.5),
            (0, 0, 1),
        ]
    )


def _gltf_cameras(path: Path, size: Size | None, near: float | None) -> Iterator[Camera]:
    document = Document(path)
    for placed in document.placed_nodes():
        if "camera" not in placed.node:
            continue
        camera = document.item("cameras", placed.node["camera"])
        lens = camera[camera["type"]]
        rotation, translation = _pose(placed.world_from_node)
        first, last = near or lens["znear"], lens.get("zfar", math.inf)
        if camera["type"] == "perspective":
            aspect = lens.get("aspectRatio") or (size[0] / size[1] if size else _ASPECT)
            pixels, focal = size or _default_size(aspect), _focal_share("yfov", lens["yfov"])
            intrinsics = _intrinsics((focal / aspect, focal), (0.5, 0.5), pixels)
            yield Camera.from_opencv(
                intrinsics, rotation, translation, size=pixels, near=first, far=last
            )
        else:
            view = np.vstack([np.column_stack([rotation, translation]), (0, 0, 0, 1)])
            projection = np.diag([1 / lens["xmag"], -1 / lens["ymag"], 1, 1])
            pixels = size or _default_size(abs(lens["xmag"] / lens["ymag"]))
            yield Camera.from_matrices(view, projection, size=pixels, depth_range=(first, last))
