"""What a Panda3D GeomNode draws, as a mesh."""

from functools import lru_cache
from typing import Any

import numpy as np
from panda3d import core

from viscull._checks import Floats
from viscull._mesh import Mesh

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


def geoms_of(node: Any) -> object:
    """A value that changes when any of the node's Geoms does."""
    return [
        (geom.this, geom.get_modified(), geom.get_vertex_data().get_modified(), state)
        for index in range(node.get_num_geoms())
        for geom, state in [(node.get_geom(index), node.get_geom_state(index))]
    ]


def mesh_of(node: Any, state: Any, is_mirrored: bool) -> Mesh | None:
    """None if any of it cannot be bounded."""
    corners, two_sided, opaque = [np.zeros((0, 3, 3))], [], []
    for geom, own in zip(node.get_geoms(), node.get_geom_states(), strict=True):
        whole = state.compose(own)
        is_solid, triangles = _is_solid(whole), _triangles_of(geom)
        if is_solid is None or triangles is None:
            return None
        faces = whole.get_attrib(core.CullFaceAttrib) or core.CullFaceAttrib.make_default()
        mode = faces.get_effective_mode()
        is_reversed = mode == core.CullFaceAttrib.M_cull_counter_clockwise
        corners.append(triangles[:, ::-1] if is_reversed != is_mirrored else triangles)
        two_sided += [mode == core.CullFaceAttrib.M_cull_none] * len(triangles)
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
