"""A plan as JSON values for an image's notes: its mapping, and which layer is where."""

from collections import defaultdict
from itertools import groupby
from typing import Any

import numpy as np

from .layout import Ints
from .loops import constants, macs, moving_loops, neuron_loops, size_bytes
from .partition import Work
from .plan import Plan
from .primitives import Contract
from .splits import Split


def describe(plan: Plan, asked: str) -> dict[str, Any]:
    mapping = plan.mapping
    layers = defaultdict(list)
    for work in plan.work:
        layers[work.split.primitive.layer].append(work)
    return {
        "mapping": {
            "name": _kind(plan) if asked == "auto" else asked,
            "replicas": mapping.replicas,
            "stages": mapping.stages,
            "width": mapping.width,
            "samples_a_step": plan.batch,
            "memory_bytes": int(plan.memory.needed(plan.batch, plan.window).max()),
        },
        "plan": [_row(plan, layer, work) for layer, work in layers.items()],
    }


def _kind(plan: Plan) -> str:
    mapping = plan.mapping
    if mapping.stages > 1:
        return "pipeline"
    return "data" if mapping.width == 1 else "tensor" if mapping.replicas == 1 else "data+tensor"


def _row(plan: Plan, layer: str, work: list[Work]) -> dict[str, Any]:
    """A layer's figures, for one sample in one replica. Its nodes are those of all replicas."""
    primitives = [each.split.primitive for each in work]
    heaviest = max(reversed(work), key=lambda each: macs(each.split.primitive))
    slots = np.unique(np.concatenate([each.split.tasks.slots for each in work]))
    weights = {access.tensor for primitive in primitives for access in constants(primitive)}
    return {
        "layer": layer,
        "stage": heaviest.stage,
        "nodes": ranges(plan.nodes.reshape(plan.mapping.replicas, -1)[:, slots]),
        "split": _in_words(heaviest.split),
        "weight_bytes": sum(map(size_bytes, weights)),
        "activation_bytes": size_bytes(primitives[-1].result.tensor),
        "macs": sum(map(macs, primitives)),
        "predicted_ps": round(sum(each.time_ps for each in work) / plan.costs.batch),
    }


def ranges(nodes: Ints) -> str:
    """Node ids as text, such as `0-3,8`."""
    numbered = enumerate(np.sort(nodes, axis=None).tolist())
    runs = ([node for _, node in run] for _, run in groupby(numbered, lambda at: at[1] - at[0]))
    return ",".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)


def _in_words(split: Split) -> str:
    primitive, tasks = split.primitive, split.tasks
    if len(tasks) == 1:
        return "whole"
    if not isinstance(primitive, Contract):
        return f"{len(tasks)} parts"
    terms = np.zeros(len(primitive.extents), bool)
    terms[-1] = split.sums_in_part
    neurons = neuron_loops(primitive) & ~terms
    regions = moving_loops(primitive, primitive.result) & ~neurons & ~terms
    kinds = {"neuron groups": neurons, "regions": regions, "partial sums": terms}
    counts = {kind: len({*map(tuple, tasks.low[:, loops])}) for kind, loops in kinds.items()}
    return " x ".join(f"{count} {kind}" for kind, count in counts.items() if count > 1)
