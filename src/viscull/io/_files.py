"""What all readers share."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from viscull._checks import Floats
from viscull._mesh import Mesh

PathLike = str | os.PathLike[str]


class FormatError(ValueError):
    """A file cannot be read. The message names the file and the cause."""


@dataclass
class Part:
    """One object of a file."""

    name: str
    mesh: Mesh
    transform: Floats | None = None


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


def decode(data: bytes) -> str:
    if b"\0" in data[:200]:
        raise ValueError("it is binary or UTF-16, and must be ASCII or UTF-8 text")
    # Names in another encoding stay distinct, and numbers are ASCII in all of them.
    return data.decode("utf-8-sig", "backslashreplace")
