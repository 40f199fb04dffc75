"""The GPU's culler. Each time is of whichever adapter is present, which the tables name."""

import time

import numpy as np
import wgpu

import viscull as vc
from benchmarks.truth import Soup, Truth
from viscull.gpu import GpuCuller


def tightness(workloads, views=8):
    """Each view follows a cut. What is hidden is what is in the frustum and no ray meets."""
    for workload in workloads:
        soup, culler = Soup(workload.models), GpuCuller(workload.scene)
        in_frustum = vc.Culler(workload.scene, occlusion=False)
        dropped, hidden, culled, times = 0, 0, np.zeros(2), []
        for lens in workload.lenses[:: len(workload.lenses) // views]:
            truth, frames = Truth(soup, lens), [culler.cull(lens.camera) for _ in range(3)]
            seen = truth.visible()
            unseen = np.setdiff1d(in_frustum.cull(lens.camera).ids, seen)
            dropped += sum(len(truth.dropped(each.ids, seen)) for each in frames)
            hidden += len(unseen)
            culled += [np.count_nonzero(~each.mask[unseen]) for each in frames[:2]]
            times.append(frames[2].stats.milliseconds)
        yield {
            "scene": workload.name,
            "dropped": dropped,
            "hidden culled, first frame": f"{culled[0] / hidden:.1%}",
            "second": f"{culled[1] / hidden:.1%}",
            "ms": f"{np.median(times):.0f}",
            "adapter": culler.device.adapter.info["device"],
        }


def scaling(counts=(10**5, 10**6, 10**7), rounds=9):
    """Boxes on a plain, with a tenth in view and nothing hidden. The limits are the defaults."""
    camera = vc.Camera.look_at((0, 2, 0), (1, 2, 0), fov_y=21)
    for count in counts:
        scene = vc.Scene()
        corners = np.random.default_rng(0).uniform(-1, 1, (count, 3)) * (
            5 * count**0.5,
            1,
            5 * count**0.5,
        )
        scene.add_boxes(corners, corners + 1)
        culler = GpuCuller(scene)
        device, times = culler.device, []
        usage = wgpu.TextureUsage.RENDER_ATTACHMENT | wgpu.TextureUsage.TEXTURE_BINDING
        depth = device.create_texture(size=(*camera.size, 1), format="depth32float", usage=usage)
        for _ in range(1 + rounds):
            start, encoder = time.perf_counter(), device.create_command_encoder()
            draws = culler.first_pass(encoder, camera)
            culler.second_pass(encoder, depth, reversed_depth=True)
            recorded = time.perf_counter()
            device.queue.submit([encoder.finish()])
            device.queue.read_buffer(draws[0].arguments)
            times.append((recorded - start, time.perf_counter() - recorded))
        kept = sum(
            device.queue.read_buffer(each.arguments, each.offset, 16).cast("I")[1] for each in draws
        )
        python, running = 1000 * np.median(times[1:], axis=0)
        yield {
            "boxes": f"{count:,}",
            "draws": len(draws),
            "kept, GPU / CPU": f"{kept:,} / {len(vc.Culler(scene).cull(camera).ids):,}",
            "first frame, s": f"{sum(times[0]):.1f}",
            "Python, ms": f"{python:.2f}",
            "both passes, ms": f"{running:.1f}",
            "adapter": device.adapter.info["device"],
        }
