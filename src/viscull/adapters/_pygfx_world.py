"""A pygfx scene, followed as a viscull one."""

from dataclasses import dataclass, field
from itertools import compress
from operator import attrgetter, ne
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import pygfx as gfx

from viscull._checks import Ids
from viscull._culler import Culler
from viscull._mesh import Mesh
from viscull._scene import Scene
from viscull.adapters._common import RESTING_FRAMES, add_objects
from viscull.adapters._pygfx_meshes import (
    is_built_in,
    is_cut,
    is_see_through,
    mesh_of,
    transforms_of,
)

_NO_IDS = np.zeros(0, np.uint32)
_revision, _children, _material, _moved_at, _order = map(
    attrgetter, ("_rev", "_children", "_material", "last_modified", "render_order")
)


@dataclass(eq=False)
class Entry:
    stale: set["Entry"]  # the world's
    target: Any
    ids: Ids = field(default_factory=lambda: _NO_IDS)  # empty for what is always drawn
    mesh: Mesh | None = None
    hides: bool = False
    picks: bool = False
    dithers: bool = False
    # Whether its depth may undo an occluder's, or keep an occluder out of what shows through it.
    spoils_depth: bool = False
    buffers: list[Any] = field(default_factory=list)
    revisions: list[int] = field(default_factory=list)

    def _track_set(self, *_: object) -> None:
        """pygfx calls this at each change to a store that has it among its trackers."""
        self.stale.add(self)


@dataclass(eq=False)
class _Shape:
    """A geometry's meshes, by the side that is drawn."""

    state: object
    changed_in: int
    meshes: dict[str, Mesh | None] = field(default_factory=dict)


