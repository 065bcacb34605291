"""A course of training, and the plan that the passes make of it under one mapping."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from neuromachine.isa.operands import ELEMENT_BYTES
from neuromachine.isa.table import HOST
from neuromachine.machine import Settings
from neuromachine.machine.damage import usable_nodes

from ..costs import Costs
from ..layout import Ints, Layout, ceil_div
from ..memory import Memory, plan_memory
from ..partition import Work
from ..placement import place
from ..plan import Mapping
from ..primitives import Network, Per, Tensor
from ..stages import assign_stages
from .fixed_point import in_int16
from .homes import find_homes, partition_at_home
from .learner import Learner, forward_pass
from .phases import Phases, schedule_step

_MICRO_BATCHES_A_STAGE = 4
_ROUNDS_FED = 2  # The host feeds a round while the one before it is still at work.
_ALL_REDUCE_COPIES = 3  # Of the gradient: in messages that leave, that arrive, and being added.
_LOOP_BYTES = 8192  # More than the loops, the check of the loss and an all-reduce take.
ALIGNMENT = max(ELEMENT_BYTES.values())


@dataclass(frozen=True, eq=False)
class Course:
    """What is to be learned on which machine, and how. `order` has each epoch's samples."""

    learner: Learner
    settings: Settings
    order: Ints
    batch: int
    rate: float
    momentum: float

    @property
    def steps_an_epoch(self) -> int:
        return int(ceil_div(self.order.shape[1], self.batch))

    @property
    def steps(self) -> int:
        return len(self.order) * self.steps_an_epoch

    @cached_property
    def network(self) -> Network:
        """In the machine's number format."""
        network = self.learner.network
        return in_int16(network) if self.settings.coprocessor.format == "int16" else network


@dataclass(frozen=True, eq=False)
class Plan:
    """Each replica takes its share of a batch in `rounds`, each of `window` micro-batches.

    In a round, all go forward and then all go backward, so the stages of a pipeline overlap.
    """

    course: Course
    mapping: Mapping

    @cached_property
    def nodes(self) -> Ints:
        """Node ids by replica, stage and slot. A replica is either the only one, or one node."""
        settings, shape = self.course.settings, self.mapping
        usable = usable_nodes(settings)
        if shape.replicas > 1:
            return usable.reshape(-1, 1, 1)
        return place(settings, usable, 1, shape.stages, shape.width)

    @property
    def share(self) -> int:
        """The most samples of a batch that one replica takes."""
        return int(ceil_div(self.course.batch, self.mapping.replicas))

    @cached_property
    def costs(self) -> Costs:
        parts = 1 if self.mapping.stages == 1 else self.mapping.stages * _MICRO_BATCHES_A_STAGE
        return Costs(self.course.settings, ceil_div(self.share, parts))

    @cached_property
    def homes(self) -> dict[Tensor, Layout]:
        weights, aim = self.course.learner.weights, self.mapping.aim
        return find_homes(self._forward, weights, self._stages, self.nodes[0], aim, self.costs)

    @cached_property
    def work(self) -> list[Work]:
        layers = (each.layer for each in self._forward.primitives)
        stages = dict(zip(layers, self._stages, strict=True))
        network, aim = self.course.network, self.mapping.aim
        return partition_at_home(network, self.homes, stages, self.nodes[0], aim, self.costs)

    @cached_property
    def phases(self) -> Phases:
        splits = [each.split for each in self.work]
        return schedule_step(self.course.network, splits, self.homes, self.nodes[0].size)

    @cached_property
    def memory(self) -> Memory:
        """Its messages are left out, since micro-batches do not follow the schedule's order."""
        return plan_memory(replace(self.phases.schedule, exchanges=()))

    def needed(self, samples: int) -> int:
        """The bytes of the fullest node, with this many samples in a round."""
        fixed, each = self._bytes
        return int((fixed + samples * each).max())

    @property
    def fits(self) -> bool:
        return self._room > 0

    @cached_property
    def micro_batch(self) -> int:
        most = min(self.costs.batch, max(self._room // self.mapping.stages, 1))
        return int(ceil_div(self.share, ceil_div(self.share, most)))

    @cached_property
    def window(self) -> int:
        return int(min(ceil_div(self.share, self.micro_batch), self._room // self.micro_batch))

    @property
    def rounds(self) -> int:
        return int(ceil_div(self.share, self.micro_batch * self.window))

    @cached_property
    def _forward(self) -> Network:
        network = self.course.learner.network
        return replace(network, primitives=forward_pass(network))

    @cached_property
    def _stages(self) -> list[int]:
        return assign_stages(self._forward.primitives, self.mapping.stages, self.costs)

    @cached_property
    def _room(self) -> int:
        """The most samples that a round can have."""
        fixed, each = self._bytes
        free = self.course.settings.node.memory_bytes - fixed
        return int((free // np.maximum(each, 1)).min())

    @cached_property
    def _bytes(self) -> tuple[Ints, Ints]:
        """For each slot, at most: whatever the samples, and for each sample of a round."""
        schedule, memory = self.phases.schedule, self.memory
        fixed, each = np.zeros((2, schedule.slot_count + 1), np.int64)  # The last is the host.
        lasting = schedule.buffer_lives > Per.SAMPLE
        sizes = ceil_div(schedule.buffer_bytes, ALIGNMENT) * ALIGNMENT
        np.add.at(fixed, schedule.buffer_slots[lasting], sizes[lasting])
        copies = bool(self.course.momentum) + _ALL_REDUCE_COPIES * (self.mapping.replicas > 1)
        for weight, home in self.homes.items():
            np.add.at(fixed, home.slots, copies * home.volumes * ELEMENT_BYTES[weight.dtype])
        for operation in schedule.operations:
            if operation.peers is not None:
                (views,) = operation.views
                size = operation.shapes.prod(axis=1) * ELEMENT_BYTES[views.dtype]
                is_fixed = schedule.buffer_lives[views.buffers[0]] == Per.BATCH
                size *= np.where((operation.peers == HOST) & ~is_fixed, _ROUNDS_FED, 1)
                np.add.at(fixed if is_fixed else each, operation.slots, size)
        return fixed[:HOST] + memory.code + _LOOP_BYTES, each[:HOST] + memory.arena
