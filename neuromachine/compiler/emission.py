"""Emission: a plan as an image. Replicas share their code, and a stream of samples is a loop."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from itertools import repeat

import numpy as np

from neuromachine.builder import Builder, Code
from neuromachine.isa.image import Image
from neuromachine.isa.operands import ELEMENT_BYTES, Register, Scalar, Source, View
from neuromachine.isa.table import HOST

from .layout import Ints
from .operations import Operation, Views
from .plan import Plan
from .streaming import Step, host_steps, replica_steps


@dataclass
class _Writer:
    """The code of one slot in all replicas, or of the host, and the step that it is writing.

    `peers` has the node id of each slot that it talks to, or a table entry to load it from.
    """

    code: Code
    step: Step = field(default_factory=Step)
    peers: dict[int, int | View] = field(default_factory=dict)

    def peer(self, slot: int) -> Scalar:
        entry = HOST if slot == HOST else self.peers[slot]
        return self.code.load(entry) if isinstance(entry, View) else entry


def emit(plan: Plan) -> Image:
    return _Emitter(plan).image()


class _Emitter:
    def __init__(self, plan: Plan) -> None:
        self.plan, self.schedule = plan, plan.schedule
        self.nodes = plan.nodes.reshape(plan.mapping.replicas, -1)
        self.builder = Builder(plan.problem.settings)
        self.writers = {HOST: _Writer(self.builder.host)}
        used = {slot for operation in self.schedule.operations for slot in operation.slots.tolist()}
        self.slots = sorted(used - {HOST})
        for slot in self.slots:
            self.writers[slot] = _Writer(self.builder.code(self.nodes[:, slot].tolist()))
        for writer in self.writers.values():
            writer.code.records_lines = False
        self.segments = self._declare_memory()
        self.peers = self._find_peers()

    def image(self) -> Image:
        operations = self.schedule.operations
        with self._node_loops():
            self._write(operation[operation.slots != HOST] for operation in operations)
        self._write_host([operation[operation.slots == HOST] for operation in operations])
        self.builder.samples = self.plan.problem.samples
        self.builder.layers = [work.split.primitive.layer for work in self.plan.work]
        return self.builder.image()

    def _declare_memory(self) -> Ints:
        """Declare arenas, constants and ports. Returns the segment that holds each buffer."""
        schedule, ports = self.schedule, self._declare_ports()
        sizes = np.append(self.plan.memory.arena * self.plan.batch, 0)
        arenas = np.zeros_like(sizes)
        for slot, writer in self.writers.items():
            arenas[slot] = writer.code.tensor(int(sizes[slot]), "int8", "(arena)").segment
        segments = arenas[schedule.buffer_slots]
        for number, (name, values) in schedule.constants.items():
            code = self.writers[schedule.buffer_slots[number]].code
            segments[number] = code.constant(values, name).segment
        for number, name in schedule.ports.items():
            segments[number] = ports[name].segment
        return segments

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
                    writer.step = loops.enter_context(steps)
            yield

    def _find_peers(self) -> dict[int, list[int]]:
        peers: dict[int, set[int]] = {slot: set() for slot in self.writers}
        for senders, receivers, _ in self.schedule.exchanges:
            for sender, receiver in zip(senders.tolist(), receivers.tolist(), strict=True):
                peers[sender].add(receiver)
                peers[receiver].add(sender)
        return {slot: sorted(each - {HOST}) for slot, each in peers.items()}

    def _introduce(self, writer: _Writer, peers: list[int]) -> Scalar:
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
            self._write(feeds + collects)
            return
        table = host.code.constant(self.nodes, "(nodes)") if len(self.nodes) > 1 else None

        def write(part: list[Operation], step: Step, replica: Register) -> None:
            host.step = step
            if table is not None:
                host.peers = {slot: table[replica, slot] for slot in slots}
            self._write(part, step.first)

        host_steps(
            host.code,
            len(self.nodes),
            self.plan.batch,
            self.plan.window,
            feed=lambda step, replica: write(feeds, step, replica),
            collect=lambda step, replica: write(collects, step, replica),
        )

    def _write(self, operations: Iterable[Operation], first: Register | None = None) -> None:
        """The host's views begin at a step's `first` sample, since its ports hold all samples."""
        for operation in operations:
            writers = [self.writers[slot] for slot in operation.slots.tolist()]
            shapes = [
                (*w.step.axes, *s) for w, s in zip(writers, operation.shapes.tolist(), strict=True)
            ]
            columns: list[Iterable[Source]] = [
                self._views(each, shapes, first) if isinstance(each, Views) else repeat(each)
                for each in operation.operands
            ]
            if operation.peers is not None:
                columns += [map(_Writer.peer, writers, operation.peers.tolist()), repeat(0)]
            for writer, *operands in zip(writers, *columns, strict=False):
                with writer.code.layer(operation.layer):
                    writer.code.emit(operation.mnemonic, *operands)

    def _views(
        self, views: Views, shapes: list[tuple[Scalar, ...]], first: Register | None
    ) -> Iterator[View]:
        places = self.plan.memory.places[views.buffers] * self.plan.batch
        offsets = views.offsets + places // ELEMENT_BYTES[views.dtype]
        strides = views.strides
        if self.plan.batch > 1:
            strides = np.column_stack([views.sample_strides, strides])
        if views.table:
            strides = np.column_stack([views.table.strides, strides])
            shapes = [(views.table.extent, *shape) for shape in shapes]
        indices = (
            (((first, stride),) for stride in views.sample_strides.tolist())
            if first is not None
            else repeat(())
        )
        segments = self.segments[views.buffers].tolist()
        columns = shapes, map(tuple, strides.tolist()), offsets.tolist(), indices
        return map(View, segments, repeat(views.dtype), *columns)
