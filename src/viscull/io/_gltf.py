"""The meshes of a glTF or GLB file."""

from pathlib import Path
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from viscull._mesh import Mesh
from viscull.io._files import Part
from viscull.io._gltf_document import Document, Json, extension

_TRIANGLES, _STRIP, _FAN = 4, 5, 6

# The beginnings of extensions that are read, or that move no vertex and make nothing transparent.
_UNDERSTOOD = (
    *("KHR_mesh_quantization", "KHR_node_visibility", "KHR_materials_"),
    *("KHR_texture_", "EXT_texture_", "MSFT_texture_", "KHR_lights_", "EXT_lights_", "KHR_xmp"),
)
# These change what is drawn even where a file calls them optional.
_REFUSED = ("EXT_mesh_gpu_instancing", "MSFT_lod", "KHR_gaussian_splatting", "CESIUM_RTC")


def read_gltf(path: Path, _two_sided: bool | None) -> list[Part]:
    document = Document(path)
    for name in document.root.get("extensionsRequired", []):
        if not name.startswith(_UNDERSTOOD):
            _refuse(f"the extension {name}")

    _refuse_extensions(document.root)

    meshes: dict[tuple[int, bool], Mesh] = {}
    parts = []
    for number, node, transform, shown in document.placed_nodes():
        _refuse_extensions(node)
        if "mesh" not in node:
            continue
        source = document.item("meshes", node["mesh"])
        if "skin" in node:
            _refuse(f"the skin of nodes[{number}]")
        if any(node["weights"] if "weights" in node else source.get("weights", [])):
            _refuse(f"a morph target with a weight, in nodes[{number}],")
        if (node["mesh"], shown) not in meshes:
            meshes[node["mesh"], shown] = _mesh(document, source, shown)
        name = node.get("name") or source.get("name") or f"node {number}"
        parts.append(Part(str(name), meshes[node["mesh"], shown], transform))
    return parts


def _refuse(feature: str) -> NoReturn:
    raise ValueError(f"{feature} is not supported, and could change what is visible")


def _refuse_extensions(owner: Json) -> None:
    for name in owner.get("extensions", {}):
        if name in _REFUSED:
            _refuse(f"the extension {name}")


def _mesh(document: Document, source: Json, shown: bool) -> Mesh:
    vertices, loose = [np.empty((0, 3))], [np.empty((0, 3))]
    triangles = [np.empty((0, 3), np.int64)]
    two_sided: list[bool | None] = []
    opaque: list[bool] = []
    vertex_count = 0
    for primitive in source["primitives"]:
        _refuse_extensions(primitive)
        if "POSITION" not in primitive["attributes"]:
            continue
        points, indices = _geometry(document, primitive)
        mode = primitive.get("mode", _TRIANGLES)
        if mode in range(_TRIANGLES):
            loose.append(points[indices])
            continue
        vertices.append(points)
        triangles.append(_assemble(indices, mode) + vertex_count)
        vertex_count += len(points)
        materials = _materials(document, primitive)
        sides = {bool(material.get("doubleSided")) for material in materials}
        two_sided.append(sides.pop() if len(sides) == 1 else None)
        opaque.append(shown and all(map(_is_opaque, materials)))

    def per_triangle(values: list[Any]) -> Any:
        if len(set(values)) == 1:
            return values[0]
        return np.repeat(np.array(values), [len(each) for each in triangles[1:]] or 0)

    return Mesh._with_loose_parts(
        np.concatenate(vertices),
        np.concatenate(triangles),
        per_triangle(two_sided),
        per_triangle(opaque),
        np.concatenate(loose),
    )


def _geometry(document: Document, primitive: Json) -> tuple[NDArray[Any], NDArray[np.int64]]:
    position = primitive["attributes"]["POSITION"]
    is_compressed = extension(primitive, "KHR_draco_mesh_compression")
    if is_compressed and "bufferView" not in document.item("accessors", position):
        _refuse("the extension KHR_draco_mesh_compression")
    points = document.array(position, "VEC3")
    if "indices" not in primitive:
        return points, np.arange(len(points))
    indices = document.array(primitive["indices"], "SCALAR")[:, 0]
    if indices.dtype.kind != "u":
        raise ValueError(f"accessors[{primitive['indices']}] must hold unsigned integers")
    if len(indices) and indices.max() >= len(points):
        raise ValueError(f"the index {indices.max()} is out of range for {len(points)} vertices")
    return points, indices.astype(np.int64)


def _assemble(indices: NDArray[np.int64], mode: int) -> NDArray[np.int64]:
    if mode == _TRIANGLES:
        return indices[: len(indices) // 3 * 3].reshape(-1, 3)
    step = np.arange(len(indices) - 2)
    if mode == _STRIP:
        return indices[np.column_stack([step, step + 1 + step % 2, step + 2 - step % 2])]
    if mode == _FAN:
        return indices[np.column_stack([step * 0, step + 1, step + 2])]
    raise ValueError(f"the primitive mode {mode} is unknown")


def _materials(document: Document, primitive: Json) -> list[Json]:
    """Every material that the primitive may be drawn with."""
    users = [primitive, *extension(primitive, "KHR_materials_variants").get("mappings", [])]
    return [
        document.item("materials", user["material"]) if "material" in user else {} for user in users
    ]


def _is_opaque(material: Json) -> bool:
    transmission = extension(material, "KHR_materials_transmission").get("transmissionFactor", 0)
    return material.get("alphaMode", "OPAQUE") == "OPAQUE" and not transmission
