"""`attach(renderer)` makes a pygfx renderer skip what its camera cannot see."""

from collections.abc import Iterator
from contextlib import ExitStack
from operator import setitem
from typing import Any

import numpy as np
from numpy.typing import NDArray

from viscull import _checks
from viscull._camera import Camera
from viscull._visible import Stats, Visible
from viscull.adapters._common import camera_or_none, require_version

__all__ = ["Attachment", "attach"]

_SERIES = "0.17"
# Scenes that one renderer draws in turn.
_MOST_SCENES = 32


def attach(renderer: Any) -> "Attachment":
    """From now on, the renderer draws the same pictures with fewer objects.

    Parameters
    ----------
    renderer
        A `pygfx.WgpuRenderer`, of pygfx 0.17.

    Returns
    -------
    Attachment
        The one that the renderer has already, if any.
    """
    gfx = _checks.optional("pygfx", "viscull[view]")
    require_version("pygfx", _SERIES)
    if not isinstance(renderer, gfx.WgpuRenderer):
        raise TypeError(f"renderer must be a pygfx.WgpuRenderer, not {type(renderer).__name__}")
    if isinstance(existing := getattr(renderer.render, "__self__", None), Attachment):
        return existing
    return Attachment(renderer)


class Attachment:
    """The culling of one renderer. Only `attach` makes one."""

    def __init__(self, renderer: Any) -> None:
        from pygfx.renderers.wgpu.engine import renderer as engine
        from pygfx.resources import Resource

        self._renderer, self._engine = renderer, engine
        self._plain_render = renderer.render
        self._flat_type = type("CulledScene", (_Filter, engine.FlatScene), {})
        self._worlds: dict[Any, Any] = {}  # by scene, the latest last
        self._visible: Visible | None = None
        # Every change to a buffer raises one counter, as does rendering itself.
        self._resource = Resource
        self._last_revision = self._edition = 0
        renderer.render = self._render

    @property
    def stats(self) -> Stats | None:
        """The counts of the last scene that had anything to cull. None before the first.

        Each instance counts as an object.
        """
        return self._visible.stats if self._visible else None

    def detach(self) -> None:
        """Stops culling. A second call does nothing."""
        if self._renderer.render == self._render:
            self._renderer.render = self._plain_render
        self._worlds.clear()

    def _render(self, scene: Any, camera: Any, *, rect: Any = None, **options: Any) -> None:
        plain = self._engine.FlatScene
        with ExitStack() as afterwards:

            def flatten(*arguments: Any) -> Any:
                self._engine.FlatScene = plain
                flat: Any = object.__new__(self._flat_type)
                flat.world, flat.mask = self._cull(scene, camera, rect)
                flat.afterwards = afterwards
                flat.queue = self._renderer.device.queue
                flat.__init__(*arguments)
                return flat

            # pygfx has no hook, so its list of what to draw is swapped for one call.
            afterwards.callback(setattr, self._engine, "FlatScene", plain)
            self._engine.FlatScene = flatten
            self._plain_render(scene, camera, rect=rect, **options)
        self._last_revision = self._resource._rev

    def _cull(self, root: Any, camera: Any, rect: Any) -> tuple[Any, NDArray[np.bool_] | None]:
        """The world, and by id what to draw. None is everything."""
        from viscull.adapters._pygfx_world import World

        world = self._worlds[root] = self._worlds.pop(root, None) or World(root)
        if len(self._worlds) > _MOST_SCENES:
            del self._worlds[next(iter(self._worlds))]
        self._edition += self._resource._rev != self._last_revision
        world.follow(self._edition)
        if not len(world.scene) or (view := self._camera_of(camera, rect)) is None:
            return world, None
        self._visible = world.cullers[world.can_hide()].cull(view)
        return world, self._visible.mask

    def _camera_of(self, camera: Any, rect: Any) -> Camera | None:
        size = self._renderer.physical_size
        if rect:
            ratio = size[1] / self._renderer.logical_size[1]
            size = [int(side * ratio + 0.4999) for side in rect[2:]]
        view, projection = camera.view_matrix, camera.projection_matrix
        # In a mirrored picture, pygfx and viscull may differ on which side is the front.
        least_scale = min(projection[0, 0], projection[1, 1], -projection[2, 2])
        if np.linalg.det(view) <= 0 or least_scale <= 0:
            return None
        return camera_or_none(view, projection, size, (0, 1))


class _Filter:
    """Goes before pygfx's FlatScene."""

    world: Any
    mask: NDArray[np.bool_] | None
    queue: Any
    afterwards: Any  # an ExitStack
    object_count: int
    _wobject_wrappers: list[Any]

    def _iter_scene(self, root: Any, group_order: int = 0) -> Iterator[tuple[Any, int]]:
        world = self.world
        is_kept = np.ones(len(world.objects), bool)
        self._only_casting: set[Any] = set()
        self._partial: dict[Any, NDArray[np.bool_]] = {}
        if self.mask is not None:
            is_kept[world.singles] = self.mask[world.single_ids]
            for index in world.instanced:
                kept = self.mask[world.entries[index].ids]
                is_kept[index] = kept.any()
                # Dithering is seeded by each instance's place.
                if kept.any() and not kept.all() and not world.entries[index].dithers:
                    self._partial[world.objects[index]] = kept

        has_shadows = any(light.cast_shadow for light in world.lights)
        for index in np.flatnonzero(is_kept | has_shadows | world.dithers).tolist():
            each = world.objects[index]
            if not is_kept[index] and has_shadows and each.cast_shadow:
                self._only_casting.add(each)
            if is_kept[index] or each in self._only_casting:
                yield each, world.orders[index]
            else:
                # These numbers seed dithering too, so the others must keep theirs.
                self.object_count += each._assign_renderer_id(self.object_count + 1)

    def iter_render_pipelines_per_pass_type(self) -> Any:
        """By now, every buffer is on the GPU."""
        self._wobject_wrappers = [
            each for each in self._wobject_wrappers if each.wobject not in self._only_casting
        ]
        for wrapper in self._wobject_wrappers if self._partial else ():
            if wrapper.wobject in self._partial:
                self._draw_only(wrapper, self._partial[wrapper.wobject])
        return super().iter_render_pipelines_per_pass_type()  # type: ignore[misc]

    def _draw_only(self, wrapper: Any, kept: NDArray[np.bool_]) -> None:
        """Puts those instances first in the GPU's copy, for one render. Shadows take them all."""
        buffer, count = wrapper.wobject.instance_buffer, int(kept.sum())
        first = buffer.draw_range[0]
        order = np.argsort(~kept, kind="stable")[: None if wrapper.wobject.cast_shadow else count]
        rows = buffer.data[first:].view(np.uint8).reshape(-1, buffer.itemsize)
        target = buffer._wgpu_object, first * buffer.itemsize
        self.queue.write_buffer(*target, rows[order])
        self.afterwards.callback(self.queue.write_buffer, *target, rows[: len(order)])
        for container in wrapper.render_containers:
            indices = container.render_info["indices"]
            container.render_info["indices"] = indices[0], count, *indices[2:]
            self.afterwards.callback(setitem, container.render_info, "indices", indices)
