"""STL, as text or binary."""

import re
from pathlib import Path

import numpy as np

from viscull._mesh import Mesh
from viscull.io._files import Options, Part, decode

_HEADER_SIZE = 84
_FACET = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("attribute", "<u2")])


def read_stl(path: Path, options: Options) -> list[Part]:
    data = path.read_bytes()
    count = int.from_bytes(data[_HEADER_SIZE - 4 : _HEADER_SIZE], "little")
    # A binary file may begin with "solid" too, but it has zero bytes in its count of facets.
    if len(data) >= _HEADER_SIZE + count * _FACET.itemsize:
        # Some programs leave the count at zero or too low, and others add a footer.
        if not count or (len(data) - _HEADER_SIZE) % _FACET.itemsize == 0:
            count = (len(data) - _HEADER_SIZE) // _FACET.itemsize
        corners = np.frombuffer(data, _FACET, count, _HEADER_SIZE)["corners"].reshape(-1, 3)
    elif 0 in data[_HEADER_SIZE - 4 : _HEADER_SIZE]:
        raise ValueError(f"it is cut off: {len(data)} bytes are too few for {count} facets")
    else:
        corners = np.array(_text_corners(decode(data).lower()), np.float64).reshape(-1, 3)
    triangles = np.arange(len(corners)).reshape(-1, 3)
    return [Part(path.stem, Mesh(corners, triangles, two_sided=options.two_sided))]


def _text_corners(text: str) -> list[tuple[str, str, str]]:
    if not text.lstrip().startswith("solid"):
        raise ValueError("it is not an STL file, or is cut off")
    if not re.search(r"end\s?solid", text[max(text.rfind("endfacet"), 0) :]):
        raise ValueError("it is cut off: 'endsolid' is missing")
    corners = re.findall(r"\svertex\s+([-+.\d]\S*|nan|inf)\s+(\S+)\s+(\S+)", text)
    if len(corners) != 3 * text.count("endloop"):
        raise ValueError("a facet does not have three vertices")
    return corners
