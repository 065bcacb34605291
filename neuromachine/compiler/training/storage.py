"""A plan's memory on the nodes and on the host."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from neuromachine.builder import Builder
from neuromachine.isa.image import Array
from neuromachine.isa.operands import ELEMENT_BYTES, View

from ..layout import ceil_div
from ..primitives import Per
from ..writing import Writers
from .learner import LOSS
from .plan import ALIGNMENT, Plan


class Resident(NamedTuple):
    """All the weights that live on a slot, as one vector, and their gradients in the same order."""

    weights: View
    gradient: View


def declare_memory(plan: Plan, builder: Builder, writers: Writers) -> dict[int, Resident]:
    """Give every buffer its segment and its place. Returns the slots that have weights."""
    schedule = plan.phases.schedule
    arenas = plan.memory.arena * plan.micro_batch * plan.window
    writers.declare(plan.memory.places * plan.micro_batch, arenas, _ports(plan, builder))
    unplaced = np.zeros(len(schedule.buffer_slots), bool)
    for operation in schedule.operations:
        for views in operation.views:
            unplaced[views.buffers] = schedule.buffer_lives[views.buffers] > Per.SAMPLE
    unplaced[[*schedule.constants, *schedule.ports]] = False

    residents = {}
    for slot, boxes in _boxes_by_slot(plan).items():
        values, weights, gradients = zip(*boxes, strict=True)
        code, starts = writers[slot].code, np.cumsum([0, *map(len, values)])
        residents[slot] = Resident(
            code.constant(np.concatenate(values), "(weights)", writable=True),
            code.tensor(int(starts[-1]), name="(gradient)"),
        )
        for vector, buffers in zip(residents[slot], (weights, gradients), strict=True):
            writers.put(list(buffers), vector, starts[:-1] * ELEMENT_BYTES[vector.dtype])
            unplaced[list(buffers)] = False

    for slot in np.unique(schedule.buffer_slots[unplaced]).tolist():
        others = np.flatnonzero(unplaced & (schedule.buffer_slots == slot))
        starts = np.cumsum([0, *ceil_div(schedule.buffer_bytes[others], ALIGNMENT)]) * ALIGNMENT
        shared = writers[slot].code.tensor(int(starts[-1]), "int8", "(shared)")
        writers.put(others.tolist(), shared, starts[:-1])
    return residents


def _boxes_by_slot(plan: Plan) -> dict[int, list[tuple[Array, int, int]]]:
    """For each box of a weight: its first values, its buffer, and that of its gradient."""
    boxes = defaultdict(list)
    for weight, home in plan.homes.items():
        buffers = plan.phases.weights[weight].buffers, plan.phases.gradients[weight].buffers
        for slot, low, high, *numbers in zip(
            home.slots, home.low, home.high, *buffers, strict=True
        ):
            values = plan.course.learner.weights[weight][tuple(map(slice, low, high))]
            boxes[int(slot)].append((values.ravel(), int(numbers[0]), int(numbers[1])))
    return boxes


def _ports(plan: Plan, builder: Builder) -> dict[str, View]:
    """The inputs hold all samples once, and the loss has one for each sample of each epoch."""
    learner = plan.course.learner
    network = learner.network
    ports = {
        name: builder.input(
            name, learner.data[name].shape, tensor.dtype, shown_as=network.shown_as.get(name)
        )
        for name, tensor in network.inputs.items()
    }
    ports |= {weight.name: builder.output(weight.name, weight.shape) for weight in learner.weights}
    return ports | {LOSS: builder.output(LOSS, (1,), streamed=True)}
