"""A table of eyes and targets, as a program or a spreadsheet saves it."""

import csv
import io
import math
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from viscull import _checks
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

_NUMBER = re.compile(r"[-+\u2212]?(\d+([.,]\d*)?|[.,]\d+)(e[-+]?\d+)?|inf", re.IGNORECASE)

Row = tuple[int, list[str]]  # its line's number, and its cells


class _Table(NamedTuple):
    columns: dict[str, int]  # where each quantity is
    width: int
    rows: list[Row]  # those after the headings

    def values(self, cells: list[str]) -> dict[str, str]:
        found = ((name, cells[at]) for name, at in self.columns.items() if at < len(cells))
        return {name: cell for name, cell in found if cell}

    def is_comment(self, cells: list[str]) -> bool:
        """A camera's name may begin as a comment does."""
        numbers = filter(_NUMBER.fullmatch, self.values(cells).values())
        return cells[0].startswith("#") and len(list(numbers)) < len(_REQUIRED)


def read_table(path: Path, wishes: Wishes) -> list[Camera]:
    table, delimiter = _parse(decode(path.read_bytes()))
    rows = [(line, cells) for line, cells in table.rows if not table.is_comment(cells)]
    _check_commas(" ".join(" ".join(table.values(cells).values()) for _, cells in rows), delimiter)
    cameras = []
    for line, cells in rows:
        try:
            if any(cells[table.width :]):
                raise ValueError("it has more cells than there are columns")
            given = {name: _number(name, cell) for name, cell in table.values(cells).items()}
            cameras.append(_camera(given, wishes))
        except ValueError as error:
            raise ValueError(f"line {line}: {error}") from error
    return cameras


def _parse(text: str) -> tuple[_Table, str]:
    """With the first delimiter that makes sense of it."""
    other_cause = ""
    for delimiter in "\t;,| ":
        try:
            if table := _find_table(_rows(text, delimiter)):
                return table, delimiter
        except csv.Error as error:
            other_cause = f"; or its quotes do not match ({error})"
    headings = ", ".join(_REQUIRED)
    raise ValueError(f"it needs six columns of numbers, or headings for {headings}{other_cause}")


def _rows(text: str, delimiter: str) -> list[Row]:
    """Those that are not empty."""
    if delimiter == " ":
        text = re.sub(r"^# *", "#", text.replace("\t", " "), flags=re.MULTILINE)
        text = "\n".join(map(str.strip, text.splitlines()))
    lines = io.StringIO(text, newline=None)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    rows = [(reader.line_num, list(map(str.strip, cells))) for cells in reader]
    return [row for row in rows if any(row[1])]


def _find_table(rows: list[Row]) -> _Table | None:
    for place, (_, cells) in enumerate(rows):
        count = sum(map(bool, cells))
        if count == len(_REQUIRED) and all(map(_NUMBER.fullmatch, cells[:count])):
            return _Table(dict(zip(_REQUIRED, range(count), strict=True)), count, rows[place:])
        words = [re.sub(r"[(\[](?!rad).*|[\W_]", "", cell.lower()) for cell in cells]
        if columns := _named_columns(cells, words):
            return _Table(columns, len(cells), rows[place + 1 :])
        # Anything else is a title, unless it looks like data or like headings that are unknown.
        is_prose = cells[0].startswith("#") and not {"x", "pitch"} & set(words)
        if count >= len(_REQUIRED) and not is_prose:
            break
    return None


def _named_columns(cells: list[str], words: list[str]) -> dict[str, int] | None:
    named = [
        (name, index)
        for name, pattern in _HEADINGS.items()
        for index, word in enumerate(words)
        if re.fullmatch(pattern, word)
    ]
    if not (columns := dict(named)).keys() >= set(_REQUIRED):
        return None
    if len(columns) < len(named):
        raise ValueError("two of its headings mean the same")
    for index, word in enumerate(words):
        if index not in columns.values() and _REFUSED.search(word):
            raise ValueError(
                f"the column '{cells[index]}' would change the camera, and is not read"
            )
    return columns


def _check_commas(numbers: str, delimiter: str) -> None:
    all_in_threes = delimiter == "," and not re.search(r",(?!\d{3}\b)", numbers)
    if "," in numbers and ("." in numbers or all_in_threes):
        raise ValueError("its commas may part thousands; save it without such separators")


def _number(name: str, cell: str) -> float:
    if not _NUMBER.fullmatch(cell):
        raise ValueError(f"{name} is '{cell:.40}', which is not a number")
    return float(cell.replace(",", ".").replace("\u2212", "-"))


def _camera(given: dict[str, float], wishes: Wishes) -> Camera:
    needed = list(_REQUIRED)
    for together in (["up_x", "up_y", "up_z"], ["width", "height"]):
        needed += together if given.keys() & together else []
    if missing := [name for name in needed if name not in given]:
        raise ValueError(f"{missing[0]} is missing")
    eye, target = ([given[f"{point}_{axis}"] for axis in "xyz"] for point in ("eye", "target"))
    up = [given[f"up_{axis}"] for axis in "xyz" if "up_x" in given]
    size = _checks.size((given["width"], given["height"])) if "width" in given else None
    return Camera.look_at(
        eye,
        target,
        up=up or upright(eye, target, wishes.up),
        fov_y=given.get("fov_y", 60),
        size=wishes.size or size or default_size(ASPECT),
        near=wishes.near or given.get("near", NEAR),
        far=given.get("far", math.inf),
    )


def upright(eye: ArrayLike, target: ArrayLike, axis: Axis) -> tuple[int, int, int]:
    """The top of the image: the axis, or north for a camera that looks along it."""
    up, north = ((0, 1, 0), (0, 0, -1)) if axis == "y" else ((0, 0, 1), (0, 1, 0))
    return up if np.cross(np.subtract(target, eye), up).any() else north
