"""Bounding volumes. To a plane test, each is a centre and a reach along the plane's normal."""

import copy
import itertools
from abc import ABC, abstractmethod
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from viscull import _checks
from viscull._checks import Floats

Indices = NDArray[np.intp]
Flags = NDArray[np.bool_]

_SIGNS = np.array(list(itertools.product((-1.0, 1.0), repeat=3)))
# A volume may stick out of another by this share of its coordinates, which rounding explains.
_ROUNDING = 1e-14


def dot(a: Floats, b: Floats) -> Floats:
    return np.asarray(np.einsum("...x,...x->...", a, b))


class Volumes(ABC):
    """Volumes of one kind. Each attribute is an array with an entry for each volume."""

    _centers: Floats
    _radii: Floats  # of the spheres round them

    def __len__(self) -> int:
        """The number of volumes."""
        return len(self._centers)

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {len(self)}>"

    def _take(self, chosen: Indices) -> Self:
        part = copy.copy(self)
        vars(part).update({name: array[chosen] for name, array in vars(self).items()})
        return part

    def _put(self, chosen: Indices, other: Self) -> None:
        for name, array in vars(self).items():
            array[chosen] = vars(other)[name]

    def _extents(self, chosen: Indices, axes: Floats) -> Floats:
        """(n, 3): half the sides of the boxes round them, along three axes."""
        return np.column_stack([self._reach(chosen, axis) for axis in axes])

    def _bounds(self, chosen: Indices, owners: Indices) -> tuple[Floats, Floats]:
        """The corners of a box round each owner's volumes. Owners count from 0."""
        centers, extents = self._centers[chosen], self._extents(chosen, np.eye(3))
        lo, hi = (np.full((owners.max(initial=-1) + 1, 3), start) for start in (np.inf, -np.inf))
        np.minimum.at(lo, owners, centers - extents)
        np.maximum.at(hi, owners, centers + extents)
        return lo, hi

    def _slack(self, chosen: Indices) -> Floats:
        return np.asarray(
            _ROUNDING * (np.abs(self._centers[chosen]).max(axis=1) + self._radii[chosen])
        )

    @abstractmethod
    def _reach(self, chosen: Indices, normals: Floats) -> Floats:
        """How far each reaches from its centre along one unit normal, or along its own."""

    @abstractmethod
    def _corners(self, chosen: Indices) -> Floats | None:
        """(n, 8, 3), about their centres."""

    @abstractmethod
    def _contains(self, outer: Indices, inner: Indices) -> Flags: ...

    @abstractmethod
    def _around(self, chosen: Indices, owners: Indices) -> "Volumes":
        """One of this kind round each owner's volumes."""


class Boxes(Volumes):
    """Boxes along the world's axes, for `FrustumCuller`.

    Parameters
    ----------
    lo, hi
        Their least and greatest corners, (n, 3) each.
    """

    def __init__(self, lo: ArrayLike, hi: ArrayLike) -> None:
        least, greatest = _checks.boxes(lo, hi)
        self._centers, self._halves = (least + greatest) / 2, (greatest - least) / 2
        self._radii = np.linalg.norm(self._halves, axis=1)

    def _reach(self, chosen: Indices, normals: Floats) -> Floats:
        # The p-vertex is this far along the normal, and the n-vertex as far against it.
        return dot(self._halves[chosen], np.abs(normals))

    def _corners(self, chosen: Indices) -> Floats:
        return np.asarray(self._halves[chosen, None] * _SIGNS)

    def _contains(self, outer: Indices, inner: Indices) -> Flags:
        reach = np.abs(self._centers[inner] - self._centers[outer]) + self._halves[inner]
        return np.asarray((reach - self._halves[outer]).max(axis=1) <= self._slack(outer))

    def _around(self, chosen: Indices, owners: Indices) -> "Boxes":
        return Boxes(*self._bounds(chosen, owners))


class OrientedBoxes(Volumes):
    """Boxes in their objects' own spaces, for `FrustumCuller`.

    Parameters
    ----------
    lo, hi
        Their least and greatest corners: (n, 3) each, or (3,) for one box that all share.
    transforms
        Affine, from those spaces to the world: (n, 4, 4), or (4, 4) for one that all share.
    """

    def __init__(self, lo: ArrayLike, hi: ArrayLike, transforms: ArrayLike) -> None:
        local = Boxes(lo, hi)
        placed = _checks.affine("transforms", transforms, (4, 4), (None, 4, 4))
        if len(local) != len(placed) and 1 not in (len(local), len(placed)):
            raise ValueError(f"transforms has {len(placed)} entries for {len(local)} boxes")
        self._centers = dot(placed[:, :3], local._centers[:, None]) + placed[:, 3]
        self._axes = (placed[:, :3] * local._halves[:, None]).swapaxes(1, 2)  # rows, to the faces
        self._radii = np.linalg.norm(_SIGNS[:4] @ self._axes, axis=2).max(axis=1)

    def _reach(self, chosen: Indices, normals: Floats) -> Floats:
        return np.asarray(np.abs(dot(self._axes[chosen], normals[..., None, :])).sum(axis=1))

    def _corners(self, chosen: Indices) -> Floats:
        return np.asarray(_SIGNS @ self._axes[chosen])

    def _contains(self, outer: Indices, inner: Indices) -> Flags:
        points = self._corners(inner) + (self._centers[inner] - self._centers[outer])[:, None]
        axes = self._axes[outer]
        # A flat box has no inverse, so each point is taken into the box and back.
        within = np.clip(points @ np.linalg.pinv(axes), -1, 1) @ axes
        return np.asarray(np.abs(within - points).max(axis=(1, 2)) <= self._slack(outer))

    def _around(self, chosen: Indices, owners: Indices) -> "OrientedBoxes":
        return OrientedBoxes(*self._bounds(chosen, owners), np.eye(4))


class Spheres(Volumes):
    """Spheres in the world, for `FrustumCuller`.

    Parameters
    ----------
    centers
        (n, 3).
    radii
        (n,), or one for all.
    """

    def __init__(self, centers: ArrayLike, radii: ArrayLike) -> None:
        self._centers, self._radii = _checks.centers_and_radii(centers, radii)

    def _reach(self, chosen: Indices, normals: Floats) -> Floats:
        return self._radii[chosen]

    def _corners(self, chosen: Indices) -> None:
        return None

    def _reach_from(self, points: Floats, chosen: Indices) -> Floats:
        return np.asarray(
            np.linalg.norm(self._centers[chosen] - points, axis=1) + self._radii[chosen]
        )

    def _contains(self, outer: Indices, inner: Indices) -> Flags:
        reach = self._reach_from(self._centers[outer], inner)
        return reach <= self._radii[outer] + self._slack(outer)

    def _around(self, chosen: Indices, owners: Indices) -> "Spheres":
        centers = np.mean(self._bounds(chosen, owners), axis=0)
        radii = np.zeros(len(centers))
        np.maximum.at(radii, owners, self._reach_from(centers[owners], chosen))
        return Spheres(centers, radii)


def checked(volumes: object) -> Volumes:
    if not isinstance(volumes, Volumes):
        raise TypeError(
            f"volumes must be Boxes, OrientedBoxes or Spheres, not {type(volumes).__name__}"
        )
    return volumes
