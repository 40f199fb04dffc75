from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from viscull import _checks, _core
from viscull._camera import Camera
from viscull._scene import Scene
from viscull._visible import Visible


class Culler:
    """Says which objects of a scene a camera may see.

    A culler owns one view's buffers. Several may read one scene from several threads.

    Parameters
    ----------
    occlusion
        False gives frustum culling alone.
    """

    def __init__(self, scene: Scene, *, occlusion: bool = True) -> None:
        self._scene = _checks.instance("scene", scene, Scene)._native
        self._native = _core.Culler(_checks.flag("occlusion", occlusion))

    def cull(self, camera: Camera | Iterable[Camera]) -> Visible:
        """Keeps every visible object, and few others. Several cameras give the union."""
        if isinstance(camera, Camera):
            view = camera._view
            return Visible(self._native.cull(self._scene, view), (view,))
        cameras = camera if np.iterable(camera) else [camera]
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
        """The masked depth buffer that a frame ends with."""
        return self._native.depth(self._scene, camera._view)
