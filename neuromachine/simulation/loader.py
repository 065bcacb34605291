"""Putting an image into node memory, and having the host spend the time that this takes."""

from collections import defaultdict
from collections.abc import Collection, Hashable

import numpy as np

from neuromachine.errors import InputError
from neuromachine.isa.image import Array, Image, Section
from neuromachine.isa.table import HOST, SPECIAL_REGISTERS
from neuromachine.machine import Topology

from .host import Host
from .part import Part
from .result import Column
from .trees import Forest

PLAIN_ACCOUNT = 1


class Loader:
    """Loads an image into a part. The nodes that are `replaced` run Python instead."""

    def __init__(self, image: Image, part: Part, replaced: Collection[int]) -> None:
        self._image, self._part = image, part
        self._topology = part.settings.fabric
        self._section_of_node = _assign_sections(image, self._topology)
        self._section_of_node[list(replaced)] = -1
        self._accounts = defaultdict(
            lambda: PLAIN_ACCOUNT,
            {name: PLAIN_ACCOUNT + 1 + number for number, name in enumerate(image.layers)},
        )
        self._block_bytes: dict[int, Array] = {}

    def section_of(self, node: int) -> Section | None:
        if node == HOST:
            return self._image.host
        number = self._section_of_node[node]
        return self._image.sections[number] if number >= 0 else None

    def load(self, host: Host | None, samples: int) -> Column:
        """Fill the memory of this part's nodes. Returns those that have code to run."""
        part = self._part
        registers = _special_registers(self._topology, np.arange(part.first, part.last), samples)
        for section in self._image.sections:
            nodes, shares = self._members(section)
            if len(here := part.owned(nodes)):
                blocks = [
                    [self._bytes(data[share]) for share in (shares[here] if len(data) > 1 else [0])]
                    if (data := segment.data)
                    else []
                    for segment in section.segments
                ]
                self._install(section, nodes[here], blocks, registers)
        loaded = part.nodes[self._section_of_node[part.nodes] >= 0]
        if host is None or self._image.host is None:
            return loaded
        self._load_host(self._image.host, host, registers)
        return np.concatenate([[HOST], loaded])

    def send_blocks(self) -> None:
        """Have the host send each block once: to its node, or down a tree to all that share it."""
        receivers: dict[Hashable, tuple[int, list[Column]]] = {}
        for section in self._image.sections:
            nodes, shares = self._members(section)
            if not len(nodes):
                continue
            receivers.setdefault(section.code.tobytes(), (section.code.nbytes, []))[1].append(nodes)
            for data in (segment.data for segment in section.segments):
                parts = (
                    zip([data[i] for i in shares], nodes[:, None], strict=True) if data[1:] else ()
                )
                for block, holders in parts or [(block, nodes) for block in data]:
                    receivers.setdefault(id(block), (block.nbytes, []))[1].append(holders)

        forest = Forest(self._topology, self._part.settings.host.node)
        fabric = self._part.engine.fabric
        sends = []
        for size, groups in receivers.values():
            nodes = np.concatenate(groups)
            shared = len(nodes) > 1
            if size:
                sends.append((forest.add_tree(nodes) if shared else nodes[0], size, shared))
        fabric.set_trees(forest.vertices())
        for send in sends if self._part.owns(HOST) else ():
            fabric.send_block(*send)

    def _members(self, section: Section) -> tuple[Column, Column]:
        """The nodes that run a section, and their positions among those that it names."""
        if section.nodes is None:
            number = self._image.sections.index(section)
            nodes = np.flatnonzero(self._section_of_node == number)
            return nodes, nodes
        named = np.array(section.nodes, np.int64)
        positions = np.flatnonzero(self._section_of_node[named] >= 0)
        return named[positions], positions

    def _load_host(self, section: Section, host: Host, registers: Column) -> None:
        blocks = []
        for segment in section.segments:
            copies = [block.copy() if segment.writable else block for block in segment.data]
            arrays = [host.memory[segment.name]] if segment.name in host.memory else copies
            blocks.append([_as_bytes(array) for array in arrays])
        self._install(section, np.array([HOST]), blocks, registers)
        names = [segment.name for segment in section.segments]
        inputs = [names.index(port.name) for port in self._image.inputs]
        self._part.engine.memory.watch_ports(inputs, host.sample_bytes, host.collected_ps)

    def _install(
        self, section: Section, nodes: Column, blocks: list[list[Array]], registers: Column
    ) -> None:
        accounts = np.fromiter(map(self._accounts.__getitem__, section.layers), np.int32)
        if nodes[0] == HOST:
            accounts[:] = 0
        memory = self._part.engine.memory
        memory.load(section, nodes, accounts, blocks, registers[nodes - self._part.first])

    def _bytes(self, block: Array) -> Array:
        if id(block) not in self._block_bytes:
            self._block_bytes[id(block)] = _as_bytes(block)
        return self._block_bytes[id(block)]


def _as_bytes(array: Array) -> Array:
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8)


def _assign_sections(image: Image, topology: Topology) -> Column:
    """The number of each node's section, or -1."""
    if image.topology not in (None, topology.name):
        raise InputError(
            f"the image was made for {image.topology}, but the machine is {topology.name}; "
            f"run it with --topology {image.topology}"
        )
    defaults = [number for number, each in enumerate(image.sections) if each.nodes is None]
    named = [(node, n) for n, each in enumerate(image.sections) for node in each.nodes or ()]
    nodes, numbers = np.array(named, np.int64).reshape(-1, 2).T
    if len(outside := nodes[(nodes < 0) | (nodes >= topology.count)]):
        raise InputError(f"the program has code for node {outside[0]}, which {topology.name} lacks")
    if len(defaults) > 1 or np.bincount(nodes, minlength=1).max() > 1:
        raise InputError("the program gives a node more than one piece of code")
    sections = np.full(topology.count, defaults[0] if defaults else -1)
    sections[nodes] = numbers
    return sections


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
