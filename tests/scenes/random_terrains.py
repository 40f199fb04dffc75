"""Awkward terrains and cameras, each made from a seed."""

import dataclasses
import itertools

import numpy as np
import trimesh

import viscull as vc
from tests.reference.model import Lens, Model
from tests.reference.terrain import terrain_model
from tests.scenes.generated import transforms_at

NOTHING = Model(np.zeros((3, 3)), np.empty((0, 3), int))


def random_heights(random, shape, holes=None):
    """From rolling hills to spikes and terraces, about as high as ten cells are wide."""
    waves = np.hypot(*np.meshgrid(*map(np.fft.fftfreq, shape), indexing="ij")) + 0.02
    noise = np.fft.fft2(random.normal(size=shape)) / waves ** random.choice([0, 1.5, 2.5, 3])
    heights = np.fft.ifft2(noise).real
    heights = (heights - heights.mean()) / np.ptp(heights) * random.choice([2, 10, 10, 40])
    if random.random() < 0.15:
        heights = np.round(heights / 3) * 3
    if random.random() < 0.4 if holes is None else holes:
        for row, column in random.integers(0, shape, (random.integers(1, 12), 2)):
            down, across = random.integers(1, 6, 2)
            heights[row : row + down, column : column + across] = np.nan
    return heights


def chunk_model(chunk, drawn):
    """What a renderer draws for a chunk, if it draws the whole terrain with the heights `drawn`."""
    terrain = chunk.terrain
    corner = np.array([chunk.columns.start, chunk.rows.start, 0]) * (*terrain.cell_size, 0)
    origin = terrain.origin + corner[[0, 1, 2] if terrain.up == "z" else [0, 2, 1]]
    cell = np.array(terrain.cell_size)
    return terrain_model(drawn[chunk.rows, chunk.columns], cell, origin, terrain.up)


