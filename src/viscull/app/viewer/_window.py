"""Draws the model with pygfx, and feeds it the window's events."""

import math
import time
from typing import Any

import numpy as np
import pygfx as gfx
from PIL import Image

from viscull import Camera
from viscull._lens import BOTTOM, RIGHT, X, Y
from viscull.app.viewer import _panels
from viscull.app.viewer._model import FOV, Model
from viscull.app.viewer._scenery import make_scenery

_MARGIN, _MOST_WIREFRAMES = 14, 6000
_RADIANS_PER_PIXEL = 0.004


class _Overlay:
    def __init__(self, screen: Any) -> None:
        self._image = gfx.Image(
            None, gfx.ImageBasicMaterial(clim=(0, 255), alpha_mode="blend", depth_test=False)
        )
        screen.add(self._image)

    def show(
        self, picture: Image.Image | None, corner: tuple[float, float], size: tuple[float, float]
    ) -> None:
        """`corner` is in shares of the window, from its bottom left."""
        self._image.visible = picture is not None
        if picture is None:
            return
        pixels = np.ascontiguousarray(np.asarray(picture)[::-1])
        if self._image.geometry is None or self._image.geometry.grid.data.shape != pixels.shape:
            self._image.geometry = gfx.Geometry(grid=gfx.Texture(pixels, dim=2))
        self._image.geometry.grid.set_data(pixels)
        room = np.subtract(size, picture.size) - 2 * _MARGIN
        self._image.local.position = *np.round(_MARGIN + room * corner) + 0.5, 0


class _Lines:
    def __init__(self, scene: Any, count: int, colour: str) -> None:
        self._points = gfx.Buffer(np.zeros((count, 3), np.float32))
        self.material = gfx.LineThinSegmentMaterial(
            color=colour, alpha_mode="blend", depth_test=False
        )
        scene.add(gfx.Line(gfx.Geometry(positions=self._points), self.material))

    def show(self, points: Any) -> None:
        _draw_only(self._points, points)


