"""What can this camera see? Frustum and occlusion culling that never drops a visible object."""

from viscull._buffer import OcclusionBuffer
from viscull._camera import Camera
from viscull._culler import Culler
from viscull._light import Light
from viscull._mesh import Mesh
from viscull._scene import Scene
from viscull._simd import simd, simd_available
from viscull._visible import Group, Stats, Visible
from viscull.io import FormatError, load, load_cameras

__version__ = "0.1.0"

__all__ = [
    "Camera",
    "Culler",
    "FormatError",
    "Group",
    "Light",
    "Mesh",
    "OcclusionBuffer",
    "Scene",
    "Stats",
    "Visible",
    "load",
    "load_cameras",
    "simd",
    "simd_available",
]
