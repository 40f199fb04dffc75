"""What can this camera see? Frustum and occlusion culling that never drops a visible object."""

from viscull._buffer import OcclusionBuffer
from viscull._camera import Camera
from viscull._chunk import Chunk
from viscull._culler import Culler
from viscull._globe import Globe
from viscull._light import Light
from viscull._mesh import Mesh
from viscull._pvs import PVS
from viscull._scene import Scene
from viscull._simd import simd, simd_available
from viscull._terrain import Terrain
from viscull._visible import Group, Stats, Visible
from viscull.exact._bake import bake
from viscull.exact._render import Rendering, render, visible_points
from viscull.exact._survey import Survey, survey
from viscull.io import FormatError, load, load_cameras, load_terrain

__version__ = "0.1.0"

__all__ = [
    "PVS",
    "Camera",
    "Chunk",
    "Culler",
    "FormatError",
    "Globe",
    "Group",
    "Light",
    "Mesh",
    "OcclusionBuffer",
    "Rendering",
    "Scene",
    "Stats",
    "Survey",
    "Terrain",
    "Visible",
    "bake",
    "load",
    "load_cameras",
    "load_terrain",
    "render",
    "simd",
    "simd_available",
    "survey",
    "visible_points",
]
