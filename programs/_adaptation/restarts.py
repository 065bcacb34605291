"""Searches from many starts, which the nodes take up as they become free."""

import numpy as np

import neuromachine as nm

from .learner import Learner

MOST_RESTARTS = 50_000


def restart(learner: Learner) -> nm.View:
    """Fill node 0's table of ends: for each start, the criterion and the weights."""
    code, count = learner.code, learner.design.restarts
    if count > MOST_RESTARTS:
        raise nm.InputError(f"restarts may be up to {MOST_RESTARTS:,}, not {count:,}")
    starts = code.tensor((count, learner.weights.size))
    ends = code.tensor((count, 1 + learner.weights.size))
    with code.when(code.id, "==", 0), code.repeat(count) as number:
        learner.initialise(starts[number])
    with nm.farm(code, ends, starts) as (start, end):
        code.copy(learner.weights, start)
        learner.descend()
        code.copy(end[0], learner.overall(learner.whole).value())
        code.copy(end[1:], learner.weights)
    return ends


def keep_best(learner: Learner, ends: nm.View) -> dict[str, nm.View]:
    """Give the learner the best end, and tell the different extrema apart."""
    code, count = learner.code, learner.design.restarts
    values, weights = ends[:, 0], ends[:, 1:]
    is_number, best = code.tensor(count, "int8"), code.tensor((), "int32")
    code.compare(is_number, values, "==", values)
    code.select(values, is_number, values, np.inf)
    code.reduce("argmin", best, values)
    code.gather(learner.weights, weights, best)

    first = _first_finders(code, weights, learner.design.resolution)
    is_new, extrema = code.tensor(count, "int32"), code.tensor((), "int32")
    code.enumerate(is_new)
    code.compare(is_new, is_new, "==", first)
    code.reduce("sum", extrema, is_new)
    return {"ends": weights, "end_values": values, "first_found_by": first, "extrema": extrema}


def _first_finders(code: nm.Code, ends: nm.View, resolution: float) -> nm.View:
    """For each restart, the first that ended within `resolution` of it."""
    count = ends.fixed_shape[0]
    first, all_gaps = code.tensor(count, "int32"), code.tensor(ends.fixed_shape)
    all_distances = code.tensor(count)
    with code.repeat(count) as number:
        so_far = number + 1
        gaps, distances = all_gaps.window(0, so_far), all_distances.window(0, so_far)
        code.lane("sub", gaps, ends.window(0, so_far), ends[number])
        code.contract("rk,rk->r", distances, gaps, gaps)
        code.compare(distances, distances, "<=", resolution**2)
        code.reduce("argmax", first[number], distances)
    return first
