"""What all readers share."""

import json
from dataclasses import dataclass
from typing import Any

from viscull._checks import Floats
from viscull._mesh import Mesh

Json = dict[str, Any]


@dataclass(frozen=True)
class Options:
    """Those of `load`."""

    two_sided: bool | None
    lod: str | None
    allow_outside: bool


@dataclass
class Part:
    """The objects of a file that have one name and one mesh."""

    name: str
    mesh: Mesh
    transforms: Floats | None = None  # (n, 4, 4)
    hides: bool = True

    @property
    def count(self) -> int:
        return 1 if self.transforms is None else len(self.transforms)


def decode(data: bytes) -> str:
    if b"\0" in data[:200]:
        raise ValueError("it is binary or UTF-16, and must be ASCII or UTF-8 text")
    # Names in another encoding stay distinct, and numbers are ASCII in all of them.
    return data.decode("utf-8-sig", "backslashreplace")


def parse_json(text: bytes) -> Any:
    try:
        return json.loads(text)
    except ValueError as error:
        raise ValueError(f"its JSON is invalid or cut off ({error})") from error


def json_object(text: bytes) -> Json:
    if not isinstance(root := parse_json(text), dict):
        raise ValueError(f"its JSON must be an object, not a {type(root).__name__}")
    return root


def entry(items: list[Any], index: object, kind: str) -> Any:
    """`items[index]`, where a negative index is a fault."""
    if not (type(index) is int and 0 <= index < len(items)):
        raise ValueError(f"{kind}[{index!r:.40}] is out of range")
    return items[index]
