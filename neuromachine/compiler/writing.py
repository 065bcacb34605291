"""Writing a schedule's operations as instructions, each into the code of its slot."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import repeat

import numpy as np

from neuromachine.builder import Builder, Code
from neuromachine.isa.operands import ELEMENT_BYTES, Scalar, Source, View
from neuromachine.isa.table import HOST

from .layout import Ints
from .operations import Operation, Schedule, Views
from .streaming import Step


@dataclass
class Writer:
    """The code of one slot in all replicas, or of the host, and the step that it is writing.

    `peers` has the node id of each slot that it talks to, or a table entry to load it from.
    """

    code: Code
    step: Step = field(default_factory=Step)
    peers: Mapping[int, Scalar | View] = field(default_factory=dict)

    def peer(self, slot: int) -> Scalar:
        entry = HOST if slot == HOST else self.peers[slot]
        return self.code.load(entry) if isinstance(entry, View) else entry


class Writers(dict[int, Writer]):
    """The writer of each slot, and the segment and the byte at which each buffer begins.

    `written` has the operations that compute primitives, with the number of each row's instruction.
    """

    def __init__(self, schedule: Schedule, writers: Mapping[int, Writer]) -> None:
        super().__init__(writers)
        self._schedule = schedule
        self.written: list[tuple[Operation, list[int]]] = []
        self._segments, self._places = np.zeros((2, len(schedule.buffer_slots)), np.int64)

    @classmethod
    def on_nodes(cls, builder: Builder, schedule: Schedule, nodes: Ints) -> "Writers":
        """For the host and each slot that has work. `nodes` has a row of ids for each replica."""
        used = {slot for operation in schedule.operations for slot in operation.slots.tolist()}
        codes = {slot: builder.code(nodes[:, slot].tolist()) for slot in sorted(used - {HOST})}
        codes[HOST] = builder.host
        for code in codes.values():
            code.records_lines = False
        return cls(schedule, {slot: Writer(code) for slot, code in codes.items()})

    def declare(self, places: Ints, arena_bytes: Ints, ports: Mapping[str, View]) -> None:
        """Declare the constants, and each slot's arena, in which buffers have these places."""
        schedule, sizes = self._schedule, np.append(arena_bytes, 0)
        arenas = np.zeros_like(sizes)
        for slot, writer in self.items():
            arenas[slot] = writer.code.tensor(int(sizes[slot]), "int8", "(arena)").segment
        self._segments[:], self._places[:] = arenas[schedule.buffer_slots], places
        for number, (name, values) in schedule.constants.items():
            code = self[schedule.buffer_slots[number]].code
            self._segments[number] = code.constant(values, name).segment
        for number, name in schedule.ports.items():
            self.put([number], ports[name], 0)

    def put(self, buffers: Sequence[int], tensor: View, places: Ints | int) -> None:
        """Take buffers out of the arena, to these bytes of a tensor."""
        self._segments[buffers], self._places[buffers] = tensor.segment, places

    def write(self, operations: Iterable[Operation]) -> None:
        for operation in operations:
            writers = [self[slot] for slot in operation.slots.tolist()]
            columns: list[Iterable[Source]] = [
                self.views(operation, each) if isinstance(each, Views) else repeat(each)
                for each in operation.operands
            ]
            if operation.peers is not None:
                columns += [map(Writer.peer, writers, operation.peers.tolist()), repeat(0)]
            numbers = []
            for writer, *operands in zip(writers, *columns, strict=False):
                numbers.append(writer.code.writer.count)
                with writer.code.layer(operation.layer):
                    writer.code.emit(operation.mnemonic, *operands)
            if operation.origin:
                self.written.append((operation, numbers))

    def views(self, operation: Operation, views: Views) -> Iterator[View]:
        """An operand's view in each row, for the step that the row's slot is writing."""
        steps = [self[slot].step for slot in operation.slots.tolist()]
        shapes = [
            (*s.axes, *shape) for s, shape in zip(steps, operation.shapes.tolist(), strict=True)
        ]
        size, strides = ELEMENT_BYTES[views.dtype], views.strides
        offsets = views.offsets + self._places[views.buffers] // size
        if steps and steps[0].axes:
            strides = np.column_stack([views.sample_strides, strides])
        if views.table:
            strides = np.column_stack([views.table.strides, strides])
            shapes = [(views.table.extent, *shape) for shape in shapes]
        indices = map(Step.indices, steps, views.sample_strides.tolist(), repeat(size))
        segments = self._segments[views.buffers].tolist()
        columns = shapes, map(tuple, strides.tolist()), offsets.tolist(), indices
        return map(View, segments, repeat(views.dtype), *columns)
