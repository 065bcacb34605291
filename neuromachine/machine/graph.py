"""Any connected fabric, given by a list of its edges."""

import re
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from neuromachine.errors import InputError

from .topology import NO_LINK, Nodes, Topology

PREFIX = "edges:"
MAX_NODES = 4096  # Routes come from a table of all distances.
MAX_PORTS = 2**21  # Every node has as many ports as the one with most links.
_MOST_NAMED = 8


@dataclass(frozen=True)
class Graph(Topology):
    """To programs it is a ring in the order of the ids, whose steps may take several hops."""

    edges: tuple[tuple[int, int], ...] = field(default=(), repr=False, compare=False)
    is_regular = False

    @property
    def label(self) -> str:
        return f"a list of {len(self.edges):,} edge{'s' * (len(self.edges) > 1)}"

    @cached_property
    def links(self) -> NDArray[np.int64]:
        """Each node's neighbours in rising order, then `NO_LINK`."""
        pairs = np.array(self.edges)
        both = pairs if self.one_way else np.concatenate([pairs, pairs[:, ::-1]])
        sources, targets = np.unique(both, axis=0).T
        ports = np.arange(len(sources)) - np.searchsorted(sources, sources)
        if (degree := ports.max() + 1) * self.count > MAX_PORTS:
            raise InputError(
                f"node {sources[ports.argmax()]} has {degree:,} links; "
                f"among {self.count:,} nodes, the limit is {MAX_PORTS // self.count:,}"
            )
        table = np.full((self.count, degree), NO_LINK)
        table[sources, ports] = targets
        return table

    @cached_property
    def hops(self) -> NDArray[np.int16]:
        """The fewest from each node to each, or -1."""
        from neuromachine.ext.engine import spread

        table = np.empty((self.count, self.count), np.int16)
        for node in range(self.count):
            table[node] = spread(self.links, np.array([node]))[0]
        return table

    @cached_property
    def ports(self) -> tuple[tuple[int, int], ...]:
        return ((0, 1),) * len(self.links[0])

    def neighbours(self, nodes: NDArray[np.int64]) -> NDArray[np.int64]:
        return self.links[nodes]

    def distance(self, source: Nodes, target: Nodes) -> NDArray[np.int64]:
        return np.asarray(self.hops[source, target], np.int64)


def spell_edges(edges: list[tuple[int, int]]) -> str:
    return PREFIX + ",".join(f"{source}-{target}" for source, target in edges)


def parse_graph(text: str, one_way: bool) -> Graph:
    """Read a description such as `edges:0-1,1-2,2-0`."""
    edges = []
    for item in text.removeprefix(PREFIX).split(","):
        if not (match := re.fullmatch(r"\s*(\d{1,18})-(\d{1,18})\s*", item, re.ASCII)):
            raise InputError(f"an edge is two nodes, as in {PREFIX}0-1,1-2, not {item[:40]!r}")
        source, target = int(match[1]), int(match[2])
        if source == target or max(source, target) >= MAX_NODES:
            nodes = f"two different nodes from 0 to {MAX_NODES - 1:,}"
            raise InputError(f"the edge {source}-{target} must join {nodes}")
        edges.append((source, target))
    count = max(map(max, edges)) + 1
    graph = Graph(spell_edges(edges), (count,), True, one_way, edges=tuple(edges))
    _check_connected(graph)
    return graph


def _check_connected(graph: Graph) -> None:
    if absent := sorted(set(range(graph.count)).difference(*graph.edges)):
        raise InputError(f"no edge leads to {named(absent)}; nodes are numbered from 0, no gaps")
    if unreached := np.flatnonzero(graph.hops[0] < 0).tolist():
        raise InputError(f"{named(unreached)} cannot be reached from node 0")
    if stranded := np.flatnonzero(graph.hops[:, 0] < 0).tolist():
        raise InputError(f"node 0 cannot be reached from {named(stranded)}")


def named(nodes: list[int]) -> str:
    more = f" and {len(nodes) - _MOST_NAMED:,} more" if len(nodes) > _MOST_NAMED else ""
    return f"node{'s' * (len(nodes) > 1)} {', '.join(map(str, nodes[:_MOST_NAMED]))}{more}"
