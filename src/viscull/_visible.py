"""What a cull gives back."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from viscull import _core
from viscull._scene import Ids


@dataclass(frozen=True, kw_only=True)
class Stats:
    """What one cull dropped, and the work that it took."""

    objects: int
    """In the scene."""
    visible: int
    """Objects kept."""
    frustum: int
    """Objects dropped because their bounds lie outside the view."""
    occlusion: int
    """Objects dropped because no pixel shows them."""
    milliseconds: float
    """In the native code, apart from building the tree after a change to the scene."""
    nodes: int
    """Tree nodes opened, each of up to 16 boxes."""
    clusters: int
    """Clusters transformed, each of up to 32 triangles."""
    triangles: int
    """In those clusters."""
    tiles: int
    """Times that coverage was worked out for a tile of 32 x 16 pixels."""
    queries: int
    """Rectangles and polygons tested against the depth buffer."""


class Visible:
    """The objects that a camera may see, in the scene as it was when `Culler.cull` ran."""

    __slots__ = ("_answer", "_ids", "_mask", "_stats", "_views")

    def __init__(self, answer: _core.Answer, views: Sequence[_core.View]) -> None:
        self._answer = answer
        self._views = views
        self._ids = answer.ids()
        self._mask: NDArray[np.bool_] | None = None
        self._stats: Stats | None = None

    @property
    def ids(self) -> Ids:
        """Each object's id once, in no set order."""
        return self._ids

    @property
    def mask(self) -> NDArray[np.bool_]:
        """For each id in the scene, whether it was kept."""
        if self._mask is None:
            mask = np.zeros(self._answer.snapshot.object_count, bool)
            mask[self._ids] = True
            self._mask = mask
        return self._mask

    @property
    def stats(self) -> Stats:
        if self._stats is None:
            objects, work = self._answer.snapshot.object_count, self._answer.work
            in_frustum = len(self._in_frustum())
            self._stats = Stats(
                objects=objects,
                visible=len(self._ids),
                frustum=objects - in_frustum,
                occlusion=in_frustum - len(self._ids),
                milliseconds=self._answer.milliseconds,
                nodes=work.nodes,
                clusters=work.clusters,
                triangles=work.triangles,
                tiles=work.tiles,
                queries=work.queries,
            )
        return self._stats

    def _in_frustum(self) -> Ids:
        # A frame drops whole subtrees by whichever stage comes first, so this takes its own walk.
        return self._answer.in_frustum(self._views)

    def __repr__(self) -> str:
        return f"<Visible: {len(self._ids)} of {self._answer.snapshot.object_count} objects>"
