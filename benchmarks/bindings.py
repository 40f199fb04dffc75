"""A frame in Node, beside the C library's. Each has its own processes, which take turns."""

import numpy as np

from tests.reference.truth import Soup, Truth
from tests.support.replay import NODE, Calls

# Each process goes through the views this often. Node compiles hot code during the first half.
_LAPS = 12


def compare(replay, chosen, rounds):
    """`replay` is the path of viscull_replay."""
    for workload in chosen:
        calls, views = Calls(), len(workload.lenses)
        calls.start_scene()
        for model in workload.models:
            calls.add(model)
        for lens in workload.lenses * _LAPS:
            calls.cull(lens)
        contenders = [[NODE], [[replay], "baseline"], [[replay]]]
        turns = [[calls.run(*each)[1] for each in contenders] for _ in range(rounds)]
        times = np.array([[[line[0] for line in lines] for lines in turn] for turn in turns])
        laps = times.reshape(rounds, len(contenders), _LAPS, views)
        node, baseline, best = np.median(laps[:, :, _LAPS // 2 :], axis=(0, 2))
        soup = Soup(workload.models)
        kept = [[line[1:].astype(int) for line in lines[:views]] for lines in turns[0]]
        truths = (Truth(soup, lens) for lens in workload.lenses)
        yield {
            "scene": workload.name,
            "Node, ms": f"{node.mean():.2f}",
            "C, baseline": f"{baseline.mean():.2f}",
            "C, best": f"{best.mean():.2f}",
            "Node / baseline": f"{node.mean() / baseline.mean():.2f}",
            "worst view": f"{(node / baseline).max():.2f}",
            "Node's first lap, ms": f"{np.median(laps[:, 0, 0].mean(axis=1)):.2f}",
            "kept": " / ".join(str(sum(map(len, each))) for each in kept),
            "dropped": sum(
                len(truth.dropped(each[view])) for view, truth in enumerate(truths) for each in kept
            ),
        }
