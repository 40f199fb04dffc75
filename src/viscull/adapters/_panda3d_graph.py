"""A Panda3D scene graph, followed as a viscull scene."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from panda3d import core

from viscull._scene import Scene
from viscull.adapters._common import RESTING_FRAMES, add_objects, are_placeable
from viscull.adapters._panda3d_meshes import geoms_of, mesh_of

# Any other kind may switch, animate or move what is under it.
_PLAIN_NODES = core.PandaNode, core.ModelNode, core.ModelRoot, core.GeomNode


@dataclass(eq=False)
class Record:
    """One path to a node."""

    path: Any
    parent: "Record | None" = None
    children: dict[int, "Record"] = field(default_factory=dict)
    # It rises with any change at or under the node.
    sequence: Any = field(default_factory=core.UpdateSeq.old)
    own: object = None
    is_plain: bool = True
    is_shown: bool = True  # by the user's flags
    id: int | None = None
    geoms: object = None
    look: object = None
    changed_in: int = -RESTING_FRAMES


class Graph:
    def __init__(self, root: Any, bit: Any) -> None:
        self.scene = Scene(up="z")
        self._root = Record(root)
        self._bit = bit
        self.records: dict[int, Record] = {}  # by id
        self.touched: set[Record] = set()  # whose flags may need to be set again
        self.gone: list[Record] = []
        self._restless: set[Record] = set()
        self._mask = None
        self._frame = 0

    def follow(self, camera_mask: Any) -> None:
        self._frame += 1
        is_forced = self._mask != camera_mask
        self._mask = camera_mask
        sequence = core.UpdateSeq()
        self._root.path.node().get_bounds(sequence)
        if is_forced or sequence != self._root.sequence:
            self._visit(self._root, sequence, True, is_forced)
        for record in list(self._restless):
            if self._frame - record.changed_in >= RESTING_FRAMES:
                self._refresh(record)

    def check(self, ids: list[int]) -> bool:
        """Whether any has a change to a Geom's own state, of which the graph gives no notice."""
        records = map(self.records.__getitem__, ids)
        stale = [each for each in records if geoms_of(each.path.node()) != each.geoms]
        for record in stale:
            self._refresh(record)
        return bool(stale)

    def settle(self, records: list[Record]) -> None:
        """Takes the adapter's own changes as seen, so that the next frame passes them by."""
        ways: dict[Record, None] = {}
        for first in records:
            record: Record | None = first
            while record and record not in ways:
                ways[record], record = None, record.parent
        for record in ways:
            record.path.node().get_bounds(record.sequence)

    def clear(self) -> None:
        self._forget(self._root)

    def _visit(self, record: Record, sequence: Any, is_plain: bool, is_forced: bool) -> None:
        """Takes a node that has changed, or any if `is_forced`, and its sequence now."""
        node = record.path.node()
        record.sequence = core.UpdateSeq(sequence)
        masks = node.get_draw_control_mask() & ~self._bit, node.get_draw_show_mask() & ~self._bit
        own = node.get_transform(), node.get_state(), node.get_effects(), masks
        is_forced = is_forced or own != record.own
        record.own = own
        record.is_plain = is_plain and type(node) in _PLAIN_NODES and node.get_effects().is_empty()
        if is_forced or (node.is_geom_node() and geoms_of(node) != record.geoms):
            self._refresh(record)
        self.touched.add(record)

        old, record.children = record.children, {}
        seen = core.UpdateSeq()
        for child in node.get_children():
            known = old.pop(child.this, None) or Record(core.NodePath(record.path, child), record)
            record.children[child.this] = known
            child.get_bounds(seen)
            if is_forced or seen != known.sequence:
                self._visit(known, seen, record.is_plain, is_forced)
        for each in old.values():
            self._forget(each)

    def _forget(self, record: Record) -> None:
        self._drop(record)
        self._restless.discard(record)
        self.touched.discard(record)
        self.gone.append(record)
        for child in record.children.values():
            self._forget(child)

    def _drop(self, record: Record) -> None:
        if record.id is not None:
            self.scene.remove(record.id)
            del self.records[record.id]
            record.id = record.look = None

    def _refresh(self, record: Record) -> None:
        path, node = record.path, record.path.node()
        self.touched.add(record)
        record.is_shown = _is_shown(path, self._mask)
        if not node.is_geom_node():
            return
        geoms = geoms_of(node)
        if record.geoms not in (None, geoms):
            record.changed_in = self._frame
        record.geoms = geoms
        is_restless = self._frame - record.changed_in < RESTING_FRAMES
        (self._restless.add if is_restless else self._restless.discard)(record)
        transform = np.array(path.get_net_transform().get_mat(), float).T
        is_followed = record.is_plain and record.is_shown and not is_restless
        if not (is_followed and are_placeable(transform[None])):
            self._drop(record)
            return

        # Panda3D does not turn a mirrored object's faces round, and viscull does.
        look = path.get_net_state(), bool(np.linalg.det(transform) < 0)
        if record.id is not None and look == record.look:
            self.scene.move(record.id, transform)
            return
        self._drop(record)
        if mesh := mesh_of(node, *look):
            record.id = int(add_objects(self.scene, mesh, transform)[0])
            record.look = look
            self.records[record.id] = record


def _is_shown(path: Any, camera_mask: Any) -> bool:
    """`is_hidden` does not know of `show_through`."""
    bits = core.BitMask32.all_on()
    for node in reversed(path.get_nodes()):
        control = node.get_draw_control_mask()
        bits = (bits & ~control) | (node.get_draw_show_mask() & control)
    return bool(
        bits.has_bits_in_common(core.PandaNode.get_overall_bit())
        and bits.has_bits_in_common(camera_mask & core.PandaNode.get_all_camera_mask())
    )
