"""How a scene's chunks follow edits to their terrain."""

import weakref
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from viscull._checks import Ids

if TYPE_CHECKING:
    from viscull._scene import Scene
    from viscull._terrain import Terrain


@dataclass(eq=False)
class Placement:
    """One adding of a terrain to a scene. It lasts for as long as any of its chunks is there."""

    scene: "weakref.ref[Scene]"
    terrain: "Terrain"
    ids: Ids
    ranges: NDArray[np.int32]
    max_error: float

    def follow(self, rows: range, columns: range) -> None:
        if (scene := self.scene()) is None:
            return
        left, top, right, bottom = self.ranges.T
        touched = (
            (top < rows.stop)
            & (bottom >= rows.start)
            & (left < columns.stop)
            & (right >= columns.start)
        )
        with scene._naming:
            chunks = scene._chunks
            mine = [
                index
                for index in np.flatnonzero(touched)
                if self in chunks.get(int(self.ids[index]), ())
            ]
            patches = self.terrain._native.patches(self.ranges[mine], self.max_error)
            scene._change(scene._native.set_patches, self.ids[mine], patches)
