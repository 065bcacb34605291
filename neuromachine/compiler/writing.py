"""Writing a schedule's operations as instructions, each into the code of its slot."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import repeat
from typing import Any

import numpy as np

from neuromachine.builder import Builder, Code
from neuromachine.isa.encoding import encode_views
from neuromachine.isa.operands import ELEMENT_BYTES, EncodedView, Scalar, View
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
            if len(operation.slots):
                self._write(operation)

    def _write(self, operation: Operation) -> None:
        writers = [self[slot] for slot in operation.slots.tolist()]
        alike = defaultdict(list)
        for row, writer in enumerate(writers):
            alike[writer.step.key].append(row)
        columns: list[Iterable[Any]] = [
            self._encoded(operation, each, alike.values())
            if isinstance(each, Views)
            else repeat(each)
            for each in operation.operands
        ]
        if operation.peers is not None:
            columns += [map(Writer.peer, writers, operation.peers.tolist()), repeat(0)]
        numbers = []
        for writer, *operands in zip(writers, *columns, strict=False):
            numbers.append(writer.code.writer.count)
            writer.code.writer.append(operation.mnemonic, operands, operation.layer)
        if operation.origin:
            self.written.append((operation, numbers))

    def _encoded(
        self, operation: Operation, views: Views, groups: Iterable[list[int]]
    ) -> list[EncodedView]:
        """An operand in each row. The rows of a group are encoded together."""
        by_row: dict[int, EncodedView] = {}
        for rows in groups:
            encoded = encode_views(self.view(operation, views, np.array(rows)), len(rows))
            by_row.update(zip(rows, encoded, strict=True))
        return [by_row[row] for row in range(len(by_row))]

    def view(self, operation: Operation, views: Views, rows: Any) -> View:
        """An operand in one row, or as columns for an array of rows whose steps are alike."""
        step = self[operation.slots[rows].flat[0]].step
        size, buffers = ELEMENT_BYTES[views.dtype], views.buffers[rows]
        sample_strides = views.sample_strides[rows]
        shape = (*step.axes, *operation.shapes[rows].T)
        strides = (*[sample_strides] * len(step.axes), *views.strides[rows].T)
        if views.table:
            shape, strides = (views.table.extent, *shape), (views.table.strides[rows], *strides)
        offsets = views.offsets[rows] + self._places[buffers] // size
        indices = step.indices(sample_strides, size)
        return View(self._segments[buffers], views.dtype, shape, strides, offsets, indices)
