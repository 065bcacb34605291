"""Putting an image into the memory of one part's nodes."""

from collections import defaultdict

import numpy as np

from neuromachine.isa.image import Array, Image, Section
from neuromachine.isa.table import HOST, SPECIAL_REGISTERS
from neuromachine.machine import Topology

from .host import Host
from .part import Part
from .result import Column
from .sections import Assignment

_IO_ACCOUNT, _PLAIN_ACCOUNT = 0, 1  # The layers' accounts follow.


def hand_out(part: Part, whole: Assignment | None) -> Assignment:
    """The first rank has the whole image, and gives each other rank only what its nodes need."""
    shares = []
    if whole and part.ranks.count > 1:
        ends = np.bincount(part.owners, minlength=part.ranks.count).cumsum()
        shares = np.split(np.argsort(part.owners, kind="stable"), ends[:-1])
    image = part.ranks.deal(lambda rank: whole.image_for(shares[rank]) if whole and rank else None)
    return whole or Assignment(image or Image(()), part.settings.fabric, ())


class Loader:
    def __init__(self, assignment: Assignment, part: Part, samples: int) -> None:
        self._assignment, self._image, self._part = assignment, assignment.image, part
        self._registers = _special_registers(part.settings.fabric, part.members, samples)
        self._accounts = defaultdict(
            lambda: _PLAIN_ACCOUNT,
            {name: number for number, name in enumerate(self._image.layers, _PLAIN_ACCOUNT + 1)},
        )
        self._block_bytes: dict[int, Array] = {}

    def load(self, host: Host | None) -> Column:
        """Fill the memory of the nodes, and of the host if it is here. Returns those with code."""
        for section, nodes, shares in self._assignment.members():
            if len(here := self._part.owned(nodes)):
                blocks = [self._blocks(segment.data, shares[here]) for segment in section.segments]
                self._install(section, nodes[here], blocks)
        loaded = self._assignment.with_code(self._part.nodes)
        if host is None or self._image.host is None:
            return loaded
        self._load_host(self._image.host, host)
        return np.concatenate([[HOST], loaded])

    def _load_host(self, section: Section, host: Host) -> None:
        blocks = []
        for segment in section.segments:
            copies = [block.copy() if segment.writable else block for block in segment.data]
            arrays = [host.memory[segment.name]] if segment.name in host.memory else copies
            blocks.append([_as_bytes(array) for array in arrays])
        self._install(section, np.array([HOST]), blocks)
        names = [segment.name for segment in section.segments]
        inputs = [names.index(port.name) for port in self._image.inputs]
        self._part.engine.memory.watch_ports(inputs, host.sample_bytes, host.collected_ps)

    def _install(self, section: Section, nodes: Column, blocks: list[list[Array]]) -> None:
        accounts = np.fromiter(map(self._accounts.__getitem__, section.layers), np.int32)
        if nodes[0] == HOST:
            accounts[:] = _IO_ACCOUNT
        registers = self._registers[np.searchsorted(self._part.members, nodes)]
        self._part.engine.memory.load(section, nodes, accounts, blocks, registers)

    def _blocks(self, data: tuple[Array, ...], shares: Column) -> list[Array]:
        """A segment's bytes for these members. A shared block is made contiguous only once."""
        blocks = [data[share] for share in shares] if len(data) > 1 else data
        for block in blocks:
            if id(block) not in self._block_bytes:
                self._block_bytes[id(block)] = _as_bytes(block)
        return [self._block_bytes[id(block)] for block in blocks]


def _as_bytes(array: Array) -> Array:
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8)


def _special_registers(topology: Topology, nodes: Column, samples: int) -> Column:
    following, preceding = topology.snake_neighbours
    values = {
        "id": nodes,
        "nodes": topology.count,
        "next": following[nodes],
        "previous": preceding[nodes],
        "samples": samples,
        "sender": 0,
    }
    return np.stack(np.broadcast_arrays(*(values[name] for name in SPECIAL_REGISTERS)), axis=1)
