"""The chart of a comparison: a row of three bars for each technique."""

import math
from collections.abc import Sequence

from PIL import Image, ImageDraw, ImageFont

from viscull.app._compare import Row
from viscull.app._picture import INK, PAPER

_LABELS, _COLUMN, _BAR, _LINE, _MARGIN = 250, 320, 220, 26, 20
_CLASSIC, _FACES, _OURS = (120, 132, 160), (222, 112, 60), (90, 215, 255)


def draw_chart(rows: Sequence[Row]) -> Image.Image:
    chart = Image.new(
        "RGB", (_LABELS + 3 * _COLUMN + _MARGIN, (len(rows) + 1) * _LINE + 2 * _MARGIN), PAPER
    )
    draw, font = ImageDraw.Draw(chart), ImageFont.load_default(16)
    top, *lines = (_MARGIN + _LINE // 2 + number * _LINE for number in range(len(rows) + 1))
    for row, line in zip(rows, lines, strict=True):
        label = row.technique if row.of == "objects" else f"{row.technique} ({row.of})"
        draw.text((_MARGIN, line), label, INK, font, "lm")

    times = [row.milliseconds for row in rows]
    columns = [
        ("plane tests per frame", ",.0f", [row.plane_tests for row in rows]),
        ("kept", ",.0f", [row.kept for row in rows]),
        ("milliseconds, on a log scale", ".3f", times),
    ]
    for number, (title, form, values) in enumerate(columns):
        left = _MARGIN + _LABELS + number * _COLUMN
        draw.text((left, top), title, INK, font, "lm")
        shares = _log_shares(values) if values is times else _shares(rows, values)
        for row, line, value, share in zip(rows, lines, values, shares, strict=True):
            is_ours = row.technique.startswith("Culler")
            colour = _OURS if is_ours else _CLASSIC if row.of == "objects" else _FACES
            draw.rectangle((left, line - 8, left + share * _BAR, line + 8), colour)
            draw.text((left + share * _BAR + 8, line), f"{value:{form}}", INK, font, "lm")
    return chart


def _shares(rows: Sequence[Row], values: Sequence[float]) -> list[float]:
    """Triangles and objects each have a scale of their own."""
    pairs = [(row.of, value) for row, value in zip(rows, values, strict=True)]
    most = dict(sorted(pairs))
    return [value / (most[of] or 1) for of, value in pairs]


def _log_shares(values: Sequence[float]) -> list[float]:
    heights = [math.log1p(value * 1000) for value in values]
    return [height / (max(heights) or 1) for height in heights]
