"""A chunk of terrain, and its triangles at each level of detail."""

import itertools
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from viscull._checks import Floats

if TYPE_CHECKING:
    from viscull._terrain import Terrain

# The last axis holds a row and a column.
Places = NDArray[np.intp]

_ROUND_A_CELL = np.array([(0, 0), (0, 1), (1, 1), (1, 0)])
_HALVES = _ROUND_A_CELL[[(0, 1, 2), (0, 2, 3)]]

# Two surfaces of triangles differ most at a vertex of one, or where their edges cross. At these
# levels, the first lie at sixteenths of a coarse triangle, and the second at twelfths of its edges.
_SIXTEENTHS = np.array([(a, b, 16 - a - b) for a in range(17) for b in range(17 - a)]) / 16
_TWELFTHS = (
    np.array([np.roll((a, 12 - a, 0), by) for a, by in itertools.product(range(12), range(3))]) / 12
)


@dataclass(frozen=True)
class Chunk:
    """The part `terrain.heights[rows, columns]`. Neighbours share the heights along their edges."""

    terrain: "Terrain"
    """The one that it is a part of."""
    rows: slice
    """Of its heights."""
    columns: slice
    """Of its heights."""

    def __hash__(self) -> int:
        return hash((self.terrain, self._range))

    @property
    def _range(self) -> tuple[int, int, int, int]:
        """Its cells: left, top, right and bottom."""
        return self.columns.start, self.rows.start, self.columns.stop - 1, self.rows.stop - 1

    def mesh(self, level: int = 0) -> tuple[Floats, NDArray[np.uint32]]:
        """Vertices in the world, (n, 3), and triangles that face up, (m, 3).

        Levels 0, 1 and 2 take every height, every second and every fourth. Each takes them all
        along the chunk's edges and round holes, so neighbours meet at any mix of levels.
        """
        heights = self.terrain.heights[self.rows, self.columns]
        corners = _triangles(heights, level)
        used, triangles = np.unique(corners @ (heights.shape[1], 1), return_inverse=True)
        rows, columns = np.divmod(used, heights.shape[1])
        vertices = self.terrain._in_world(
            rows + self.rows.start, columns + self.columns.start, heights[rows, columns]
        )
        return vertices, triangles.reshape(-1, 3)[:, self.terrain._axes].astype(
            np.uint32, order="C"
        )

    def error(self, level: int) -> float:
        """The farthest that a level lies above or below the heights' own triangles."""
        heights = self.terrain.heights[self.rows, self.columns]
        corners = _triangles(heights, level)
        weights = np.vstack([_SIXTEENTHS, _TWELFTHS])
        places = weights @ corners
        matters = (places % 1 == 0).all(axis=2) | (np.arange(len(weights)) >= len(_SIXTEENTHS))
        drawn = (heights[corners[..., 0], corners[..., 1]] @ weights.T)[matters]
        exact = _between(np.nan_to_num(heights), places[matters])
        return float(np.abs(drawn - exact).max(initial=0)) if level else 0.0


def _between(heights: Floats, places: Floats) -> Floats:
    cells = np.minimum(places.astype(np.intp), np.subtract(heights.shape, 2))
    (row, column), (down, across) = cells.T, (places - cells).T
    middle = np.where(across >= down, heights[row, column + 1], heights[row + 1, column])
    less, more = np.minimum(down, across), np.maximum(down, across)
    return np.asarray(
        heights[row, column] * (1 - more)
        + middle * (more - less)
        + heights[row + 1, column + 1] * less
    )


def _triangles(heights: Floats, level: int) -> Places:
    """(m, 3, 2), counter-clockwise when columns run right and rows run up."""
    if level not in (0, 1, 2):
        raise ValueError(f"level must be 0, 1 or 2, not {level!r}")
    side, cells = 1 << int(level), np.subtract(heights.shape, 1)
    is_hole = np.isnan(heights)

    # A block of cells is made coarse if it is complete, and has no hole.
    is_coarse = np.zeros(-(-cells // side), bool)
    if level and (cells >= side).all():
        blocks = np.lib.stride_tricks.sliding_window_view(is_hole, (side + 1, side + 1))
        is_coarse[: cells[0] // side, : cells[1] // side] = ~blocks[::side, ::side].any(axis=(2, 3))
    is_fine = ~is_coarse.repeat(side, axis=0).repeat(side, axis=1)[: cells[0], : cells[1]]
    fine = (np.argwhere(is_fine)[:, None, None] + _HALVES).reshape(-1, 3, 2)
    parts = [fine[~is_hole[fine[..., 0], fine[..., 1]].any(axis=1)]]

    # One with a finer neighbour, or none, is a fan that takes every vertex on that side.
    coarse = np.argwhere(is_coarse)
    beside = coarse[:, None] + 1 + np.array([(-1, 0), (0, 1), (1, 0), (0, -1)])
    is_plain = np.pad(is_coarse, 1)[beside[..., 0], beside[..., 1]]
    is_fan = ~is_plain.all(axis=1)
    parts.append(side * (coarse[~is_fan, None, None] + _HALVES).reshape(-1, 3, 2))
    for edge, (start, end) in enumerate(
        zip(_ROUND_A_CELL, np.roll(_ROUND_A_CELL, -1, 0), strict=True)
    ):
        for step, chosen in [(side, is_fan & is_plain[:, edge]), (1, ~is_plain[:, edge])]:
            along = side * start + np.arange(0, side + 1, step)[:, None] * (end - start)
            fan = np.stack([along[:-1], along[1:], np.full_like(along[1:], side // 2)], axis=1)
            parts.append((side * coarse[chosen, None, None] + fan).reshape(-1, 3, 2))
    return np.concatenate(parts)
