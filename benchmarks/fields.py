"""Fields of boxes, and the flat scan that culling them is measured against."""

import math

import numpy as np

import viscull as vc
from benchmarks.model import Lens

# The share of a field's width that is its height.
SHAPES = {"plain": 0.02, "cube": 1.0}


class Field:
    """Random boxes of 0.5 to 2 units, 10 apart, with views from the middle that hold a tenth."""

    def __init__(self, count, shape, degrees_apart=360 / 32):
        self.random = np.random.default_rng(0)
        height = SHAPES[shape]
        self.size = 10 * (count / height) ** (1 / 3) * np.array([1, height, 1])
        self.lo = self.anywhere(count)
        self.hi = self.lo + self.random.uniform(0.5, 2, (count, 3))
        turns = np.radians(degrees_apart * np.arange(32))
        self.lenses = [self._lens((math.cos(turn), 0, math.sin(turn))) for turn in turns]

    def anywhere(self, count):
        return self.random.uniform(-0.5, 0.5, (count, 3)) * self.size

    def scene(self):
        scene = vc.Scene()
        scene.add_boxes(self.lo, self.hi)
        return scene

    def _lens(self, forward):
        sample = self.lo[:50_000]
        sides = planes_of(Lens.toward((0, 0, 0), forward, fov_y=75))[:4]
        depths = np.sort(sample[(sample @ sides[:, :3].T > 0).all(axis=1)] @ forward)
        return Lens.toward((0, 0, 0), forward, fov_y=75, far=depths[len(sample) // 10])


def planes_of(lens):
    """(6, 4): unit normals and constants, positive inside."""
    (fx, fy), (cx, cy), (width, height) = lens.focal, lens.center, lens.size
    edges = np.array([cx, width - cx, cy, height - cy])
    sides = np.column_stack([(fx, -fx, 0, 0), (0, 0, fy, -fy), 0 * edges, 0 * edges])
    sides[:, 3 if lens.parallel else 2] = edges
    planes = np.vstack([sides, (0, 0, 1, -lens.near), (0, 0, -1, min(lens.far, 1e30))])
    planes /= np.linalg.norm(planes[:, :3], axis=1, keepdims=True)
    normals = planes[:, :3] @ lens.rotation
    return np.column_stack([normals, planes[:, 3] - normals @ lens.eye])


def clearance(lens, lo, hi):
    """In float64, how far each box reaches inside its worst plane. Negative is outside."""
    planes = planes_of(lens)
    reach = (lo + hi) / 2 @ planes[:, :3].T + (hi - lo) / 2 @ np.abs(planes[:, :3]).T
    return (reach + planes[:, 3]).min(axis=1)
