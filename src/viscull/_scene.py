import threading
from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from viscull import _checks, _core
from viscull._checks import Axis, Floats
from viscull._mesh import Mesh

Ids = NDArray[np.uint32]


class Scene:
    """The objects that a camera may see. Ids count from 0 in the order of adding.

    A call that fails leaves the scene as it was. `up` is a note for whoever places cameras in the
    scene: nothing is rotated.
    """

    def __init__(self, *, up: Axis = "y") -> None:
        self._native = _core.Scene()
        self._up = _checks.axis(up)
        self._adding = threading.Lock()
        self._count = 0
        self._triangle_count = 0
        self._names: dict[int, str] = {}
        self._name_list: list[str] = []

    def add(
        self,
        mesh: Mesh,
        transforms: ArrayLike | None = None,
        *,
        occluder: bool | Mesh = True,
        names: str | Iterable[str] | None = None,
    ) -> Ids:
        """Adds one object for each transform, and returns their ids.

        Parameters
        ----------
        transforms
            (4, 4) or (n, 4, 4), with the translation in the last column. None adds one object
            where the mesh is.
        occluder
            Whether the objects' opaque triangles hide things, or a simpler mesh that hides things
            in their place. That mesh must lie inside this one.
        names
            One name for all the objects, or one for each.
        """
        _checks.instance("mesh", mesh, Mesh)
        placed = _checks.affine("transforms", transforms, (4, 4), (None, 4, 4))
        hider = _occluder_of(mesh, occluder)
        labels = _labels(names, len(placed))
        with self._adding:
            first = self._native.add_meshes(mesh._native, hider, placed)
            self._triangle_count += mesh.triangle_count * len(placed)
            return self._register(first, len(placed), labels)

    def add_boxes(
        self, lo: ArrayLike, hi: ArrayLike, *, names: str | Iterable[str] | None = None
    ) -> Ids:
        """Adds objects known only by their least and greatest corners, (n, 3) each.

        They can be hidden, and never hide.
        """
        least, greatest = _checks.boxes(lo, hi)
        labels = _labels(names, len(least))
        with self._adding:
            return self._register(self._native.add_boxes(least, greatest), len(least), labels)

    def add_spheres(
        self, centers: ArrayLike, radii: ArrayLike, *, names: str | Iterable[str] | None = None
    ) -> Ids:
        """Adds objects known only by (n, 3) centres, and one radius for all or one for each.

        They can be hidden, and never hide.
        """
        middles = _checks.floats("centers", centers, (None, 3), (3,)).reshape(-1, 3)
        reach = np.full(len(middles), _checks.floats("radii", radii, (len(middles),), ()))
        if (reach < 0).any():
            raise ValueError(f"radii must not be negative, but one is {reach.min()}")
        labels = _labels(names, len(middles))
        with self._adding:
            return self._register(self._native.add_spheres(middles, reach), len(middles), labels)

    def _register(self, first: int, count: int, labels: list[str]) -> Ids:
        self._count = first + count
        self._names.update(enumerate(labels, first))
        return np.arange(first, first + count, dtype=np.uint32)

    def __len__(self) -> int:
        return self._count

    @property
    def id_limit(self) -> int:
        """The length of arrays that are indexed by id."""
        return self._count

    @property
    def names(self) -> list[str]:
        """The objects' names, by id; "" for an object without one. Do not change the list."""
        with self._adding:
            if len(self._name_list) != self._count:
                self._name_list = [self._names.get(id_, "") for id_ in range(self._count)]
            return self._name_list

    @property
    def bounds(self) -> Floats:
        """(2, 3): the least and greatest corner of everything. Zeros if there is nothing."""
        bounds = self._native.snapshot().bounds()
        return bounds if np.isfinite(bounds).all() else np.zeros((2, 3))

    @property
    def up(self) -> Axis:
        """Which axis points up: "y" or "z"."""
        return self._up

    def __repr__(self) -> str:
        return f"<Scene: {len(self)} objects, {self._triangle_count} triangles>"


def _occluder_of(mesh: Mesh, occluder: bool | Mesh) -> _core.Mesh | None:
    if not isinstance(occluder, Mesh):
        if not isinstance(occluder, bool | np.bool_):
            raise TypeError(f"occluder must be True, False or a Mesh, not {occluder!r:.60}")
        return mesh._native if occluder else None
    outer, inner = mesh.bounds, occluder.bounds
    # A simplifier that works in float32 may overshoot by this much.
    slack = 1e-6 * np.abs(outer).max() if np.isfinite(outer).all() else 0
    if (inner[0] < outer[0] - slack).any() or (inner[1] > outer[1] + slack).any():
        raise ValueError(
            "occluder must lie inside the mesh, but it reaches beyond the mesh's bounds"
        )
    return occluder._native


def _labels(names: str | Iterable[str] | None, count: int) -> list[str]:
    if names is None:
        return []
    if isinstance(names, str):
        return [names] * count
    labels = list(names) if isinstance(names, Iterable) else [names]
    for label in labels:
        if not isinstance(label, str):
            raise TypeError(f"names must be strings, not {type(label).__name__}")
    if len(labels) != count:
        raise ValueError(f"names has {len(labels)} entries for {count} objects")
    return [str(label) for label in labels]
