"""A mapping, and the plan that the passes make of it: all but the instructions themselves."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from neuromachine.machine import Settings

from .costs import Costs
from .layout import Ints, ceil_div
from .loops import size_bytes
from .memory import Memory, plan_memory
from .operations import Schedule
from .partition import Aim, Work, partition
from .placement import place
from .primitives import Network
from .schedule import schedule
from .stages import assign_stages
from .strips import in_strips

_STEPS_A_STAGE = 4
_MOST_BYTES_A_STEP = 2**20
_EVEN_ENOUGH = 1.02


@dataclass(frozen=True, eq=False)
class Problem:
    """A prepared network, the nodes that it may use, and the number of samples to plan for."""

    network: Network
    settings: Settings
    usable: Ints
    samples: int


@dataclass(frozen=True)
class Mapping:
    """Copies of the network, each a pipeline of stages, each stage `width` nodes wide."""

    replicas: int
    stages: int
    width: int
    aim: Aim = Aim.SPEED


@dataclass(frozen=True, eq=False)
class Plan:
    """The passes run as their results are asked for, so a plan that is rejected costs little."""

    problem: Problem
    mapping: Mapping

    @cached_property
    def nodes(self) -> Ints:
        """Node ids by replica, stage and slot."""
        problem, shape = self.problem, self.mapping
        return place(problem.settings, problem.usable, shape.replicas, shape.stages, shape.width)

    @cached_property
    def costs(self) -> Costs:
        return Costs(self.problem.settings, self._best_batch())

    @cached_property
    def work(self) -> list[Work]:
        network = self.problem.network
        stages = assign_stages(network.primitives, self.mapping.stages, self.costs)
        return partition(network, stages, self.nodes[0], self.mapping.aim, self.costs)

    @cached_property
    def schedule(self) -> Schedule:
        network, slot_count = self.problem.network, self.nodes[0].size
        splits = [each.split for each in self.work]
        if slot_count == 1:  # Among several slots, strips would multiply the messages.
            splits = in_strips(network, splits)
        return schedule(network, splits, slot_count)

    @cached_property
    def memory(self) -> Memory:
        return plan_memory(self.schedule)

    @property
    def least_bytes(self) -> int:
        """What the fullest node needs for one sample at a time."""
        return int(self.memory.needed(1, 1).max())

    @property
    def fits(self) -> bool:
        return self.least_bytes <= self.problem.settings.node.memory_bytes

    @cached_property
    def window(self) -> int:
        """The steps under way in a replica: one at work and one in transit, for each stage."""
        wanted = 2 * self.mapping.stages if self.problem.network.streamed else 1
        return next(window for window in range(wanted, 0, -1) if self._has_room(1, window))

    @cached_property
    def batch(self) -> int:
        """The samples in a step."""
        wanted = self.costs.batch
        return next(batch for batch in range(wanted, 0, -1) if self._has_room(batch, self.window))

    @cached_property
    def estimate_ps(self) -> float:
        """The solve time, by the costs that chose the splits."""
        stages = np.bincount([w.stage for w in self.work], [w.time_ps for w in self.work], 1)
        steps = ceil_div(self.problem.samples, self.costs.batch)
        turns = ceil_div(steps, self.mapping.replicas)
        feed_ps, collect_ps = self._host_link_ps()
        through_ps = feed_ps + stages.sum() + collect_ps
        host_links = min(len(self.problem.settings.host_nodes), self.mapping.replicas)
        link_ps = max(feed_ps, collect_ps) / host_links
        by_nodes = (turns - 1) * stages.max() + (steps - 1) % self.mapping.replicas * link_ps
        return float(through_ps + max(by_nodes, (steps - 1) * link_ps))

    def _host_link_ps(self) -> tuple[float, float]:
        network, byte_ps = self.problem.network, self.costs.byte_ps * self.costs.batch
        fed, collected = (
            sum(map(size_bytes, p.values())) for p in (network.inputs, network.outputs)
        )
        return fed * byte_ps, collected * byte_ps

    def _has_room(self, batch: int, window: int) -> bool:
        return bool(
            self.memory.needed(batch, window).max() <= self.problem.settings.node.memory_bytes
        )

    def _best_batch(self) -> int:
        """Large, to spread the cost of instructions and messages, but leaving steps to overlap."""
        problem, mapping = self.problem, self.mapping
        largest = max((size_bytes(p.result.tensor) for p in problem.network.primitives), default=1)
        most = min(
            ceil_div(problem.samples, mapping.replicas * mapping.stages * _STEPS_A_STAGE),
            ceil_div(_MOST_BYTES_A_STEP * mapping.width, largest),
            problem.settings.coprocessor.batch,
        )

        def imbalance(batch: int) -> float:
            round_of_steps = batch * mapping.replicas
            dealt = ceil_div(problem.samples, round_of_steps) * round_of_steps
            return float(max(dealt / problem.samples, _EVEN_ENOUGH))

        return min(range(most, (most - 1) // 2, -1), key=imbalance)
