"""Cutting a network into the stages of a pipeline."""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import groupby

import numpy as np

from .costs import Costs, Times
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
    ends = np.concatenate([[0.0], np.cumsum(times)])
    # slowest[r][j] is the best for the first r + 1 + j items in r + 1 runs.
    spare = len(times) - count + 1
    slowest = [ends[1 : 1 + spare]]
    for runs in range(1, count - 1):
        slowest.append(_with_one_more_run(slowest[-1], ends[runs : runs + spare + 1]))
    stages, stop = np.zeros(len(times), np.int64), len(times)
    for runs in reversed(range(1, count)):
        options = np.maximum(slowest[runs - 1][: stop - runs], ends[stop] - ends[runs:stop])
        stop = runs + int(options.argmin())
        stages[stop:] += 1
    return list(stages.tolist())


def _with_one_more_run(slowest: Times, ends: Times) -> Times:
    """A later cut slows the earlier runs and quickens the last, so the best is where they cross."""
    starts, stops = ends[:-1], ends[1:]
    latest = np.arange(len(stops))
    cut = np.zeros_like(latest)
    for bit in reversed(range(len(stops).bit_length())):
        later = np.minimum(cut + (1 << bit), latest)
        cut = np.where(slowest[later] < stops - starts[later], later, cut)
    cuts = np.array([cut, np.minimum(cut + 1, latest)])
    best: Times = np.maximum(slowest[cuts], stops - starts[cuts]).min(axis=0)
    return best
