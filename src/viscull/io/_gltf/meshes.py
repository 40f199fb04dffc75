"""The objects of a glTF or GLB file."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

import numpy as np

from viscull._mesh import Mesh
from viscull.io import _limits
from viscull.io._files import Json, Options, Part
from viscull.io._gltf.compression import DRACO, MESHOPT
from viscull.io._gltf.document import Document, extension
from viscull.io._gltf.nodes import INSTANCING, Nodes, Placed
from viscull.io._gltf.primitives import Primitive

_MATERIALS = (
    "anisotropy clearcoat diffuse_transmission dispersion emissive_strength ior iridescence "
    "pbrSpecularGlossiness sheen specular transmission unlit variants volume"
)
# Those that are read, and those that move no vertex and make nothing transparent.
_UNDERSTOOD = {
    *(DRACO, *MESHOPT, INSTANCING, "KHR_mesh_quantization", "KHR_node_visibility"),
    *(f"KHR_materials_{name}" for name in _MATERIALS.split()),
    *("KHR_texture_basisu", "KHR_texture_transform", "MSFT_texture_dds"),
    *("EXT_texture_astc", "EXT_texture_avif", "EXT_texture_webp"),
    *("KHR_lights_punctual", "EXT_lights_ies", "EXT_lights_image_based"),
    *("KHR_animation_pointer", "KHR_xmp", "KHR_xmp_json_ld"),
}
# These change what is drawn even where a file calls them optional.
_REFUSED = ("MSFT_lod", "KHR_gaussian_splatting", "CESIUM_RTC")


class _Shape(NamedTuple):
    """All that decides a node's triangles. Nodes with the same share one mesh."""

    mesh: int
    weights: tuple[float, ...]
    skin: int | None
    is_mirrored_skin: bool
    shown: bool


class _Faces(NamedTuple):
    """As `Mesh` takes them."""

    vertices: Any
    triangles: Any
    two_sided: Any
    opaque: Any


class _Source:
    """One of the file's meshes, of which no data has been read."""

    def __init__(self, document: Document, number: int) -> None:
        mesh = document.item("meshes", number)
        self.name, self.weights = mesh.get("name"), tuple(map(float, mesh.get("weights") or []))
        for each in mesh["primitives"]:
            _refuse_extensions(each)
        listed = [
            Primitive(document, each)
            for each in mesh["primitives"]
            if "POSITION" in each["attributes"]
        ]
        self.primitives = [each for each in listed if each.has_data]
        self.has_joints = any("JOINTS_0" in each.source["attributes"] for each in self.primitives)
        self.vertices = sum(each.vertex_count for each in self.primitives)
        self.triangles = sum(each.triangle_count for each in self.primitives)


def read_gltf(path: Path, options: Options) -> Iterator[Part]:
    document = Document(path, options.allow_outside)
    for name in document.root.get("extensionsRequired", []):
        if name not in _UNDERSTOOD:
            _refuse(f"the extension {name}")
    _refuse_extensions(document.root)
    nodes = Nodes(document)
    for placed in (everything := nodes.placed()):
        _refuse_extensions(placed.node)
    users = [each for each in everything if "mesh" in each.node]
    count = sum(nodes.instance_count(each.node) for each in users)
    _limits.within(_limits.OBJECTS, count, "objects")
    for each in users:
        document.item("meshes", each.node["mesh"])
    sources = {
        number: _Source(document, number) for number in {each.node["mesh"] for each in users}
    }
    shapes = [_shape_of(document, each, sources[each.node["mesh"]]) for each in users]
    _check_claims([(sources[shape.mesh], shape.weights) for shape in set(shapes)])

    meshes: dict[_Shape, Mesh] = {}
    for placed, shape in zip(users, shapes, strict=True):
        if not (source := sources[shape.mesh]).primitives:
            continue
        if shape not in meshes:
            meshes[shape] = _mesh(document, nodes, shape, source.primitives)
        name = placed.node.get("name") or source.name
        # The joints alone place a skin.
        transforms = nodes.instances(placed) if shape.skin is None else None
        yield Part(str(name or f"node {placed.number}"), meshes[shape], transforms)


