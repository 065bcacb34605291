"""Estimates of time, in picoseconds, by which splits and mappings are compared."""

from dataclasses import dataclass
from functools import cached_property
from math import prod
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from neuromachine.ext.boxes import message_totals
from neuromachine.ext.coprocessor import Unit
from neuromachine.isa.operands import ELEMENT_BYTES
from neuromachine.isa.table import HOST, MNEMONICS
from neuromachine.machine import Settings

from .layout import Ints, Layout, redistribute
from .loops import activations, reach
from .primitives import Access, Contract, Copy, Primitive, Tensor
from .schedule import mnemonic_of

Times: TypeAlias = NDArray[np.float64]


class Messages(NamedTuple):
    """The totals of one exchange."""

    slots: int  # That send or receive.
    most_handled: int  # By one slot.
    most_bytes: int  # That one slot sends, or receives.
    byte_hops: int
    largest_bytes: int
    most_hops: int


@dataclass(frozen=True, eq=False)
class Costs:
    """The cost of one step, in which a replica processes `batch` samples together."""

    settings: Settings
    batch: int

    @cached_property
    def unit(self) -> Unit:
        return Unit(self.settings)

    @cached_property
    def cycle_ps(self) -> float:
        return float(self.unit.cycle_ps)

    @cached_property
    def message_ps(self) -> float:
        return float(self.settings.node.message_cycles * self.settings.node.cycle_ps)

    @cached_property
    def byte_ps(self) -> float:
        """For a byte of payload, with its share of a full packet's header."""
        link = self.settings.link
        return float(link.byte_ps) * (1 + link.header_bytes / link.packet_bytes)

    @cached_property
    def latency_ps(self) -> int:
        return self.settings.link.lookahead_ps

    def element_bytes(self, tensor: Tensor) -> int:
        return ELEMENT_BYTES[tensor.dtype] * (1 if tensor.is_shared else self.batch)

    def compute_ps(self, primitive: Primitive, shapes: Ints) -> Times:
        """For each row of loop extents. A copy is taken as free, since most become views."""
        if isinstance(primitive, Copy):
            return np.zeros(len(shapes))
        batch = 1 if all(access.tensor.is_shared for access in primitive.reads) else self.batch
        extents = np.empty((len(shapes), 1 + shapes.shape[1]), np.int64)
        extents[:, 0], extents[:, 1:] = batch, shapes
        row, function = MNEMONICS[mnemonic_of(primitive)]
        # A scatter's result is its first argument.
        operands = (primitive.result, *primitive.arguments)[-len(row.operands) :]
        moves = [0] * extents.shape[1]
        views: list[tuple[str, int] | None] = [None] * len(operands)
        for slot, access in enumerate(operands):
            if isinstance(access, Access):
                tensor, own = access.tensor, not access.tensor.is_shared
                moves[0] |= own << slot
                for index in access.indices:
                    for loop, _ in index.terms:
                        moves[1 + loop] |= 1 << slot
                views[slot] = tensor.dtype, prod(tensor.shape) * (batch if own else 1)
        fixed = isinstance(primitive, Contract) and primitive.reads[1].tensor.value is not None
        cycles = self.unit.estimate(row.opcode, function, extents, np.array(moves), views, fixed)
        times: Times = cycles.astype(np.float64) * self.cycle_ps
        return times

    def whole_ps(self, primitive: Primitive) -> float:
        """On one node. No split has less work in all."""
        return float(self.compute_ps(primitive, np.array([primitive.extents], np.int64))[0])

    def tasks_ps(
        self, primitive: Primitive, tasks: Layout, layouts: dict[Tensor, Layout], nodes: Ints
    ) -> float:
        """To fetch the arguments from their layouts, and to compute. `nodes` has each slot's."""
        total = float(np.bincount(tasks.slots, self.compute_ps(primitive, tasks.shapes)).max())
        for access in activations(primitive):
            if access.tensor in layouts:
                wanted = reach(primitive, access, tasks)
                total += self.exchange_ps(access.tensor, layouts[access.tensor], wanted, nodes)
        return total

    def exchange_ps(self, tensor: Tensor, held: Layout, wanted: Layout, nodes: Ints) -> float:
        """Between nodes. The host's link works beside them, and is costed for a whole mapping."""
        boxes, receivers, _, _ = redistribute(held, wanted)
        remote = ((boxes.slots != receivers) & (boxes.slots != HOST)).nonzero()[0]
        if not len(remote):
            return 0.0
        senders, receivers = boxes.slots[remote], receivers[remote]
        sizes = boxes.volumes[remote] * self.element_bytes(tensor)
        hops = self.settings.fabric.distance(nodes[senders], nodes[receivers])
        return self._messages_ps(
            Messages(*message_totals(senders, receivers, sizes, hops, len(nodes)))
        )

    def _messages_ps(self, messages: Messages) -> float:
        link = self.settings.link
        handling_ps = messages.most_handled * self.message_ps
        # Dimension-ordered routes crowd into about half of the links that are at hand.
        links = max(len(self.settings.fabric.ports) / 2, 1)
        in_passing = messages.byte_hops / messages.slots
        on_a_link = max(messages.largest_bytes, max(messages.most_bytes, 2 * in_passing) / links)
        stored = min(messages.largest_bytes, link.packet_bytes)
        stored *= link.switching == "store-and-forward"
        flight_ps = messages.most_hops * (self.latency_ps + stored * self.byte_ps)
        return max(handling_ps, on_a_link * self.byte_ps + 2 * self.message_ps) + flight_ps
