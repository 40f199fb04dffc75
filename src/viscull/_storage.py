"""Reading and writing files, and the container of our own formats: NumPy's zip of arrays."""

import json
import os
import uuid
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

PathLike = str | os.PathLike[str]
Arrays = dict[str, NDArray[Any]]


class FormatError(ValueError):
    """A file cannot be read. The message names the file and the cause."""


def as_path(value: object) -> Path:
    if not isinstance(value, str | os.PathLike):
        raise TypeError(f"path must be a string or a path, not {type(value).__name__}")
    return Path(value)


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turns whatever a faulty file causes into a FormatError."""
    try:
        yield
    except OSError as error:
        other = f"{error.filename}: " if error.filename and Path(error.filename) != path else ""
        raise FormatError(f"{path}: {other}{error.strerror}") from error
    except KeyError as error:
        raise FormatError(f"{path}: {error} is missing") from error
    except ValueError as error:
        raise FormatError(f"{path}: {error}") from error
    except (TypeError, IndexError, AttributeError, ArithmeticError, RecursionError) as error:
        raise FormatError(f"{path}: the file is malformed ({error})") from error


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Gives a file to write, which takes the place of `path` only when it is whole."""
    target = path.resolve()
    draft = target.with_name(f".{uuid.uuid4().hex}{path.suffix}")
    try:
        draft.touch()
        yield draft
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        if target.exists():
            draft.chmod(target.stat().st_mode)
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path)) from error
    finally:
        draft.unlink(missing_ok=True)


def write_archive(
    path: Path, kind: str, version: int, notes: Mapping[str, Any], arrays: Arrays
) -> None:
    text = json.dumps({"format": f"viscull {kind}", "version": version, **notes})
    with replacing(path) as draft, draft.open("wb") as file:
        contents: dict[str, Any] = {"notes": np.frombuffer(text.encode(), np.uint8), **arrays}
        np.savez(file, **contents)


def read_archive(path: Path, kind: str, version: int) -> tuple[dict[str, Any], Arrays]:
    """For use within `reading`."""
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            arrays = dict(archive)
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError) as error:
        raise ValueError(f"it is not a viscull {kind}, or is damaged ({error})") from error
    notes = json.loads(arrays.pop("notes").tobytes()) if "notes" in arrays else {}
    if notes.pop("format", None) != f"viscull {kind}":
        raise ValueError(f"it is not a viscull {kind}")
    if (found := notes.pop("version")) != version:
        raise ValueError(f"it is of version {found}, and this viscull reads {version}: upgrade it")
    return notes, arrays
