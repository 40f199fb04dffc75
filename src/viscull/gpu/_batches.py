"""What is drawn for each object at each distance, and the draws that follow from that."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import wgpu
from numpy.typing import NDArray

from viscull import _checks, _core
from viscull._chunk import Chunk
from viscull._mesh import Mesh

Shape = Mesh | Chunk | None
Geometry = Callable[[Shape, int], int | Sequence[int]]

# Beyond any distance, yet not infinite, which WGSL need not support.
ENDLESS = float(np.finfo(np.float32).max)
# As in cull.wgsl: five words for an indexed draw, and then four for a plain one.
ARGUMENT_BYTES, PLAIN_OFFSET = 36, 20


@dataclass(frozen=True, eq=False, slots=True, kw_only=True)
class Draw:
    """One instanced draw, of objects that share a mesh and a level. Only the GPU counts them."""

    mesh: Mesh | Chunk | None
    """As in `Group.mesh`, or the `Chunk` for terrain. None for boxes and spheres."""
    level: int
    """The level of detail, from 0 for the finest."""
    arguments: wgpu.GPUBuffer
    """Holds the arguments of the indirect draw."""
    offset: int
    """In bytes: where in `arguments` those for `draw_indirect` begin."""
    indexed_offset: int
    """In bytes: where in `arguments` those for `draw_indexed_indirect` begin."""
    ids: wgpu.GPUBuffer
    """Holds the objects' ids as uint32. Bind it as a vertex buffer that steps by instance."""
    ids_offset: int
    """In bytes: where in `ids` this draw's begin."""


class Batch(NamedTuple):
    shape: Shape
    level: int
    is_exact: bool  # whether what is drawn is surely this shape, which may then hide things


def usual_geometry(shape: Shape, level: int) -> int:
    if isinstance(shape, Chunk):
        return 3 * len(shape.mesh(min(level, 2))[1])
    return 0 if shape is None else 3 * shape.triangle_count


class Batches:
    """A look is a run of levels, and is known by the number of its first."""

    def __init__(self) -> None:
        self.list: list[Batch] = []
        self.level_ends: list[float] = []
        self.level_batches: list[int] = []
        self.level_looks: list[int] = []
        self.most_levels = 1
        self._numbers: dict[Batch, int] = {}
        self._looks: dict[object, int] = {}

    @property
    def look_count(self) -> int:
        return len(self._looks)

    def look(self, shape: Shape, distances: list[float], meshes: list[_core.Mesh | None]) -> int:
        shapes = shape, *(None if each is None else Mesh._of(each) for each in meshes)
        key = shapes, tuple(distances)
        if key not in self._looks:
            first = self._looks[key] = len(self.level_ends)
            self.most_levels = max(self.most_levels, len(shapes))
            self.level_ends += [*distances, ENDLESS]
            for level, own in enumerate(shapes):
                batch = Batch(own or shape, level, own is not None)
                if self._numbers.setdefault(batch, len(self.list)) == len(self.list):
                    self.list.append(batch)
                self.level_batches.append(self._numbers[batch])
                self.level_looks.append(first)
        return self._looks[key]

    def levels(self) -> NDArray[Any]:
        """As in cull.wgsl."""
        return np.array(list(zip(self.level_ends, self.level_batches, strict=True)), "f4, u4")

    def sizes(self, users: NDArray[np.int64]) -> NDArray[np.int64]:
        """The most objects that each batch may get, from the number that have each look."""
        by_level = np.pad(users, (0, len(self.level_looks) - len(users)))[self.level_looks]
        return np.bincount(self.level_batches, by_level, len(self.list)).astype(np.int64)


def ranges_of(geometry: Geometry, batch: Batch) -> list[int]:
    """The count, the first and the base vertex."""
    given = np.atleast_1d(geometry(batch.shape, batch.level)).tolist()
    if not 1 <= len(given) <= 3:
        raise ValueError(f"geometry must give a count, or (count, first, base_vertex), not {given}")
    count, first, base = [*given, 0, 0][:3]
    name = "what geometry gives"
    return [
        _checks.whole(name, count),
        _checks.whole(name, first),
        _checks.whole(name, base, -(2**31)) % 2**32,
    ]
