"""The container of a glTF or GLB file: its JSON, its node hierarchy and its arrays."""

import base64
import json
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

import numpy as np
from numpy.typing import NDArray

from viscull._checks import Floats

Json = dict[str, Any]

_COMPONENTS = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
_WIDTHS = {"SCALAR": 1, "VEC3": 3}
# An accessor with no data is all zeros, and costs its file nothing however long it claims to be.
_LONGEST_WITHOUT_DATA = 50_000_000


class PlacedNode(NamedTuple):
    number: int
    node: Json
    world_from_node: Floats
    shown: bool  # False under a node that KHR_node_visibility switches off


class Document:
    def __init__(self, path: Path) -> None:
        self._folder = path.parent
        self._buffers: dict[int, bytes] = {}
        text = path.read_bytes()
        self._binary_chunk = None
        if text.startswith(b"glTF"):
            text, self._binary_chunk = _split_glb(text)
        self.root = parse_json(text)
        version = str(self.root["asset"]["version"])
        if not version.startswith("2"):
            raise ValueError(f"glTF {version} is not supported, only glTF 2")

    def item(self, kind: str, index: int) -> Json:
        items = self.root.get(kind, [])
        if not (isinstance(index, int) and 0 <= index < len(items)):
            raise ValueError(f"{kind}[{index}] is out of range")
        found: Json = items[index]
        return found

    def placed_nodes(self) -> list[PlacedNode]:
        """The nodes of the default scene, in the order of the file."""
        nodes = self.root.get("nodes", [])
        if self.root.get("scenes"):
            roots = self.item("scenes", self.root.get("scene", 0)).get("nodes", [])
        else:
            roots = set(range(len(nodes))).difference(*(n.get("children", []) for n in nodes))
        placed: dict[int, PlacedNode] = {}
        waiting = [(number, np.eye(4), True) for number in roots]
        while waiting:
            number, transform, shown = waiting.pop()
            node = self.item("nodes", number)
            if number in placed:
                raise ValueError(f"nodes[{number}] has two parents, or is its own ancestor")
            for local in _local_transforms(node):
                transform = transform @ local
            shown &= extension(node, "KHR_node_visibility").get("visible", True)
            placed[number] = PlacedNode(number, node, transform, shown)
            waiting += [(child, transform, shown) for child in node.get("children", [])]
        return [placed[number] for number in sorted(placed)]

    def array(self, index: int, kind: str) -> NDArray[Any]:
        """An accessor's values, one row each."""
        accessor = self.item("accessors", index)
        if accessor["type"] != kind:
            raise ValueError(f"accessors[{index}] must be {kind}, not {accessor['type']}")
        dtype, shape = _dtype(accessor), (accessor["count"], _WIDTHS[kind])
        if "bufferView" in accessor:
            values = self._view(accessor, dtype, shape)
        elif shape[0] <= _LONGEST_WITHOUT_DATA:
            values = np.zeros(shape, dtype)
        else:
            raise ValueError(f"accessors[{index}] has {shape[0]} elements and no data")
        if sparse := accessor.get("sparse"):
            rows = self._view(sparse["indices"], _dtype(sparse["indices"]), (sparse["count"], 1))
            if rows.max(initial=0) >= len(values):
                raise ValueError(f"a sparse index of accessors[{index}] is out of range")
            values = values.copy()
            values[rows[:, 0]] = self._view(sparse["values"], dtype, (sparse["count"], shape[1]))
        if accessor.get("normalized") and dtype.kind != "f":
            return np.asarray(np.maximum(values / np.iinfo(dtype).max, -1))
        return values

    def _view(self, user: Json, dtype: np.dtype[Any], shape: tuple[int, int]) -> NDArray[Any]:
        view = self.item("bufferViews", user["bufferView"])
        data = self._buffer(view["buffer"])
        row_size = dtype.itemsize * shape[1]
        stride = view.get("byteStride") or row_size
        start, offset = view.get("byteOffset", 0), user.get("byteOffset", 0)
        if start + view["byteLength"] > len(data):
            raise ValueError(f"buffers[{view['buffer']}] is cut off")
        end = offset + stride * (shape[0] - 1) + row_size
        if min(start, offset, shape[0]) < 0 or stride < row_size or end > view["byteLength"]:
            raise ValueError(f"an accessor does not fit in bufferViews[{user['bufferView']}]")
        return np.ndarray(shape, dtype, data, start + offset, (stride, dtype.itemsize))

    def _buffer(self, index: int) -> bytes:
        if index not in self._buffers:
            uri = self.item("buffers", index).get("uri")
            data = self._binary_chunk if uri is None else self._fetch(uri)
            if data is None:
                raise ValueError(f"buffers[{index}] has no data; is the file cut off?")
            self._buffers[index] = data
        return self._buffers[index]

    def _fetch(self, uri: str) -> bytes:
        if uri.startswith("data:"):
            return base64.b64decode(uri.partition(",")[2])
        relative = Path(unquote(uri).replace("\\", "/"))
        if urlsplit(uri).scheme or relative.anchor or ".." in relative.parts:
            raise ValueError(f"the buffer '{uri}' lies outside the file's folder")
        return (self._folder / relative).read_bytes()


def parse_json(text: bytes) -> Json:
    try:
        root = json.loads(text)
    except ValueError as error:
        raise ValueError(f"its JSON is invalid or cut off ({error})") from error
    if not isinstance(root, dict):
        raise ValueError(f"its JSON must be an object, not a {type(root).__name__}")
    return root


def extension(owner: Json, name: str) -> Json:
    found: Json = owner.get("extensions", {}).get(name, {})
    return found


def _dtype(owner: Json) -> np.dtype[Any]:
    if owner["componentType"] not in _COMPONENTS:
        raise ValueError(f"the componentType {owner['componentType']} is unknown")
    return np.dtype(_COMPONENTS[owner["componentType"]])


def _split_glb(data: bytes) -> tuple[bytes, bytes | None]:
    version, length = struct.unpack_from("<II", data.ljust(12, b"\xff"), 4)
    if length > len(data):
        raise ValueError(f"it is cut off after {len(data)} bytes")
    if version != 2:
        raise ValueError(f"GLB version {version} is not supported, only version 2")
    chunks: dict[bytes, bytes] = {}
    offset = 12
    while offset + 8 <= length:
        size, kind = struct.unpack_from("<I4s", data, offset)
        offset += 8 + size
        if offset > length:
            raise ValueError("a chunk is cut off")
        chunks.setdefault(kind, data[offset - size : offset])
    return chunks.get(b"JSON", b"").rstrip(b"\0"), chunks.get(b"BIN\0")


def _local_transforms(node: Json) -> Iterator[Floats]:
    """The factors of a node's transform, from left to right."""
    if "matrix" in node:
        yield np.array(node["matrix"], np.float64).reshape(4, 4).T
    if "translation" in node:
        shift = np.eye(4)
        shift[:3, 3] = node["translation"]
        yield shift
    if "rotation" in node:
        x, y, z, w = map(float, node["rotation"])
        skew = np.array([[0, -z, y, 0], [z, 0, -x, 0], [-y, x, 0, 0], [0, 0, 0, 0]])
        yield np.eye(4) + 2 / (x * x + y * y + z * z + w * w) * (w * skew + skew @ skew)
    if "scale" in node:
        yield np.diag([*map(float, node["scale"]), 1.0])
