import math
import numbers
import os
import sys
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from viscull import _checks, _core
from viscull._camera import Camera
from viscull._checks import Merge
from viscull._scene import Scene
from viscull._visible import Visible


class Culler:
    """Says which objects of a scene a camera may see.

    A culler owns one view's buffers. Several may read one scene from several threads.

    Parameters
    ----------
    occlusion
        False gives frustum culling alone.
    threads
        How many threads share one frame, up to the number of cores. Each number gives its own
        repeatable answer.
    budget_ms
        Rasterizing stops this long after a frame begins, and queries go on. More is kept then, and
        nothing visible is dropped.
    merge
        The rule for blocks that hold several depths. "accurate" keeps fewer objects in some scenes,
        and is slower.
    buffer_scale
        Below 1, the depth buffer has this share of the image's width and height. That is faster,
        and **may drop visible objects**.
    """

    def __init__(
        self,
        scene: Scene,
        *,
        occlusion: bool = True,
        threads: int = 1,
        budget_ms: float | None = None,
        merge: Merge = "quick",
        buffer_scale: float = 1,
    ) -> None:
        self._scene = _checks.instance("scene", scene, Scene)._native
        if not isinstance(threads, numbers.Integral):
            raise TypeError(f"threads must be a whole number, not {type(threads).__name__}")
        if threads < 1:
            raise ValueError(f"threads must be at least 1, not {threads}")
        budget = math.inf if budget_ms is None else _checks.number("budget_ms", budget_ms)
        if budget < 0:
            raise ValueError(f"budget_ms must not be negative, but is {budget_ms}")
        scale = _checks.number("buffer_scale", buffer_scale)
        if not 0 < scale <= 1:
            raise ValueError(f"buffer_scale must be above 0 and at most 1, not {buffer_scale}")
        self._native: _core.Culler = _core.Culler(
            _checks.flag("occlusion", occlusion),
            min(int(threads), _usable_cores()),
            budget,
            _checks.merge_rule(merge),
            scale,
        )

    def cull(self, camera: Camera | Iterable[Camera]) -> Visible:
        """Keeps every visible object, and few others. Several cameras give the union."""
        if isinstance(camera, Camera):
            view = camera._view
            return Visible(self._native.cull(self._scene, view), (view,))
        cameras: Iterable[object] = camera if np.iterable(camera) else [camera]
        views = [_checks.instance("camera", each, Camera)._view for each in cameras]
        return Visible(self._native.cull_all(self._scene, views), views)

    def explain(self, camera: Camera | Iterable[Camera]) -> NDArray[np.str_]:
        """For each id: "visible", or the stage that drops it, "frustum" or "occlusion"."""
        visible = self.cull(camera)
        stages = np.full(len(visible.mask), "frustum", dtype="U9")
        stages[visible._in_frustum()] = "occlusion"
        stages[visible.ids] = "visible"
        return stages

    def _depth(self, camera: Camera) -> NDArray[np.float32]:
        """The masked depth buffer of a frame in which everything that shows is drawn."""
        return self._native.depth(self._scene, camera._view)


def _usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
