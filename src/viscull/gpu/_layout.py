"""The lists and draws for a mirrored scene, kept in step with its changes."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from viscull._scene import Scene
from viscull.gpu._batches import Batch, Draw, Geometry, ranges_of
from viscull.gpu._device import Gpu
from viscull.gpu._lists import Lists
from viscull.gpu._mirror import Mirror, News
from viscull.gpu._occluders import Occluders


class Layout:
    """It lasts as long as its mirror."""

    def __init__(
        self, gpu: Gpu, scene: Scene, geometry: Geometry, frame_buffer: Any, most_levels: int
    ) -> None:
        self._gpu, self._scene = gpu, scene
        self._geometry = geometry
        self._frame_buffer = frame_buffer
        self.mirror = Mirror(gpu, scene, most_levels)
        self.lists: list[Lists] = []  # by page
        self.draws: list[Sequence[Draw]] = [(), ()]  # by pass
        self.batch_levels = np.zeros(0, np.uint32)
        # Whether the draws are of the occluders, and not of the caller's geometry.
        self.draws_itself = False
        self.occluders: Occluders | None = None
        self._ranges: dict[Batch, list[int]] = {}
        self._levels: Any = None
        self._level_count = 0

    def follow(self, news: News | None, draws_itself: bool) -> None:
        """Takes what the mirror's last update gave."""
        if news and self.occluders:
            self.occluders.follow(news)
        if draws_itself and self.occluders is None:
            self.occluders = Occluders(self._gpu, self._scene, self.mirror)
        is_switched = self.draws_itself != draws_itself
        self.draws_itself = draws_itself
        edited = []
        if is_switched:
            self._ranges.clear()
        elif news and news.chunks:
            edited = [batch for batch in self._ranges if batch.shape in news.chunks]
        for batch in edited:
            del self._ranges[batch]
        if self.mirror.pages and (news or is_switched):
            self._lay_out(needs_ranges=is_switched or bool(edited))

    def _lay_out(self, needs_ranges: bool) -> None:
        batches, pages = self.mirror.batches, self.mirror.pages
        sizes = [batches.sizes(page.users) for page in pages]
        if self._level_count != len(batches.level_ends):
            self._levels = self._gpu.filled(batches.levels())
            self._level_count = len(batches.level_ends)
            self.lists = []
        kept = [
            each if each.holds(size) else None
            for each, size in zip(self.lists, sizes, strict=False)
        ]
        kept += [None] * (len(sizes) - len(kept))
        if all(kept) and not needs_ranges:
            return

        ranges = np.zeros((len(batches.list), 3), np.uint32)
        for number in np.flatnonzero(np.sum(sizes, axis=0)):
            ranges[number] = self._ranges_of(batches.list[number])
        for each in filter(None, kept):
            each.set_ranges(ranges)
        self.lists = [
            each or Lists(self._gpu, page, size, ranges, self._frame_buffer, self._levels)
            for each, page, size in zip(kept, pages, sizes, strict=True)
        ]
        self.batch_levels = np.array([batch.level for batch in batches.list], np.uint32)
        self.draws = [
            tuple(draw for each in self.lists for draw in each.draws(which, batches.list))
            for which in range(2)
        ]

    def _ranges_of(self, batch: Batch) -> list[int]:
        if batch not in self._ranges:
            if self.draws_itself and self.occluders:
                self._ranges[batch] = self.occluders.ranges_of(batch)
            else:
                self._ranges[batch] = ranges_of(self._geometry, batch)
        return self._ranges[batch]
