"""The terrain demo: what each path keeps of a meadow, and what that costs."""

import itertools
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from viscull import Camera, Culler, Scene, Visible, classic
from viscull._checks import Floats, Ids
from viscull.app._meadow import Meadow
from viscull.app._picture import INK, PAPER, draw_legend, side_rays
from viscull.app._relief import draw_eye, hillshade

MESHES_TO, BILLBOARDS_TO = 60, 140
# Chunks of about 64 m are loaded up to three from the eye's own.
_CHUNK_CELLS, _RING = 29, 3
_ROUNDS = 9

_SIDE, _MARGIN, _CAPTION = 300, 12, 30
_GROUND = (74, 84, 104)
_MESH, _BILLBOARD, _MISSED = (150, 240, 130), (90, 215, 255), (255, 70, 70)


@dataclass(frozen=True)
class Outcome:
    """Of one path from one place. The ids are the plants'."""

    place: str
    path: str
    meshes: Ids
    billboards: Ids
    missed: Ids
    chunks: int
    samples: int | None
    milliseconds: float


def run_paths(meadow: Meadow) -> Iterator[Outcome]:
    scene = Scene(up="z")
    plants = scene.add_boxes(meadow.lo, meadow.hi)
    scene.set_limits(plants, max_distance=BILLBOARDS_TO)
    chunks = scene.add_terrain(meadow.terrain, chunk_size=_CHUNK_CELLS)
    places = np.array([scene.chunk(id_)._range[:2] for id_ in chunks]) // _CHUNK_CELLS
    paths: dict[str, Callable[[Camera], classic.Result | Visible]] = {
        path: classic.PlantCuller(
            meadow.terrain, meadow.lo, meadow.hi, path=path, max_distance=BILLBOARDS_TO
        ).cull
        for path in ("T0", "T1", "T2", "T3")
    }
    paths["Culler"] = Culler(scene).cull

    for place in meadow.poses:
        camera = meadow.camera(place)
        own = camera.eye[:2] / meadow.terrain.cell_size // _CHUNK_CELLS
        is_loaded = np.abs(places - own).max(axis=1) <= _RING
        scene.set_enabled(chunks, is_loaded)
        distances = np.linalg.norm(camera.eye.clip(meadow.lo, meadow.hi) - camera.eye, axis=1)
        seen = np.flatnonzero(_is_seen(meadow, camera) & (distances <= BILLBOARDS_TO))
        for name, cull in paths.items():
            result = cull(camera)
            kept = result.ids[result.ids < len(plants)]
            is_classic = isinstance(result, classic.Result)
            yield Outcome(
                place,
                name,
                meshes=kept[distances[kept] < MESHES_TO],
                billboards=kept[distances[kept] >= MESHES_TO],
                missed=np.setdiff1d(seen, kept).astype(np.uint32),
                chunks=int(is_loaded.sum()) if is_classic else len(result.ids) - len(kept),
                samples=result.samples if isinstance(result, classic.Result) else None,
                milliseconds=_milliseconds(cull, camera),
            )


def _is_seen(meadow: Meadow, camera: Camera) -> NDArray[np.bool_]:
    """Whether a corner of each plant's top is in view, and in sight."""
    is_seen = np.zeros(len(meadow.lo), bool)
    for xs, ys in itertools.product((meadow.lo, meadow.hi), repeat=2):
        corners = np.column_stack([xs[:, 0], ys[:, 1], meadow.hi[:, 2]])
        scene = Scene()
        scene.add_boxes(corners, corners)
        in_view = Culler(scene).cull(camera).ids
        is_seen[in_view] |= meadow.terrain.line_of_sight(camera.eye, corners[in_view])
    return is_seen


def _milliseconds(cull: Callable[[Camera], object], camera: Camera) -> float:
    times = []
    for _ in range(_ROUNDS):
        start = time.perf_counter()
        cull(camera)
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times)


def draw_paths(meadow: Meadow, outcomes: Sequence[Outcome]) -> Image.Image:
    """A row of maps for each place, with one for each path."""
    columns = len(outcomes) // len(meadow.poses)
    across, down = _SIDE + _MARGIN, _SIDE + _CAPTION
    size = columns * across + _MARGIN, len(meadow.poses) * down + _CAPTION + _MARGIN
    picture = Image.new("RGB", size, PAPER)
    draw, font = ImageDraw.Draw(picture), ImageFont.load_default(15)
    for number, outcome in enumerate(outcomes):
        left, top = _MARGIN + number % columns * across, number // columns * down
        picture.paste(_map(meadow, outcome), (left, top + _CAPTION))
        kept = len(outcome.meshes) + len(outcome.billboards)
        caption = f"{outcome.place}, {outcome.path}: {kept:,} in {outcome.milliseconds:.2f} ms"
        draw.text((left, top + _CAPTION - 6), caption, INK, font, "ls")
    legend = {
        f"meshes, to {MESHES_TO} m": _MESH,
        f"billboards, to {BILLBOARDS_TO} m": _BILLBOARD,
        "visible, yet dropped": _MISSED,
    }
    draw_legend(draw, _MARGIN, size[1] - (_CAPTION + _MARGIN) // 2, legend)
    return picture


def _map(meadow: Meadow, outcome: Outcome) -> Image.Image:
    terrain, camera = meadow.terrain, meadow.camera(outcome.place)
    reach, side = 1.06 * BILLBOARDS_TO, 2 * _SIDE
    shade = Image.fromarray((hillshade(terrain)[..., None] * _GROUND).astype(np.uint8))
    corners = (camera.eye[:2] + reach * np.array([(-1, 1), (1, -1)])) / terrain.cell_size + 0.5
    panel = shade.transform(
        (side, side), Image.Transform.EXTENT, corners.ravel().tolist(), Image.Resampling.BICUBIC
    )

    def to_pixels(points: Floats) -> Floats:
        return np.asarray(((points - camera.eye)[..., :2] * (1, -1) / reach + 1) * side / 2)

    draw, spots = ImageDraw.Draw(panel), to_pixels((meadow.lo + meadow.hi) / 2)
    for ids, colour, radius in [
        (outcome.billboards, _BILLBOARD, 0.8),
        (outcome.meshes, _MESH, 0.8),
        (outcome.missed, _MISSED, 3.5),
    ]:
        for x, y in spots[ids].tolist():
            draw.ellipse((x - radius, y - radius, x + radius, y + radius), colour)
    for start, direction in side_rays(camera):
        draw.line(to_pixels(np.array([start, start + 2 * reach * direction])).ravel().tolist(), INK)
    panel = panel.reduce(2)
    draw_eye(ImageDraw.Draw(panel), _SIDE / 2, _SIDE / 2)
    return panel
