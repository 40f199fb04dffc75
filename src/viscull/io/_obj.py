"""Wavefront OBJ, and the transparency in its MTL files."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from viscull._checks import Floats
from viscull._mesh import Mesh
from viscull.io._files import Part, decode
from viscull.io._polygons import triangulate


@dataclass
class _Group:
    corners: list[int] = field(default_factory=list)
    sizes: list[int] = field(default_factory=list)
    materials: list[str] = field(default_factory=list)  # one per face
    loose: list[int] = field(default_factory=list)  # the vertices of lines and points


def read_obj(path: Path, two_sided: bool | None) -> list[Part]:
    positions: list[tuple[float, float, float]] = []
    groups: dict[tuple[int, str], _Group] = {}  # by the line of the object, and the name
    clear_materials: set[str] = set()
    object_line, object_name, name, material = 0, path.stem, path.stem, ""
    number = 0
    for number, keyword, rest in _statements(path):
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
                material = rest
            elif keyword == "mtllib":
                clear_materials.update(_clear_materials(path.parent, rest))
            elif keyword in ("curv", "surf"):
                raise ValueError("free-form curves and surfaces are not supported")
        except ValueError as error:
            raise ValueError(f"line {number}: {error}") from error

    if number and not positions:
        raise ValueError("it has no vertices, so it is not an OBJ file or is cut off")
    if positions and not groups:
        groups[0, name] = _Group(loose=list(range(len(positions))))
    vertices = np.array(positions).reshape(-1, 3)
    return [
        Part(name, _mesh(vertices, group, clear_materials, two_sided))
        for (_, name), group in groups.items()
    ]


def _statements(path: Path) -> Iterator[tuple[int, str, str]]:
    """The line number, the keyword and the rest of each statement."""
    begun = ""
    for number, line in enumerate(decode(path.read_bytes()).splitlines(), 1):
        if line.endswith("\\") and not line.startswith("#"):
            begun += line[:-1] + " "
            continue
        words = (begun + line).split(None, 1)
        begun = ""
        if words and not words[0].startswith("#"):
            yield number, words[0], words[1].strip() if len(words) > 1 else ""


def _words(text: str, least: int) -> list[str]:
    words = text.partition("#")[0].split()
    if len(words) < least:
        raise ValueError(f"it has {len(words)} values and needs {least}; is the file cut off?")
    return words


def _mesh(
    vertices: Floats, group: _Group, clear_materials: set[str], two_sided: bool | None
) -> Mesh:
    used, renumbered = np.unique(group.corners + group.loose, return_inverse=True)
    if used[0] < 0 or used[-1] >= len(vertices):
        raise ValueError(f"an index is out of range for the {len(vertices)} vertices")
    own = vertices[used]
    corners, loose = np.split(renumbered, [len(group.corners)])
    triangles, faces = triangulate(own, corners, np.array(group.sizes, np.int64))
    opaque = np.array([material not in clear_materials for material in group.materials], bool)
    return Mesh._with_loose_parts(own, triangles, two_sided, opaque[faces], own[loose])


def _clear_materials(folder: Path, libraries: str) -> Iterator[str]:
    """The materials that can be seen through. A missing library's are opaque, as in viewers."""
    libraries = libraries.replace("\\", "/").strip('"')
    # One name with spaces, one saved with another machine's folders, or several names.
    for library in {libraries, Path(libraries).name, *libraries.split()}:
        if not (folder / library).is_file():
            continue
        materials: dict[str, dict[str, str]] = {}
        settings: dict[str, str] = {}
        for _, keyword, rest in _statements(folder / library):
            if keyword == "newmtl":
                settings = materials.setdefault(rest, {})
            settings[keyword.lower()] = rest
        yield from (name for name, settings in materials.items() if _is_clear(settings))


def _is_clear(settings: dict[str, str]) -> bool:
    def last_number(keyword: str, default: float) -> float:
        return float(_words(settings[keyword], 1)[-1]) if keyword in settings else default

    transparency, lighting = last_number("tr", 0), last_number("illum", 2)
    # Some programs write "Tr 1" beside "d 1" for an opaque material.
    if transparency == 1 and "d" in settings:
        transparency = 0
    # Model 4 is glass, but Maya gives it to everything, with "Tf 1 1 1" for what is opaque.
    is_glass = lighting in (6, 7, 9) or (lighting == 4 and last_number("tf", 0) < 1)
    has_cutouts = "map_d" in settings or "map_tr" in settings
    return last_number("d", 1) < 1 or transparency > 0 or is_glass or has_cutouts
