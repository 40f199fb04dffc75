"""Scenes and cameras as plain arrays, so that ground truth and peers need not rely on viscull."""

import json
import math
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

import viscull as vc


@dataclass(frozen=True, eq=False)
class Lens:
    """A pinhole or parallel camera in OpenCV's axes, with pixel centres at halves."""

    eye: np.ndarray
    rotation: np.ndarray  # its rows are right, down and forward
    focal: tuple  # in pixels; for a parallel camera, pixels per unit
    center: tuple
    size: tuple
    near: float = 0.1
    far: float = math.inf
    parallel: bool = False

    @classmethod
    def toward(cls, eye, forward, *, up=(0, 1, 0), fov_y=60, size=(1920, 1080), **options):
        forward = np.asarray(forward) / np.linalg.norm(forward)
        right = np.cross(forward, up) / np.linalg.norm(np.cross(forward, up))
        focal = size[1] / 2 / math.tan(math.radians(fov_y) / 2)
        options = {"focal": (focal, focal), "center": (size[0] / 2, size[1] / 2)} | options
        rotation = np.array([right, np.cross(forward, right), forward])
        return cls(np.asarray(eye, float), rotation, size=size, **options)

    @cached_property
    def matrices(self):
        """The view, the projection and the depth range that a renderer would have."""
        (fx, fy), (cx, cy), (width, height) = self.focal, self.center, self.size
        shift = -self.rotation @ self.eye
        view = np.vstack([np.column_stack([self.rotation, shift]), (0, 0, 0, 1)])
        projection = np.diag([2 * fx / width, -2 * fy / height, 1, 1])
        projection[:2, 3 if self.parallel else 2] = 2 * cx / width - 1, 1 - 2 * cy / height
        if self.parallel:
            return view, projection, (self.near, min(self.far, 1e30))
        projection[2:, 2:] = [[0, 1], [1, 0]]
        return view, projection, (1 / self.near, 1 / self.far)

    @cached_property
    def camera(self):
        if self.parallel:
            view, projection, depths = self.matrices
            return vc.Camera.from_matrices(view, projection, size=self.size, depth_range=depths)
        (fx, fy), (cx, cy) = self.focal, self.center
        intrinsics = [[fx, 0, cx - 0.5], [0, fy, cy - 0.5], [0, 0, 1]]
        shift = -self.rotation @ self.eye
        return vc.Camera.from_opencv(
            intrinsics, self.rotation, shift, size=self.size, near=self.near, far=self.far
        )


def read_lenses(path):
    root = json.loads(path.read_text())
    poses = [np.array(frame["transform_matrix"]) for frame in root["frames"]]
    focal, center = (root["fl_x"], root["fl_y"]), (root["cx"], root["cy"])
    return [
        Lens(
            pose[:3, 3],
            np.linalg.inv(pose[:3, :3] * (1, -1, -1)),
            focal,
            center,
            (root["w"], root["h"]),
        )
        for pose in poses
    ]


@dataclass(eq=False)
class Model:
    """A mesh, and the transforms of its objects."""

    vertices: np.ndarray
    triangles: np.ndarray
    two_sided: bool | None = False
    opaque: bool = True
    transforms: np.ndarray = field(default_factory=lambda: np.eye(4)[None])
    occluder: bool = True

    def world_corners(self, chosen=slice(None)):
        """(objects, triangles, 3, 3), counter-clockwise from the front."""
        transforms = self.transforms[chosen]
        points = (
            self.vertices @ transforms[:, :3, :3].transpose(0, 2, 1) + transforms[:, None, :3, 3]
        )
        corners = points[:, self.triangles]
        mirrored = np.linalg.det(transforms[:, :3, :3]) < 0
        corners[mirrored] = corners[mirrored, :, ::-1]
        return corners


def build_scene(models):
    scene = vc.Scene()
    for model in models:
        mesh = vc.Mesh(
            model.vertices, model.triangles, two_sided=model.two_sided, opaque=model.opaque
        )
        scene.add(mesh, model.transforms, occluder=model.occluder)
    return scene


@dataclass(eq=False)
class Workload:
    name: str
    models: list
    lenses: list

    @cached_property
    def scene(self):
        return build_scene(self.models)