def _refuse(feature: str) -> NoReturn:
    raise ValueError(f"{feature} is not supported, and could change what is visible")


def _refuse_extensions(owner: Json) -> None:
    for name in owner.get("extensions", {}):
        if name in _REFUSED:
            _refuse(f"the extension {name}")


def _check_claims(posed: list[tuple[_Source, tuple[float, ...]]]) -> None:
    _limits.within(_limits.TRIANGLES, sum(source.triangles for source, _ in posed), "triangles")
    vertices = sum(source.vertices * (1 + sum(map(bool, weights))) for source, weights in posed)
    _limits.within(_limits.VERTICES, vertices, "vertices")
    _limits.within(
        _limits.PRIMITIVES, sum(len(source.primitives) for source, _ in posed), "primitives"
    )


def _shape_of(document: Document, placed: Placed, source: _Source) -> _Shape:
    node = placed.node
    weights = tuple(map(float, node.get("weights") or [])) or source.weights
    if not ("skin" in node and source.has_joints):
        return _Shape(node["mesh"], weights, None, False, placed.shown)
    if extension(node, INSTANCING):
        _refuse(f"a skin with {INSTANCING}, as in nodes[{placed.number}],")
    document.item("skins", node["skin"])
    is_mirrored = bool(np.linalg.det(placed.world_from_node) < 0)
    return _Shape(node["mesh"], weights, node["skin"], is_mirrored, placed.shown)


def _mesh(document: Document, nodes: Nodes, shape: _Shape, primitives: list[Primitive]) -> Mesh:
    joints = None if shape.skin is None else nodes.joints(shape.skin)
    # Renderers differ on which side of a mirrored skin is its front.
    is_unsure = joints is not None and (shape.is_mirrored_skin or (np.linalg.det(joints) < 0).any())
    faces, loose = [], []
    for primitive in primitives:
        points, indices = primitive.read(shape.weights, joints)
        if not primitive.has_faces:
            loose.append(points[indices])
            continue
        materials = _materials(document, primitive.source)
        sides = {bool(material.get("doubleSided")) for material in materials}
        is_in_doubt = is_unsure and sides != {True}
        two_sided = None if is_in_doubt or len(sides) > 1 else sides.pop()
        opaque = shape.shown and not is_in_doubt and all(map(_is_opaque, materials))
        faces.append(_Faces(points, indices, two_sided, opaque))
    return Mesh._with_loose_parts(*_joined(faces), np.concatenate(loose) if loose else None)


def _joined(parts: list[_Faces]) -> _Faces:
    if len(parts) <= 1:
        return parts[0] if parts else _Faces([], [], None, True)
    vertices, triangles, two_sided, opaque = zip(*parts, strict=True)
    firsts = np.cumsum([0, *map(len, vertices[:-1])])
    counts = list(map(len, triangles))
    return _Faces(
        np.concatenate(vertices),
        np.concatenate([each + first for each, first in zip(triangles, firsts, strict=True)]),
        np.repeat(two_sided, counts) if len(set(two_sided)) > 1 else two_sided[0],
        np.repeat(opaque, counts) if len(set(opaque)) > 1 else opaque[0],
    )


def _materials(document: Document, primitive: Json) -> list[Json]:
    """Every material that the primitive may be drawn with."""
    users = [primitive, *extension(primitive, "KHR_materials_variants").get("mappings", [])]
    return [
        document.item("materials", user["material"]) if "material" in user else {} for user in users
    ]


def _is_opaque(material: Json) -> bool:
    transmission = extension(material, "KHR_materials_transmission").get("transmissionFactor", 0)
    return material.get("alphaMode", "OPAQUE") == "OPAQUE" and not transmission
