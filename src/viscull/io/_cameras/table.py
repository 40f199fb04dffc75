"""A table of eyes and targets, as a program or a spreadsheet saves it."""

import csv
import io
import math
import re
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from viscull._camera import Camera
from viscull._checks import Axis
from viscull.io._cameras.pinhole import ASPECT, NEAR, Wishes, default_size
from viscull.io._files import decode

_REQUIRED = [f"{point}_{axis}" for point in ("eye", "target") for axis in "xyz"]
# By a heading's letters and digits alone.
_HEADINGS = {
    **{f"eye_{axis}": rf"(eye|e|cam(era)?|pos(ition)?|from)?{axis}" for axis in "xyz"},
    **{f"target_{axis}": rf"(target|t|look(at)?|at|to){axis}" for axis in "xyz"},
    **{f"up_{axis}": f"up{axis}" for axis in "xyz"},
    "fov_y": "(y|v|vert(ical)?)?(fov|fieldofview)(y|v|vert(ical)?)?(deg(rees)?)?",
    "width": "w(idth)?",
    "height": "h(eight)?",
    "near": "z?near",
    "far": "z?far",
}
# Those that would change the camera, unless they are among the above.
_REFUSED = re.compile(
    r"fov|fieldofview|^roll|focal|^lensmm|aspect|distortion|^(fl?[xy]|c[xy]|[kp]\d)$"
)

Row = tuple[int, list[str]]  # its line's number, and its cells


def read_table(path: Path, wishes: Wishes) -> list[Camera]:
    text = decode(path.read_bytes())
    complaint = f"it needs six columns of numbers, or headings for {', '.join(_REQUIRED)}"
    for delimiter in "\t;,| ":
        try:
            if found := _columns(rows := _rows(text, delimiter)):
                break
        except csv.Error as error:
            complaint += f"; or its quotes do not match ({error})" * ("quotes" not in complaint)
    else:
        raise ValueError(complaint)
    columns, first = found

    def used(cells: list[str]) -> list[str]:
        return [cells[index] for index in columns.values() if index < len(cells)]

    # A name may begin as a comment does.
    body = [
        row
        for row in rows[first:]
        if not row[1][0].startswith("#")
        or (
            len(used(row[1])) >= len(_REQUIRED) and all(map(_is_number, filter(None, used(row[1]))))
        )
    ]
    numbers = " ".join(cell for _, cells in body for cell in used(cells))
    may_be_thousands = "." in numbers or (
        delimiter == "," and not re.search(r",(?!\d{3}\b)", numbers)
    )
    if "," in numbers and may_be_thousands:
        raise ValueError("its commas may part thousands; save it without such separators")

    cameras = []
    for number, cells in body:
        try:
            if any(cells[len(rows[first - 1][1]) if first else len(_REQUIRED) :]):
                raise ValueError("it has more cells than there are columns")
            given = {
                name: _number(name, cells[index])
                for name, index in columns.items()
                if any(cells[index : index + 1])
            }
            cameras.append(_camera(given, wishes))
        except ValueError as error:
            raise ValueError(f"line {number}: {error}") from error
    return cameras


def _rows(text: str, delimiter: str) -> list[Row]:
    """Those that are not empty."""
    if delimiter == " ":
        text = re.sub(r"^# *", "#", text.replace("\t", " "), flags=re.MULTILINE)
        text = "\n".join(map(str.strip, text.splitlines()))
    reader = csv.reader(
        io.StringIO(text, None), delimiter=delimiter, skipinitialspace=True, strict=True
    )
    rows = [(reader.line_num, list(map(str.strip, cells))) for cells in reader]
    return [row for row in rows if any(row[1])]


def _columns(rows: list[Row]) -> tuple[dict[str, int], int] | None:
    """Where each quantity is, and the index of the first row after any headings."""
    for place, (_, cells) in enumerate(rows):
        filled = list(filter(None, cells))
        if len(filled) == len(_REQUIRED) and all(map(_is_number, cells[: len(filled)])):
            del rows[:place]
            return {name: index for index, name in enumerate(_REQUIRED)}, 0
        words = [re.sub(r"[(\[](?!rad).*|[\W_]", "", cell.lower()) for cell in cells]
        named = [
            (name, index)
            for name, pattern in _HEADINGS.items()
            for index, word in enumerate(words)
            if re.fullmatch(pattern, word)
        ]
        if dict(named).keys() >= set(_REQUIRED):
            if len(dict(named)) < len(named):
                raise ValueError("two of its headings mean the same")
            for index, (cell, word) in enumerate(zip(cells, words, strict=True)):
                if index not in dict(named).values() and _REFUSED.search(word):
                    raise ValueError(
                        f"the column '{cell}' would change the camera, and is not supported"
                    )
            return dict(named), place + 1
        # Anything else is a title, unless it looks like data or like headings that are unknown.
        is_prose = cells[0].startswith("#") and not {"x", "pitch"} & set(words)
        if len(filled) >= len(_REQUIRED) and not is_prose:
            return None
    return None


def _is_number(cell: str) -> bool:
    return bool(
        re.fullmatch(r"[-+\u2212]?(\d+([.,]\d*)?|[.,]\d+)(e[-+]?\d+)?|inf", cell, re.IGNORECASE)
    )


def _number(name: str, cell: str) -> float:
    if not _is_number(cell):
        raise ValueError(f"{name} is '{cell:.40}', which is not a number")
    return float(cell.replace(",", ".").replace("\u2212", "-"))


def _camera(given: dict[str, float], wishes: Wishes) -> Camera:
    needed = list(_REQUIRED)
    for together in (["up_x", "up_y", "up_z"], ["width", "height"]):
        needed += together if given.keys() & together else []
    if missing := [name for name in needed if name not in given]:
        raise ValueError(f"{missing[0]} is missing")
    eye, target = ([given[f"{point}_{axis}"] for axis in "xyz"] for point in ("eye", "target"))
    size = (given["width"], given["height"]) if "width" in given else default_size(ASPECT)
    return Camera.look_at(
        eye,
        target,
        up=[given[f"up_{axis}"] for axis in "xyz"]
        if "up_x" in given
        else upright(eye, target, wishes.up),
        fov_y=given.get("fov_y", 60),
        size=wishes.size or size,  # type: ignore[arg-type]
        near=wishes.near or given.get("near", NEAR),
        far=given.get("far", math.inf),
    )


def upright(eye: ArrayLike, target: ArrayLike, axis: Axis) -> tuple[int, int, int]:
    """The top of the image: the axis, or north for a camera that looks along it."""
    up, north = ((0, 1, 0), (0, 0, -1)) if axis == "y" else ((0, 0, 1), (0, 1, 0))
    return up if np.cross(np.subtract(target, eye), up).any() else north
