"""Back faces, one by one or by cones of normals (Shirman and Abi-Ezzi, 1993)."""

import numpy as np
from numpy.typing import ArrayLike

from viscull import _checks
from viscull._camera import Camera
from viscull._checks import Floats
from viscull.classic._hierarchy import compact_order
from viscull.classic._result import Result
from viscull.classic._volumes import Flags, dot

_CLUSTER = 32
# In radians: more than arccos can lose near 1.
_ANGLE_ROUNDING = 1e-7


class FaceCuller:
    """Keeps the triangles that face the camera, for a renderer that draws no back faces.

    Parameters
    ----------
    vertices, triangles
        (n, 3) positions in the world, and (m, 3) indices into them. A triangle's number is its id.
    clusters
        First drops whole clusters of 32 triangles whose normals all face away. Each such test
        counts as one plane test.
    """

    def __init__(
        self, vertices: ArrayLike, triangles: ArrayLike, *, clusters: bool = False
    ) -> None:
        positions = _checks.floats("vertices", vertices, (None, 3))
        corners = positions[_checks.triangles(triangles, len(positions))]
        self._points = corners[:, 0]
        self._normals = _unit(np.cross(corners[:, 1] - self._points, corners[:, 2] - self._points))
        is_clustered = _checks.flag("clusters", clusters) and len(corners)
        self._cones = _Cones(corners, self._normals) if is_clustered else None

    def cull(self, camera: Camera) -> Result:
        """The triangles whose fronts face the camera, whether or not they are in its frustum."""
        _checks.instance("camera", camera, Camera)
        tried = np.arange(len(self._points))
        groups, tests = np.empty(0, np.intp), 0
        if self._cones:
            may_face = self._cones.may_face(camera)
            tried = np.flatnonzero(may_face[self._cones.cluster_of])
            groups, tests = np.flatnonzero(may_face), len(may_face)
        facing = dot(self._normals[tried], _sight_lines(camera, self._points[tried])) < 0
        return Result(
            ids=tried[facing].astype(np.uint32),
            groups=groups.astype(np.uint32),
            plane_tests=tests + len(tried),
        )


class _Cones:
    def __init__(self, corners: Floats, normals: Floats) -> None:
        # A cluster must be narrow in its normals to be dropped often, and small as well.
        middles = corners.mean(axis=1)
        span = np.ptp(middles, axis=0).max()
        order = compact_order(np.hstack([middles, normals * span]), _CLUSTER)
        self.cluster_of = np.argsort(order) // _CLUSTER
        starts = np.arange(0, len(order), _CLUSTER)

        def most(values: Floats) -> Floats:
            return np.maximum.reduceat(values[order], starts)

        self._centers = (most(corners.max(axis=1)) - most(-corners.min(axis=1))) / 2
        offsets = corners - self._centers[self.cluster_of, None]
        self._radii = most(np.linalg.norm(offsets, axis=2).max(axis=1))
        self._axes = _unit(np.add.reduceat(normals[order], starts))
        self._spreads = most(_angles(normals, self._axes[self.cluster_of])) + _ANGLE_ROUNDING

    def may_face(self, camera: Camera) -> Flags:
        lines = _sight_lines(camera, self._centers)
        widest = np.minimum(_angles(_unit(lines), self._axes) + self._spreads, np.pi)
        least = np.linalg.norm(lines, axis=-1) * np.cos(widest)
        return np.asarray(least <= (0 if camera._lens.parallel else self._radii))


def _sight_lines(camera: Camera, points: Floats) -> Floats:
    return camera.forward if camera._lens.parallel else points - camera.eye


def _unit(vectors: Floats) -> Floats:
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return np.asarray(vectors / np.where(lengths > 0, lengths, 1))


def _angles(a: Floats, b: Floats) -> Floats:
    return np.asarray(np.arccos(dot(a, b).clip(-1, 1)))
