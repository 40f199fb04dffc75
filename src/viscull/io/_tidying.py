"""GDAL refuses some elevation files as people save them, and reads a stray word as 0."""

import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from viscull.io._files import decode


@contextmanager
def tidied(path: Path) -> Iterator[Path]:
    """The file, or a copy of it that GDAL reads rightly."""
    suffix = path.suffix.lower()
    if suffix not in (".asc", ".hgt"):
        yield path.absolute()
        return
    with tempfile.TemporaryDirectory() as folder:
        if suffix == ".hgt":
            copy = Path(folder, _tile_name(path))
            shutil.copyfile(path, copy)
        else:
            copy = Path(folder, "grid.asc")
            copy.write_text(_checked_grid(decode(path.read_bytes())), "utf-8")
            for beside in filter(Path.is_file, map(path.with_suffix, (".PRJ", ".prj"))):
                shutil.copyfile(beside, copy.with_suffix(".prj"))
        yield copy


def _tile_name(path: Path) -> str:
    if corner := re.search(r"[NS]\d\d[EW]\d\d\d", path.name.upper()):
        return f"{corner[0]}.hgt"
    raise ValueError("an SRTM tile's name must say where it is, as N44W072.hgt does")


def _checked_grid(text: str) -> str:
    lines = [line.strip() for line in text.splitlines() if line.strip()]
    is_header = re.compile(r"ncols|nrows|[xy]ll|cellsize|d[xy]\b|nodata", re.IGNORECASE).match
    header = dict(line.lower().split()[:2] for line in lines if is_header(line))
    count = sum(
        np.array(line.replace(",", ".").split(), float).size
        for line in lines
        if not is_header(line)
    )
    if count != (expected := int(header["ncols"]) * int(header["nrows"])):
        raise ValueError(f"it has {count:,} heights, but its header says {expected:,}")
    return "\n".join(lines) + "\n"
