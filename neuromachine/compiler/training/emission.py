"""Emission: a plan of training as an image. Epochs, batches and micro-batches are loops."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import replace

import numpy as np

from neuromachine.builder import Builder, Code, Variable
from neuromachine.builder.arithmetic import Number, modulo, over, plus, times
from neuromachine.isa.image import Image
from neuromachine.isa.table import HOST

from ..operations import Operation
from ..streaming import Step
from ..writing import Writers
from .batches import batch_of, micro_batch_of, share_of
from .learner import LOSS
from .phases import Operations
from .plan import Course, Plan
from .storage import declare_memory
from .survivors import Survivors
from .update import update

ADVICE = "try a smaller --rate, or scale the inputs to about 1"


def emit(plan: Plan, trial: Course | None = None) -> Image:
    """The image of the plan's course, or of a shorter one that is to run timing-only."""
    return _Emitter(plan, trial).image()


class _Emitter:
    def __init__(self, plan: Plan, trial: Course | None) -> None:
        self.plan, self.course, self.has_values = plan, trial or plan.course, trial is None
        self.phases = plan.phases if plan.rounds == plan.window == 1 else plan.phases.accumulating()
        self.builder = Builder(self.course.settings)
        nodes = plan.nodes.reshape(plan.mapping.replicas, -1)
        self.writers = Writers.on_nodes(self.builder, self.phases.schedule, nodes)
        peers = dict(enumerate(nodes[0].tolist()))
        for writer in self.writers.values():
            writer.peers = peers
        self.host = self.writers[HOST]
        self.slots = {slot: writer for slot, writer in self.writers.items() if slot != HOST}
        self.residents = declare_memory(plan, self.builder, self.writers)
        self.replicas, home = nodes[:, 0], self.course.settings.host.node
        self.collected = home if home in self.replicas else int(self.replicas[0])
        self.survivors = None
        if 1 < len(self.replicas) < self.course.settings.fabric.count:
            self.survivors = Survivors(self.slots[0].code, self.replicas)

    def image(self) -> Image:
        self._write_nodes()
        self._write_host()
        self.builder.samples = self.course.order.size
        self.builder.layers = [each.layer for each in (*self.phases.forward, *self.phases.backward)]
        return self.builder.image()

    def _write_nodes(self) -> None:
        phases, plan = self.phases, self.plan
        with self._loop(self.course.steps) as steps:
            counts, shares = {}, {}
            for slot, writer in self.slots.items():
                _, counts[slot] = batch_of(self.course, steps[slot])
                replica = self.survivors.place if self.survivors else writer.code.id
                _, shares[slot] = share_of(plan, counts[slot], replica)
            self._write_once(phases.start)
            with self._loop(plan.rounds) as rounds:
                for operations in (phases.forward, phases.backward):
                    with self._loop(plan.window) as turns:
                        self._write_micro_batch(operations, shares, rounds, turns)
            self._write_once(phases.finish)
            for slot, resident in self.residents.items():
                update(self.plan, self.slots[slot].code, resident, counts[slot], self.survivors)
        with ExitStack() as conditions:
            if plan.mapping.replicas > 1:
                code = self.slots[0].code
                conditions.enter_context(code.when(code.id, "==", self.collected))
            self._write_once(phases.collect)

    @contextmanager
    def _loop(self, count: int) -> Iterator[dict[int, Number]]:
        """Run a block `count` times on all slots. Gives the counter of each."""
        with ExitStack() as loops:
            yield {
                slot: loops.enter_context(_repeat(writer.code, count))
                for slot, writer in self.slots.items()
            }

    def _write_once(self, operations: Operations) -> None:
        for writer in self.slots.values():
            writer.step = Step()
        self.writers.write(each[each.slots != HOST] for each in operations)

    def _write_micro_batch(
        self,
        operations: Operations,
        shares: dict[int, Number],
        rounds: dict[int, Number],
        turns: dict[int, Number],
    ) -> None:
        """Each micro-batch of a round has its own part of the arena."""
        plan, steps = self.plan, {}
        for slot, turn in turns.items():
            number = plus(times(rounds[slot], plan.window), turn)
            _, count = micro_batch_of(plan, shares[slot], number)
            part_bytes = int(plan.memory.arena[slot]) * plan.micro_batch
            part = (turn, part_bytes) if isinstance(turn, Variable) else None
            steps[slot] = Step((count,), part=part)
        for operation in (each[each.slots != HOST] for each in operations):
            has_samples = any(views.sample_strides.any() for views in operation.views)
            for slot in set(operation.slots.tolist()):
                self.slots[slot].step = steps[slot] if has_samples else Step()
            with_host = operation.peers is not None and (operation.peers == HOST).any()
            if with_host and operation.mnemonic == "receive":
                self._receive_samples(operation)
                continue
            self.writers.write([operation])
            if with_host and self.has_values:
                self._check_loss(operation)

    def _receive_samples(self, operation: Operation) -> None:
        """One at a time, since the host takes them from all over its memory."""
        with ExitStack() as loops:
            for slot in sorted(set(operation.slots.tolist())):
                writer = self.slots[slot]
                sample = loops.enter_context(writer.code.repeat(*writer.step.axes))
                writer.step = replace(writer.step, axes=(), first=sample)
            self.writers.write([operation])

    def _check_loss(self, post: Operation) -> None:
        """Stop as soon as a loss is infinite or NaN."""
        code = self.slots[post.slots[0]].code
        losses = self.writers.view(post, post.views[0], 0)
        reason = f"training diverged: the loss is no longer finite; {ADVICE}"
        with code.layer(LOSS):
            code.reduce("max", largest := code.tensor(()), losses)
            code.require(largest, "<", np.inf, reason)

    def _write_host(self) -> None:
        """Feed each round before the losses of the one before it are in, then take the weights."""
        code, total = self.host.code, self.course.steps * self.plan.rounds
        order = code.constant(self.course.order.astype(np.int32).ravel(), "(order)")
        own = [each[each.slots == HOST] for each in self.phases.forward]
        own = [each for each in own if len(each.slots)]
        with code.repeat(total + 1) as number:
            with code.when(number, "<", total), self._micro_batches(number) as (first, count):
                for feed in (each for each in own if each.mnemonic == "post"):
                    with code.repeat(first + count, first) as position:
                        self.host.step = Step(first=code.load(order[position]))
                        self.writers.write([feed])
            with code.when(number, ">", 0), self._micro_batches(number - 1) as (first, count):
                self.host.step = Step((count,), first)
                self.writers.write(each for each in own if each.mnemonic == "receive")
        self.host.step = Step()
        if self.plan.mapping.replicas > 1:
            self.host.peers = {0: self.collected}
        self.writers.write(each[each.slots == HOST] for each in self.phases.collect)

    @contextmanager
    def _micro_batches(self, number: Variable) -> Iterator[tuple[Variable, Number]]:
        """Run a block for the micro-batches of all replicas in a round, counted over all steps."""
        plan, code = self.plan, self.host.code
        start, samples = batch_of(self.course, over(number, plan.rounds))
        earlier = times(modulo(number, plan.rounds), plan.window)
        with code.repeat(plan.mapping.replicas) as replica, code.repeat(plan.window) as turn:
            if self.survivors:
                self.host.peers = {0: code.constant(self.replicas)[replica]}
            elif plan.mapping.replicas > 1:
                self.host.peers = {0: replica}
            offset, share = share_of(plan, samples, replica)
            first, count = micro_batch_of(plan, share, plus(earlier, turn))
            yield code.variable(plus(plus(start, offset), first)), count


def _repeat(code: Code, count: int) -> AbstractContextManager[Number]:
    return code.repeat(count) if count > 1 else nullcontext(0)
