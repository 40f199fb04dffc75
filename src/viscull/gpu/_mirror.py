"""A scene's bounds on the GPU, kept up with its changes.

Objects that lie close together share a group of slots, and groups fill pages, each of which fits in
WebGPU's smallest buffers. An object that strays from its group goes to a new one, and all is sorted
afresh when that has wasted half the slots.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from viscull import _core
from viscull._changes import Changes
from viscull._checks import Floats, Ids
from viscull._chunk import Chunk
from viscull._mesh import Mesh
from viscull._scene import Scene
from viscull.gpu._batches import ENDLESS, Batches
from viscull.gpu._device import Gpu, workgroups
from viscull.gpu._frame import split

GROUP_SIZE = 64
PAGE_SLOTS = 1 << 20
# A page's list must fit 128 MiB with half as much again to spare.
_LIST_ENTRIES = 1 << 24
# Objects that are read from the scene at once.
_SLICE = 1 << 18
_IS_GROUND = 1 << 31

# As in cull.wgsl.
BOUNDS = np.dtype(
    [
        ("center", "f4", 3),
        ("center_rest", "i4"),
        ("extent", "f4", 3),
        ("id", "u4"),
        ("layers", "u4"),
        ("max_distance", "f4"),
        ("min_pixels", "f4"),
        ("first_level", "u4"),
    ]
)
_GROUP = np.dtype(
    [("box", "f8", (2, 3)), ("home", "f8", (2, 3)), ("layers", "u4"), ("limits", "f4", 2)]
)

Indices = NDArray[np.intp]


@dataclass
class _Objects:
    ids: Ids
    is_present: NDArray[np.bool_]  # enabled, and with bounds
    boxes: Floats
    layers: Ids
    limits: NDArray[np.float32]
    looks: NDArray[np.int32]
    is_ground: NDArray[np.bool_]

    def __getitem__(self, chosen: Any) -> "_Objects":
        return _Objects(*(each[chosen] for each in vars(self).values()))


class Page:
    def __init__(self) -> None:
        self.capacity = 0  # in slots
        self.instances = self.groups = self.open_groups = None
        self.instance_stamps = self.group_stamps = None
        self.users = np.zeros(0, np.int64)  # by look

    def make_room(self, gpu: Gpu, slots: int, most: int) -> None:
        if slots <= self.capacity:
            return
        self.capacity = min(max(slots, 2 * self.capacity), most)
        groups = self.capacity // GROUP_SIZE
        self.instances = gpu.grown(self.instances, self.capacity * BOUNDS.itemsize)
        self.groups = gpu.grown(self.groups, groups * BOUNDS.itemsize)
        self.instance_stamps = gpu.grown(self.instance_stamps, 4 * self.capacity)
        self.group_stamps = gpu.grown(self.group_stamps, 4 * groups)
        self.open_groups = gpu.buffer(4 * groups)

    def count(self, looks: NDArray[np.int32], sign: int) -> None:
        added = np.bincount(looks, minlength=len(self.users))
        self.users = np.pad(self.users, (0, len(added) - len(self.users))) + sign * added


@dataclass
class News:
    """What an update changed."""

    slots: Indices  # that have a new or changed object
    chunks: set[Chunk]


class Mirror:
    def __init__(self, gpu: Gpu, scene: Scene, most_levels: int) -> None:
        self._gpu, self._scene = gpu, scene
        self._changes = Changes(scene)
        self.batches = Batches()
        self.pages: list[Page] = []
        self.ids = np.zeros(0, np.uint32)  # these two are by slot
        self._looks = np.zeros(0, np.int32)  # -1 in an empty one
        self._slots = np.zeros(0, np.int32)  # by id; -1 for none
        self._groups = np.zeros(0, _GROUP)
        self._group_count = self._object_count = 0
        self.page_slots = min(PAGE_SLOTS, _LIST_ENTRIES >> (most_levels - 1).bit_length())

    @property
    def is_worn(self) -> bool:
        """Whether a new mirror is due: lists may not fit, or most looks or slots are unused."""
        if self.page_slots * self.batches.most_levels > _LIST_ENTRIES:
            return True
        used_looks = sum(np.count_nonzero(each.users) for each in self.pages)
        if self.batches.look_count > 2 * used_looks + 256:
            return True
        return self._group_count * GROUP_SIZE > 2 * self._object_count + 64 * GROUP_SIZE

    def update(self) -> News | None:
        """None if nothing has changed."""
        if not len(ids := self._changes.take()):
            return None
        self._slots = _with_room(self._slots, int(ids[-1]) + 1, -1)
        news = News(np.zeros(0, np.intp), set())
        newcomers, centers = [], []
        for objects in self._read(ids, news):
            slots = self._slots[objects.ids].astype(np.intp)
            middles = objects.boxes.mean(axis=1)
            stays = objects.is_present & (slots >= 0)
            lo, hi = self._groups["home"][slots[stays] // GROUP_SIZE].swapaxes(0, 1)
            stays[stays] = ((middles[stays] >= lo) & (middles[stays] <= hi)).all(axis=1)
            self._vacate(objects.ids[~stays & (slots >= 0)])
            self._write(objects[stays], slots[stays], news)
            newcomers.append(objects.ids[objects.is_present & ~stays])
            centers.append(middles[objects.is_present & ~stays])
        if len(ids := np.concatenate(newcomers)):
            self._append(ids[_along_curve(np.concatenate(centers))], news)
        return news

    def _read(self, ids: Ids, news: News) -> Iterator[_Objects]:
        for part in np.split(ids, range(_SLICE, len(ids), _SLICE)):
            with self._scene._naming:
                is_present, boxes, layers, limits, numbers, looks = _core.object_parts(
                    self._scene._native, part
                )
                chunks = [
                    self._scene._chunks.get(int(part[first]), (None,))[0] for first, *_ in looks
                ]
            news.chunks.update(filter(None, chunks))
            known = [
                self.batches.look(chunk or (Mesh._of(mesh) if mesh else None), distances, meshes)
                for chunk, (_, mesh, distances, meshes) in zip(chunks, looks, strict=True)
            ]
            is_ground = np.array([each is not None for each in chunks])[numbers]
            yield _Objects(
                part,
                is_present,
                boxes.reshape(-1, 2, 3),
                layers,
                limits,
                np.array(known, np.int32)[numbers],
                is_ground,
            )

    def _append(self, ids: Ids, news: News) -> None:
        first = self._group_count
        start = first * GROUP_SIZE
        self._group_count += workgroups(len(ids), GROUP_SIZE)
        end = self._group_count * GROUP_SIZE
        self.ids = _with_room(self.ids, end, 0)
        self._looks = _with_room(self._looks, end, -1)
        self._groups = _with_room(self._groups, self._group_count, 0)
        fresh = self._groups[first : self._group_count]
        fresh["box"] = [[ENDLESS], [-ENDLESS]]
        fresh["limits"] = 0, ENDLESS
        self.pages += [Page() for _ in range(len(self.pages), workgroups(end, self.page_slots))]
        for number, page in enumerate(self.pages):
            needed = min(end - number * self.page_slots, self.page_slots)
            page.make_room(self._gpu, needed, self.page_slots)
        for objects in self._read(ids, news):
            slots = start + np.arange(len(objects.ids))
            self._write(objects[objects.is_present], slots[objects.is_present], news)
            start += len(slots)
        girths = (fresh["box"][:, 1] - fresh["box"][:, 0]).max(axis=1)
        fresh["home"] = fresh["box"] + girths[:, None, None] * [[-1], [1]]

    def _vacate(self, ids: Ids) -> None:
        slots = np.sort(self._slots[ids]).astype(np.intp)
        self._slots[ids] = -1
        self._store(slots, np.zeros(len(slots), BOUNDS), np.full(len(slots), -1, np.int32))

    def _write(self, objects: _Objects, slots: Indices, news: News) -> None:
        if not len(slots):
            return
        order = np.argsort(slots, kind="stable")
        objects, slots = objects[order], slots[order]
        self._slots[objects.ids], self.ids[slots] = slots, objects.ids
        records = _records(objects.boxes, objects.layers, objects.limits)
        records["id"] = objects.ids | objects.is_ground * np.uint32(_IS_GROUND)
        records["first_level"] = objects.looks
        self._store(slots, records, objects.looks)
        news.slots = np.concatenate([news.slots, slots])

        # Groups only grow, as far as their homes allow.
        starts = np.flatnonzero(np.diff(slots // GROUP_SIZE, prepend=-1))
        numbers = slots[starts] // GROUP_SIZE
        groups = self._groups[numbers]
        folds: list[tuple[np.ufunc, Any, Any]] = [
            (np.minimum, groups["box"][:, 0], objects.boxes[:, 0]),
            (np.maximum, groups["box"][:, 1], objects.boxes[:, 1]),
            (np.bitwise_or, groups["layers"], objects.layers),
            (np.maximum, groups["limits"][:, 0], objects.limits[:, 0]),
            (np.minimum, groups["limits"][:, 1], objects.limits[:, 1]),
        ]
        for fold, old, new in folds:
            fold(old, fold.reduceat(new, starts), out=old)
        self._groups[numbers] = groups
        records = _records(groups["box"], groups["layers"], groups["limits"])
        for page, part, places in self.by_page(numbers, GROUP_SIZE):
            self._gpu.scatter(page.groups, places, records[part])

    def _store(self, slots: Indices, records: NDArray[Any], looks: NDArray[np.int32]) -> None:
        for page, part, places in self.by_page(slots):
            for sign, each in [(-1, self._looks[slots[part]]), (1, looks[part])]:
                page.count(each[each >= 0], sign)
                self._object_count += sign * int(np.count_nonzero(each >= 0))
            self._gpu.scatter(page.instances, places, records[part])
        self._looks[slots] = looks

    def by_page(
        self, indices: Indices, slots_each: int = 1
    ) -> Iterator[tuple[Page, slice, Indices]]:
        """For rising slots or groups: each page that has any, which they are, and where in it."""
        size = self.page_slots // slots_each
        ends = np.searchsorted(indices, size * np.arange(len(self.pages) + 1)).tolist()
        for number, page in enumerate(self.pages):
            if ends[number] < ends[number + 1]:
                part = slice(ends[number], ends[number + 1])
                yield page, part, indices[part] - number * size

    def is_filled(self, slot: int) -> bool:
        return bool(self._looks[slot] >= 0)

    def filled_slots(self) -> Indices:
        return np.flatnonzero(self._looks >= 0)

    def bounds(self) -> Floats:
        """Round everything, and not tight."""
        boxes = self._groups["box"][: self._group_count]
        return np.array([boxes[:, 0].min(axis=0), boxes[:, 1].max(axis=0)])


def _with_room(array: NDArray[Any], length: int, fill: int) -> NDArray[Any]:
    if length <= len(array):
        return array
    return np.concatenate(
        [array, np.full(max(length - len(array), len(array) // 2), fill, array.dtype)]
    )


def _records(boxes: Floats, layers: Ids, limits: NDArray[np.float32]) -> NDArray[Any]:
    records = np.zeros(len(boxes), BOUNDS)
    lo, hi = boxes[:, 0], boxes[:, 1]
    records["center"], rest = split((lo + hi) / 2)
    step = np.abs(records["center"], dtype=float) * (2.0**-24 / 511) + 1e-37
    x, y, z = (np.rint(rest / step).astype(np.int32) & 1023).T
    records["center_rest"] = x | y << 10 | z << 20
    records["extent"] = (hi - lo) / 2 + step
    records["layers"] = layers
    records["max_distance"], records["min_pixels"] = np.minimum(limits, ENDLESS).T
    return records


def _along_curve(points: Floats) -> Indices:
    """Their order along a Z curve."""
    lo = points.min(axis=0)
    scale = (2**21 - 1) / ((points.max(axis=0) - lo).max() or 1)
    # Each bit of seven, moved to every third place.
    spread = np.array([int(f"{value:b}", 8) for value in range(128)], np.int64)
    codes = np.zeros(len(points), np.int64)
    for axis in range(3):
        steps = ((points[:, axis] - lo[axis]) * scale).astype(np.int32)
        for part in range(3):
            codes |= spread[steps >> 7 * part & 127] << 21 * part + axis
    return np.argsort(codes)
