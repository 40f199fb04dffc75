"""Which materials of MTL libraries are opaque, and the syntax that they share with OBJ."""

import math
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path

from viscull._storage import reading
from viscull.io._files import decode
from viscull.io._references import OutOfReachError, referenced

_CUTOUT_MAPS = ("map_d", "map_tr", "map_opacity")


def statements(path: Path) -> Iterator[tuple[int, str, str]]:
    """The line number, the keyword and the rest of each statement."""
    begun = ""
    for number, line in enumerate(decode(path.read_bytes()).splitlines(), 1):
        if line.endswith("\\") and not line.startswith("#"):
            begun += line[:-1] + " "
            continue
        words = (begun + line).split(None, 1)
        begun = ""
        if words and not words[0].startswith("#"):
            yield number, words[0].lower(), words[1].strip() if len(words) > 1 else ""


def material_name(text: str) -> str:
    return text.partition(" #")[0].strip()


def read_opacities(obj: Path, libraries: set[str], allow_outside: bool) -> Callable[[str], bool]:
    """Whether each material is opaque. `libraries` are the arguments of mtllib statements."""
    paths: set[Path] = set()
    is_incomplete = False
    for names in sorted(libraries):
        try:
            paths |= _find(obj, names, allow_outside)
        except OutOfReachError as error:
            is_incomplete = True
            warnings.warn(f"{obj}: its materials hide nothing, as {error}", stacklevel=2)

    opacities: dict[str, bool] = {}
    for path in paths:
        materials: list[tuple[str, dict[str, str]]] = [("", {})]
        with reading(path):
            for _, keyword, rest in statements(path):
                if keyword == "newmtl":
                    materials.append((material_name(rest), {}))
                materials[-1][1][keyword] = rest
        for name, settings in materials[1:]:
            opacities[name] = opacities.get(name, True) and _is_opaque(settings)
    # With no library, viewers draw everything opaque. One that lacks a name may have been misread.
    is_plain = not (opacities or is_incomplete)
    return lambda name: opacities.get(name, is_plain or not name)


def _find(obj: Path, names: str, allow_outside: bool) -> set[Path]:
    names = names.replace("\\", "/").strip('"')
    found, refusal = set(), None
    # One name with spaces, one saved with another machine's folders, or several names.
    for name in dict.fromkeys([*names.split(), Path(names).name, names]):
        try:
            found.add(referenced(obj, name, allow_outside))
        except OutOfReachError as error:
            refusal = error
    if not (found := set(filter(Path.is_file, found))) and refusal:
        raise refusal
    return found


def _is_opaque(settings: dict[str, str]) -> bool:
    def value(keyword: str, default: float) -> float:
        """NaN if it is no number, which fails every test of opacity below."""
        try:
            return float(settings.get(keyword, str(default)).partition("#")[0].split()[-1])
        except (ValueError, IndexError):
            return math.nan

    # Some programs write "Tr 1" beside "d 1" for an opaque material.
    is_solid = value("d", 1) >= 1 and (
        value("tr", 0) <= 0 or (value("tr", 0) == 1 and "d" in settings)
    )
    # Model 4 is glass, but Maya gives it to everything, with "Tf 1 1 1" for what is opaque.
    lighting = value("illum", 2)
    is_glass = lighting in (6, 7, 9) or (lighting == 4 and not value("tf", 0) >= 1)
    return is_solid and not is_glass and settings.keys().isdisjoint(_CUTOUT_MAPS)
