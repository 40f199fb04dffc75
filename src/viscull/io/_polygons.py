"""Cutting polygons into triangles."""

import mapbox_earcut
import numpy as np
from numpy.typing import NDArray

from viscull._checks import Floats

Indices = NDArray[np.int64]


def triangulate(vertices: Floats, corners: Indices, sizes: Indices) -> tuple[Indices, Indices]:
    """Returns (m, 3) triangles, and the polygon that each came from.

    `corners` lists the polygons' vertices one after another, `sizes` of them each. A convex polygon
    becomes a fan. A fan over a concave one would cover its notches, and hide what shows through.
    """
    if len(corners) and not 0 <= corners.min() <= corners.max() < len(vertices):
        raise ValueError(f"a face's index is out of range for the {len(vertices)} vertices")
    if not np.isfinite(vertices).all():
        raise ValueError("vertices must be finite, but one is NaN or infinite")
    starts = np.cumsum(sizes) - sizes
    triangles, sources = [np.empty((0, 3), np.int64)], [np.empty(0, np.int64)]
    for size in np.unique(sizes[sizes >= 3]):
        polygons = np.flatnonzero(sizes == size)
        rings = corners[starts[polygons, None] + np.arange(size)]
        fan = np.column_stack([np.zeros(size - 2, int), np.arange(1, size - 1), np.arange(2, size)])
        fits = np.ones(len(rings), bool)
        if size > 3:
            spokes = vertices[rings] - vertices[rings[:, :1]]
            blades = np.cross(spokes[:, 1:-1], spokes[:, 2:])
            normals = blades.sum(axis=1)
            fits = (np.einsum("pbx,px->pb", blades, normals) >= 0).all(axis=1)
            for index in np.flatnonzero(~fits):
                triangles.append(rings[index][_cut_ears(spokes[index], normals[index])])
                sources.append(np.full(len(triangles[-1]), polygons[index]))
        triangles.append(rings[fits][:, fan].reshape(-1, 3))
        sources.append(np.repeat(polygons[fits], size - 2))
    return np.concatenate(triangles), np.concatenate(sources)


def _cut_ears(points: Floats, normal: Floats) -> Indices:
    flat = np.ascontiguousarray(np.delete(points, np.abs(normal).argmax(), axis=1))
    ears = mapbox_earcut.triangulate_float64(flat, np.array([len(flat)], np.uint32))
    triangles = ears.astype(np.int64).reshape(-1, 3)
    a, b, c = points[triangles.T]
    backward = np.cross(b - a, c - a) @ normal < 0
    triangles[backward] = triangles[backward, ::-1]
    return triangles
