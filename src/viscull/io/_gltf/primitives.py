"""The vertices and triangles of a glTF primitive, at a pose."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from viscull._checks import Floats
from viscull.io import _limits
from viscull.io._files import Json
from viscull.io._gltf.compression import DRACO, decode_draco
from viscull.io._gltf.document import Document, extension

_TRIANGLES, _STRIP, _FAN = 4, 5, 6

_Decoded = dict[int, NDArray[Any]]  # by Draco's ids


class Primitive:
    """Making one reads no data."""

    def __init__(self, document: Document, source: Json) -> None:
        self._document, self.source = document, source
        self._attributes, self._mode = source["attributes"], source.get("mode", _TRIANGLES)
        if self._mode not in range(_FAN + 1):
            raise ValueError(f"the primitive mode {self._mode} is unknown")
        self._vertex_count = document.count(self._attributes["POSITION"])
        self._index_count = document.count(source.get("indices", self._attributes["POSITION"]))
        # A file may hold the same data uncompressed, for readers without Draco.
        position, draco = self._attributes["POSITION"], extension(source, DRACO)
        is_plain = "bufferView" in document.item("accessors", position)
        has_copy = is_plain and "bufferView" in document.item(
            "accessors", source.get("indices", position)
        )
        self._draco = {} if has_copy else draco
        if not (is_plain or self._draco):
            _limits.within(_limits.ZEROS, self._vertex_count, "vertices with no data")

    @property
    def has_data(self) -> bool:
        users = [self._attributes, *self.source.get("targets", [])]
        numbers = [user["POSITION"] for user in users if "POSITION" in user]
        accessors = (self._document.item("accessors", number) for number in numbers)
        return bool(self._draco) or any(
            {"bufferView", "sparse"} & each.keys() for each in accessors
        )

    @property
    def has_faces(self) -> bool:
        return bool(self._mode >= _TRIANGLES)

    @property
    def claims(self) -> tuple[int, int]:
        """How many vertices it uses, and how many triangles."""
        triangles = self._index_count if self._mode > _TRIANGLES else self._index_count // 3
        return self._vertex_count if self._draco else min(
            self._vertex_count, self._index_count
        ), triangles

    def read(
        self, weights: Sequence[float], joints: Floats | None
    ) -> tuple[Floats, NDArray[np.int64]]:
        """The vertices, and (m, 3) indices; or (m,) for lines and points."""
        decoded, indices = self._unpack() if self._draco else ({}, self._plain_indices())
        count = len(self._attribute(decoded, "POSITION", "VEC3"))
        if indices is None:
            indices = np.arange(count)
        if len(indices) and indices.max() >= count:
            raise ValueError(f"the index {indices.max()} is out of range for {count} vertices")
        used: Any = slice(None)
        if len(indices) < count or np.ptp(indices if count else 0) < count // 2:
            # Many primitives may share one list of vertices.
            used, indices = np.unique(indices, return_inverse=True)

        def own(values: NDArray[Any]) -> Floats:
            if len(values) != count:
                raise ValueError(f"an attribute has {len(values)} values for {count} vertices")
            return np.array(values[used], np.float64)

        points = own(self._attribute(decoded, "POSITION", "VEC3"))
        for weight, target in zip(weights, self.source.get("targets", []), strict=False):
            if weight and "POSITION" in target:
                points += weight * own(self._document.array(target["POSITION"], "VEC3"))
        if joints is not None and "JOINTS_0" in self._attributes:
            groups = range(sum(name.startswith("JOINTS_") for name in self._attributes))
            numbers, shares = (
                np.hstack(
                    [own(self._attribute(decoded, f"{name}_{group}", "VEC4")) for group in groups]
                )
                for name in ("JOINTS", "WEIGHTS")
            )
            points = _skinned(points, joints, numbers, shares)
        if not self.has_faces:
            return points, indices
        return points, _assemble(indices, _TRIANGLES if self._draco else self._mode)

    def _plain_indices(self) -> NDArray[np.int64] | None:
        if "indices" not in self.source:
            return None
        indices = self._document.array(self.source["indices"], "SCALAR")[:, 0]
        if indices.dtype.kind != "u":
            raise ValueError(f"accessors[{self.source['indices']}] must hold unsigned integers")
        return indices.astype(np.int64)

    def _unpack(self) -> tuple[_Decoded, NDArray[np.int64] | None]:
        # Encoders split vertices, and not every exporter counts them again.
        most = 3 * max(self._vertex_count, self._index_count)
        return decode_draco(self._document.view(self._draco["bufferView"]), most)

    def _attribute(self, decoded: _Decoded, name: str, kind: str) -> NDArray[Any]:
        if not self._draco or name not in self._draco["attributes"]:
            return self._document.array(self._attributes[name], kind)
        values = decoded.get(self._draco["attributes"][name])
        if values is None or values.shape[1:] != (int(kind[-1]),):
            raise ValueError(f"its Draco data has no {kind} for {name}")
        return self._document.normalized(self._attributes[name], values)


def _skinned(points: Floats, joints: Floats, numbers: Floats, shares: Floats) -> Floats:
    # As in three.js, a vertex with no weights follows its first joint.
    shares[~shares.any(axis=1), 0] = 1
    chosen = np.where(shares != 0, numbers, 0).astype(np.intp)
    if len(chosen) and not 0 <= chosen.min() <= chosen.max() < len(joints):
        raise ValueError(f"a vertex has a joint that is not among its skin's {len(joints)}")
    moved = np.zeros_like(points)
    for number, share in zip(chosen.T, shares.T[..., None], strict=True):
        turned = np.einsum("vij,vj->vi", joints[number, :3, :3], points)
        moved += share * (turned + joints[number, :3, 3])
    return np.asarray(moved / shares.sum(axis=1, keepdims=True))


def _assemble(indices: NDArray[np.int64], mode: int) -> NDArray[np.int64]:
    if mode == _TRIANGLES:
        return indices[: len(indices) // 3 * 3].reshape(-1, 3)
    step = np.arange(len(indices) - 2)
    if mode == _STRIP:
        return indices[np.column_stack([step, step + 1 + step % 2, step + 2 - step % 2])]
    return indices[np.column_stack([step * 0, step + 1, step + 2])]
