"""A rank's table of links: the host's, down and up in turn, and then each node's."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from neuromachine.isa.table import HOST
from neuromachine.machine import Settings
from neuromachine.machine.damage import Damage
from neuromachine.machine.fabric_faults import LinkErrors
from neuromachine.machine.faults import faults_of
from neuromachine.machine.settings import LinkOverride

from .result import Column


class Wiring:
    """`targets` has the far end of each link, or `NO_LINK` where a node lacks a port's."""

    def __init__(self, settings: Settings, nodes: Column) -> None:
        self._settings, self.nodes = settings, nodes
        self.host_nodes: Column = np.array(settings.host_nodes)
        self.host_link_count = 2 * len(self.host_nodes)
        neighbours = settings.fabric.neighbours(nodes)
        ends = np.stack([self.host_nodes, np.full_like(self.host_nodes, HOST)], axis=1)
        self.targets: Column = np.concatenate([ends.ravel(), neighbours.ravel()])
        self.neighbours: Column = self.targets[self.host_link_count :].reshape(neighbours.shape)
        self.damage, self.errors = Damage(settings), faults_of(settings, LinkErrors)
        # Trees keep to the first of two opposed networks, and detours take them round its faults.
        self.avoids_damage = bool(self.damage) and settings.fabric.networks == 1

    @cached_property
    def sources(self) -> Column:
        ends = np.stack([np.full_like(self.host_nodes, HOST), self.host_nodes], axis=1)
        return np.concatenate([ends.ravel(), self.nodes.repeat(self.neighbours.shape[1])])

    @cached_property
    def error_rates(self) -> NDArray[np.float64]:
        """The share of packets that each link spoils. Of two faults of a link, the later wins."""
        rates = np.zeros(len(self.targets))
        for fault in self.errors:
            if fault.one is None:
                rates[self.host_link_count :] = fault.rate
                continue
            for source, target in ((fault.one, fault.other), (fault.other, fault.one)):
                links = self._leaving(source)
                rates[links[self.targets[links] == target]] = fault.rate
        return rates

    @cached_property
    def entries(self) -> Column:
        """For every node of the machine, the number of the host link by which it is reached."""
        if self.avoids_damage:
            return self.damage.from_host[1]
        return self._nearest_host_links(towards_host=False)

    @cached_property
    def exits(self) -> Column:
        """For every node of the machine, the number of the host link to which it sends."""
        return self._nearest_host_links(towards_host=True)

    def overridden(self) -> Iterator[tuple[Column, LinkOverride]]:
        """Each of `link.overrides`, with the links here that it names."""
        for override in self._settings.link.overrides:
            links = self._leaving(override.source)
            if override.target is not None:
                target = HOST if override.target == "host" else override.target
                links = links[self.targets[links] == target]
            if override.dimension is not None:
                axes = np.array([axis for axis, _ in self._settings.fabric.ports])
                links = links[links >= self.host_link_count]
                ports = (links - self.host_link_count) % len(axes)
                links = links[axes[ports] == override.dimension]
            yield links, override

    def _leaving(self, source: int | str | None) -> Column:
        if source is None:
            return np.arange(len(self.targets))
        if source == "host":
            return np.arange(0, self.host_link_count, 2)
        degree = self.neighbours.shape[1]
        firsts = self.host_link_count + degree * np.flatnonzero(self.nodes == source)
        up = 2 * np.flatnonzero(self.host_nodes == source) + 1
        return np.concatenate([up, (firsts[:, None] + np.arange(degree)).ravel()])

    def _nearest_host_links(self, towards_host: bool) -> Column:
        """Of equally near links, the first listed wins."""
        topology = self._settings.fabric
        nearest = np.zeros(topology.count, np.int64)
        nearest[self.host_nodes] = np.arange(len(self.host_nodes))
        if 1 < len(self.host_nodes) < topology.count:
            nodes, fewest = np.arange(topology.count), np.full(topology.count, topology.count)
            for number, linked in enumerate(self.host_nodes):
                ends = (nodes, linked) if towards_host else (linked, nodes)
                hops = topology.distance(*ends)
                nearest[hops < fewest] = number
                fewest = np.minimum(hops, fewest)
        return nearest
