"""Culling on terrain, judged by rays."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

import viscull as vc
from benchmarks.truth import Soup, Truth
from tests.helpers import each_simd
from tests.random_terrains import Landscape

OPTIONS = [{}, {"horizon": False}, {"threads": 2}]


def boxes_in_sight(truth, random, reach):
    """On each pixel's ray, a box that holds a visible point. Many only just do."""
    lens, count = truth.lens, len(truth.pixels)
    last = np.minimum(truth.depth, min(lens.far, reach))
    depths = lens.near + (last - lens.near) * np.minimum(random.uniform(0.01, 2, count), 0.9995)
    starts, ways = truth.rays(truth.pixels)
    points = lens.eye + (starts + ways * (depths - lens.near)[:, None]) @ lens.rotation
    sizes = depths[:, None] * 10 ** random.uniform(-7, -0.7, (count, 1)) * random.random((count, 3))
    lo = points - sizes * (random.random((count, 3)) < 0.7)
    return np.minimum(lo, points), np.maximum(lo + sizes, points), depths


def check_landscape(seed):
    land = Landscape(seed)
    scene, lens = land.scene, land.lens
    truth = Truth(Soup(land.models), lens)
    lo, hi, depths = boxes_in_sight(truth, land.random, land.scale * 300)
    boxes = scene.add_boxes(lo, hi)
    is_kept = np.ones(scene.id_limit, bool)
    for _ in each_simd():
        for options in OPTIONS:
            visible = vc.Culler(scene, **options).cull(lens.camera)
            assert len(visible.ids) == visible.mask.sum()
            is_kept &= visible.mask
    assert truth.dropped(np.flatnonzero(is_kept)) == []
    doubted = np.flatnonzero(~is_kept[boxes] & (depths > lens.near))
    for pixel in doubted[:: len(doubted) // 30 + 1]:
        assert truth.least_depth_around(truth.pixels[pixel]) < depths[pixel]


@given(st.integers(0, 2**32))
def test_nothing_visible_is_dropped(seed):
    check_landscape(seed)
