"""Stanford PLY, as text or binary."""

import re
import struct
from array import array
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from viscull._mesh import Mesh
from viscull.io._files import Options, Part, decode
from viscull.io._polygons import triangulate

_BYTE_ORDERS = {"ascii": "", "binary_little_endian": "<", "binary_big_endian": ">"}
_C_TYPES = {
    **{"char": "int8", "short": "int16", "int": "int32", "float": "float32"},
    **{"uchar": "uint8", "ushort": "uint16", "uint": "uint32", "double": "float64"},
}

Array = NDArray[Any]


class _Property(NamedTuple):
    name: str
    dtype: np.dtype[Any]
    size_dtype: np.dtype[Any] | None  # for a list


class _Element(NamedTuple):
    name: str
    rows: int
    properties: list[_Property]


class _Column(NamedTuple):
    values: Array  # of all rows, one after another
    sizes: Array


def read_ply(path: Path, options: Options) -> list[Part]:
    data = path.read_bytes()
    end = re.search(rb"[\r\n][ \t]*end_header[ \t]*(\r?\n|\r)", data)
    header = decode(data[: end.start() if end else 6]).splitlines()
    if "".join(header).strip()[:3].lower() != "ply":
        raise ValueError("it does not begin with 'ply'")
    if not end:
        raise ValueError("it is cut off in its header")
    is_text, elements = _parse_header(header)
    body = data[end.end() :]
    if is_text:
        # As an array of doubles, text has the same layout as binary.
        body = np.array(body.split(), np.float64).tobytes()

    tables, offset = {}, 0
    for element in elements:
        tables[element.name], offset = _read_element(body, offset, element)
    if body[offset:].strip(b"" if is_text else b"\0\r\n "):
        raise ValueError("it holds more data than its header declares")
    if "tristrips" in tables:
        raise ValueError("the element 'tristrips' is not supported")
    if "rot_0" in tables["vertex"]:
        raise ValueError("Gaussian splats are not supported")
    vertices = np.column_stack([tables["vertex"][axis].values for axis in "xyz"]).astype(np.float64)
    faces = tables.get("face") or {"vertex_indices": _Column(np.empty(0), np.empty(0))}
    corners, sizes = faces.get("vertex_index") or faces["vertex_indices"]
    if corners.dtype.kind == "f" and (corners % 1).any():
        raise ValueError("a face's index is not a whole number")
    triangles, sources = triangulate(vertices, corners.astype(np.int64), sizes.astype(np.int64))

    opaque = np.ones(len(triangles), bool)
    if "alpha" in faces:
        opaque &= _is_solid(faces["alpha"].values)[sources]
    if "alpha" in tables["vertex"]:
        opaque &= _is_solid(tables["vertex"]["alpha"].values)[triangles].all(axis=1)
    loose = vertices if not len(sizes) or tables.get("edge") else vertices[:0]
    mesh = Mesh._with_loose_parts(vertices, triangles, options.two_sided, opaque, loose)
    return [Part(path.stem, mesh)]


def _is_solid(alpha: Array) -> NDArray[np.bool_]:
    return np.asarray(alpha >= (255 if alpha.max(initial=0) > 1 else 1))


def _parse_header(lines: list[str]) -> tuple[bool, list[_Element]]:
    order: Any = ""
    elements: list[_Element] = []

    def dtype(name: str) -> np.dtype[Any]:
        if not re.fullmatch(
            r"u?int(8|16|32|64)|float(16|32|64)", known := _C_TYPES.get(name, name)
        ):
            raise ValueError(f"the type '{name}' is unknown")
        return np.dtype(known).newbyteorder(order) if order else np.dtype("f8")

    for line in lines:
        match line.split():
            case ["format", name, *_]:
                if name not in _BYTE_ORDERS:
                    raise ValueError(f"the format '{name}' is unknown")
                order = _BYTE_ORDERS[name]
            case ["element", name, rows]:
                if int(rows) < 0:
                    raise ValueError(f"the element '{name}' has {rows} rows")
                elements.append(_Element(name, int(rows), []))
            case ["property", "list", size, item, name]:
                elements[-1].properties.append(_Property(name, dtype(item), dtype(size)))
            case ["property", item, name]:
                elements[-1].properties.append(_Property(name, dtype(item), None))
            case ["format" | "element" | "property", *_]:
                raise ValueError(f"the header line '{line}' is malformed")
    return not order, elements


def _read_element(body: bytes, offset: int, element: _Element) -> tuple[dict[str, _Column], int]:
    if not element.rows and element.name != "vertex":
        return {}, offset
    if not (element.rows and element.properties):
        return {each.name: _Column(np.empty(0), np.empty(0)) for each in element.properties}, offset

    # In most files every row is as long as the first, and they can be read where they lie.
    starts, sizes, end = _scan(body, offset, element._replace(rows=1))
    stride = end - offset
    if offset + element.rows * stride <= len(body):

        def column(dtype: np.dtype[Any], start: int, size: int) -> Array:
            return np.ndarray((element.rows, size), dtype, body, start, (stride, dtype.itemsize))

        first = list(zip(element.properties, starts[0].tolist(), sizes[0].tolist(), strict=True))
        if all(
            (column(each.size_dtype, start - each.size_dtype.itemsize, 1) == size).all()
            for each, start, size in first
            if each.size_dtype is not None
        ):
            return {
                each.name: _Column(
                    column(each.dtype, start, size).ravel(), np.broadcast_to(size, element.rows)
                )
                for each, start, size in first
            }, offset + element.rows * stride
    elif all(each.size_dtype is None for each in element.properties):
        raise ValueError(f"it is cut off in the element '{element.name}'")

    starts, sizes, end = _scan(body, offset, element)
    return {
        each.name: _Column(_gather(body, each.dtype, firsts, lengths), lengths)
        for each, firsts, lengths in zip(element.properties, starts.T, sizes.T, strict=True)
    }, end


def _scan(body: bytes, offset: int, element: _Element) -> tuple[Array, Array, int]:
    """For each row and property, where its values begin and how many they are. Then the end."""
    steps = [
        (each.dtype.itemsize, None if each.size_dtype is None else _unpacker(each.size_dtype))
        for each in element.properties
    ]
    starts, sizes = array("q"), array("q")
    for _ in range(element.rows):
        for item_size, counter in steps:
            size = 1
            if counter and offset + counter.size <= len(body):
                [size], offset = counter.unpack_from(body, offset), offset + counter.size
            elif counter:
                size = len(body)
            if not 0 <= size * item_size <= len(body) - offset:
                raise ValueError(f"it is cut off in the element '{element.name}'")
            starts.append(offset)
            sizes.append(int(size))
            offset += int(size) * item_size
    return np.reshape(starts, (element.rows, -1)), np.reshape(sizes, (element.rows, -1)), offset


def _unpacker(dtype: np.dtype[Any]) -> struct.Struct:
    code = {"i": "bhiq", "u": "BHIQ", "f": "_efd"}[dtype.kind][dtype.itemsize.bit_length() - 1]
    return struct.Struct((">" if dtype.byteorder == ">" else "<") + code)


def _gather(body: bytes, dtype: np.dtype[Any], starts: Array, sizes: Array) -> Array:
    """The values of lists that lie anywhere, end to end."""
    at_each_byte = np.ndarray(max(len(body) - dtype.itemsize + 1, 0), dtype, body, 0, (1,))
    before = np.cumsum(sizes) - sizes
    places = np.repeat(starts - before * dtype.itemsize, sizes)
    return np.asarray(at_each_byte[places + np.arange(len(places)) * dtype.itemsize])