class Window:
    def __init__(self, model: Model, canvas: Any) -> None:
        self.model, self.canvas = model, canvas
        self._scenery = scenery = make_scenery(model.world)
        self._renderer = gfx.WgpuRenderer(canvas, pixel_scale=1)
        self._scene, self._screen = gfx.Scene(), gfx.Scene()
        self._scene.add(gfx.Background.from_color("#dfe9f2", "#7fb0e0"))
        spare = np.zeros((3, 3), np.float32)  # a buffer cannot be empty
        self._indices = gfx.Buffer(np.zeros((len(scenery.corners) + 1, 3), np.uint32))
        positions, colours = (
            np.vstack([each.reshape(-1, 3), spare]) for each in (scenery.corners, scenery.colours)
        )
        material = gfx.MeshBasicMaterial(color_mode="vertex", side="front", alpha_mode="solid")
        geometry = gfx.Geometry(positions=positions, colors=colours, indices=self._indices)
        self._scene.add(gfx.Mesh(geometry, material))
        self._wireframes = _Lines(self._scene, 24 * _MOST_WIREFRAMES, "#ff4638a0")
        self._frustum = _Lines(self._scene, 16, "#ffd45c")
        self._figures, self._inset, self._keys = (_Overlay(self._screen) for _ in range(3))
        self._camera = gfx.PerspectiveCamera(FOV, maintain_aspect=False)
        self._held: set[str] = set()
        self._pointer: tuple[float, float] | None = None
        self._last_draw, self._frame_ms = time.perf_counter(), 0.0
        canvas.add_event_handler(self._on_key, "key_down", "key_up")
        canvas.add_event_handler(self._on_pointer, "pointer_down", "pointer_move", "pointer_up")
        canvas.request_draw(self.draw)

    def _on_key(self, event: dict[str, Any]) -> None:
        key = event["key"].lower()
        if event["event_type"] == "key_up":
            self._held.discard(key)
        elif key == "escape":
            self.canvas.close()
        elif key not in self._held:
            self._held.add(key)
            self.model.press(key)

    def _on_pointer(self, event: dict[str, Any]) -> None:
        kind, place = event["event_type"], (event["x"], event["y"])
        if self._pointer and kind == "pointer_move":
            self.model.turn(*(_RADIANS_PER_PIXEL * np.subtract(self._pointer, place)))
        is_down = kind == "pointer_down" or (self._pointer and kind != "pointer_up")
        self._pointer = place if is_down else None

    def draw(self) -> None:
        model, scenery, start = self.model, self._scenery, time.perf_counter()
        if not all(self._renderer.physical_size):
            return
        self._frame_ms, self._last_draw = 1000 * (start - self._last_draw), start
        model.size = self._renderer.physical_size
        model.advance(self._held, min(self._frame_ms / 1000, 0.25))
        frame, camera = model.cull(), model.camera()
        culling = model.frozen or camera

        triangles = scenery.triangles_of(frame.ids)
        _draw_only(self._indices, 3 * triangles[:, None] + np.arange(3))
        # From the culling camera itself, they would all be hidden.
        self._wireframes.material.depth_test = model.frozen not in (None, camera)
        self._wireframes.show(scenery.edges_of(self._culled(frame.ids, culling)))
        edges = _edges_of(culling, model.reach / 2) if model.frozen else np.zeros((0, 3))
        self._frustum.show(edges - scenery.origin)

        size = self._renderer.logical_size
        self._figures.show(_panels.figures(model, frame, self._frame_ms), (0, 1), size)
        inset = _panels.inset(model.culler()._depth(culling)) if model.is_on["inset"] else None
        self._inset.show(inset, (1, 1), size)
        self._keys.show(_panels.keys() if model.is_on["help"] else None, (0, 0), size)
        self._aim(camera)
        self._renderer.render(self._scene, self._camera, flush=False)
        self._renderer.render(self._screen, gfx.ScreenCoordsCamera())

    def _aim(self, camera: Camera) -> None:
        ours, (width, height) = self._camera, camera.size
        # pygfx's field of view is that of the mean of the width and the height.
        ours.fov = math.degrees(
            2 * math.atan(math.tan(math.radians(FOV / 2)) * (1 + width / height) / 2)
        )
        ours.aspect, ours.depth_range = width / height, self.model.depth_range
        ours.world.reference_up = np.eye(3)["xyz".index(self.model.world.scene.up)]
        ours.local.position = camera.eye - self._scenery.origin
        ours.look_at(ours.local.position + camera.forward)

    def _culled(self, kept: Any, camera: Camera) -> Any:
        """Only those in the frustum, and of too many the largest in the image."""
        if not self.model.is_on["wireframes"]:
            return np.zeros(0, np.intp)
        ids = np.setdiff1d(self.model.culler(occlusion=False).cull(camera).ids, kept)
        lo, hi = self._scenery.boxes[ids].swapaxes(0, 1)
        distances = np.linalg.norm((lo + hi) / 2 - camera.eye, axis=1)
        sizes = np.linalg.norm(hi - lo, axis=1) / (distances + 1e-30)
        return ids[np.argsort(-sizes)[:_MOST_WIREFRAMES]]


def _draw_only(buffer: Any, rows: Any) -> None:
    buffer.data[: len(rows)] = rows
    buffer.update_range(0, max(len(rows), 1))
    buffer.draw_range = 0, len(rows)


def _edges_of(camera: Camera, depth: float) -> Any:
    """Of its frustum, as pairs of points."""
    rows = np.array(camera._lens.rows)[:, :3]
    sides = (X, Y), (RIGHT, Y), (RIGHT, BOTTOM), (X, BOTTOM)
    corners = np.array(
        [np.linalg.solve([rows[a], rows[b], camera.forward], (0, 0, depth)) for a, b in sides]
    )
    ends = np.stack([0 * corners, corners, corners, np.roll(corners, 1, axis=0)], axis=1)
    return camera.eye + ends.reshape(-1, 3)
