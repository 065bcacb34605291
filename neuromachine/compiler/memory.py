"""Planning memory: working buffers share one arena by liveness, and all else is budgeted."""

from bisect import insort
from dataclasses import dataclass

import numpy as np

from neuromachine.isa.encoding import WORD_BYTES, encode
from neuromachine.isa.operands import ELEMENT_BYTES, View
from neuromachine.isa.table import HOST

from .backlog import Backlog, backlog
from .layout import Ints, ceil_div
from .operations import Operation, Schedule, Views
from .primitives import Per

_ALIGNMENT = max(ELEMENT_BYTES.values())
_LOOP_BYTES = 64 * WORD_BYTES  # More than the loop over the steps takes, with its counters.
_LOOKUP_BYTES = 5 * WORD_BYTES  # To load a peer's id, and to hold it.


@dataclass(frozen=True, eq=False)
class Memory:
    """Each working buffer's place in its arena, and the bytes that each slot needs.

    Places, arenas and messages are for one sample, and grow with the samples in a step.
    """

    places: Ints
    weights: Ints
    code: Ints
    arena: Ints
    messages: Backlog

    def needed(self, batch: int, window: int) -> Ints:
        """The bytes of each slot, with `window` steps of `batch` samples under way."""
        messages = self.messages.first + (window - 1) * self.messages.further
        total: Ints = self.weights + self.code + batch * (self.arena + messages)
        return total


def plan_memory(schedule: Schedule) -> Memory:
    # One more column takes the host's rows, whose memory is not limited.
    weights, code = np.zeros((2, schedule.slot_count + 1), np.int64)
    constants = list(schedule.constants)
    np.add.at(weights, schedule.buffer_slots[constants], schedule.buffer_bytes[constants])
    for operation in schedule.operations:
        np.add.at(code, operation.slots, _code_bytes(operation))
    places, arena = _fill_arenas(schedule)
    messages = backlog(schedule.exchanges, schedule.slot_count)
    return Memory(places, weights[:HOST], code[:HOST] + _LOOP_BYTES, arena, messages)


def _code_bytes(operation: Operation) -> int:
    """At most, for one row: that is with an axis for the samples."""

    def specimen(views: Views) -> View:
        rank = operation.shapes.shape[1] + bool(views.table)
        return View(0, views.dtype, (1,) * rank, (1,) * rank)

    operands = [specimen(x) if isinstance(x, Views) else x for x in operation.operands]
    ends = [] if operation.peers is None else [0, 0]
    words = len(encode(operation.mnemonic, [*operands, *ends])) + 2 * len(operation.views)
    return words * WORD_BYTES + _LOOKUP_BYTES * bool(ends)


def _fill_arenas(schedule: Schedule) -> tuple[Ints, Ints]:
    """Each buffer takes the lowest gap that is free from its first operation to its last."""
    first, last = np.full((2, len(schedule.buffer_slots)), -1)
    for turn, operation in enumerate(schedule.operations):
        for views in operation.views:
            first[views.buffers[first[views.buffers] < 0]] = turn
            last[views.buffers] = turn
    working = (first >= 0) & (schedule.buffer_slots != HOST)
    working &= schedule.buffer_lives == Per.SAMPLE
    numbers = np.flatnonzero(working)
    numbers = numbers[np.argsort(first[numbers], kind="stable")]
    sizes = ceil_div(schedule.buffer_bytes, _ALIGNMENT) * _ALIGNMENT

    places, arenas = np.zeros_like(first), [0] * schedule.slot_count
    taken: list[list[tuple[int, int, int]]] = [[] for _ in arenas]
    rows = np.column_stack([schedule.buffer_slots, sizes, first, last])[numbers].tolist()
    for number, (slot, size, begins, ends) in zip(numbers.tolist(), rows, strict=True):
        taken[slot] = live = [block for block in taken[slot] if block[2] >= begins]
        place = 0
        for start, stop, _ in live:
            if start - place >= size:
                break
            place = stop
        insort(live, (place, place + size, ends))
        places[number], arenas[slot] = place, max(arenas[slot], place + size)
    return places, np.array(arenas, np.int64)
