"""Every kind of camera, reduced to the eight linear functions that the kernels evaluate."""

import math
from typing import NamedTuple

import numpy as np

from viscull._checks import Floats

# The rows, as in cpp/raster/projection.hpp.
X, Y, RIGHT, BOTTOM, NEAR, FAR, W, K = range(8)

# Depths within this share of each other tie, so a surface this close to a clipping plane may lie
# on either side of it.
_TIE = 1e-5
# Unit vectors that span less volume than this are taken to lie in one plane.
_FLAT = 1e-12

_CONSTANT = np.array([0.0, 0.0, 0.0, 1.0])


class Lens(NamedTuple):
    rows: Floats  # (8, 4), applied to (point - eye, 1)
    eye: Floats
    forward: Floats
    near_band: float
    size: tuple[int, int]
    parallel: bool
    counter_clockwise: bool


def cross(a: Floats, b: Floats) -> Floats:
    # np.cross takes twenty times as long, and a camera is made every frame.
    (ax, ay, az), (bx, by, bz) = a.tolist(), b.tolist()
    return np.array([ay * bz - az * by, az * bx - ax * bz, ax * by - ay * bx])


def length(vector: Floats) -> float:
    return math.hypot(*vector.tolist())


def handedness(name: str, a: Floats, b: Floats, c: Floats) -> float:
    """The sign of the determinant of three rows, which must not be singular."""
    volume = float(cross(a, b) @ c)
    if not abs(volume) > _FLAT * length(a) * length(b) * length(c):
        raise ValueError(f"{name} is singular")
    return math.copysign(1, volume)


def depth_planes(forward: Floats, near: float, far: float) -> Floats:
    return np.array([(*forward, -near), _CONSTANT if far == math.inf else (*-forward, far)])


def make_lens(name: str, image: Floats, planes: Floats, eye: Floats, size: tuple[int, int]) -> Lens:
    """`image` holds the rows x, y and w, and `planes` the near and far ones, about the eye."""
    rows = np.empty((8, 4))
    parallel = not image[2, :3].any()
    rows[[X, Y, W]] = image / (image[2, 3] if parallel else length(image[2, :3]))
    rows[RIGHT] = size[0] * rows[W] - rows[X]
    rows[BOTTOM] = size[1] * rows[W] - rows[Y]
    for row, plane in zip((NEAR, FAR), planes, strict=True):
        scale = length(plane[:3])
        rows[row] = plane / scale if scale else _CONSTANT

    sign = handedness(name, rows[X, :3], rows[Y, :3], rows[NEAR if parallel else W, :3])
    near_tie = _TIE * abs(rows[NEAR, 3])
    if parallel:
        forward = cross(rows[X, :3], rows[Y, :3])
        forward *= sign / length(forward)
        rows[K] = (*-forward, 0)
        # The near plane may pass through the eye, where a share of the depth is no margin.
        near_tie += 1e-9 * size[1] / length(rows[Y, :3])
    else:
        forward = rows[W, :3].copy()
        rows[K] = _CONSTANT
    rows[NEAR, 3] += near_tie
    rows[FAR, 3] += _TIE * abs(rows[FAR, 3])
    return Lens(rows, eye, forward, float(2 * near_tie), size, parallel, sign > 0)


def lens_from_matrices(
    view: Floats, projection: Floats, size: tuple[int, int], depth_range: tuple[float, float]
) -> Lens:
    at_near, at_far = depth_range
    onward = math.copysign(1, at_far - at_near)
    x, y, z, w = projection
    # Combined before the view is applied, so that an infinite far plane cancels exactly.
    rows = np.array(
        [
            (x + w) * size[0] / 2,
            (w - y) * size[1] / 2,
            w,
            (z - at_near * w) * onward,
            (at_far * w - z) * onward,
        ]
    )
    handedness("view", *view[:3])
    eye = np.linalg.solve(view[:3], -view[3])
    rows[:, :3] = rows[:, :3] @ view[:3]

    name = "projection"
    if w[:3].any():
        # The projection may hold an offset of its own, as a stereo eye's does.
        handedness(name, *rows[:3, :3])
        offset = np.linalg.solve(rows[:3, :3], -rows[:3, 3])
        eye += offset
        rows[:, 3] += rows[:, :3] @ offset
        rows[:3, 3] = 0
        if rows[3, 3] == 0:
            raise ValueError("projection is singular: its near plane passes through the eye")
        if not (rows[3, 3] < 0 and rows[3, :3].any()):
            raise ValueError(
                f"projection does not fit depth_range={depth_range}: the near plane would lie "
                "beyond the far one. Reversed depth is (1, 0), and matrices take column vectors"
            )
    elif not w[3] > 0:
        raise ValueError(f"projection is singular: its last row is {w}")
    return make_lens(name, rows[:3], rows[3:], eye, size)
