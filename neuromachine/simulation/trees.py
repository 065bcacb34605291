"""The spanning trees that shared blocks go down."""

from functools import cached_property

import numpy as np

from neuromachine.machine import Topology
from neuromachine.machine.topology import NO_LINK

from .result import Column


class Forest:
    """Trees of shortest paths from one root. A vertex is (port, first child, end of children)."""

    def __init__(self, topology: Topology, root: int) -> None:
        self._topology, self._root = topology, root
        self._trees: dict[bytes, int] = {}
        self._rows = [np.zeros((1, 3), np.int64)]  # So that the table is never empty.
        self._size = 1

    def add_tree(self, nodes: Column) -> int:
        """The root vertex of a tree that reaches these nodes."""
        key = np.sort(nodes).tobytes()
        if key not in self._trees:
            self._trees[key] = self._size
            self._rows.append(self._grow(nodes))
            self._size += len(self._rows[-1])
        return self._trees[key]

    def vertices(self) -> Column:
        return np.concatenate(self._rows)

    def _grow(self, nodes: Column) -> Column:
        parents, ports = self._way_back
        reached = np.zeros(self._topology.count, bool)
        reached[self._root] = True
        while len(nodes := nodes[~reached[nodes]]):
            reached[nodes] = True
            nodes = parents[nodes]
        reached[self._root] = False
        others = np.flatnonzero(reached)
        others = others[np.argsort(parents[others], kind="stable")]  # Siblings come together.
        members = np.concatenate([[self._root], others])
        first = self._size + 1 + np.searchsorted(parents[others], members)
        end = self._size + 1 + np.searchsorted(parents[others], members, side="right")
        return np.stack([ports[members], first, end], axis=1)

    @cached_property
    def _way_back(self) -> tuple[Column, Column]:
        """Each node's parent, and the parent's port to it. Paths go along x first, as routes do."""
        nodes = np.arange(self._topology.count)
        depths = self._topology.distance(np.array(self._root), nodes)
        parents, ports = np.full((2, len(nodes)), 0)
        for port, reached in enumerate(self._topology.neighbours(nodes).T):
            outward = (reached != NO_LINK) & (depths[reached % len(nodes)] > depths)
            parents[reached[outward]], ports[reached[outward]] = nodes[outward], port
        return parents, ports
