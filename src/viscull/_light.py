import math
from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from viscull import _checks, _core
from viscull._lens import Vector, length, over


class _Facts(NamedTuple):
    kind: str
    position: Vector = (0.0, 0.0, 0.0)
    direction: Vector = (0.0, 0.0, 0.0)
    range: float = math.inf
    angle: float = 180


class Light:
    """A light whose shadow casters can be found. Lights are immutable values.

    Make one with `directional`, `point` or `spot`.
    """

    __slots__ = ("_facts", "_native")
    _facts: _Facts
    _native: _core.Light

    def __init__(self) -> None:
        raise TypeError("make a Light with directional, point or spot")

    @classmethod
    def _of(cls, facts: _Facts) -> Self:
        light = object.__new__(cls)
        light._facts = facts
        light._native = _core.Light(
            facts.kind == "directional",
            np.array(facts.position),
            np.array(facts.direction),
            facts.range,
            math.radians(facts.angle),
        )
        return light

    @classmethod
    def directional(cls, direction: ArrayLike) -> Self:
        """A light such as the sun. `direction` is the way that it shines: (0, -1, 0) is down y."""
        return cls._of(_Facts("directional", direction=_unit(direction)))

    @classmethod
    def point(cls, position: ArrayLike, *, range: float = math.inf) -> Self:
        """A light that shines every way, and lights nothing farther off than `range`."""
        return cls._of(_Facts("point", _point(position), range=_range(range)))

    @classmethod
    def spot(
        cls,
        position: ArrayLike,
        direction: ArrayLike,
        *,
        half_angle: float,
        range: float = math.inf,
    ) -> Self:
        """A cone of light. `half_angle` is in degrees, from the cone's axis to its edge."""
        angle = _checks.number("half_angle", half_angle)
        if not 0 < angle <= 180:
            raise ValueError(f"half_angle must be above 0 and at most 180 degrees, not {angle}")
        return cls._of(_Facts("spot", _point(position), _unit(direction), _range(range), angle))

    def __eq__(self, other: object) -> bool:
        return self._facts == other._facts if isinstance(other, Light) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._facts)

    def __reduce__(self) -> tuple[Callable[[_Facts], Self], tuple[_Facts]]:
        return self._of, (self._facts,)

    def __repr__(self) -> str:
        kind, position, direction, _, _ = self._facts
        at, along = (", ".join(f"{x + 0:.6g}" for x in each) for each in (position, direction))
        place = "" if kind == "directional" else f", at ({at})"
        return f"<Light: {kind}{place}{'' if kind == 'point' else f', along ({along})'}>"


def _point(position: ArrayLike) -> Vector:
    return tuple(_checks.floats("position", position, (3,)).tolist())


def _unit(direction: ArrayLike) -> Vector:
    vector = _checks.floats("direction", direction, (3,)).tolist()
    if not length(vector):
        raise ValueError("direction must not be zero")
    return over(vector, length(vector))


def _range(value: float) -> float:
    if not (reach := _checks.number("range", value)) > 0:
        raise ValueError(f"range must be positive, not {reach}")
    return reach
