"""One page's lists of survivors, and the dispatches that fill them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from viscull.gpu._batches import ARGUMENT_BYTES, PLAIN_OFFSET, Batch, Draw
from viscull.gpu._device import STORAGE, USAGE, Gpu, workgroups
from viscull.gpu._mirror import GROUP_SIZE, Page

ENTRIES = ("cull_groups", "cull_instances", "write_arguments")


class Lists:
    """Each batch has a part of the list that would hold all its objects. Each pass has a list."""

    def __init__(
        self,
        gpu: Gpu,
        page: Page,
        sizes: NDArray[np.int64],
        ranges: NDArray[np.uint32],
        frame: Any,
        levels: Any,
    ) -> None:
        self._gpu = gpu
        self.page = page
        self._capacity = page.capacity
        self._room = sizes + sizes // 2
        self._starts = np.cumsum(self._room) - self._room
        self.used = np.flatnonzero(sizes).tolist()
        self._batches = gpu.buffer(16 * len(sizes))
        self.set_ranges(ranges)
        self._dispatch = gpu.filled(np.array([0, 1, 1], np.uint32), STORAGE | USAGE.INDIRECT)
        counts = gpu.buffer(4 * len(sizes))
        self.ids = [
            gpu.buffer(4 * max(self._room.sum(), 1), STORAGE | USAGE.VERTEX) for _ in range(2)
        ]
        self.arguments = [
            gpu.buffer(ARGUMENT_BYTES * len(sizes), STORAGE | USAGE.INDIRECT) for _ in range(2)
        ]

        def bindings(ids: Any, arguments: Any) -> list[Any]:
            each: list[dict[int, Any]] = [
                {
                    0: frame,
                    1: page.groups,
                    2: page.group_stamps,
                    3: page.open_groups,
                    4: self._dispatch,
                },
                {
                    0: frame,
                    1: page.instances,
                    2: page.instance_stamps,
                    3: page.open_groups,
                    5: levels,
                    6: self._batches,
                    7: counts,
                    8: ids,
                },
                {4: self._dispatch, 6: self._batches, 7: counts, 9: arguments},
            ]
            return [
                gpu.bind(gpu.pipeline("cull", entry), resources)
                for entry, resources in zip(ENTRIES, each, strict=True)
            ]

        self._bindings = list(map(bindings, self.ids, self.arguments))

    def holds(self, sizes: NDArray[np.int64]) -> bool:
        """Whether it has room for them, and has no draw that is always empty."""
        if len(sizes) != len(self._room) or self._capacity != self.page.capacity:
            return False
        return bool(((sizes <= self._room) & (sizes >= (self._room > 0))).all())

    def set_ranges(self, ranges: NDArray[np.uint32]) -> None:
        self._gpu.device.queue.write_buffer(
            self._batches, 0, np.column_stack([self._starts, ranges]).astype(np.uint32)
        )

    def record(self, compute: Any, which: int, textures: list[Any]) -> None:
        """`textures` has a bind group for each of the first two entry points."""
        for step, (entry, bindings) in enumerate(zip(ENTRIES, self._bindings[which], strict=True)):
            compute.set_pipeline(self._gpu.pipeline("cull", entry))
            compute.set_bind_group(0, bindings)
            if step < len(textures):
                compute.set_bind_group(1, textures[step])
            if entry == "cull_instances":
                compute.dispatch_workgroups_indirect(self._dispatch, 0)
            else:
                count = len(self._room) if step else self._capacity // GROUP_SIZE
                compute.dispatch_workgroups(workgroups(count))

    def draws(self, which: int, batches: list[Batch]) -> list[Draw]:
        return [
            Draw(
                mesh=batches[number].shape,
                level=batches[number].level,
                arguments=self.arguments[which],
                offset=ARGUMENT_BYTES * number + PLAIN_OFFSET,
                indexed_offset=ARGUMENT_BYTES * number,
                ids=self.ids[which],
                ids_offset=4 * int(self._starts[number]),
            )
            for number in self.used
        ]

    def read(self, which: int) -> tuple[NDArray[np.uint32], NDArray[np.intp]]:
        """Waits for the GPU. Gives the entries, and each one's batch."""
        queue = self._gpu.device.queue
        words = np.frombuffer(queue.read_buffer(self.arguments[which]), np.uint32)
        counts = words[1 :: ARGUMENT_BYTES // 4].astype(np.intp)
        batches = np.arange(len(counts)).repeat(counts)
        if not len(batches):
            return np.zeros(0, np.uint32), batches
        places = np.arange(len(batches)) + (self._starts - (np.cumsum(counts) - counts))[batches]
        entries = queue.read_buffer(self.ids[which], 0, 4 * int(places[-1] + 1))
        return np.frombuffer(entries, np.uint32)[places], batches
