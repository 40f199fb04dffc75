"""Maps of terrain, with north at the top. They take terrains whose `up` is "z"."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from viscull import Terrain
from viscull._checks import Floats
from viscull.app._picture import INK, PAPER, draw_legend

_SEEN, _UNSEEN = (255, 206, 92), (104, 120, 156)
_LEAST_SIDE, _MOST_SIDE, _MARGIN, _CAPTION = 800, 2000, 16, 44


def hillshade(terrain: Terrain) -> Floats:
    """From 0 to 1, for each height, under a sun in the north-west. A hole is 0."""
    north, east = np.gradient(terrain.heights, *terrain.cell_size[::-1])
    facing = np.nan_to_num(east - north)
    # By the map's own slopes, so that plains show as well as mountains.
    shade = 0.62 + 0.38 * np.tanh(facing / (2 * facing.std() or 1))
    return np.where(np.isnan(terrain.heights), 0, shade)


def draw_viewshed(terrain: Terrain, seen: NDArray[np.bool_], observer: Floats) -> Image.Image:
    palette = np.array([_UNSEEN, _SEEN], np.float32)
    colours = palette[seen.astype(np.uint8)] * hillshade(terrain)[..., None].astype(np.float32)
    extent = np.multiply(seen.shape[::-1], terrain.cell_size)
    scale = np.clip(max(seen.shape), _LEAST_SIDE, _MOST_SIDE) / extent.max()
    width, height = np.maximum(np.round(extent * scale), 1).astype(int).tolist()
    ground = Image.fromarray(colours[::-1].astype(np.uint8))

    size = max(width, _LEAST_SIDE) + 2 * _MARGIN, height + _MARGIN + _CAPTION
    picture = Image.new("RGB", size, PAPER)
    picture.paste(ground.resize((width, height), Image.Resampling.BOX), (_MARGIN, _MARGIN))
    draw = ImageDraw.Draw(picture)
    east, north = (observer - terrain.origin[:2] + np.divide(terrain.cell_size, 2)) * scale
    draw_eye(draw, _MARGIN + east, _MARGIN + height - north)
    line = _MARGIN + height + _CAPTION // 2
    draw_legend(draw, _MARGIN, line, {"seen": _SEEN, "not seen": _UNSEEN})
    across = f"{extent[0]:,.0f} across, north up"
    draw.text((size[0] - _MARGIN, line), across, INK, ImageFont.load_default(18), "rm")
    return picture


def draw_eye(draw: ImageDraw.ImageDraw, x: float, y: float) -> None:
    draw.ellipse((x - 5, y - 5, x + 5, y + 5), INK, PAPER, 2)
