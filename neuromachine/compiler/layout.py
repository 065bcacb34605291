"""Layouts, which give boxes of a tensor to nodes, and the exchange that turns one into another.

The passes call the nodes of one replica *slots*, from 0 up, and the host `HOST`. Only placement
knows which node a slot is.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

Ints: TypeAlias = NDArray[np.int64]
Rows: TypeAlias = NDArray[Any] | slice


@dataclass(frozen=True, eq=False)
class Layout:
    """A box in each row, from `low` up to but not including `high`. A slot may have several.

    The boxes are of a tensor's axes, or of a primitive's loops.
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

    @cached_property
    def shapes(self) -> Ints:
        return self.high - self.low

    @cached_property
    def volumes(self) -> Ints:
        volumes: Ints = self.shapes.prod(axis=1)
        return volumes

    @property
    def key(self) -> bytes:
        """Equal for equal layouts of one tensor."""
        return self.slots.tobytes() + self.low.tobytes() + self.high.tobytes()

    def divided(self, axis: int, parts: int) -> "Layout":
        """Each box cut evenly along an axis. Part `i` of slot `s` goes to slot `s * parts + i`."""
        cut = self[np.arange(len(self)).repeat(parts)]
        part = np.tile(np.arange(parts), len(self))
        low, high, extents = cut.low.copy(), cut.high.copy(), cut.shapes[:, axis]
        high[:, axis] = low[:, axis] + ceil_div(extents * (part + 1), parts)
        low[:, axis] += ceil_div(extents * part, parts)
        return Layout(cut.slots * parts + part, low, high)[low[:, axis] < high[:, axis]]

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
    meets = (wanted.volumes > 0)[:, None] & (held.volumes > 0)
    for axis in range(held.low.shape[1]):
        meets &= wanted.low[:, axis, None] < held.high[:, axis]
        meets &= wanted.high[:, axis, None] > held.low[:, axis]
    wanted_rows, held_rows = meets.nonzero()
    low = np.maximum(held.low[held_rows], wanted.low[wanted_rows])
    high = np.minimum(held.high[held_rows], wanted.high[wanted_rows])
    boxes = Layout(held.slots[held_rows], low, high)
    return Transfers(boxes, wanted.slots[wanted_rows], held_rows, wanted_rows)


def ceil_div(dividend: Any, divisor: Any) -> Any:
    return -(-dividend // divisor)
