"""Exact answers, beside ray casters."""

from operator import attrgetter

import numpy as np
from embreex.mesh_construction import TriangleMesh
from embreex.rtcore_scene import EmbreeScene

import viscull as vc
from benchmarks.timing import in_turns
from benchmarks.truth import DEPTH_TOLERANCE, Soup, Truth

VIEWS = 4


def pixel_rays(lens, about):
    """One for each pixel centre, in float32."""
    rows, columns = np.indices(lens.size[::-1]).reshape(2, -1)
    across = (np.column_stack([columns, rows]) + 0.5 - lens.center) / lens.focal
    ways = np.column_stack([across, np.ones(len(across))]) @ lens.rotation
    return (lens.eye - about + ways * lens.near).astype(np.float32), ways.astype(np.float32)


def casting(soup, lenses):
    """Contenders that count pixels with rays that are made beforehand, and that keep back faces."""
    about, count = soup.corners.mean(axis=(0, 1)), soup.owners.max() + 1
    corners, owners = (soup.corners - about).astype(np.float32), np.append(soup.owners, count)
    rays = [pixel_rays(lens, about) for lens in lenses]
    embree = EmbreeScene()
    TriangleMesh(embree, corners)
    contenders = {"embreex": lambda view: np.bincount(owners[embree.run(*rays[view])])}
    try:
        import open3d
    except ImportError:
        return contenders
    caster = open3d.t.geometry.RaycastingScene(nthreads=1)
    indices = np.arange(3 * len(corners), dtype=np.uint32).reshape(-1, 3)
    caster.add_triangles(*map(open3d.core.Tensor, (corners.reshape(-1, 3), indices)))
    tensors = [open3d.core.Tensor(np.hstack(each)) for each in rays]

    def with_open3d(view):
        hits = caster.cast_rays(tensors[view], nthreads=1)["primitive_ids"].numpy()
        return np.bincount(owners[hits.view(np.int32)])

    return contenders | {"Open3D": with_open3d}


def agreement(soup, scene, lens):
    """The shares of pixels with Embree's object, and with either that or a tie with its depth."""
    truth, image = Truth(soup, lens), vc.render(scene, lens.camera)
    is_same = truth.nearest == image.objects.ravel()
    is_tie = np.isclose(image.depth.ravel(), truth.depth, rtol=DEPTH_TOLERANCE, atol=0)
    return is_same.mean(), (is_same | is_tie).mean()


def rendering(workloads, rounds):
    for workload in workloads:
        scene, soup = workload.scene, Soup(workload.models)
        lenses = workload.lenses[:: len(workload.lenses) // VIEWS][:VIEWS]

        def reading(*names, scene=scene, lenses=lenses):
            return lambda view: attrgetter(*names)(vc.render(scene, lenses[view].camera))

        ours = [
            reading("pixel_counts"),
            reading("objects", "triangles", "depth"),
            reading("visible_shares"),
        ]
        theirs = casting(soup, lenses)
        counts, images, shares, *others = in_turns([*ours, *theirs.values()], VIEWS, rounds)
        same, tied = np.mean([agreement(soup, scene, lens) for lens in lenses], axis=0)
        yield {
            "scene": workload.name,
            "counts, ms": f"{counts:.2f}",
            **{
                name: f"{each:.0f} ms, {each / counts:.0f}x"
                for name, each in zip(theirs, others, strict=True)
            },
            "three images, ms": f"{images:.1f}",
            "shares, ms": f"{shares:.1f}",
            "same object": f"{same:.4%}",
            "or a tie": f"{tied:.4%}",
        }
