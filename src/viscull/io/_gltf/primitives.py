"""The vertices and triangles of a glTF primitive, at a pose."""

import itertools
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


class Primitive:
    """Making one reads no data."""

    def __init__(self, document: Document, source: Json, weights: Sequence[float]) -> None:
        self._document, self.source = document, source
        self._attributes, self._mode = source["attributes"], source.get("mode", _TRIANGLES)
        if self._mode not in range(_FAN + 1):
            raise ValueError(f"the primitive mode {self._mode} is unknown")
        self._morphs = [
            (weight, target["POSITION"])
            for weight, target in zip(weights, source.get("targets", []), strict=False)
            if weight and "POSITION" in target
        ]
        self._vertex_count = document.count(self._attributes["POSITION"])
        self._index_count = document.count(source.get("indices", self._attributes["POSITION"]))
        # A file may hold the same data uncompressed, for readers without Draco.
        is_plain = "bufferView" in document.item("accessors", self._attributes["POSITION"])
        self._draco = {} if is_plain else extension(source, DRACO)
        self._decoded: dict[int, NDArray[Any]] = {}
        if not (is_plain or self._draco):
            _limits.within(_limits.ZEROS, self._vertex_count, "vertices with no data")

    @property
    def has_data(self) -> bool:
        numbers = [self._attributes["POSITION"], *(number for _, number in self._morphs)]
        accessors = (self._document.item("accessors", number) for number in numbers)
        return bool(self._draco) or any(
            {"bufferView", "sparse"} & each.keys() for each in accessors
        )

    @property
    def has_faces(self) -> bool:
        return bool(self._mode >= _TRIANGLES)

    @property
    def claims(self) -> tuple[int, int]:
        """Its vertices, with those of its morph targets, and its triangles."""
        triangles = self._index_count if self._mode > _TRIANGLES else self._index_count // 3
        return self._vertex_count * (1 + len(self._morphs)), triangles

    def read(self, joints: Floats | None) -> tuple[Floats, NDArray[np.int64]]:
        """The vertices, and (m, 3) indices; or (m,) for lines and points."""
        indices = self._unpack() if self._draco else self._plain_indices()
        points = self._attribute("POSITION", "VEC3").astype(np.float64)
        for weight, number in self._morphs:
            points += weight * _one_for_each(self._document.array(number, "VEC3"), points).astype(
                float
            )
        if joints is not None and "JOINTS_0" in self._attributes:
            points = self._skinned(points, joints)
        if indices is None:
            indices = np.arange(len(points))
        if len(indices) and indices.max() >= len(points):
            raise ValueError(
                f"the index {indices.max()} is out of range for {len(points)} vertices"
            )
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

    def _unpack(self) -> NDArray[np.int64] | None:
        # Encoders split vertices, and not every exporter counts them again.
        most = 3 * max(self._vertex_count, self._index_count)
        self._decoded, indices = decode_draco(self._document.view(self._draco["bufferView"]), most)
        return indices

    def _attribute(self, name: str, kind: str) -> NDArray[Any]:
        if not self._draco or (name != "POSITION" and name not in self._draco["attributes"]):
            return self._document.array(self._attributes[name], kind)
        values = self._decoded.get(self._draco["attributes"][name])
        if values is None or values.shape[1:] != (int(kind[-1]),):
            raise ValueError(f"its Draco data has no {kind} for {name}")
        return self._document.normalized(self._attributes[name], values)

    def _skinned(self, points: Floats, joints: Floats) -> Floats:
        moved, total = np.zeros_like(points), np.zeros((len(points), 1))
        for group in itertools.takewhile(
            lambda n: f"JOINTS_{n}" in self._attributes, itertools.count()
        ):
            numbers = _one_for_each(self._attribute(f"JOINTS_{group}", "VEC4"), points)
            weights = _one_for_each(self._attribute(f"WEIGHTS_{group}", "VEC4"), points).astype(
                float
            )
            if group == 0:
                # As in three.js, a vertex with no weights follows its first joint.
                weights[~weights.any(axis=1), 0] = 1e-30
            numbers = np.where(weights != 0, numbers, 0).astype(np.intp)
            if len(numbers) and not 0 <= numbers.min() <= numbers.max() < len(joints):
                raise ValueError(f"a vertex has a joint that is not among its skin's {len(joints)}")
            for number, weight in zip(numbers.T, weights.T[..., None], strict=True):
                turned = np.einsum("vij,vj->vi", joints[number, :3, :3], points)
                moved += weight * (turned + joints[number, :3, 3])
                total += weight
        return moved / total


def _one_for_each(values: NDArray[Any], points: Floats) -> NDArray[Any]:
    if len(values) != len(points):
        raise ValueError(f"an attribute has {len(values)} values for {len(points)} vertices")
    return values


def _assemble(indices: NDArray[np.int64], mode: int) -> NDArray[np.int64]:
    if mode == _TRIANGLES:
        return indices[: len(indices) // 3 * 3].reshape(-1, 3)
    step = np.arange(len(indices) - 2)
    if mode == _STRIP:
        return indices[np.column_stack([step, step + 1 + step % 2, step + 2 - step % 2])]
    return indices[np.column_stack([step * 0, step + 1, step + 2])]
