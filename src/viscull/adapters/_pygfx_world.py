"""A pygfx scene, followed as a viscull one."""

from dataclasses import dataclass, field
from itertools import compress
from operator import attrgetter, ne
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import pygfx as gfx

from viscull._checks import Floats, Ids
from viscull._culler import Culler
from viscull._mesh import Mesh
from viscull._scene import Scene
from viscull.adapters._common import RESTING_FRAMES, add_objects, are_placeable

# Exactly these, as a subclass may have a shader of its own.
_OBJECTS = gfx.Mesh, gfx.InstancedMesh
_MATERIALS = (
    gfx.MeshBasicMaterial,
    gfx.MeshPhongMaterial,
    gfx.MeshToonMaterial,
    gfx.MeshNormalMaterial,
    gfx.MeshStandardMaterial,
    gfx.MeshPhysicalMaterial,
)
# By resource: its revision, and whether any alpha is below 1.
_alphas: "WeakKeyDictionary[Any, tuple[int, bool]]" = WeakKeyDictionary()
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
        self.scene, self._root = Scene(), root
        self.cullers = {each: Culler(self.scene, occlusion=each) for each in (True, False)}
        self._known: dict[Any, Entry] = {}
        self._stale: set[Entry] = set()
        self._shapes: WeakKeyDictionary[Any, _Shape] = WeakKeyDictionary()
        self._frame, self._edition = 0, -1
        self._list_objects()

    def _list_objects(self) -> None:
        """Those that pygfx would draw, in its order, each with its group's render order."""
        self.objects, self.orders, waiting, old = [], [], [(self._root, 0)], self._known
        self._known = {}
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
        self._shape = (
            [list(each._children) for each in self.objects],
            list(map(_order, self._parents)),
        )
        self._visible = {each: each.visible for each in self._known}
        self.entries = [self._known[each] for each in self._known if self._visible[each]]
        self._worlds = [each.world for each in self.objects]
        self._materials, self._moved_at = (
            list(map(_material, self.objects)),
            list(map(_moved_at, self._worlds)),
        )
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
        if self._shape != (
            list(map(_children, self.objects)),
            list(map(_order, self._parents)),
        ) or any(
            each.target.visible != self._visible.get(each.target, each.target.visible)
            for each in stale
        ):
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
            placed = _transforms(entry.target) if is_here else None
            if placed is not None and len(placed) == len(entry.ids):
                placings.append((entry.ids, placed))
                continue
            self._drop(entry)
            if entry.mesh and placed is not None:
                entry.ids, self._is_summed = (
                    add_objects(self.scene, entry.mesh, placed, entry.hides),
                    False,
                )
        if placings:
            self.scene.move(*map(np.concatenate, zip(*placings, strict=True)))
        if not self._is_summed:
            self._sum_up()

    def can_hide(self) -> bool:
        """Not if something that spoils the depth may be drawn before a mesh that is culled."""
        if not self._spoilers:
            return True
        last = max(
            (each.target._material._render_queue for each in self.entries if each.mesh), default=0
        )
        return all(each._material.render_queue > last for each in self._spoilers)

    def _sum_up(self) -> None:
        entries, self._is_summed = self.entries, True
        self._spoilers = [each.target for each in entries if each.spoils_depth]
        self.dithers = any(each.dithers for each in entries)
        # What does not write to the picking buffer leaves in it what lies behind.
        keeps_picks = any(each.hides and not each.picks for each in entries)
        sizes = np.array([0 if keeps_picks and each.picks else len(each.ids) for each in entries])
        self.singles, self.instanced = (
            np.flatnonzero(sizes == 1),
            np.flatnonzero(sizes > 1).tolist(),
        )
        self.single_ids = np.concatenate(
            [_NO_IDS, *(entries[each].ids for each in self.singles.tolist())]
        )

    def _drop(self, entry: Entry) -> None:
        if len(entry.ids):
            self.scene.remove(entry.ids)
            entry.ids, self._is_summed = _NO_IDS, False

    def _shape_of(self, geometry: Any) -> _Shape | None:
        """None while it is deforming."""
        state = (
            [each._rev for each in dict.values(geometry) if isinstance(each, gfx.Buffer)],
            len(geometry),
        )
        if (shape := self._shapes.get(geometry)) is None:
            shape = self._shapes[geometry] = _Shape(state, -RESTING_FRAMES)
        elif shape.state != state:
            shape = self._shapes[geometry] = _Shape(state, self._frame)
        return shape if self._frame - shape.changed_in >= RESTING_FRAMES else None

    def _take_look(self, each: Any, entry: Entry) -> None:
        before = entry.hides, entry.picks, entry.dithers, entry.spoils_depth
        entry.mesh, entry.hides, entry.picks, entry.dithers, entry.spoils_depth = (
            None,
            False,
            False,
            False,
            False,
        )
        _watch(each, entry)
        if each.visible:
            self._judge(each, entry)
        self._is_summed &= before == (entry.hides, entry.picks, entry.dithers, entry.spoils_depth)

    def _judge(self, each: Any, entry: Entry) -> None:
        material, geometry = each._material, each.geometry
        if material is None:
            return
        tests_depth = material.depth_test and material.depth_compare in ("<", "<=")
        is_see_through = _is_see_through(material, geometry)
        blends = is_see_through and material.alpha_method == "blended"
        entry.spoils_depth = material.depth_write and (blends or not tests_depth)
        entry.picks, entry.dithers = material.pick_write, material.alpha_method == "stochastic"
        is_plain = (
            type(each) in _OBJECTS
            and type(material) in _MATERIALS
            and not getattr(each, "nonlinear_transform", None)
        )
        if not (tests_depth and is_plain) or geometry is None:
            return
        if (shape := self._shape_of(geometry)) is None:
            self._stale.add(entry)
        else:
            if material.side not in shape.meshes:
                shape.meshes[material.side] = _mesh_of(each.geometry, material.side)
            entry.mesh = shape.meshes[material.side]
            entry.hides = not (is_see_through or _is_cut(material))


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


