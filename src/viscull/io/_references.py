"""Finding the files that a file names, and only those that it may."""

import os
import re
import unicodedata
from functools import lru_cache
from pathlib import Path

_REMOTE = re.compile(r"[a-z][a-z\d+.-]+:/|//", re.IGNORECASE)
_LOCAL_URI = re.compile(r"^file:(//(localhost)?)?(/(?=[a-z]:))?(?=/|[a-z]:)", re.IGNORECASE)


class OutOfReachError(ValueError):
    pass


def referenced(file: Path, name: str, allow_outside: bool) -> Path:
    """The path that `name` means in `file`. It may not exist."""
    relative = _LOCAL_URI.sub("", name.replace("\\", "/"))
    if _REMOTE.match(relative):
        raise OutOfReachError(f"'{name:.200}' is on the network, outside the file's folder")
    outside = OutOfReachError(
        f"'{name:.200}' lies outside the file's folder; if you trust the file, "
        "give allow_outside=True or --allow-outside"
    )
    folder = file.parent.resolve()
    wanted = Path(os.path.normpath(folder / relative))
    if not (allow_outside or wanted.is_relative_to(folder)):
        raise outside
    found = as_spelt(wanted)
    # A store of files by their hashes links all of a model's into one folder of its own.
    homes = folder, file.resolve().parent
    if not (allow_outside or any(map(Path(os.path.realpath(found)).is_relative_to, homes))):
        raise outside
    return found


def as_spelt(wanted: Path) -> Path:
    """Files from Windows name each other in any case, and macOS takes accents off their letters."""
    if wanted.exists():
        return wanted
    found = Path()
    for part in wanted.parts:
        if found.is_dir() and not (found / part).exists():
            part = _names_in(found.absolute(), found.stat().st_mtime_ns).get(_plain(part), part)
        found /= part
    return found


@lru_cache(8)
def _names_in(folder: Path, _changed_at: int) -> dict[str, str]:
    """A file may name thousands that are missing, and each would list the folder again."""
    return {_plain(each.name): each.name for each in sorted(folder.iterdir())}


def _plain(name: str) -> str:
    return unicodedata.normalize("NFD", name).casefold()
