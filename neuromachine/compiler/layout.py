"""Layouts, which give boxes of a tensor to nodes, and the exchange that turns one into another.

The passes call the nodes of one replica *slots*, from 0 up, and the host `HOST`. Only placement
knows which node a slot is.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from neuromachine.ext import boxes

Ints: TypeAlias = NDArray[np.int64]
Rows: TypeAlias = NDArray[Any] | slice


@dataclass(eq=False, slots=True)
class Layout:
    """A box in each row, from `low` up to but not including `high`. A slot may have several.

    The boxes are of a tensor's axes, or of a primitive's loops. Layouts are values: none is
    changed once made.
    """

    slots: Ints
    low: Ints
    high: Ints

    @classmethod
    def whole(cls, slot: int, shape: Sequence[int]) -> "Layout":
        high = np.array([shape], np.int64)
        return cls(np.array([slot]), np.zeros_like(high), high)

    def __len__(self) -> int:
        return len(self.slots)

    def __getitem__(self, rows: Rows) -> "Layout":
        return Layout(self.slots[rows], self.low[rows], self.high[rows])

    def __add__(self, other: "Layout") -> "Layout":
        pairs = (self.slots, other.slots), (self.low, other.low), (self.high, other.high)
        return Layout(*map(np.concatenate, pairs))

    @property
    def shapes(self) -> Ints:
        return self.high - self.low

    @property
    def volumes(self) -> Ints:
        return boxes.volumes(self.low, self.high)

    @property
    def key(self) -> bytes:
        """Equal for equal layouts of one tensor."""
        return self.slots.tobytes() + self.low.tobytes() + self.high.tobytes()

    def divided(self, axis: int, parts: int) -> "Layout":
        """Each box cut evenly along an axis. Part `i` of slot `s` goes to slot `s * parts + i`."""
        return Layout(*boxes.divided(self.slots, self.low, self.high, axis, parts))

    def moved(self, slots: Ints) -> "Layout":
        return Layout(slots, self.low, self.high)


class Transfers(NamedTuple):
    """Boxes to move: each from a row of the layout held to a row of the layout wanted.

    The slots of `boxes` are the senders. A transfer within one slot needs no message.
    """

    boxes: Layout
    receivers: Ints
    held_rows: Ints
    wanted_rows: Ints


def redistribute(held: Layout, wanted: Layout) -> Transfers:
    """What must move so that every slot has the boxes it wants. Held boxes may not overlap.

    This is all the exchange there is: halos, all-gathers, partial sums, the passage between
    stages, feeding and collecting. Whatever is wanted but not held is left out.
    """
    wanted_rows, held_rows = boxes.meeting_rows(wanted.low, wanted.high, held.low, held.high)
    low = np.maximum(held.low.take(held_rows, 0), wanted.low.take(wanted_rows, 0))
    high = np.minimum(held.high.take(held_rows, 0), wanted.high.take(wanted_rows, 0))
    overlaps = Layout(held.slots[held_rows], low, high)
    return Transfers(overlaps, wanted.slots[wanted_rows], held_rows, wanted_rows)


def ceil_div(dividend: Any, divisor: Any) -> Any:
    return -(-dividend // divisor)
