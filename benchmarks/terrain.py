"""Plants on terrain: the default path, T0 to T3, and sight lines."""

import math
import warnings

import numpy as np

import viscull as vc
from benchmarks.fields import clearance
from benchmarks.ground import Rays, model_of, seen_boxes
from benchmarks.model import Lens
from benchmarks.scan import scanning
from benchmarks.timing import in_turns
from benchmarks.workloads import DATA
from viscull import classic
from viscull.app._meadow import Meadow, choose_poses, make_meadow, scatter_plants

VIEWS = 8
REAL = ("bigtujunga_utm11.tif", "N44W072.hgt")


class Outlook:
    """A meadow from one place, by a camera that turns two degrees from view to view."""

    def __init__(self, meadow, place):
        self.terrain, self.lo, self.hi = meadow.terrain, meadow.lo, meadow.hi
        eye, target = meadow.poses[place]
        x, y, pitch = target - eye
        turns = math.atan2(y, x) + np.radians(2 * np.arange(VIEWS))
        self.lenses = [
            Lens.toward(eye, (math.cos(t), math.sin(t), pitch), up=(0, 0, 1)) for t in turns
        ]

    def culling(self, culler):
        cameras = [lens.camera for lens in self.lenses]
        return lambda view: culler.cull(cameras[view]).ids

    def default(self, max_distance=math.inf):
        scene = vc.Scene()
        plants = scene.add_boxes(self.lo, self.hi)
        scene.add_terrain(self.terrain)
        if max_distance < math.inf:
            scene.set_limits(plants, max_distance=max_distance)
        return self.culling(vc.Culler(scene))

    def one_ray_each(self):
        """Embree alone, with its rays made beforehand."""
        eye = self.lenses[0].eye
        rays = Rays(model_of(self.terrain).world_corners()[0], eye, robust=False)
        tops = np.column_stack([(self.lo + self.hi)[:, :2] / 2, self.hi[:, 2]])
        ways = (tops - eye).astype(np.float32)
        starts, ends = np.zeros_like(ways), np.ones(len(ways), np.float32)
        return lambda _: rays.scene.run(starts, ways, dists=ends, query="OCCLUDED")

    def truth(self):
        """In the first view: the plants that are seen, and those in the frustum that are not."""
        seen = seen_boxes(
            model_of(self.terrain).world_corners()[0], self.lenses[0], self.lo, self.hi
        )
        return seen, ~seen & (clearance(self.lenses[0], self.lo, self.hi) >= 0)

    def mask(self, ids):
        return np.isin(np.arange(len(self.lo)), ids)


def real_meadow(name, count=120_000):
    with warnings.catch_warnings(action="ignore"):
        terrain = vc.load_terrain(DATA / "terrain" / name)
    return Meadow(
        terrain, *scatter_plants(terrain, count, np.random.default_rng(0)), choose_poses(terrain)
    )


def default_path(rounds):
    worlds = {"meadow": make_meadow()} | {name: real_meadow(name) for name in REAL}
    for name, meadow in worlds.items():
        for place in meadow.poses:
            outlook = Outlook(meadow, place)
            contenders = [outlook.default(), outlook.one_ray_each(), scanning(outlook)]
            if name == "meadow":
                contenders.append(Outlook(make_meadow(1_200_000), place).default())
            ours, rays, scan, *larger = in_turns(contenders, VIEWS, rounds)
            (seen, hidden), kept = outlook.truth(), outlook.mask(contenders[0](0))
            yield {
                "ground": name,
                "from": place,
                "seen": seen.sum(),
                "hidden": hidden.sum(),
                "of those, culled": f"{np.mean(~kept[hidden]):.1%}",
                "dropped": np.count_nonzero(seen & ~kept),
                "ms": f"{ours:.3f}",
                "speed over Embree": f"{rays / ours:.0f}x",
                "time over the scan's": f"{ours / scan:.2f}",
                "time with 1.2M": f"{larger[0] / ours:.1f}x" if larger else "",
            }


def published_paths(rounds):
    meadow = make_meadow()
    for limit in (140, math.inf):
        for place in meadow.poses:
            outlook = Outlook(meadow, place)
            paths = {
                path: classic.PlantCuller(
                    meadow.terrain, meadow.lo, meadow.hi, path=path, max_distance=limit
                )
                for path in ("T0", "T1", "T2", "T3")
            }
            contenders = [*map(outlook.culling, paths.values()), outlook.default(limit)]
            wanted = outlook.truth()[0] & outlook.mask(contenders[0](0))
            row = {"limit": limit, "from": place, "seen": wanted.sum()}
            for name, cull, taken in zip(
                [*paths, "default"], contenders, in_turns(contenders, VIEWS, rounds), strict=True
            ):
                kept = outlook.mask(cull(0))
                row[name] = (
                    f"{kept.sum()}, {np.count_nonzero(wanted & ~kept)} wrong, {taken:.2f} ms"
                )
            yield row


def sight_lines(rounds, count=500_000):
    for name, meadow in {
        "meadow": make_meadow(count),
        REAL[0]: real_meadow(REAL[0], count),
    }.items():
        terrain, tops = meadow.terrain, meadow.hi.copy()
        tops[:, 2] = terrain.height_at(tops) + meadow.hi[:, 2] - meadow.lo[:, 2]
        tops = tops[np.isfinite(tops[:, 2])]
        rays = Rays(model_of(terrain).world_corners()[0], tops.mean(axis=0), robust=False)
        eyes = {"the hilltop": meadow.poses["hilltop"][0], "each other": np.roll(tops, 1, axis=0)}
        for start, eye in eyes.items():
            starts = np.broadcast_to(eye, tops.shape)
            ready = [(each).astype(np.float32) for each in (starts - rays.about, tops - starts)]
            ends = np.ones(len(tops), np.float32)
            contenders = [
                lambda _, eye=eye, terrain=terrain, tops=tops: terrain.line_of_sight(eye, tops),
                lambda _, rays=rays, ready=ready, ends=ends: (
                    rays.scene.run(*ready, dists=ends, query="OCCLUDED") < 0
                ),
            ]
            ours, theirs = in_turns(contenders, 1, rounds)
            yield {
                "ground": name,
                "plants from": start,
                "ns per line": f"{1e6 * ours / len(tops):.0f} / {1e6 * theirs / len(tops):.0f}",
                "speed": f"{theirs / ours:.2f}x",
                "differ": f"{np.sum(contenders[0](0) != contenders[1](0))} of {len(tops):,}",
            }
