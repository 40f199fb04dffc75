"""From CityJSON's geometries to meshes."""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from viscull._checks import Floats
from viscull.io._files import Json, entry
from viscull.io._polygons import Indices, triangulate

# How many lists lie round a surface, in each type's boundaries.
_DEPTHS = {
    "MultiSurface": 1,
    "CompositeSurface": 1,
    "Solid": 2,
    "MultiSolid": 3,
    "CompositeSolid": 3,
}


class Surfaces:
    """Geometries that share one list of vertices. They are cut into triangles all at once."""

    def __init__(self, vertices: Floats, materials: list[Json]) -> None:
        self._vertices, self._materials = vertices, materials
        self._has_glass = any(map(_is_transparent, materials))
        self._corners: list[int] = []
        self._sizes: list[int] = []  # these two are by surface
        self._opaque: list[bool] = []
        self._rings: dict[int, list[int]] = {}
        self._ends = [0]  # these two are by geometry
        self._loose: list[list[int]] = []

    def add(self, geometry: Json, may_be_cut_out: bool) -> int:
        """Returns its number. A texture that `may_be_cut_out` is taken to have holes."""
        kind, boundaries = geometry["type"], geometry["boundaries"]
        loose: list[int] = []
        if kind in _DEPTHS:
            is_whole = not (may_be_cut_out and geometry.get("texture"))
            self._add_surfaces(geometry, _DEPTHS[kind], is_whole)
        elif kind in ("MultiPoint", "MultiLineString"):
            loose = boundaries if kind == "MultiPoint" else list(itertools.chain(*boundaries))
        else:
            raise ValueError(f"the type of geometry {kind} is unknown")
        self._ends.append(len(self._sizes))
        self._loose.append(loose)
        return len(self._loose) - 1

    def _add_surfaces(self, geometry: Json, depth: int, is_whole: bool) -> None:
        boundaries, first = geometry["boundaries"], len(self._sizes)
        for surface, _ in _with_values(boundaries, None, depth):
            rings = (
                [ring for ring in surface if len(ring) >= 3]
                if surface and len(surface[0]) >= 3
                else []
            )
            if len(rings) > 1:
                self._rings[len(self._sizes)] = list(map(len, rings))
            self._corners += itertools.chain(*rings)
            self._sizes.append(sum(map(len, rings)))
            self._opaque.append(is_whole)

        def see_through(values: Any, kinds: list[Json], name: str, is_clear: Any) -> None:
            for number, (_, value) in enumerate(_with_values(boundaries, values, depth), first):
                if value is not None and is_clear(entry(kinds, value, name)):
                    self._opaque[number] = False

        if self._has_glass:
            for theme in (geometry.get("material") or {}).values():
                values = theme.get("values", theme.get("value"))
                see_through(values, self._materials, "materials", _is_transparent)
        semantics = geometry.get("semantics") or {}
        if any(map(_is_opening, semantics.get("surfaces") or [])):
            see_through(semantics["values"], semantics["surfaces"], "surfaces", _is_opening)

    def cut(self) -> list[tuple[Floats, Any, Floats]]:
        """For each geometry: (m, 3, 3) corners, which of those are opaque, and its loose points."""
        triangles, sources = triangulate(
            self._vertices, _indices(self._corners), np.array(self._sizes, np.int64), self._rings
        )
        opaque = np.array(self._opaque, bool)[sources]
        ends = itertools.pairwise(np.searchsorted(sources, self._ends).tolist())
        return [
            (self._vertices[triangles[start:end]], opaque[start:end], self.points(loose))
            for (start, end), loose in zip(ends, self._loose, strict=True)
        ]

    def points(self, numbers: list[int]) -> Floats:
        indices = _indices(numbers)
        if numbers and not 0 <= indices.min() <= indices.max() < len(self._vertices):
            raise ValueError(f"an index is out of range for the {len(self._vertices)} vertices")
        return self._vertices[indices]


def _indices(numbers: list[int]) -> Indices:
    indices = np.array(numbers)
    if len(indices) and (indices.ndim > 1 or indices.dtype.kind != "i"):
        raise ValueError("a geometry's boundaries are not lists of indices as its type has them")
    return indices.astype(np.int64)


def _with_values(boundaries: list[Any], values: Any, depth: int) -> Iterator[tuple[Any, Any]]:
    """Each surface and its value. One value may stand for all that are below it."""
    if not depth:
        yield boundaries, values
        return
    each = (
        itertools.chain(values, itertools.repeat(None))
        if isinstance(values, list)
        else itertools.repeat(values)
    )
    for inner, value in zip(boundaries, each, strict=False):
        yield from _with_values(inner, value, depth - 1)


def _is_transparent(material: Json) -> bool:
    return bool(material.get("transparency"))


def _is_opening(semantic: Json) -> bool:
    return semantic.get("type") in ("Window", "ClosureSurface")
