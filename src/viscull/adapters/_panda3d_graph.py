"""A Panda3D scene graph, followed as a viscull scene."""

from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np
from panda3d import core

from viscull._checks import Floats
from viscull._mesh import Mesh
from viscull._scene import Scene
from viscull.adapters._common import RESTING_FRAMES, add_objects, are_placeable

# Any other kind may switch, animate or move what is under it.
_PLAIN_NODES = core.PandaNode, core.ModelNode, core.ModelRoot, core.GeomNode
# These only colour a surface.
_COLOURING = (
    core.AntialiasAttrib,
    core.ColorAttrib,
    core.ColorScaleAttrib,
    core.FogAttrib,
    core.LightAttrib,
    core.LightRampAttrib,
    core.MaterialAttrib,
    core.RescaleNormalAttrib,
    core.ShadeModelAttrib,
    core.TexGenAttrib,
    core.TexMatrixAttrib,
    core.TextureAttrib,
    core.CullFaceAttrib,
)
# These may let things show through it, and leave it where it is.
_CUTTING = (
    core.AlphaTestAttrib,
    core.ClipPlaneAttrib,
    core.ColorBlendAttrib,
    core.ColorWriteAttrib,
    core.DepthWriteAttrib,
    core.ScissorAttrib,
    core.TransparencyAttrib,
)


@dataclass(eq=False)
class Record:
    """One path to a node."""

    path: Any
    parent: "Record | None" = None
    children: dict[int, "Record"] = field(default_factory=dict)
    sequence: Any = field(
        default_factory=core.UpdateSeq.old
    )  # rises with any change at or under the node
    own: object = None
    is_plain: bool = True
    is_shown: bool = True  # by the user's flags
    id: int | None = None
    geoms: object = None
    look: object = None
    changed_in: int = -RESTING_FRAMES


class Graph:
    def __init__(self, root: Any, bit: Any) -> None:
        self.scene, self._bit, self._root = Scene(up="z"), bit, Record(root)
        self.records: dict[int, Record] = {}  # by id
        self.touched: set[Record] = set()  # whose flags may need to be set again
        self.gone: list[Record] = []
        self._restless: set[Record] = set()
        self._mask, self._frame = None, 0

    def follow(self, camera_mask: Any) -> None:
        self._frame += 1
        is_forced, self._mask = self._mask != camera_mask, camera_mask
        self._visit(self._root, True, is_forced)
        for record in [
            each for each in self._restless if self._frame - each.changed_in >= RESTING_FRAMES
        ]:
            self._refresh(record)

    def check(self, ids: list[int]) -> bool:
        """Whether any has a change to a Geom's own state, of which the graph gives no notice."""
        stale = [
            each for id_ in ids if _geoms_of((each := self.records[id_]).path.node()) != each.geoms
        ]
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

    def _visit(self, record: Record, is_plain: bool, is_forced: bool) -> None:
        node, sequence = record.path.node(), core.UpdateSeq()
        node.get_bounds(sequence)
        if not is_forced and sequence == record.sequence:
            return
        record.sequence = sequence
        masks = node.get_draw_control_mask() & ~self._bit, node.get_draw_show_mask() & ~self._bit
        own = node.get_transform(), node.get_state(), node.get_effects(), masks
        is_forced, record.own = is_forced or own != record.own, own
        record.is_plain = is_plain and type(node) in _PLAIN_NODES and node.get_effects().is_empty()
        if is_forced or (node.is_geom_node() and _geoms_of(node) != record.geoms):
            self._refresh(record)
        self.touched.add(record)

        old, record.children = record.children, {}
        seen = core.UpdateSeq()
        for child in node.get_children():
            known = old.pop(child.this, None)
            record.children[child.this] = known = known or Record(
                core.NodePath(record.path, child), record
            )
            child.get_bounds(seen)
            if is_forced or seen != known.sequence:
                self._visit(known, record.is_plain, is_forced)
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
        geoms = _geoms_of(node)
        if record.geoms not in (None, geoms):
            record.changed_in = self._frame
        record.geoms = geoms
        is_restless = self._frame - record.changed_in < RESTING_FRAMES
        (self._restless.add if is_restless else self._restless.discard)(record)
        transform = np.array(path.get_net_transform().get_mat(), float).T
        if is_restless or not (
            record.is_plain and record.is_shown and are_placeable(transform[None])
        ):
            return self._drop(record)

        # Panda3D does not turn a mirrored object's faces round, and viscull does.
        look = path.get_net_state(), bool(np.linalg.det(transform) < 0)
        if record.id is not None and look == record.look:
            return self.scene.move(record.id, transform)
        self._drop(record)
        if mesh := _mesh_of(node, *look):
            record.id, record.look = int(add_objects(self.scene, mesh, transform)[0]), look
            self.records[record.id] = record
        return None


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