class World:
    """Python's work for each object would cost as much as drawing it. So changes come by notice, or
    are found by comparing whole lists."""

    def __init__(self, root: Any) -> None:
        self.scene = Scene()
        self._root = root
        self.cullers = {each: Culler(self.scene, occlusion=each) for each in (True, False)}
        self._known: dict[Any, Entry] = {}
        self._stale: set[Entry] = set()
        self._shapes: WeakKeyDictionary[Any, _Shape] = WeakKeyDictionary()
        self._frame, self._edition = 0, -1
        self._list_objects()

    def _list_objects(self) -> None:
        """Those that pygfx would draw, in its order, each with its group's render order."""
        self.objects, self.orders = [], []
        old, self._known = self._known, {}
        waiting = [(self._root, 0)]
        while waiting:
            each, order = waiting.pop()
            if (entry := old.pop(each, None)) is None:
                self._stale.add(entry := Entry(self._stale, each))
            self._known[each] = entry
            if each.visible:
                if each._children:
                    order = each.render_order if isinstance(each, gfx.Group) else order
                    waiting += [(child, order) for child in reversed(each._children)]
                self.objects.append(each._self())
                self.orders.append(order)
        for entry in old.values():
            self._drop(entry)
        self._parents = [each for each in self.objects if each._children]
        self._child_lists = [list(each._children) for each in self.objects]
        self._parent_orders = list(map(_order, self._parents))
        self._visible = {each: each.visible for each in self._known}
        self.entries = [self._known[each] for each in self._known if self._visible[each]]
        self._worlds = [each.world for each in self.objects]
        self._materials = list(map(_material, self.objects))
        self._moved_at = list(map(_moved_at, self._worlds))
        self.lights = [each for each in self.objects if isinstance(each, gfx.Light)]
        self._is_summed = False

    def follow(self, edition: int) -> None:
        """`edition` must change if any buffer may have."""
        self._frame += 1
        stale, moved = self._stale, set[Entry]()
        for poll, sources, last, found in [
            (_material, self.objects, self._materials, stale),
            (_moved_at, self._worlds, self._moved_at, moved),
        ]:
            if (now := list(map(poll, sources))) != last:
                found.update(compress(self.entries, map(ne, now, last)))
                last[:] = now
        if edition != self._edition:
            self._edition = edition
            stale.update(
                each for each in self.entries if [*map(_revision, each.buffers)] != each.revisions
            )
        if self._is_rearranged():
            self._list_objects()

        changed, placings = list(stale), []
        stale.clear()
        for entry in changed:
            before = entry.mesh, entry.hides
            if self._known.get(entry.target) is entry:
                self._take_look(entry.target, entry)
                if before != (entry.mesh, entry.hides):
                    self._drop(entry)
                moved.add(entry)
        for entry in moved:
            is_here = entry.mesh and self._known.get(entry.target) is entry
            placed = transforms_of(entry.target) if is_here else None
            if placed is not None and len(placed) == len(entry.ids):
                placings.append((entry.ids, placed))
                continue
            self._drop(entry)
            if entry.mesh and placed is not None:
                entry.ids = add_objects(self.scene, entry.mesh, placed, entry.hides)
                self._is_summed = False
        if placings:
            self.scene.move(*map(np.concatenate, zip(*placings, strict=True)))
        if not self._is_summed:
            self._sum_up()

    def can_hide(self) -> bool:
        """Not if something that spoils the depth may be drawn before a mesh that is culled."""
        if not self._spoilers:
            return True
        queues = (each.target._material._render_queue for each in self.entries if each.mesh)
        last = max(queues, default=0)
        return all(each._material.render_queue > last for each in self._spoilers)

    def _is_rearranged(self) -> bool:
        return (
            self._child_lists != list(map(_children, self.objects))
            or self._parent_orders != list(map(_order, self._parents))
            or any(
                each.target.visible != self._visible.get(each.target, each.target.visible)
                for each in self._stale
            )
        )

    def _sum_up(self) -> None:
        entries = self.entries
        self._is_summed = True
        self._spoilers = [each.target for each in entries if each.spoils_depth]
        self.dithers = any(each.dithers for each in entries)
        # What does not write to the picking buffer leaves in it what lies behind.
        keeps_picks = any(each.hides and not each.picks for each in entries)
        sizes = np.array([0 if keeps_picks and each.picks else len(each.ids) for each in entries])
        self.singles = np.flatnonzero(sizes == 1)
        self.instanced = np.flatnonzero(sizes > 1).tolist()
        self.single_ids = np.concatenate(
            [_NO_IDS, *(entries[each].ids for each in self.singles.tolist())]
        )

    def _drop(self, entry: Entry) -> None:
        if len(entry.ids):
            self.scene.remove(entry.ids)
            entry.ids = _NO_IDS
            self._is_summed = False

    def _shape_of(self, geometry: Any) -> _Shape | None:
        """None while it is deforming."""
        revisions = [each._rev for each in dict.values(geometry) if isinstance(each, gfx.Buffer)]
        state = revisions, len(geometry)
        if (shape := self._shapes.get(geometry)) is None:
            shape = self._shapes[geometry] = _Shape(state, -RESTING_FRAMES)
        elif shape.state != state:
            shape = self._shapes[geometry] = _Shape(state, self._frame)
        return shape if self._frame - shape.changed_in >= RESTING_FRAMES else None

    def _take_look(self, each: Any, entry: Entry) -> None:
        before = entry.hides, entry.picks, entry.dithers, entry.spoils_depth
        entry.mesh = None
        entry.hides = entry.picks = entry.dithers = entry.spoils_depth = False
        _watch(each, entry)
        if each.visible:
            self._judge(each, entry)
        self._is_summed &= before == (entry.hides, entry.picks, entry.dithers, entry.spoils_depth)

    def _judge(self, each: Any, entry: Entry) -> None:
        material, geometry = each._material, each.geometry
        if material is None:
            return
        tests_depth = material.depth_test and material.depth_compare in ("<", "<=")
        shows_through = is_see_through(material, geometry)
        blends = shows_through and material.alpha_method == "blended"
        entry.spoils_depth = material.depth_write and (blends or not tests_depth)
        entry.picks = material.pick_write
        entry.dithers = material.alpha_method == "stochastic"
        if not (tests_depth and is_built_in(each, material)) or geometry is None:
            return
        if (shape := self._shape_of(geometry)) is None:
            self._stale.add(entry)
        else:
            if material.side not in shape.meshes:
                shape.meshes[material.side] = mesh_of(geometry, material.side)
            entry.mesh = shape.meshes[material.side]
            entry.hides = not (shows_through or is_cut(material))


def _watch(each: Any, entry: Entry) -> None:
    parts = [
        part
        for part in (each._store, each._material and each._material._store, each.geometry)
        if part is not None
    ]
    held = [value for part in parts for value in dict.values(part)]
    for store in parts + [value._store for value in held if isinstance(value, gfx.TextureMap)]:
        store["_trackable_trackers"].add(entry)
    entry.buffers = [
        value
        for value in held
        if isinstance(value, gfx.Buffer) and value is not each.uniform_buffer
    ]
    entry.buffers += [value.texture for value in held if isinstance(value, gfx.TextureMap)]
    entry.revisions = list(map(_revision, entry.buffers))
