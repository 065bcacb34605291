"""Emission: a plan as an image. Replicas share their code, and a stream of samples is a loop."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import numpy as np

from neuromachine.builder import Builder
from neuromachine.isa.operands import Register, Scalar, View
from neuromachine.isa.table import HOST

from .anatomy import Anatomy, MappedImage
from .operations import Operation
from .plan import Plan
from .streaming import Step, host_steps, replica_steps
from .writing import Writer, Writers


def emit(plan: Plan) -> MappedImage:
    return _Emitter(plan).image()


class _Emitter:
    def __init__(self, plan: Plan) -> None:
        self.plan, self.schedule = plan, plan.schedule
        self.nodes = plan.nodes.reshape(plan.mapping.replicas, -1)
        self.builder = Builder(plan.problem.settings)
        self.writers = Writers.on_nodes(self.builder, self.schedule, self.nodes)
        self.slots = [slot for slot in self.writers if slot != HOST]
        places, arenas = plan.memory.places * plan.batch, plan.memory.arena * plan.batch
        self.writers.declare(places, arenas, self._declare_ports())
        self.peers = self._find_peers()
        self.step_registers: dict[int, str] = {}

    def image(self) -> MappedImage:
        operations = self.schedule.operations
        with self._node_loops():
            self.writers.write(each[each.slots != HOST] for each in operations)
        messages = (each for each in operations if each.peers is not None)
        self._write_host([each[each.slots == HOST] for each in messages if HOST in each.slots])
        self.builder.samples = self.plan.problem.samples
        self.builder.layers = [work.split.primitive.layer for work in self.plan.work]
        anatomy = Anatomy(
            self.plan.problem.network, self.nodes, self.writers.written, self.step_registers
        )
        return MappedImage(**vars(self.builder.image()), anatomy=anatomy)

    def _declare_ports(self) -> dict[str, View]:
        network = self.plan.problem.network
        kinds = (self.builder.input, network.inputs), (self.builder.output, network.outputs)
        return {
            name: declare(
                name,
                tensor.shape,
                tensor.dtype,
                streamed=network.streamed,
                shown_as=network.shown_as.get(name),
                scale=network.scales.get(name),
            )
            for declare, tensors in kinds
            for name, tensor in tensors.items()
        }

    @contextmanager
    def _node_loops(self) -> Iterator[None]:
        with ExitStack() as loops:
            for slot in self.slots:
                writer = self.writers[slot]
                replica = self._introduce(writer, self.peers[slot])
                if self.plan.problem.network.streamed:
                    steps = replica_steps(writer.code, replica, len(self.nodes), self.plan.batch)
                    writer.step, register = loops.enter_context(steps)
                    self.step_registers |= dict.fromkeys(self.nodes[:, slot].tolist(), register)
            yield

    def _find_peers(self) -> dict[int, list[int]]:
        peers: dict[int, set[int]] = {slot: set() for slot in self.writers}
        for senders, receivers, _ in self.schedule.exchanges:
            for sender, receiver in zip(senders.tolist(), receivers.tolist(), strict=True):
                peers[sender].add(receiver)
                peers[receiver].add(sender)
        return {slot: sorted(each - {HOST}) for slot, each in peers.items()}

    def _introduce(self, writer: Writer, peers: list[int]) -> Scalar:
        """Tell a slot's nodes who their peers are. Returns the number of their replica."""
        if len(self.nodes) == 1:
            writer.peers = dict(zip(peers, self.nodes[0, peers].tolist(), strict=True))
            return 0
        rows = np.column_stack([self.nodes[:, peers], np.arange(len(self.nodes))])
        table = writer.code.shares(list(rows.astype(np.int32)), "(peers)")
        writer.peers = {peer: table[column] for column, peer in enumerate(peers)}
        return writer.code.load(table[-1])

    def _write_host(self, operations: list[Operation]) -> None:
        feeds = [each for each in operations if each.mnemonic == "post"]
        collects = [each for each in operations if each.mnemonic == "receive"]
        host, slots = self.writers[HOST], self.peers[HOST]
        host.peers = dict(zip(slots, self.nodes[0, slots].tolist(), strict=True))
        if not self.plan.problem.network.streamed:
            self.writers.write(feeds + collects)
            return
        table = host.code.constant(self.nodes, "(nodes)") if len(self.nodes) > 1 else None

        def write(part: list[Operation], step: Step, replica: Register) -> None:
            host.step = step
            if table is not None:
                host.peers = {slot: table[replica, slot] for slot in slots}
            self.writers.write(part)

        host_steps(
            host.code,
            len(self.nodes),
            self.plan.batch,
            self.plan.window,
            feed=lambda step, replica: write(feeds, step, replica),
            collect=lambda step, replica: write(collects, step, replica),
        )
