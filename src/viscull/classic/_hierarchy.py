"""The caller's hierarchy, made fit to be walked, and a simple one for callers who have none."""

import numpy as np
from numpy.typing import ArrayLike

from viscull import _checks
from viscull._checks import Floats
from viscull.classic._volumes import Boxes, Indices, OrientedBoxes, Spheres, Volumes, checked

_BRANCHING = 4


def make_parents(volumes: Boxes | OrientedBoxes | Spheres) -> Indices:
    """`parents` for `FrustumCuller` that gather the volumes in fours, by cuts at medians.

    Returns
    -------
    ndarray
        Integers: an entry for each volume, and then one for each group. The root's is -1.
    """
    order = compact_order(checked(volumes)._centers, _BRANCHING)
    places = np.argsort(order)
    first_above = len(order)
    levels = []
    while len(places) > 1:
        levels.append(first_above + places // _BRANCHING)
        places = np.arange(-(-len(places) // _BRANCHING))
        first_above += len(places)
    return np.concatenate([*levels, np.full(len(places), -1)])


def compact_order(points: Floats, shortest: int) -> Indices:
    """An order in which each run of `shortest` points, or of twice, 4 times..., lies together."""
    order = np.arange(len(points))
    for power in range(((len(points) - 1) // shortest).bit_length() if len(points) else 0, 0, -1):
        run, ordered = shortest << power, points[order]
        starts, runs = np.arange(0, len(order), run), np.arange(len(order)) // run
        sides = np.maximum.reduceat(ordered, starts) - np.minimum.reduceat(ordered, starts)
        along = ordered[np.arange(len(order)), sides.argmax(axis=1)[runs]]
        order = order[np.lexsort((along, runs))]
    return order


class Hierarchy:
    """Nodes whose volumes contain their children's. The caller's nodes keep their numbers."""

    def __init__(
        self, volumes: Volumes, parents: ArrayLike | None, content: ArrayLike | None
    ) -> None:
        count = len(volumes)
        self._link(np.full(count, -1) if parents is None else _checked_parents(parents, count))
        nodes = np.arange(len(self.parents))
        self.has_content = nodes < count
        if content is not None:
            self.has_content[:count] = _checks.per_id(
                "content", _checks.flags("content", content), count, "volumes"
            )
        self.volumes = volumes._take(np.minimum(nodes, count - 1))
        self._has_bounds = nodes < count
        grown = self._enclose_children()

        # Content whose volume had to grow is tested by itself, as one more child of its node.
        apart = grown[self.has_content[grown]]
        self.ids = np.concatenate([nodes, apart])
        self.is_group = np.concatenate(
            [~self.has_content & self._has_bounds, np.zeros(len(apart), bool)]
        )
        self.has_content[apart] = False
        self.has_content = np.concatenate([self.has_content, np.ones(len(apart), bool)])
        self.volumes = self.volumes._take(self.ids)
        self.volumes._put(len(nodes) + np.arange(len(apart)), volumes._take(apart))
        self._link(np.concatenate([self.parents, apart]))

    def _link(self, parents: Indices) -> None:
        self.parents = parents
        self._by_parent = np.argsort(parents, kind="stable")
        self._starts = np.searchsorted(parents[self._by_parent], np.arange(len(parents) + 1))
        self.roots = self._by_parent[: self._starts[0]]

    def children(self, nodes: Indices) -> tuple[Indices, Indices]:
        """All their children, and for each its parent's place in `nodes`."""
        counts = self._starts[nodes + 1] - self._starts[nodes]
        places = np.arange(len(nodes)).repeat(counts)
        shifts = self._starts[nodes] - (np.cumsum(counts) - counts)
        return self._by_parent[np.arange(len(places)) + shifts[places]], places

    def _enclose_children(self) -> Indices:
        """Returns the nodes whose volumes had to change."""
        levels = [self.roots]
        while len(levels[-1]):
            levels.append(self.children(levels[-1])[0])
        if len(lost := np.setdiff1d(np.arange(len(self.parents)), np.concatenate(levels))):
            raise ValueError(f"parents must not form a loop, but node {lost[0]} has no root")

        grown = [np.empty(0, np.intp)]
        for level in reversed(levels[1:]):
            children = level[self._has_bounds[level]]
            above = self.parents[children]
            fits = self._has_bounds[above] & self.volumes._contains(above, children)
            tight = np.unique(above[~fits])
            inside, own = children[np.isin(above, tight)], tight[self._has_bounds[tight]]
            owners = np.searchsorted(tight, np.concatenate([self.parents[inside], own]))
            self.volumes._put(tight, self.volumes._around(np.concatenate([inside, own]), owners))
            self._has_bounds[tight] = True
            grown.append(tight)
        return np.concatenate(grown)


def _checked_parents(value: ArrayLike, volume_count: int) -> Indices:
    parents = _checks.floats("parents", value, (None,))
    if len(parents) < volume_count or (len(parents) and not volume_count):
        raise ValueError(f"parents has {len(parents)} entries for {volume_count} volumes")
    if (wrong := (parents < -1) | (parents >= len(parents)) | (parents % 1 != 0)).any():
        raise ValueError(
            f"parents must hold -1 or the number of a node, but parents[{wrong.argmax()}] "
            f"is {parents[wrong.argmax()]:g}"
        )
    return parents.astype(np.intp)
