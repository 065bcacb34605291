"""Estimates of time, in picoseconds, by which splits and mappings are compared."""

from dataclasses import dataclass
from functools import cached_property
from math import prod
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from neuromachine.ext.coprocessor import Unit
from neuromachine.isa.operands import ELEMENT_BYTES
from neuromachine.isa.table import HOST, MNEMONICS
from neuromachine.machine import Settings

from .layout import Ints, Layout, redistribute
from .loops import activations, moving_loops, reach
from .primitives import Access, Contract, Copy, Primitive, Tensor
from .schedule import mnemonic_of

Times: TypeAlias = NDArray[np.float64]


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
        moves = np.zeros(extents.shape[1], np.int64)
        views: list[tuple[str, int] | None] = [None] * len(operands)
        for slot, access in enumerate(operands):
            if isinstance(access, Access):
                tensor, own = access.tensor, not access.tensor.is_shared
                moves[0] |= own << slot
                moves[1:][moving_loops(primitive, access)] |= 1 << slot
                views[slot] = tensor.dtype, prod(tensor.shape) * (batch if own else 1)
        fixed = isinstance(primitive, Contract) and primitive.reads[1].tensor.value is not None
        cycles = self.unit.estimate(row.opcode, function, extents, moves, views, fixed)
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
        remote = (boxes.slots != receivers) & (boxes.slots != HOST)
        if not remote.any():
            return 0.0
        senders, receivers = boxes.slots[remote], receivers[remote]
        sizes = boxes.volumes[remote] * self.element_bytes(tensor)
        fabric, link = self.settings.fabric, self.settings.link
        hops = fabric.distance(nodes[senders], nodes[receivers])

        handled = np.bincount(np.concatenate([senders, receivers]))
        handling_ps = handled.max() * self.message_ps
        # Dimension-ordered routes crowd into about half of the links that are at hand.
        links = max(len(fabric.ports) / 2, 1)
        at_one_node = max(np.bincount(ends, sizes).max() for ends in (senders, receivers))
        in_passing = (sizes * hops).sum() / np.count_nonzero(handled)
        wire_ps = max(sizes.max(), max(at_one_node, 2 * in_passing) / links) * self.byte_ps
        stored = min(sizes.max(), link.packet_bytes) * (link.switching == "store-and-forward")
        flight_ps = hops.max() * (self.latency_ps + stored * self.byte_ps)
        return float(max(handling_ps, wire_ps + 2 * self.message_ps) + flight_ps)
