import threading
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import wgpu
from numpy.typing import ArrayLike, NDArray

from viscull import _checks, _core
from viscull._camera import Camera
from viscull._checks import Floats
from viscull._culler import listed_cameras
from viscull._lens import NEAR
from viscull._scene import Scene
from viscull._visible import Visible
from viscull.gpu._batches import Batch, Draw, Geometry, ranges_of, usual_geometry
from viscull.gpu._device import Gpu, default_device
from viscull.gpu._frame import (
    ALL_SEEN,
    FRAME,
    MOST_EYES,
    NEWLY_SEEN,
    SEEN_BEFORE,
    about,
    frame_for,
    image_rows,
)
from viscull.gpu._ground import Ground, HorizonGround, RayGround
from viscull.gpu._lists import ENTRIES, Lists
from viscull.gpu._mirror import Mirror
from viscull.gpu._occluders import Occluders
from viscull.gpu._pyramid import DepthPyramid

_GROUNDS = {"horizon": HorizonGround, "ray": RayGround, None: Ground}


@dataclass(frozen=True)
class _Seen:
    """What the pyramid is a picture of."""

    rows: Floats
    eye: Floats
    size: tuple[int, int]
    is_reversed: bool
    slack: float
    margin: float


class GpuCuller:
    """Says on the GPU which objects of a scene a camera may see, by their boxes.

    `cull` does it all, and reads the ids back. A renderer calls `first_pass` and `second_pass`
    instead, and reads nothing back. A culler learns from each frame for the next, so give each view
    its own.

    Parameters
    ----------
    device
        It needs no optional feature, and only the default limits. None takes the best adapter.
    passes
        With 1, a frame is tested against the depth of the frame before. **What comes out from
        behind something then appears a frame late.**
    terrain
        "horizon" uses the horizon table. "ray" casts one ray to the top of each box, which **may
        drop a visible object**. With None, terrain hides things only through the depth.
    geometry
        Gives, for a `Draw`'s mesh and level, the number of its indices or vertices, or (count,
        first, base_vertex). The default is three for each triangle.
    """

    def __init__(
        self,
        scene: Scene,
        *,
        device: wgpu.GPUDevice | None = None,
        passes: Literal[1, 2] = 2,
        terrain: Literal["horizon", "ray"] | None = "horizon",
        geometry: Geometry | None = None,
    ) -> None:
        self._scene = _checks.instance("scene", scene, Scene)
        if passes not in (1, 2):
            raise ValueError(f"passes must be 1 or 2, not {passes!r}")
        if terrain not in tuple(_GROUNDS):
            raise ValueError(f'terrain must be "horizon", "ray" or None, not {terrain!r}')
        if geometry is not None and not callable(geometry):
            raise TypeError(f"geometry must be a function, not {type(geometry).__name__}")
        self._passes, self._geometry = passes, geometry or usual_geometry
        self._gpu = gpu = Gpu(default_device() if device is None else device)
        self._ground = _GROUNDS[terrain](gpu, scene)
        self._pyramid = DepthPyramid(gpu.device)
        self._uniforms = gpu.buffer(FRAME.itemsize)
        self._lock = threading.Lock()
        # Stamps begin at 0, which must not be the frame before.
        self._frame_number = 1
        self._seen: _Seen | None = None
        self._begun: tuple[Camera, NDArray[Any]] | None = None
        self._textures: tuple[list[Any], list[Any]] = [], []
        self._mirror: Mirror | None = None

    @property
    def device(self) -> wgpu.GPUDevice:
        device: wgpu.GPUDevice = self._gpu.device
        return device

    def first_pass(
        self, encoder: wgpu.GPUCommandEncoder, camera: Camera, *, layers: int | None = None
    ) -> Sequence[Draw]:
        """Records the culling of what the last frame saw. Draw that, and call `second_pass`.

        Both give the same object from frame to frame until the draws change, so you can keep a
        render bundle for it. Submit a frame before the scene's next change reaches this culler.
        """
        _checks.instance("camera", camera, Camera)
        image_rows(camera)  # For its checks, before anything is recorded.
        mask = _checks.layer_mask("layers", layers)
        with self._lock:
            self._follow_scene(draws_itself=False)
            self._frame_number += 1
            self._begun = camera, self._record_first(encoder, camera, camera.eye[None], mask)
            return self._draws[0]

    def second_pass(
        self,
        encoder: wgpu.GPUCommandEncoder,
        depth: wgpu.GPUTexture,
        *,
        reversed_depth: bool = False,
        origin: ArrayLike = (0, 0, 0),
    ) -> Sequence[Draw]:
        """Records the test of everything against `depth`, and gives the draws of what is new.

        `depth` is as for `DepthPyramid.build`. It must be of the camera's size, drawn with its
        near and far planes, and hold only what is opaque. `origin` is the point about which your
        renderer's float32 works, as in `clip_from_world`: the farther the eye, the less is culled.
        """
        with self._lock:
            if self._begun is None:
                raise ValueError("second_pass must follow a first_pass")
            camera, frame = self._begun
            if isinstance(depth, wgpu.GPUTexture) and depth.size[:2] != camera.size:
                raise ValueError(
                    f"depth is of size {depth.size[:2]}, but the camera's is {camera.size}"
                )
            offset, rows = (
                np.abs(camera.eye - _checks.floats("origin", origin, (3,))),
                image_rows(camera),
            )
            # Float32 shifts every depth that is drawn by about this much of the row that gives it.
            rounding = 2.0**-22
            rows[2, 3] += (
                rounding * np.abs(rows[2] if reversed_depth else rows[3] - rows[2])[:3] @ offset * 2
            )
            self._record_pyramid(
                encoder, camera, rows, depth, reversed_depth, rounding * offset.max()
            )
            self._begun = None
            if self._passes == 1:
                return ()
            self._record_pass(encoder, camera, frame, NEWLY_SEEN, 1)
            return self._draws[1]

    def cull(
        self, camera: Camera | Iterable[Camera], *, layers: int | None = None, grouped: bool = False
    ) -> Visible:
        """As `Culler.cull`. Occlusion drops far more from a view's second frame on."""
        start = time.perf_counter()
        cameras = listed_cameras(camera)
        mask, grouped = _checks.layer_mask("layers", layers), _checks.flag("grouped", grouped)
        most = self.device.limits["max-texture-dimension-2d"]
        if any(max(each.size) > most for each in cameras):
            raise ValueError(f"camera's size must be at most {most} each way on this device")
        with self._lock:
            mirror = self._follow_scene(draws_itself=True)
            if len(cameras) > MOST_EYES and mirror.batches.most_levels > 1:
                raise ValueError(
                    f"camera must be at most {MOST_EYES} cameras in a scene with levels"
                )
            self._frame_number += 1
            self._begun = None
            eyes = np.array([each.eye for each in cameras[:MOST_EYES]])
            found = [pair for each in cameras for pair in self._cull_view(mirror, each, eyes, mask)]
        ids, levels = (
            np.concatenate([np.zeros(0, np.uint32), *(pair[part] for pair in found)])
            for part in range(2)
        )
        if len(cameras) > 1:
            ids, firsts = np.unique(ids, return_index=True)
            levels = levels[firsts]
        native, views = self._scene._native, [each._view for each in cameras]
        is_horizon = isinstance(self._ground, HorizonGround)
        ids, answer = _core.answer_for(
            native,
            views,
            mask,
            grouped,
            is_horizon,
            ids,
            levels.astype(np.uint8),
            1000 * (time.perf_counter() - start),
        )
        return Visible(native, ids, answer, grouped)

    def _cull_view(
        self, mirror: Mirror, camera: Camera, eyes: Floats, layers: int
    ) -> list[tuple[NDArray[Any], NDArray[Any]]]:
        """For each page, the ids kept and their levels."""
        if not self._lists:
            return []
        assert self._occluders is not None
        encoder = self.device.create_command_encoder()
        frame = self._record_first(encoder, camera, eyes, layers)
        near, (lo, hi) = np.array(camera._lens.rows[NEAR]), mirror.bounds() - camera.eye
        deepest = np.maximum(near[:3] * lo, near[:3] * hi).sum() + near[3]
        rows = image_rows(camera, 1.01 * max(deepest, (hi - lo).max(), 1e-30))
        # So that what is in the near plane, to within float32, hides nothing.
        rows[2] *= 1 + (1e-5 if camera._lens.parallel else 1e-3)
        depth = self._occluders.draw(encoder, self._lists, camera, rows)
        self._record_pyramid(encoder, camera, rows, depth, True, self._occluders.margin)
        if self._passes == 2:
            self._record_pass(encoder, camera, frame, ALL_SEEN, 1)
        self.device.queue.submit([encoder.finish()])
        found = [each.read(self._passes - 1) for each in self._lists]
        return [
            (mirror.ids[number * mirror.page_slots :][slots], self._batch_levels[batches])
            for number, (slots, batches) in enumerate(found)
        ]

    def _follow_scene(self, draws_itself: bool) -> Mirror:
        # If this fails midway, the next frame starts afresh.
        mirror, self._mirror = self._mirror, None
        news = mirror.update() if mirror else None
        while mirror is None or (news and mirror.is_worn):
            levels = mirror.batches.most_levels if mirror else 1
            mirror = Mirror(self._gpu, self._scene, levels)
            news = mirror.update()
            self._occluders: Occluders | None = None
            self._lists: list[Lists] = []
            self._draws: list[Sequence[Draw]] = [(), ()]
            self._ranges: dict[Batch, list[int]] = {}
            self._level_count, self._draws_itself = 0, draws_itself

        if news:
            self._ground.follow(news.chunks)
            if self._occluders:
                self._occluders.follow(news)
        if draws_itself and self._occluders is None:
            self._occluders = Occluders(self._gpu, self._scene, mirror)
        is_switched, self._draws_itself = self._draws_itself != draws_itself, draws_itself
        edited = (
            [each for each in self._ranges if each.shape in news.chunks]
            if news and news.chunks
            else []
        )
        for batch in list(self._ranges) if is_switched else edited:
            del self._ranges[batch]
        if mirror.pages and (news or is_switched):
            self._lay_out(mirror, needs_ranges=is_switched or bool(edited))
        self._mirror = mirror
        return mirror

    def _lay_out(self, mirror: Mirror, needs_ranges: bool) -> None:
        batches = mirror.batches
        sizes = [batches.sizes(page.users) for page in mirror.pages]
        if self._level_count != len(batches.level_ends):
            self._levels, self._level_count, self._lists = (
                self._gpu.filled(batches.levels()),
                len(batches.level_ends),
                [],
            )
        kept = [
            each if each.holds(size) else None
            for each, size in zip(self._lists, sizes, strict=False)
        ]
        kept += [None] * (len(sizes) - len(kept))
        if all(kept) and not needs_ranges:
            return

        ranges = np.zeros((len(batches.list), 3), np.uint32)
        for number in np.flatnonzero(np.sum(sizes, axis=0)):
            if (batch := batches.list[number]) not in self._ranges:
                is_own = self._draws_itself and self._occluders
                self._ranges[batch] = (
                    is_own.ranges_of(batch) if is_own else ranges_of(self._geometry, batch)
                )
            ranges[number] = self._ranges[batch]
        for each in filter(None, kept):
            each.set_ranges(ranges)
        self._lists = [
            each or Lists(self._gpu, page, size, ranges, self._uniforms, self._levels)
            for each, page, size in zip(kept, mirror.pages, sizes, strict=True)
        ]
        self._batch_levels = np.array([batch.level for batch in batches.list], np.uint32)
        self._draws = [
            tuple(draw for each in self._lists for draw in each.draws(which, batches.list))
            for which in range(2)
        ]

    def _record_first(
        self, encoder: Any, camera: Camera, eyes: Floats, layers: int
    ) -> NDArray[Any]:
        frame = frame_for(camera, eyes)
        frame["number"], frame["layers"] = self._frame_number % 2**32, layers
        frame["lists_slots"], frame["is_old_view"] = self._draws_itself, self._passes == 1
        self._ground.record(encoder, camera, frame)
        self._record_pass(encoder, camera, frame, SEEN_BEFORE if self._passes == 2 else ALL_SEEN, 0)
        return frame

    def _record_pyramid(
        self,
        encoder: Any,
        camera: Camera,
        rows: Floats,
        depth: Any,
        is_reversed: bool,
        margin: float,
    ) -> None:
        self._pyramid.build(encoder, depth, reversed_depth=is_reversed)
        # Only reversed floats in a perspective view keep their precision far from the eye.
        is_fine = is_reversed and "32float" in depth.format and not camera._lens.parallel
        slack = 2.0**-15 if "16" in depth.format else 0 if is_fine else 2.0**-21
        self._seen = _Seen(rows, camera.eye, camera.size, is_reversed, slack, margin)

    def _record_pass(
        self, encoder: Any, camera: Camera, frame: NDArray[Any], task: int, which: int
    ) -> None:
        frame["task"] = task
        if seen := self._seen:
            frame["seen_rows"] = rows = about(seen.rows, camera.eye - seen.eye)
            frame["unseen"], frame["seen_size"] = np.linalg.inv(rows), seen.size
            frame["is_reversed"], frame["depth_slack"], frame["margin"] = (
                seen.is_reversed,
                seen.slack,
                seen.margin,
            )
        self._gpu.set_in_order(encoder, self._uniforms, frame)
        textures = [self._pyramid.texture, self._ground.values, self._ground.summits]
        if textures != self._textures[0]:
            views = [each.create_view() for each in textures]
            self._textures = (
                textures,
                [
                    self._gpu.bind(
                        self._gpu.pipeline("cull", entry), dict(enumerate(views[:count])), 1
                    )
                    for entry, count in zip(ENTRIES, (2, 3), strict=False)
                ],
            )
        compute = encoder.begin_compute_pass()
        for each in self._lists:
            each.record(compute, which, self._textures[1])
        compute.end()
