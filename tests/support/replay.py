"""Makes the same calls through another binding: cpp/tests/c/replay.c or web/test/replay.mjs.

Each reads a file of float64 values: a call's number, its arguments, and so on. It prints its
instruction set, and then a line for each query. That of a cull holds the milliseconds and the ids.
That of some rays holds each one's object and distance, with -1 for both on a miss.
"""

import math
import os
import shlex
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from tests.support.paths import ROOT

SCENE, MESH, BOXES, TERRAIN, MOVE, REMOVE, SET_LAYERS, CULL, RAYCAST = range(9)
ALL_LAYERS = 2**32 - 1
NODE = ["node", str(ROOT / "web" / "test" / "replay.mjs")]


def commands():
    """The programs that VISCULL_REPLAY lists, with a semicolon between them."""
    return [shlex.split(each) for each in os.environ.get("VISCULL_REPLAY", "").split(";") if each]


class Calls:
    def __init__(self):
        self._values = []

    def _call(self, *values):
        self._values += [np.asarray(each, float).ravel() for each in values]

    def start_scene(self):
        self._call(SCENE)

    def add(self, model):
        # The flags of viscull.h.
        flags = {None: 0, False: 4, True: 8}[model.two_sided] + 16 * (not model.opaque)
        self._call(MESH, flags, len(model.vertices), model.vertices)
        self._call(len(model.triangles), model.triangles, model.occluder)
        self._call(len(model.transforms), model.transforms.transpose(0, 2, 1))

    def add_boxes(self, lo, hi):
        self._call(BOXES, len(lo), lo, hi)

    def add_terrain(self, terrain, chunk_size, max_error):
        shape = terrain.heights.shape
        count = math.prod(math.ceil((side - 1) / chunk_size) for side in shape)
        self._call(TERRAIN, shape[::-1], terrain.cell_size, chunk_size, terrain.origin, max_error)
        self._call(terrain.up == "z", count, terrain.heights)

    def move(self, ids, transforms):
        self._call(MOVE, len(ids), ids, transforms.transpose(0, 2, 1))

    def remove(self, ids):
        self._call(REMOVE, len(ids), ids)

    def set_layers(self, ids, layers):
        self._call(SET_LAYERS, len(ids), ids, layers)

    def cull(self, lens, samples=1, layers=ALL_LAYERS):
        view, projection, depths = lens.matrices
        self._call(CULL, view.T, projection.T, lens.size, depths, samples, layers)

    def raycast(self, origins, directions):
        self._call(RAYCAST, len(origins), origins, directions)

    def run(self, command, *arguments):
        """The program's instruction set, and an array for each query."""
        with tempfile.TemporaryDirectory() as folder:
            np.concatenate(self._values).tofile(path := Path(folder) / "calls")
            done = subprocess.run([*command, path, *arguments], capture_output=True, text=True)
        assert done.returncode == 0, done.stdout[-1000:] + done.stderr
        simd, *lines = done.stdout.splitlines()
        return simd, [np.array(line.split(), float) for line in lines]
