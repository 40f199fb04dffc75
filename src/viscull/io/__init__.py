"""Readers for scenes, cameras and terrain."""

from viscull._storage import FormatError
from viscull.io._cameras import load_cameras
from viscull.io._elevation import load_terrain
from viscull.io._scenes import load

__all__ = ["FormatError", "load", "load_cameras", "load_terrain"]
