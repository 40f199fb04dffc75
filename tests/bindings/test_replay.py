"""The C library and the npm package drop nothing visible, and keep what Python keeps.

VISCULL_REPLAY lists the programs to test, as docs/development.md says.
"""

import dataclasses
from pathlib import Path

import numpy as np
import pytest

import viscull as vc
from tests.reference.model import build_scene
from tests.reference.truth import Soup, Truth
from tests.scenes import generated, workloads
from tests.scenes.random_scenes import many_tiles, random_case
from tests.scenes.random_terrains import RandomTerrain, chunk_model, visible_boxes_on_rays
from tests.support import replay
from tests.support.helpers import each_simd

pytestmark = pytest.mark.parametrize(
    "command", replay.commands(), ids=lambda command: Path(command[-1]).name
)


class Script:
    """Calls for another binding, with Python's answers and the ground truth for each cull."""

    def __init__(self):
        self.calls, self.expected, self.truths = replay.Calls(), [], []

    def start(self, models):
        self.scene = build_scene(models)
        self.calls.start_scene()
        for model in models:
            self.calls.add(model)

    def cull(self, lens, truth=None, samples=1, layers=replay.ALL_LAYERS):
        self.calls.cull(lens, samples, layers)
        view, projection, depths = lens.matrices
        camera = vc.Camera.from_matrices(
            view, projection, size=lens.size, depth_range=depths, samples=samples
        )
        culler = vc.Culler(self.scene)
        self.expected.append(
            {simd: sorted(culler.cull(camera, layers=layers).ids) for simd in each_simd()}
        )
        self.truths.append(truth)

    def check(self, command):
        """Returns how many objects were kept in all."""
        best, lines = self.calls.run(command)
        # WebAssembly rounds as the baseline kernels do, since neither fuses a multiply and an add.
        answers = {"baseline" if best == "wasm" else best: lines}
        if best != "wasm":
            # `.ci/c` also runs the library on an emulated CPU that has no AVX.
            *others, expected_best = ["baseline"] if "Nehalem" in command else vc.simd_available()
            assert best == expected_best
            answers |= {simd: self.calls.run(command, simd)[1] for simd in others}
        for simd, lines in answers.items():
            for line, expected, truth in zip(lines, self.expected, self.truths, strict=True):
                kept = sorted(line[1:].astype(int))
                assert truth is None or truth.dropped(kept) == []
                assert kept == expected[simd]
        return sum(len(line) - 1 for line in lines)


def test_random_scenes(command):
    script = Script()
    for seed in range(300):
        models, lens = random_case(seed, many_tiles(seed) if seed % 30 == 0 else None)
        script.start(models)
        script.cull(lens, Truth(Soup(models), lens))
        script.cull(lens, samples=(2, 4, 8, 16)[seed % 4])
    assert script.check(command) > 1000


def test_random_terrains_with_barely_visible_boxes(command):
    script = Script()
    for seed in range(60):
        land = RandomTerrain(seed)
        terrain = vc.Terrain(land.heights, land.cell, origin=land.origin, up=land.up)
        script.start([])
        ids = script.scene.add_terrain(terrain, chunk_size=16, max_error=land.max_error)
        script.calls.add_terrain(terrain, 16, land.max_error)
        models = [
            chunk_model(chunk, land.heights - land.sag) for chunk in map(script.scene.chunk, ids)
        ]
        truth = Truth(Soup(models), land.lens)
        lo, hi, _, _ = visible_boxes_on_rays(truth, land.random, land.scale * 300, 500)
        sunk = np.eye(3)[land.axes[2]] * land.scale * 5
        for corners in [(lo, hi), (lo - sunk, hi - sunk)]:
            script.scene.add_boxes(*corners)
            script.calls.add_boxes(*corners)
        script.cull(land.lens, truth)
    assert script.check(command) > 1000


def test_a_scene_that_changes(command):
    halls, script, random = generated.halls(3), Script(), np.random.default_rng(0)
    script.start(halls.models)
    ids = random.permutation(len(script.scene))
    for frame, lens in enumerate(halls.lenses[:10]):
        moved, hidden, gone, ids = ids[:40], ids[40:50], ids[-5:], ids[:-5]
        transforms = script.scene.transforms(moved)
        transforms[:, :3, 3] += random.normal(0, 2, (len(moved), 3))
        for each in (script.scene, script.calls):
            each.move(moved, transforms)
            each.set_layers(hidden, 1 << frame % 3)
            each.remove(gone)
        script.cull(dataclasses.replace(lens, size=(1921, 1079)), layers=3)
    assert 0 < script.check(command) < 10 * len(ids) / 2


@pytest.mark.usefixtures("data")
@pytest.mark.parametrize("name", workloads.STANDARD)
def test_real_scenes(command, name):
    workload, script = workloads.STANDARD[name](), Script()
    script.start(workload.models)
    soup = Soup(workload.models)
    for index, lens in enumerate(workload.lenses):
        script.cull(lens, None if index % 16 else Truth(soup, lens))
    assert 0 < script.check(command) < 32 * len(script.scene) / 2


def test_rays(command):
    if command[-1].endswith(".mjs"):
        pytest.skip("the npm package casts no rays")
    halls, script, random = generated.halls(3), Script(), np.random.default_rng(0)
    script.start(halls.models)
    origins, directions = random.uniform(0, (25, 3, 25), (4000, 3)), random.normal(size=(4000, 3))
    origins[2000:] = origins[0]
    script.calls.raycast(origins, directions)
    objects, distances = script.calls.run(command)[1][0].reshape(-1, 2).T
    hits = vc.raycast(script.scene, origins, directions)
    assert 0.5 < (objects >= 0).mean() < 1
    assert objects.tolist() == hits.objects.tolist()
    assert distances == pytest.approx(np.where(hits.objects < 0, -1, hits.distance), rel=1e-12)
