"""What all readers share."""

from dataclasses import dataclass

from viscull._checks import Floats
from viscull._mesh import Mesh


@dataclass
class Part:
    """One object of a file."""

    name: str
    mesh: Mesh
    transform: Floats | None = None


def decode(data: bytes) -> str:
    if b"\0" in data[:200]:
        raise ValueError("it is binary or UTF-16, and must be ASCII or UTF-8 text")
    # Names in another encoding stay distinct, and numbers are ASCII in all of them.
    return data.decode("utf-8-sig", "backslashreplace")
