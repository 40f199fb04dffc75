"""Choosing one level of detail, so that nothing hides behind its own coarser copy."""

import math
from collections.abc import Callable, Iterable, Mapping

import numpy as np

from viscull._checks import Floats
from viscull.io._files import Json

# The greatest is the best.
Rank = tuple[float, ...]


def rank(level: float, wanted: str | None) -> Rank:
    """The level asked for comes first, then the finest below it, then the coarsest above it."""
    if wanted is None:
        return (level,)
    if matches(level, wanted):
        return (2, level)
    return (1, level) if level < float(wanted) else (0, -level)


def matches(level: float, wanted: str) -> bool:
    """ "1" stands for 1.0 to 1.3 alike."""
    return float(wanted) == (level if "." in wanted else math.floor(level))


def check_offered(levels: Iterable[float], wanted: str | None) -> None:
    offered = sorted(set(levels))
    if wanted is not None and offered and not any(matches(level, wanted) for level in offered):
        listed = ", ".join(f"{level:g}" for level in offered)
        raise ValueError(f"lod is {wanted}, but its levels of detail are {listed}")


def copies(
    objects: Json,
    levels: Mapping[str, float],
    wanted: str | None,
    bounds_of: Callable[[str], Floats],
) -> set[str]:
    """The objects for which their own parts, or their whole, stand at a better level.

    `levels` has the best of each object that has geometry.
    """
    families: dict[str, list[str]] = {}
    for name, each in objects.items():
        for child in each.get("children") or []:
            families.setdefault(name, []).append(child)
        for parent in each.get("parents") or []:
            families.setdefault(parent, []).append(name)

    def is_copy(name: str, relatives: list[str]) -> bool:
        own = rank(levels[name], wanted)
        if not (better := [each for each in relatives if rank(levels[each], wanted) > own]):
            return False
        # Below level 1 it is a footprint. Any other may be a main body beside its finer annex.
        return levels[name] < 1 or _covers(list(map(bounds_of, better)), bounds_of(name))

    found = set()
    for whole in families.keys() & levels.keys():
        parts = [name for name in _parts(whole, objects, families) if name in levels]
        if is_copy(whole, parts):
            found.add(whole)
        else:
            found.update(name for name in parts if is_copy(name, [whole]))
    return found


def _parts(whole: str, objects: Json, families: Mapping[str, list[str]]) -> set[str]:
    """Those that make up its shape, as its rooms, furniture and installations do not."""
    found, waiting = set(), [whole]
    while waiting:
        for child in families.get(waiting.pop(), []):
            kind = objects.get(child, {}).get("type", "")
            if child not in found and kind.endswith(("Part", "ConstructiveElement")):
                found.add(child)
                waiting.append(child)
    return found - {whole}


def _covers(others: list[Floats], box: Floats) -> bool:
    """Whether the box round the others takes in most of this one, seen from above."""
    lo = np.maximum(np.min(others, axis=(0, 1)), box[0])[:2]
    hi = np.minimum(np.max(others, axis=(0, 1)), box[1])[:2]
    return bool((hi >= lo).all() and (hi - lo).prod() >= 0.75 * (box[1] - box[0])[:2].prod())
