from dataclasses import dataclass, field

from viscull._checks import Ids


@dataclass(frozen=True, eq=False, kw_only=True)
class Result:
    """What a technique kept for one camera, and the work that it took."""

    ids: Ids
    """The objects or triangles kept, as uint32, in rising order."""
    groups: Ids
    """The nodes kept that have no content of their own, or the clusters kept, likewise."""
    plane_tests: int
    """Times that a volume or a point was held against a plane."""
    samples: int = 0
    """Heights, or maxima of heights, that rays were held against."""
    milliseconds: dict[str, float] = field(default_factory=dict)
    """The time of each of `TwoPassCuller`'s stages, by name. Empty for the other techniques."""