def _geoms_of(node: Any) -> object:
    return [
        (geom.this, geom.get_modified(), geom.get_vertex_data().get_modified(), state)
        for index in range(node.get_num_geoms())
        for geom, state in [(node.get_geom(index), node.get_geom_state(index))]
    ]


def _mesh_of(node: Any, state: Any, is_mirrored: bool) -> Mesh | None:
    """None if any of it cannot be bounded."""
    corners, two_sided, opaque = [np.zeros((0, 3, 3))], [], []
    for geom, own in zip(node.get_geoms(), node.get_geom_states(), strict=True):
        whole = state.compose(own)
        is_solid, triangles = _is_solid(whole), _triangles_of(geom)
        if is_solid is None or triangles is None:
            return None
        faces = whole.get_attrib(core.CullFaceAttrib) or core.CullFaceAttrib.make_default()
        is_reversed = faces.get_effective_mode() == core.CullFaceAttrib.M_cull_counter_clockwise
        corners.append(triangles[:, ::-1] if is_reversed != is_mirrored else triangles)
        two_sided += [faces.get_effective_mode() == core.CullFaceAttrib.M_cull_none] * len(
            triangles
        )
        opaque += [is_solid] * len(triangles)
    vertices = np.concatenate(corners).reshape(-1, 3)
    if not (len(vertices) and np.abs(vertices).max() < 1e14):
        return None
    return Mesh(
        vertices, np.arange(len(vertices)).reshape(-1, 3), two_sided=two_sided, opaque=opaque
    )


@lru_cache(256)
def _is_solid(state: Any) -> bool | None:
    """None if it may be drawn elsewhere than on its triangles, or through what is before it."""
    is_solid = True
    for slot in range(1, core.RenderAttribRegistry.get_global_ptr().get_num_slots()):
        if (attrib := state.get_attrib(slot)) is None:
            continue
        is_usual = attrib == attrib.make_default() if hasattr(attrib, "make_default") else False
        if isinstance(attrib, _COLOURING) or is_usual:
            continue
        if (
            isinstance(attrib, core.ShaderAttrib)
            and attrib.auto_shader()
            and not attrib.get_instance_count()
        ):
            continue
        if not isinstance(attrib, _CUTTING):
            return None
        is_solid = False
    return is_solid


def _triangles_of(geom: Any) -> Floats | None:
    data = geom.get_vertex_data()
    is_animated = data.get_format().get_animation().get_animation_type() != core.Geom.AT_none
    column = data.get_format().get_column("vertex")
    if is_animated or geom.get_primitive_type() != core.Geom.PT_polygons or column is None:
        return None
    if column.get_numeric_type() != core.Geom.NT_float32 or column.get_num_components() != 3:
        return None
    array = data.get_array(data.get_format().get_array_with("vertex"))
    strides = array.get_array_format().get_stride(), 4
    vertices = np.ndarray(
        (array.get_num_rows(), 3),
        np.float32,
        array.get_handle().get_data(),
        column.get_start(),
        strides,
    )
    indices = [
        np.zeros(0, int),
        *(np.array(each.decompose().get_vertex_list(), int) for each in geom.get_primitives()),
    ]
    return np.asarray(vertices[np.concatenate(indices)].reshape(-1, 3, 3), float)
