"""Which node runs which section of an image."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from neuromachine.errors import FaultError, InputError
from neuromachine.isa.image import Image, Section
from neuromachine.isa.table import HOST
from neuromachine.machine import Topology
from neuromachine.machine.graph import named

from .blame import ROUND_DEAD_NODES
from .result import Column


class Assignment:
    """An image on a topology. The nodes that are `replaced` run Python instead.

    Code for every node is for those that live, but a `dead` one must have none of its own.
    """

    def __init__(
        self,
        image: Image,
        topology: Topology,
        replaced: Collection[int],
        dead: Collection[int] = (),
    ) -> None:
        self.image = image
        self._numbers = _section_numbers(image, topology)
        self._numbers[list(replaced)] = -1
        sections = {node: self.section_of(node) for node in dead}
        if lost := [n for n, own in sections.items() if n in replaced or (own and own.nodes)]:
            raise FaultError(f"the program has work for the dead {named(lost)}\n{ROUND_DEAD_NODES}")
        self._numbers[list(dead)] = -1

    def section_of(self, node: int) -> Section | None:
        if node == HOST:
            return self.image.host
        return self.image.sections[self._numbers[node]] if self._numbers[node] >= 0 else None

    def with_code(self, nodes: Column) -> Column:
        return nodes[self._numbers[nodes] >= 0]

    def members(self) -> Iterator[tuple[Section, Column, Column]]:
        """Each section in use, its nodes, and their positions among those that it names."""
        for number, section in enumerate(self.image.sections):
            listed = np.arange(len(self._numbers)) if section.nodes is None else section.nodes
            nodes = np.array(listed, np.int64)
            if len(positions := np.flatnonzero(self._numbers[nodes] == number)):
                yield section, nodes[positions], positions

    def image_for(self, nodes: Column) -> Image:
        """Only the code and the blocks of these nodes, and nothing of the host's."""
        nodes = self.with_code(nodes)
        nodes = nodes[np.argsort(self._numbers[nodes], kind="stable")]
        numbers, firsts = np.unique(self._numbers[nodes], return_index=True)
        sections = (
            _narrowed(self.image.sections[number], members, self._positions[members])
            for number, members in zip(numbers, np.split(nodes, firsts[1:]), strict=False)
        )
        return Image(tuple(sections), layers=self.image.layers)

    @cached_property
    def _positions(self) -> Column:
        positions = np.zeros_like(self._numbers)
        for _, nodes, shares in self.members():
            positions[nodes] = shares
        return positions


def _narrowed(section: Section, nodes: Column, positions: Column) -> Section:
    segments = (
        replace(each, data=tuple(each.data[p] for p in positions)) if len(each.data) > 1 else each
        for each in section.segments
    )
    return replace(section, nodes=tuple(nodes.tolist()), segments=tuple(segments))


def _section_numbers(image: Image, topology: Topology) -> Column:
    """The number of each node's section, or -1."""
    if image.topology not in (None, topology.name):
        raise InputError(
            f"the image was made for {image.topology}, but the machine is {topology.name}; "
            f"run it with --topology {image.topology}"
        )
    defaults = [number for number, each in enumerate(image.sections) if each.nodes is None]
    pairs = [(node, n) for n, each in enumerate(image.sections) for node in each.nodes or ()]
    if outside := [node for node, _ in pairs if not 0 <= node < topology.count]:
        raise InputError(
            f"the program has code for node {outside[0]}, which {topology.label} lacks"
        )
    nodes, numbers = np.array(pairs, np.int64).reshape(-1, 2).T
    if len(defaults) > 1 or np.bincount(nodes, minlength=1).max() > 1:
        raise InputError("the program gives a node more than one piece of code")
    sections = np.full(topology.count, defaults[0] if defaults else -1)
    sections[nodes] = numbers
    return sections
