"""The objects of a CityJSON file."""

import math
import re
from collections.abc import Iterator
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from viscull import _checks
from viscull._checks import Floats
from viscull._mesh import Mesh
from viscull.io import _limits
from viscull.io._cityjson import levels
from viscull.io._cityjson.surfaces import Surfaces
from viscull.io._files import Json, Options, Part, entry, json_object

_PLANTS = ("SolitaryVegetationObject", "PlantCover")

# (m, 3, 3) corners, which of those are opaque, and loose points.
Shape = tuple[Floats, Any, Floats]


def is_cityjson(path: Path) -> bool:
    """Whether a JSON file in a folder is meant as a scene. Some programs put the type last."""
    return bool(re.search(rb'"(CityJSON|CityObjects)"', path.read_bytes()))


def read_cityjson(path: Path, options: Options) -> Iterator[Part]:
    data = path.read_bytes()
    is_sequence = path.suffix.lower() == ".jsonl"
    texts = (
        [line for line in data.splitlines() if line.strip(b"\xef\xbb\xbf \t")]
        if is_sequence
        else [data]
    )
    root = json_object(texts[0] if texts else b"")
    if root.get("type") != "CityJSON":
        raise ValueError('it is JSON, but its type is not "CityJSON"')
    if not re.match(r"1\.[01]|2\.0", version := str(root["version"])):
        raise ValueError(f"CityJSON {version} is not supported, only 1.0 to 2.0")

    city = _City(root, options)
    yield from city.parts(root)
    for text in texts[1:]:
        yield from city.parts(json_object(text))
    levels.check_offered(city.levels, options.lod)


class _City:
    """What the features of a sequence share. A plain file is its own only feature."""

    def __init__(self, root: Json, options: Options) -> None:
        self._options, self.levels = options, set[float]()
        transform = root.get("transform") or {"scale": (1, 1, 1), "translate": (0, 0, 0)}
        self._scale = _checks.floats("transform.scale", transform["scale"], (3,))
        self._shift = _checks.floats("transform.translate", transform["translate"], (3,))
        shared = root.get("geometry-templates") or {"templates": [], "vertices-templates": []}
        self._templates = shared["templates"]
        vertices = _checks.floats("vertices-templates", shared["vertices-templates"], (None, 3))
        surfaces = Surfaces(vertices, _materials(root))
        for template in self._templates:
            surfaces.add(template, may_be_cut_out=True)
        self._template_shapes = surfaces.cut()
        self._template_mesh = cache(lambda number: self._mesh([self._template_shapes[number]]))

    def parts(self, feature: Json) -> Iterator[Part]:
        objects = feature["CityObjects"]
        vertices = _checks.floats("vertices", feature["vertices"], (None, 3))
        surfaces = Surfaces(vertices * self._scale + self._shift, _materials(feature))
        best: dict[str, float] = {}
        own: dict[str, list[int]] = {}
        instances: dict[str, list[tuple[int, Floats]]] = {}
        for name, each in objects.items():
            if not (geometries := [g for g in each.get("geometry") or [] if g["boundaries"]]):
                continue
            offered = list(map(self._level_of, geometries))
            self.levels.update(offered)
            best[name] = max(offered, key=lambda level: levels.rank(level, self._options.lod))
            own[name], instances[name] = [], []
            for geometry, level in zip(geometries, offered, strict=True):
                if level == best[name] and geometry["type"] == "GeometryInstance":
                    instances[name].append((geometry["template"], _placing(geometry, surfaces)))
                elif level == best[name]:
                    own[name].append(surfaces.add(geometry, each.get("type") in _PLANTS))

        # An object with one instance shares its template's mesh. Any other needs a copy.
        sharing = {name for name in best if not own[name] and len(instances[name]) == 1}
        copied = [
            self._template_shapes[number]
            for name in best.keys() - sharing
            for number, _ in instances[name]
        ]
        _limits.within(
            _limits.TRIANGLES,
            sum(len(corners) + len(loose) for corners, _, loose in copied),
            "triangles",
        )
        cut = surfaces.cut()

        def shapes_of(name: str) -> list[Shape]:
            placed = [_moved(self._template_shapes[number], at) for number, at in instances[name]]
            return [cut[number] for number in own[name]] + placed

        corners_of = lru_cache(16)(
            lambda name: np.concatenate([each[0] for each in shapes_of(name)])
        )
        copies = levels.Copies(objects, best, self._options.lod, corners_of)
        for name in best:
            if name in copies.sure:
                continue
            if name in sharing:
                [(number, transform)] = instances[name]
                mesh, transforms = self._template_mesh(number), transform[None]
            else:
                mesh, transforms = self._mesh(shapes_of(name)), None
            yield Part(name, mesh, transforms, hides=name not in copies.doubtful)

    def _level_of(self, geometry: Json) -> float:
        if geometry["type"] == "GeometryInstance":
            geometry = entry(self._templates, geometry["template"], "templates")
        if not math.isfinite(level := float(geometry["lod"])):
            raise ValueError(f"a geometry's lod is {level}")
        return level

    def _mesh(self, shapes: list[Shape]) -> Mesh:
        corners, opaque, loose = map(np.concatenate, zip(*shapes, strict=True))
        return Mesh._with_loose_parts(
            corners.reshape(-1, 3),
            np.arange(3 * len(corners)).reshape(-1, 3),
            self._options.two_sided,
            bool(opaque.all()) or opaque,
            loose,
        )


def _materials(feature: Json) -> list[Json]:
    return list((feature.get("appearance") or {}).get("materials") or [])


def _placing(instance: Json, surfaces: Surfaces) -> Floats:
    matrix = _checks.floats(
        "transformationMatrix", instance["transformationMatrix"], (16,)
    ).reshape(4, 4)
    _checks.affine("transformationMatrix", matrix, (4, 4))
    matrix[:3, 3] += surfaces.points(instance["boundaries"][:1])[0]
    return matrix


def _moved(shape: Shape, transform: Floats) -> Shape:
    corners, opaque, loose = shape
    turn, shift = transform[:3, :3].T, transform[:3, 3]
    winding = -1 if np.linalg.det(turn) < 0 else 1
    return corners[:, ::winding] @ turn + shift, opaque, loose @ turn + shift
