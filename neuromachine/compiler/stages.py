"""Cutting a network into the stages of a pipeline."""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import groupby

import numpy as np

from .costs import Costs
from .primitives import Contract, Primitive

_ABOUT_AS_QUICK = 1.05


def _units(primitives: Sequence[Primitive]) -> list[list[Primitive]]:
    """The runs that stay in one stage: a layer with a product, and the light layers after it."""
    layers = [list(run) for _, run in groupby(primitives, lambda primitive: primitive.layer)]
    heavy = [any(isinstance(each, Contract) for each in layer) for layer in layers]
    starts = ([at for at, is_heavy in enumerate(heavy) if is_heavy] or range(len(layers)))[1:]
    bounds = zip([0, *starts], [*starts, len(layers)], strict=True)
    return [[each for layer in layers[start:stop] for each in layer] for start, stop in bounds]


def useful_stages(primitives: Sequence[Primitive], most: int, costs: Costs) -> int:
    """The fewest stages, from two up, whose slowest is about as quick as with `most`."""
    times = [sum(map(costs.whole_ps, run)) for run in _units(primitives)]
    counts = range(min(2, most, len(times)), min(most, len(times)) + 1)

    def slowest(count: int) -> float:
        return float(np.bincount(balance(times, count), times).max())

    enough = _ABOUT_AS_QUICK * slowest(counts[-1])
    return counts[bisect_left(counts, True, key=lambda count: slowest(count) <= enough)]


def assign_stages(primitives: Sequence[Primitive], count: int, costs: Costs) -> list[int]:
    """Each primitive's stage, such that the slowest of `count` stages is as quick as can be."""
    if count == 1:
        return [0] * len(primitives)
    runs = _units(primitives)
    stages = balance([sum(map(costs.whole_ps, run)) for run in runs], count)
    return [stage for stage, run in zip(stages, runs, strict=True) for _ in run]


def balance(times: Sequence[float], count: int) -> list[int]:
    """Number the items by runs, `count` of them and none empty, with the least greatest sum."""
    ends = np.concatenate([[0], np.cumsum(times)])
    positions = np.arange(len(ends))
    run_time = np.where(positions[:, None] < positions, ends - ends[:, None], np.inf)
    # After each turn, slowest[j] is the best for the first j items in one more run.
    slowest, cuts = run_time[0], []
    for _ in range(count - 1):
        options = np.maximum(slowest[:, None], run_time)
        cuts.append(options.argmin(axis=0))
        slowest = options.min(axis=0)
    stages, stop = np.zeros(len(times), np.int64), len(times)
    for cut in reversed(cuts):
        stop = cut[stop]
        stages[stop:] += 1
    return list(stages.tolist())
