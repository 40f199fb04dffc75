"""Wavefront OBJ, and the transparency in its MTL files."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from viscull._checks import Floats
from viscull._mesh import Mesh
from viscull.io._files import Options, Part
from viscull.io._mtl import material_name, read_opacities, statements
from viscull.io._polygons import triangulate


@dataclass
class _Group:
    corners: list[int] = field(default_factory=list)
    sizes: list[int] = field(default_factory=list)
    materials: list[str] = field(default_factory=list)  # one per face
    loose: list[int] = field(default_factory=list)  # the vertices of lines and points


def read_obj(path: Path, options: Options) -> list[Part]:
    positions: list[tuple[float, float, float]] = []
    groups: dict[tuple[int, str], _Group] = {}  # by the line of the object, and the name
    libraries: set[str] = set()
    object_line, object_name, name, material = 0, path.stem, path.stem, ""
    number = 0
    for number, keyword, rest in statements(path):
        try:
            if keyword == "v":
                x, y, z = map(float, _words(rest, 3)[:3])
                positions.append((x, y, z))
            elif keyword in ("f", "l", "p"):
                group = groups.get((object_line, name))
                group = group or groups.setdefault((object_line, name), _Group())
                indices = [
                    int(word.partition("/")[0]) for word in _words(rest, 1 + 2 * (keyword == "f"))
                ]
                corners = [index + len(positions) if index < 0 else index - 1 for index in indices]
                if keyword == "f":
                    group.corners += corners
                    group.sizes.append(len(corners))
                    group.materials.append(material)
                else:
                    group.loose += corners
            elif keyword == "o":
                object_line, object_name, name = number, rest, rest
            elif keyword == "g":
                name = rest or object_name
            elif keyword == "usemtl":
                material = material_name(rest)
            elif keyword == "mtllib":
                libraries.add(rest)
            elif keyword in ("curv", "surf"):
                raise ValueError("free-form curves and surfaces are not supported")
        except ValueError as error:
            raise ValueError(f"line {number}: {error}") from error

    if number and not positions:
        raise ValueError("it has no vertices, so it is not an OBJ file or is cut off")
    if positions and not groups:
        groups[0, name] = _Group(loose=list(range(len(positions))))
    vertices = np.array(positions).reshape(-1, 3)
    is_opaque = read_opacities(path, libraries, options.allow_outside)
    return [
        Part(name, _mesh(vertices, group, is_opaque, options.two_sided))
        for (_, name), group in groups.items()
    ]


def _words(text: str, least: int) -> list[str]:
    words = text.partition("#")[0].split()
    if len(words) < least:
        raise ValueError(f"it has {len(words)} values and needs {least}; is the file cut off?")
    return words


def _mesh(
    vertices: Floats, group: _Group, is_opaque: Callable[[str], bool], two_sided: bool | None
) -> Mesh:
    used, renumbered = np.unique(group.corners + group.loose, return_inverse=True)
    if used[0] < 0 or used[-1] >= len(vertices):
        raise ValueError(f"an index is out of range for the {len(vertices)} vertices")
    own = vertices[used]
    corners, loose = np.split(renumbered, [len(group.corners)])
    triangles, faces = triangulate(own, corners, np.array(group.sizes, np.int64))
    opaque = np.array(list(map(is_opaque, group.materials)), bool)
    return Mesh._with_loose_parts(own, triangles, two_sided, opaque[faces], own[loose])
