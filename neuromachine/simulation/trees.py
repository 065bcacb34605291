"""The spanning trees that shared blocks go down."""

from functools import cached_property

import numpy as np

from neuromachine.machine import Topology
from neuromachine.machine.topology import NO_LINK

from .result import Column
from .wiring import Wiring


class Forest:
    """Shortest paths from the host's links.

    A vertex is (port, first child, end of children, node, whether that node takes the block).
    """

    def __init__(self, topology: Topology, wiring: Wiring) -> None:
        self._topology, self._wiring = topology, wiring
        self._trees: dict[bytes, range] = {}
        self._rows = [np.zeros((1, 5), np.int64)]  # So that the table is never empty.
        self._size = 1
        self.link_counts: dict[int, int] = {}  # Of the trees of one block, at their first root.

    def add_trees(self, nodes: Column) -> range:
        """The root vertices of trees that reach these nodes: one for each host link needed."""
        key = np.sort(nodes).tobytes()
        if key not in self._trees:
            host_links = np.flatnonzero(np.bincount(self._wiring.entries[nodes]))
            self._trees[key] = range(self._size, self._size + len(host_links))
            self._rows.append(self._grow(self._wiring.host_nodes[host_links], nodes))
            self.link_counts[self._size] = len(self._rows[-1])
            self._size += len(self._rows[-1])
        return self._trees[key]

    def vertices(self) -> Column:
        return np.concatenate(self._rows)

    def _grow(self, roots: Column, receivers: Column) -> Column:
        nodes, (parents, ports) = receivers, self._way_back
        reached = np.zeros(self._topology.count, bool)
        reached[roots] = True
        while len(nodes := nodes[~reached[nodes]]):
            reached[nodes] = True
            nodes = parents[nodes]
        reached[roots] = False
        others = np.flatnonzero(reached)
        others = others[np.argsort(parents[others], kind="stable")]  # Siblings come together.
        members = np.concatenate([roots, others])
        first = self._size + len(roots) + np.searchsorted(parents[others], members)
        end = self._size + len(roots) + np.searchsorted(parents[others], members, side="right")
        takes = np.isin(members, receivers, kind="table")
        return np.stack([ports[members], first, end, members, takes], axis=1)

    @cached_property
    def _way_back(self) -> tuple[Column, Column]:
        """Each node's parent, and the parent's port to it. Paths go along x first, as routes do."""
        nodes, entries = np.arange(self._topology.count), self._wiring.entries
        if self._wiring.avoids_damage:
            depths, links = self._wiring.damage.from_host[0], self._wiring.damage.sound_neighbours
        else:
            depths = self._topology.distance(self._wiring.host_nodes[entries], nodes)
            links = self._topology.neighbours(nodes)
        parents, ports = np.zeros_like(nodes), entries.copy()
        for port, reached in enumerate(links.T):
            there = reached % len(nodes)
            outward = (depths[there] == depths + 1) & (entries[there] == entries)
            outward &= (reached != NO_LINK) & (depths >= 0)
            parents[reached[outward]], ports[reached[outward]] = nodes[outward], port
        return parents, ports
