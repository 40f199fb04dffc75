"""Every kind of camera, reduced to the eight linear functions that the kernels evaluate.

A camera is made every frame, and on vectors this short plain floats are far faster than NumPy.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from viscull._checks import Floats

# The rows, as in cpp/raster/projection.hpp.
X, Y, RIGHT, BOTTOM, NEAR, FAR, W, K = range(8)

# A direction, or a row with its constant. Products take only the first three values.
Vector = Sequence[float]

# Depths within this share of each other tie, so a surface this close to a clipping plane may lie
# on either side of it.
TIE = 1e-5
# Unit vectors that span less volume than this are taken to lie in one plane.
_FLAT = 1e-12

CONSTANT = (0.0, 0.0, 0.0, 1.0)


class Lens(NamedTuple):
    rows: tuple[Vector, ...]  # (8, 4), applied to (point - eye, 1)
    eye: Vector
    forward: Vector
    near_band: float
    size: tuple[int, int]
    parallel: bool
    counter_clockwise: bool


def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


def length(a: Vector) -> float:
    return math.hypot(a[0], a[1], a[2])


def over(a: Vector, divisor: float) -> Vector:
    return tuple([value / divisor for value in a])


def blend(a_times: float, a: Vector, b_times: float, b: Vector) -> Vector:
    return tuple([a_times * p + b_times * q for p, q in zip(a, b, strict=True)])


def handedness(name: str, a: Vector, b: Vector, c: Vector) -> float:
    """The sign of the determinant of three rows, which must not be singular."""
    x, y, z = cross(a, b)
    volume = x * c[0] + y * c[1] + z * c[2]
    if not abs(volume) > _FLAT * length(a) * length(b) * length(c):
        raise ValueError(f"{name} is singular")
    return math.copysign(1, volume)


def depth_planes(forward: Vector, near: float, far: float) -> list[Vector]:
    return [(*forward, -near), CONSTANT if far == math.inf else (*over(forward, -1), far)]


def make_lens(name: str, rows: Sequence[Vector], eye: Vector, size: tuple[int, int]) -> Lens:
    """`rows` are x, y, w, near and far, about the eye and at any scale."""
    parallel = not length(rows[2])
    x, y, w = (over(row, length(rows[2]) or rows[2][3]) for row in rows[:3])
    near, far = (over(row, length(row)) if length(row) else CONSTANT for row in rows[3:])
    sign = handedness(name, x, y, near if parallel else w)
    near_tie = TIE * abs(near[3])
    forward, k = w[:3], tuple(CONSTANT)
    if parallel:
        forward = over(cross(x, y), sign * length(cross(x, y)))
        k = (*over(forward, -1), 0)
        # The near plane may pass through the eye, where a share of the depth is no margin.
        near_tie += 1e-9 * size[1] / length(y)
    right, bottom = blend(size[0], w, -1, x), blend(size[1], w, -1, y)
    near, far = (*near[:3], near[3] + near_tie), (*far[:3], far[3] + TIE * abs(far[3]))
    if not length(x) + length(y) + abs(x[3]) + abs(y[3]) + abs(near[3]) + length(eye) < 1e36:
        raise ValueError(f"{name} is all but singular: its scale or position is out of range")
    rows = x, y, right, bottom, near, far, w, k
    return Lens(rows, tuple(eye), forward, 2 * near_tie, size, parallel, sign > 0)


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
    return make_lens(name, rows.tolist(), eye.tolist(), size)
