"""The cameras of a glTF file's default scene."""

import math
from pathlib import Path

import numpy as np

from viscull._camera import Camera
from viscull._checks import Floats
from viscull.io._cameras.pinhole import Pinhole, Wishes, default_size, focal_share, pose_of
from viscull.io._files import Json
from viscull.io._gltf.document import Document
from viscull.io._gltf.nodes import Nodes


def read_gltf_cameras(path: Path, wishes: Wishes) -> list[Camera]:
    document = Document(path)
    return [
        _camera(document.item("cameras", each.node["camera"]), each.world_from_node, wishes)
        for each in Nodes(document).placed()
        if "camera" in each.node
    ]


def _camera(camera: Json, world_from_camera: Floats, wishes: Wishes) -> Camera:
    lens, pose = camera[camera["type"]], pose_of(world_from_camera)
    near, far = wishes.near or lens["znear"], lens.get("zfar", math.inf)
    if camera["type"] == "perspective":
        aspect, focal = lens.get("aspectRatio") or wishes.aspect, focal_share("yfov", lens["yfov"])
        return Pinhole((focal / aspect, focal), (0.5, 0.5), default_size(aspect)).camera(
            pose, wishes, near, far
        )
    view = np.vstack([np.column_stack(pose), (0, 0, 0, 1)])
    projection = np.diag([1 / lens["xmag"], -1 / lens["ymag"], 1, 1])
    size = wishes.size or default_size(abs(lens["xmag"] / lens["ymag"]))
    return Camera.from_matrices(view, projection, size=size, depth_range=(near, far))
