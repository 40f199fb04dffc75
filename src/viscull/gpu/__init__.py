"""Culling on the GPU, through WebGPU: two-pass hierarchical Z, and indirect draws."""

from viscull import _checks

_checks.optional("wgpu", "viscull[gpu]")

from viscull.gpu._batches import Draw  # noqa: E402
from viscull.gpu._culler import GpuCuller  # noqa: E402
from viscull.gpu._frame import clip_from_world  # noqa: E402
from viscull.gpu._pyramid import DepthPyramid  # noqa: E402

__all__ = ["DepthPyramid", "Draw", "GpuCuller", "clip_from_world"]
