"""Rough times, in picoseconds, that choose between algorithms. They need only rank them."""

from math import prod

from neuromachine.machine import Settings

from .lines import is_closed, reach

ADDRESSING_CYCLES = 12  # What working out a partner and a view adds to a message instruction.
_CHUNK_COUNTS = [round(2 ** (step / 2)) for step in range(33)]


class Estimates:
    """Times of the ways to exchange `size_bytes`, leaving out the distance that all must cover."""

    def __init__(self, settings: Settings, size_bytes: int) -> None:
        node, link = settings.node, settings.link
        self.topology = settings.fabric
        self.sides = [side for side in self.topology.sides if side > 1]
        self.reaches = [reach(self.topology, side) for side in self.sides]
        self.instruction_ps = float((node.message_cycles + ADDRESSING_CYCLES) * node.cycle_ps)
        self.wire_ps = float(size_bytes * link.byte_ps) * (
            1 + link.header_bytes / link.packet_bytes
        )

    def tree_ps(self) -> float:
        levels = sum(steps.bit_length() for steps in self.reaches)
        return levels * (2 * self.instruction_ps + self.wire_ps)

    def rings_ps(self) -> float:
        total = 0.0
        for dimension, (side, steps) in enumerate(zip(self.sides, self.reaches, strict=True)):
            slab_ps = self.wire_ps / prod(self.sides[dimension:])
            total += steps * (2 * min(side - 1, 2) * self.instruction_ps + slab_ps)
        return total

    def chunks(self) -> int:
        """How many chunks make a pipelined broadcast fastest, or 1 if a tree beats it."""
        count = min(_CHUNK_COUNTS, key=self._pipeline_ps)
        return count if self._pipeline_ps(count) < self.tree_ps() else 1

    def prefers_stages(self) -> bool:
        """Whether an all-to-all is faster dimension by dimension than with direct messages."""
        links = [self._busiest_link_ps(side) for side in self.sides]
        messages = [2 * (side - 1) * self.instruction_ps for side in self.sides]
        direct_ps = max([2 * (self.topology.count - 1) * self.instruction_ps, *links])
        return sum(map(max, links, messages)) < direct_ps

    def _pipeline_ps(self, chunks: int) -> float:
        chunk_ps, root_ps = self.wire_ps / chunks, len(self.topology.ports) * self.instruction_ps
        first_ps = sum(self.reaches) * (2 * self.instruction_ps + chunk_ps)
        return first_ps + (chunks - 1) * max(chunk_ps, root_ps)

    def _busiest_link_ps(self, side: int) -> float:
        """Half the data of half a line crosses its middle, and a closed line has two middles."""
        middles = 2 if is_closed(self.topology, side) and side > 2 else 1
        return self.wire_ps * side / 4 / middles
