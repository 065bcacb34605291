"""Scheduling one step of training: what is done once for a batch, and what for each micro-batch."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from neuromachine.isa.table import MAX_RANK

from ..layout import Layout
from ..operations import Operation, Schedule, Views
from ..primitives import Access, Network, Per, Tensor
from ..schedule import Scheduler, Stored
from ..splits import Split
from .learner import LOSS, forward_pass

Operations = list[Operation]


@dataclass(frozen=True, eq=False)
class Phases:
    """`start` fetches weights and derives from them, and `finish` brings their gradients home.

    `collect` hands the weights to the host. `weights` and `gradients` have a whole buffer of its
    own for each box of each home. `schedule` has all of the operations.
    """

    schedule: Schedule
    start: Operations
    forward: Operations
    backward: Operations
    finish: Operations
    collect: Operations
    weights: Mapping[Tensor, Views]
    gradients: Mapping[Tensor, Views]

    def accumulating(self) -> "Phases":
        """For several micro-batches: sums over the batch start at 0, and each adds to them."""
        start, backward = list(self.start), []
        for operation in self.backward:
            sums, *_ = operation.views
            lasts = (self.schedule.buffer_lives[sums.buffers] == Per.BATCH).all()
            if lasts and operation.mnemonic == "contract.set":
                shapes = np.where(sums.strides == 0, 1, operation.shapes)
                start.append(replace(operation, mnemonic="copy", shapes=shapes, operands=(sums, 0)))
                backward.append(replace(operation, mnemonic="contract.add"))
            else:
                backward.append(operation)
        return replace(self, start=start, backward=backward)


def schedule_step(
    network: Network, splits: Sequence[Split], homes: Mapping[Tensor, Layout], slot_count: int
) -> Phases:
    scheduler = _Scheduler(slot_count, MAX_RANK - 1)
    scheduler.add_inputs(network)
    weights = {weight: scheduler.house(weight, home) for weight, home in homes.items()}
    early, late = _by_pass(splits)
    needed = {each.result.tensor for each in forward_pass(network)}
    count = 1 + max(at for at, each in enumerate(early) if each.primitive.result.tensor in needed)

    for split in early[:count]:
        scheduler.run(split)
    scheduler.collect(LOSS, network.outputs[LOSS])
    first, forward = scheduler.by_life(scheduler.take())
    for split in early[count:]:
        scheduler.run(split)
    second, backward = scheduler.by_life(_of_backward_pass(scheduler.take()))
    for split in late:
        scheduler.run(split)
    layers = {split.primitive.result.tensor: split.primitive.layer for split in splits}
    gradients = {}
    for weight, home in homes.items():
        scheduler.layer = layers[network.outputs[weight.name]]
        gradients[weight] = scheduler.bring_home(network.outputs[weight.name], home)
    finish = _of_backward_pass(scheduler.take())
    scheduler.layer = ""
    for weight in homes:
        scheduler.collect(weight.name, weight)
    collect = scheduler.take()
    phases = [*first, *second], forward, backward, finish, collect
    return Phases(scheduler.finish(), *phases, weights, gradients)


def _by_pass(splits: Sequence[Split]) -> tuple[list[Split], list[Split]]:
    """Set apart the splits that must wait until the sums over the batch are complete."""
    early, late, summed = list[Split](), list[Split](), set[Tensor]()
    for split in splits:
        result = split.primitive.result.tensor
        reads = {access.tensor for access in split.primitive.reads if access.tensor.value is None}
        (late if reads & summed else early).append(split)
        if reads & summed or any(each.per < result.per == Per.BATCH for each in reads):
            summed.add(result)
    return early, late


def _of_backward_pass(operations: Operations) -> Operations:
    return [
        each if each.layer == LOSS else replace(each, layer=f"{each.layer} (backward)")
        for each in operations
    ]


class _Scheduler(Scheduler):
    def __init__(self, slot_count: int, rank_limit: int) -> None:
        super().__init__(slot_count, rank_limit)
        self._claimed: set[int] = set()

    def house(self, weight: Tensor, home: Layout) -> Views:
        views = self.buffers.working(weight.dtype, home, weight.per)
        self.stored[weight] = Stored(home, views)
        return views

    def by_life(self, operations: Operations) -> tuple[Operations, Operations]:
        """Those that are the same for all of a batch, and those of each micro-batch."""
        lives = np.array(self.buffers.lives)
        once = [all(lives[x.buffers[0]] == Per.BATCH for x in each.views) for each in operations]
        return (
            [each for each, lasts in zip(operations, once, strict=True) if lasts],
            [each for each, lasts in zip(operations, once, strict=True) if not lasts],
        )

    def bring_home(self, gradient: Tensor, home: Layout) -> Views:
        """Buffers like the weight's own: those that the gradient is in, if they are just right."""
        found = self.fetch(Access(gradient, ()), home)
        fresh = self.buffers.working(gradient.dtype, home, gradient.per)
        sizes = np.array(self.buffers.sizes)
        whole = (sizes[found.buffers] == sizes[fresh.buffers]).all()
        in_order = ((found.strides == fresh.strides) | (home.shapes == 1)).all()
        if whole and in_order and self._claimed.isdisjoint(found.buffers.tolist()):
            self._claimed.update(found.buffers.tolist())
            return found
        self.add("copy", home, (fresh, found))
        return fresh
