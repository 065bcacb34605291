"""How much of the time each part of the machine worked. No run is shorter than its busiest part."""

from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from neuromachine.ext.coprocessor import Unit
from neuromachine.isa.table import HOST
from neuromachine.machine import Settings
from neuromachine.machine.fabric_faults import DeadNode
from neuromachine.machine.faults import Kind, faults_of
from neuromachine.machine.settings import LinkSettings
from neuromachine.simulation.result import Column, Links, Result

Shares: TypeAlias = NDArray[np.float64]


@dataclass(frozen=True)
class Usage:
    """Shares of the solve phase or, if a stored result does not tell that apart, of the run."""

    result: Result

    @cached_property
    def skipped_ps(self) -> int:
        return 0 if self.result.links.load_busy_ps is None else self.result.phases.load_ps

    @property
    def span_ps(self) -> int:
        return self.result.time_ps - self.skipped_ps

    @property
    def period(self) -> str:
        return "solving" if self.skipped_ps else "the run"

    def of(self, times_ps: Column) -> Shares:
        return times_ps / max(self.span_ps, 1)

    @cached_property
    def nodes(self) -> Shares:
        return self.of(self.result.nodes.compute_ps + self.result.nodes.control_ps)

    @cached_property
    def dead(self) -> Column:
        return np.array([fault.node for fault in self.struck(DeadNode)], np.int64)

    def mean(self, shares: Shares) -> float:
        """Over the nodes that lived, since a dead one is no sign of imbalance."""
        living = np.delete(shares, self.dead)
        return float(living.mean()) if len(living) else 0.0

    def struck(self, kind: type[Kind]) -> list[Kind]:
        """The faults of a kind that came before the run had ended."""
        faults = faults_of(self.result.machine, kind)
        return [fault for fault in faults if fault.time_ps <= self.result.time_ps]

    @cached_property
    def links(self) -> Shares:
        return self._of_links(self.result.links)

    @cached_property
    def host_links(self) -> Shares:
        if self.result.host_links is not None:
            return self._of_links(self.result.host_links)
        # An older result has the sum over them: the bytes that crossed no link between nodes.
        result, settings = self.result, self.result.machine
        sent = result.io.wire_bytes + result.traffic.wire_bytes - sum(result.links.bytes.tolist())
        busy_ps = float(sent * settings.link.byte_ps / len(settings.host_nodes))
        return np.clip(self.of(np.array([busy_ps])), 0, 1)

    @property
    def feeding_and_collecting(self) -> tuple[float, float]:
        """The shares of the busiest link from the host, which come first, and of that to it."""
        down, up = np.array_split(self.host_links, 2)
        return float(down.max()), float(up.max(initial=0))

    @property
    def io_share(self) -> float:
        """How much of the host's traffic is not loading, by the bytes on its links."""
        if (links := self.result.host_links) is None:
            return 1.0
        return float(solving_bytes(links).sum() / max(links.bytes.sum(), 1))

    @cached_property
    def interface(self) -> float:
        """The mean over nodes, where their sending is limited apart from their links."""
        link, sent = self.result.machine.link, self.result.traffic
        byte_ps = max(link.injection_byte_ps, link.byte_ps * (link.ports == "one"))
        payload_bytes = min(sent.payload_bytes, sent.wire_bytes)  # Some may never leave the node.
        packets = min(max(sent.messages, payload_bytes / link.packet_bytes), sent.packet_hops)
        busy_ps = (payload_bytes + packets * link.header_bytes) * byte_ps
        busy_ps += packets * link.injection_setup_ps
        senders = np.count_nonzero(self.nodes) or len(self.nodes)
        return min(float(busy_ps / senders / max(self.span_ps, 1)), 1)

    def _of_links(self, links: Links) -> Shares:
        busy_ps = links.busy_ps - (0 if links.load_busy_ps is None else links.load_busy_ps)
        return np.minimum(self.of(busy_ps) * _handshake_factor(self.result.machine.link), 1)


def link_title(source: int, target: int) -> str:
    return " → ".join("host" if end == HOST else str(end) for end in (source, target))


def link_name(links: Links, row: int) -> str:
    return link_title(links.source[row], links.target[row])


def solving_bytes(links: Links) -> NDArray[np.float64]:
    """Each link's bytes, less those of loading where the result tells them apart."""
    loading = 0 if links.load_busy_ps is None else links.load_busy_ps
    return np.array(links.bytes * (1 - loading / np.maximum(links.busy_ps, 1))).round()


def peak_macs_per_s(settings: Settings) -> float:
    """Of one node."""
    unit = Unit(settings)
    return float(unit.peak_macs / unit.cycle_ps) * 1e12


def _handshake_factor(link: LinkSettings) -> float:
    """A link that waits for each byte's acknowledgement is taken for longer than it is busy."""
    answer = 2 / 11 + float(2 * (link.latency_ps + link.turnaround_ps) / link.byte_ps)
    return {"none": 1, "overlapped": max(1, answer), "after-byte": 1 + answer}[link.acknowledge]
