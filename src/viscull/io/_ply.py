"""Stanford PLY, as text or binary."""

import re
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
    """Reads runs of rows whose lists are equally long. Most files are one such run."""
    if not element.rows and element.name != "vertex":
        return {}, offset
    runs: list[Array] = []
    left, attempt = element.rows if element.properties else 0, element.rows
    while left:
        layout = _row_layout(body, offset, element)
        count = min(left, attempt, (len(body) - offset) // layout.itemsize)
        rows = np.frombuffer(body, layout, count, offset)
        for name, _, size_dtype in element.properties:
            sizes = rows[f"{name} size"] if size_dtype is not None else None
            if sizes is not None and (differs := sizes != sizes[0]).any():
                rows = rows[: differs.argmax()]
        runs.append(rows)
        offset, left, attempt = offset + rows.nbytes, left - len(rows), 2 * len(rows) + 16

    def column(name: str) -> _Column:
        values = [run[name].ravel() for run in runs]
        sizes = np.repeat([run[name][0].size for run in runs], [len(run) for run in runs] or 0)
        return _Column(np.concatenate(values) if runs else np.empty(0), sizes)

    return {name: column(name) for name, _, _ in element.properties}, offset


def _row_layout(body: bytes, offset: int, element: _Element) -> np.dtype[Any]:
    """The layout of the row at `offset`, which is sure to lie within the body."""
    cut_off = f"it is cut off in the element '{element.name}'"
    fields: list[Any] = []
    for name, dtype, size_dtype in element.properties:
        size = 1
        if size_dtype is not None:
            if offset + size_dtype.itemsize > len(body):
                raise ValueError(cut_off)
            size = int(np.frombuffer(body, size_dtype, 1, offset)[0])
            fields.append((f"{name} size", size_dtype))
            offset += size_dtype.itemsize
        fields.append((name, dtype, (size,)))
        offset += size * dtype.itemsize
    if offset > len(body):
        raise ValueError(cut_off)
    return np.dtype(fields)