def _transforms(each: Any) -> Floats | None:
    transforms = each.world.matrix[None]
    if type(each) is gfx.InstancedMesh:
        instances = each.instance_buffer
        first, count = instances.draw_range
        transforms = transforms @ instances.data["matrix"][first : first + count].transpose(0, 2, 1)
    return np.asarray(transforms, float) if are_placeable(transforms) else None


def _mesh_of(geometry: Any, side: str) -> Mesh | None:
    arrays = [
        getattr(getattr(geometry, name, None), "data", None) for name in ("positions", "indices")
    ]
    if hasattr(geometry, "morph_positions") or any(each is None for each in arrays):
        return None
    positions, indices = geometry.positions, geometry.indices
    first, count = indices.draw_range
    faces = indices.data.reshape(indices.nitems, -1)[first : first + count]
    if faces.shape[1] == 4:
        faces = faces[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3)
    try:
        return Mesh(
            positions.data, faces[:, ::-1] if side == "back" else faces, two_sided=side == "both"
        )
    except ValueError:  # as for a NaN, which pygfx allows
        return None


def _is_cut(material: Any) -> bool:
    """Whether it may leave out pixels, or the depth of them."""
    cuts = material.clipping_plane_count, material.alpha_test, getattr(material, "wireframe", False)
    return bool(any(cuts) or not material.depth_write or getattr(material, "transmission", False))


def _is_see_through(material: Any, geometry: Any) -> bool:
    if material.alpha_method == "opaque":
        return False
    colour, picture = getattr(material, "color", None), getattr(material, "map", None)
    return bool(
        material.alpha_mode not in ("auto", "blend", "dither", "bayer")
        or material.opacity < 1
        or (colour is not None and colour.a < 1)
        or getattr(material, "alpha_map", None) is not None
        or _has_alpha(getattr(picture, "texture", picture))
        or _has_alpha(getattr(geometry, "colors", None))
    )


def _has_alpha(resource: Any) -> bool:
    """Of a texture or a buffer of colours."""
    if resource is None or str(resource.format).startswith("3x"):
        return False
    if _alphas.get(resource, (None,))[0] != resource.rev:
        data, has_alpha = resource.data, True
        if data is not None and str(resource.format).startswith("4x"):
            has_alpha = bool(
                data[..., 3].min() < (np.iinfo(data.dtype).max if data.dtype.kind in "iu" else 1)
            )
        _alphas[resource] = resource.rev, has_alpha
    return _alphas[resource][1]
