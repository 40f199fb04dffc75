"""Readers for scenes and cameras."""

from viscull.io._cameras import load_cameras
from viscull.io._files import FormatError
from viscull.io._scenes import load

__all__ = ["FormatError", "load", "load_cameras"]