class RandomTerrain:
    """Terrain tiles and houses. `models[id]` is what a renderer draws for each object."""

    def __init__(self, seed, size=None):
        self.random = random = np.random.default_rng(seed)
        shape = random.integers(2, 90, 2) if random.random() < 0.85 else (900, 12)
        self.scale = random.choice([1, 1, 0.013, 30.7])
        self.heights = random_heights(random, random.permutation(shape)) * self.scale
        self.cell = self.scale * (random.uniform(0.4, 2.5, 2) if seed % 2 else np.ones(2))
        self.up = random.choice(["y", "z"]).item()
        self.axes = [0, 1, 2] if self.up == "z" else [0, 2, 1]
        self.origin = random.choice([0, 1, 1e5]) * self.scale * random.normal(0, 40, 3)
        self.max_error = random.choice([0, 0, 0, 0.5]) * self.scale
        self.sag = self.max_error * random.choice([1, random.random()], self.heights.shape)
        self.scene, self.models, self.chunks = vc.Scene(), [], []
        self.lens = self._choose_lens(size)
        self._add_tiles()
        self._add_houses()
        self._take_some_away()

    def _in_world(self, places, lifts):
        """Points at these (row, column) places, `lifts` above the nearest vertex."""
        nearest = np.round(places).astype(int).clip(0, np.subtract(self.heights.shape, 1))
        heights = np.nan_to_num(self.heights[*nearest.T]) + self.scale * lifts
        return self.origin + np.column_stack([places[:, ::-1] * self.cell, heights])[:, self.axes]

    def _choose_lens(self, size):
        random, shape = self.random, np.array(self.heights.shape)
        places = random.uniform(0, shape - 1, (2, 2))
        if random.random() < 0.2:
            places[0] = random.uniform(-0.7, 1.7, 2) * shape
        if random.random() < 0.3:
            places = np.round(places)
        lifts = [random.choice([-2, 0, 0.02, 0.5, 0.5, 2, 2, 2, 8, 60]), random.normal(0, 3)]
        eye, target = self._in_world(places, np.array(lifts))
        size = size or tuple(random.integers(20, (200, 140)).tolist())
        lens = Lens.toward(
            eye,
            target - eye + random.choice([0, 1e-3]) * self.scale,
            up=np.eye(3)[self.axes[2]] + random.choice([1e-9, 2]) * random.normal(size=3),
            fov_y=random.choice([1, 10, 40, 60, 60, 90, 150]),
            size=size,
            near=self.scale * random.choice([0.001, 0.1, 0.1, 1, 5]),
            far=self.scale * random.choice([np.inf, np.inf, 30]),
        )
        if random.random() < 0.08:
            lens = dataclasses.replace(lens, parallel=True, focal=(4 / self.scale,) * 2)
        if random.random() < 0.2:
            lens = dataclasses.replace(lens, center=tuple(random.uniform(-0.2, 1.2, 2) * size))
        return lens

    def _add_tiles(self):
        random, (rows, columns) = self.random, self.heights.shape
        cuts = np.unique([0, columns - 1, *random.integers(0, columns, random.integers(0, 3))])
        for left, right in itertools.pairwise(cuts):
            heights, sag = (each[:, left : right + 1] for each in (self.heights, self.sag))
            # A tile may miss its neighbours, and leave a crack.
            miss = random.normal(size=3) * (random.random(3) < 0.1) * self.scale
            origin = self.origin + np.array([left * self.cell[0], 0, 0]) + miss
            is_edited = random.random() < 0.3
            terrain = vc.Terrain(
                np.nan_to_num(heights) + 9 * self.scale if is_edited else heights,
                self.cell,
                origin=origin,
                up=self.up,
            )
            size = int(random.choice([5, 16, 32, 70]) if rows * columns < 3000 else 32)
            ids = self.scene.add_terrain(terrain, chunk_size=size, max_error=self.max_error)
            if is_edited:
                vc.Culler(self.scene).cull(self.lens.camera)
                middle = random.integers(rows)
                terrain.set_heights(middle, 0, heights[middle:])
                terrain.set_heights(0, 0, heights[:middle])
            self.models += [chunk_model(each, heights - sag) for each in map(self.scene.chunk, ids)]
            self.chunks += ids.tolist()

    def _add_houses(self):
        random, cube = self.random, trimesh.creation.box()
        count = random.choice([0, 0, 3, 40])
        places = random.uniform(0, self.heights.shape, (count, 2))
        sizes = self.scale * random.uniform(0.3, 5, (count, 3))
        mesh = vc.Mesh(cube.vertices, cube.faces, two_sided=False)
        for transform in transforms_at(self._in_world(places, np.zeros(count)), sizes):
            self.scene.add(mesh, transform)
            self.models.append(Model(cube.vertices, cube.faces, transforms=transform[None]))

    def _take_some_away(self):
        scene, random = self.scene, self.random
        if random.random() < 0.5:
            return
        vc.Culler(scene).cull(self.lens.camera)
        gone = random.choice(self.chunks, len(self.chunks) // 6 + 1, replace=False)
        method = random.integers(4)
        if method == 0:
            scene.set_enabled(gone, False)
        elif method == 1:
            scene.set_layers(gone, 0)
        elif method == 2:
            scene.set_limits(gone, max_distance=0)
            gone = gone[vc.Culler(scene).explain(self.lens.camera)[gone] != "visible"]
        else:
            scene.remove(gone)
            # Their ids go to something that is never visible.
            scene.set_enabled(scene.add_spheres(np.zeros((len(gone), 3)), 1), False)
        for id_ in gone:
            self.models[id_] = NOTHING


def visible_boxes_on_rays(truth, random, max_depth, most=30_000):
    """A box around a visible point on each pixel's ray. Many points are only just visible.

    Returns the boxes, and the points' pixels and depths. A large image gets a sample of its pixels.
    """
    lens, count = truth.lens, min(len(truth.pixels), most)
    chosen = slice(None) if count < most else random.choice(len(truth.pixels), most, replace=False)
    pixels, last = truth.pixels[chosen], np.minimum(truth.depth[chosen], min(lens.far, max_depth))
    depths = lens.near + (last - lens.near) * np.minimum(random.uniform(0.01, 2, count), 0.9995)
    points = truth.points_at(pixels, depths)
    sizes = depths[:, None] * 10 ** random.uniform(-7, -0.7, (count, 1)) * random.random((count, 3))
    lo = points - sizes * (random.random((count, 3)) < 0.7)
    return np.minimum(lo, points), np.maximum(lo + sizes, points), pixels, depths
