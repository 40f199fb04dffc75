"""The ways to hold a volume against a frustum. Each takes many at once, and counts as a loop would.

Sources: Assarsson and Möller, "Optimized View Frustum Culling Algorithms for Bounding Boxes"
(2000), and the documented behaviour of three.js, Babylon.js and Clay.gl.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from viscull._checks import Floats
from viscull.classic._frustum import BITS, PLANES, Frustum, Masks
from viscull.classic._volumes import Flags, Indices, Volumes, dot

NO_PLANE = -1


class Trial:
    """Some volumes on their way through the tests. A test takes the places of those to try."""

    def __init__(self, frustum: Frustum, volumes: Volumes, nodes: Indices, crossed: Masks) -> None:
        self.frustum, self.volumes, self.nodes = frustum, volumes, nodes
        self.centers = frustum.centers_of(volumes, nodes)
        self.crossed = crossed.copy()  # the planes that each is not known to lie inside
        self.skipped = np.zeros_like(crossed)  # those that are known not to reject it
        self.first_plane: Indices | None = None
        self.is_outside: Flags = np.zeros(len(nodes), bool)
        self.rejected_by = np.full(len(nodes), NO_PLANE)
        self.plane_tests = 0

    def sweep(self, places: Indices, judge: "Judge") -> tuple[Indices, Indices]:
        """Tries each volume's planes in turn. Returns those that one rejects, and which one."""
        untried = self.crossed[places] & ~self.skipped[places]
        rejecter = np.full(len(places), NO_PLANE)
        for turn in range(0 if self.first_plane is None else -1, PLANES):
            chosen: Indices | int = turn
            if self.first_plane is not None and turn < 0:
                chosen = self.first_plane[places]
            due = np.flatnonzero(untried & BITS[chosen])
            planes = chosen if isinstance(chosen, int) else chosen[due]
            distances = self.frustum.distances(self.centers[places[due]], planes)
            outside = judge(self, places[due], planes, distances)
            untried[due] = np.where(outside, 0, untried[due] & ~BITS[planes])
            rejecter[due] = np.where(outside, planes, NO_PLANE)
        return places[rejecter != NO_PLANE], rejecter[rejecter != NO_PLANE]

    def reject(self, places: Indices, planes: Indices | int) -> None:
        self.is_outside[places], self.rejected_by[places] = True, planes

    def left_of(self, places: Indices) -> Indices:
        return places[~self.is_outside[places]]


# Given the distances of some centres from their planes, says which volumes are outside.
Judge = Callable[[Trial, Indices, Indices | int, Floats], Flags]


def _by_reach(
    trial: Trial, places: Indices, planes: Indices | int, distances: Floats, reach: Floats
) -> Flags:
    trial.plane_tests += len(places)
    cleared = np.where(distances >= reach, BITS[planes], np.uint8(0))
    if trial.skipped.any():
        # A plane that the octant test skips is farther off than its opposite.
        is_clear = distances >= trial.volumes._radii[trial.nodes[places]]
        cleared |= trial.skipped[places] & BITS[planes ^ 1] * is_clear
    trial.crossed[places] &= ~cleared
    return distances < -reach


def _p_and_n(trial: Trial, places: Indices, planes: Indices | int, distances: Floats) -> Flags:
    reach = trial.volumes._reach(trial.nodes[places], trial.frustum.normals[planes])
    return _by_reach(trial, places, planes, distances, reach)


def _sphere(trial: Trial, places: Indices, planes: Indices | int, distances: Floats) -> Flags:
    return _by_reach(trial, places, planes, distances, trial.volumes._radii[trial.nodes[places]])


def _center(trial: Trial, places: Indices, planes: Indices | int, distances: Floats) -> Flags:
    trial.plane_tests += len(places)
    return distances < 0


def _corners(trial: Trial, places: Indices, planes: Indices | int, distances: Floats) -> Flags:
    corners = trial.volumes._corners(trial.nodes[places])
    if corners is None:
        return np.zeros(len(places), bool)
    inside = dot(corners, trial.frustum.normals[planes][..., None, :]) >= -distances[:, None]
    outside = ~inside.any(axis=1)
    # The search ends at the first corner that is inside.
    trial.plane_tests += int(np.where(outside, 8, inside.argmax(axis=1) + 1).sum())
    return np.asarray(outside)


def flat(trial: Trial, places: Indices) -> None:
    """Every plane, with no way out before the last."""
    for plane in range(PLANES):
        due = places[(trial.crossed[places] & ~trial.skipped[places] & BITS[plane]) != 0]
        distances = trial.frustum.distances(trial.centers[due], plane)
        trial.reject(due[_p_and_n(trial, due, plane, distances)], plane)


def basic(trial: Trial, places: Indices) -> None:
    """The corners farthest along and against each plane's normal, until a plane rejects it."""
    trial.reject(*trial.sweep(places, _p_and_n))


def babylon(trial: Trial, places: Indices, *, center_first: bool, corners: bool) -> None:
    if center_first:
        places = trial.sweep(places, _center)[0]
    trial.reject(*trial.sweep(places, _sphere))
    if corners:
        trial.reject(*trial.sweep(trial.left_of(places), _corners))


def clay(trial: Trial, places: Indices) -> None:
    """The volume's box in view space, against the frustum's box and then the image's range."""
    frustum, axes = trial.frustum, trial.frustum.axes
    middles = trial.centers[places] @ axes.T
    halves = trial.volumes._extents(trial.nodes[places], axes)
    least, greatest = _view_box(frustum)
    lo, hi = np.maximum(middles - halves, least), np.minimum(middles + halves, greatest)
    overlaps = (lo <= hi).all(axis=1)
    trial.reject(places[~overlaps], NO_PLANE)

    # The range is checked before the division by depth, which a box round the eye would upset.
    sides = frustum.normals[:4] @ axes.T
    lo, hi = lo[overlaps], hi[overlaps]
    farthest = hi @ sides.clip(min=0).T + lo @ sides.clip(max=0).T + frustum.constants[:4]
    trial.reject(places[overlaps][(farthest < 0).any(axis=1)], NO_PLANE)
    trial.plane_tests += 3 * len(places) + 4 * len(farthest)


def _view_box(frustum: Frustum) -> tuple[Floats, Floats]:
    points, weights = frustum.corners[:, :3] @ frustum.axes.T, frustum.corners[:, 3:]
    if (weights < 0).any():  # an oblique far plane, which some edges never meet
        return np.full(3, -np.inf), np.full(3, np.inf)
    with np.errstate(all="ignore"):
        corners = points / np.abs(weights)
    return np.nanmin(corners, axis=0), np.nanmax(corners, axis=0)


TESTS: dict[str, Callable[[Trial, Indices], None]] = {
    "basic": basic,
    "flat": flat,
    "clay": clay,
    "sphere": partial(babylon, center_first=False, corners=False),
    "sphere_corners": partial(babylon, center_first=False, corners=True),
    "center_sphere": partial(babylon, center_first=True, corners=False),
    "center_sphere_corners": partial(babylon, center_first=True, corners=True),
}
