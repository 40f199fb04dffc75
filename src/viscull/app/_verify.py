"""Holds what `cull` keeps against what `render` shows."""

import itertools
from dataclasses import dataclass

import numpy as np

from viscull import Camera, Scene
from viscull._checks import Ids
from viscull._lens import BOTTOM, RIGHT, W, X, Y, blend
from viscull.exact._render import renderings, visible_ids

# The promise lets a pixel centre this near an edge go to either side.
_EDGE_TOLERANCE = 1 / 32


@dataclass(frozen=True)
class Verdict:
    visible: int
    kept: int
    dropped: list[int]
    on_edges: list[int]  # dropped too, but all their pixels are within the tolerance of an edge
    in_vain: list[int]


def judge(scene: Scene, camera: Camera, kept: Ids) -> Verdict:
    seen = visible_ids(scene, camera)
    missing = np.setdiff1d(seen, kept)
    dropped = np.intersect1d(missing, _surely_visible(scene, camera)) if len(missing) else missing
    return Verdict(
        len(seen),
        len(kept),
        dropped.tolist(),
        np.setdiff1d(missing, dropped).tolist(),
        np.setdiff1d(kept, seen).tolist(),
    )


def _surely_visible(scene: Scene, camera: Camera) -> Ids:
    images = np.array([each.objects for each in renderings(scene, camera)])
    for step in itertools.product((-_EDGE_TOLERANCE, _EDGE_TOLERANCE), repeat=2):
        images[images != [each.objects for each in renderings(scene, _shifted(camera, *step))]] = -1
    return np.unique(images[images >= 0]).astype(np.uint32)


def _shifted(camera: Camera, across: float, down: float) -> Camera:
    rows = list(camera._lens.rows)
    for row, step in [(X, across), (RIGHT, -across), (Y, down), (BOTTOM, -down)]:
        rows[row] = blend(1, rows[row], step, rows[W])
    return Camera._of(camera._lens._replace(rows=tuple(rows)))
