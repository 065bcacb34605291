"""The settings that describe a machine, with their limits, and the times that follow from them."""

from fractions import Fraction
from math import ceil
from typing import Annotated, Literal

from msgspec import Meta, Struct

from .topology import Topology, parse_topology

# Six decimals of a rate are kept, so that all times are exact in 128-bit integers.
Rate = Annotated[float, Meta(ge=1e-6, le=1e9)]
Cycles = Annotated[int, Meta(ge=0, le=10**9)]


def _period_ps(per_microsecond: float) -> Fraction:
    return Fraction(10**12, round(Fraction(str(per_microsecond)) * 10**6))


class _Table(Struct, frozen=True, forbid_unknown_fields=True):
    pass


class NodeSettings(_Table, frozen=True):
    clock_mhz: Rate
    memory_kib: Annotated[int, Meta(ge=1, le=2**30)]
    message_cycles: Cycles

    @property
    def cycle_ps(self) -> Fraction:
        return _period_ps(self.clock_mhz)

    @property
    def memory_bytes(self) -> int:
        return self.memory_kib * 1024


class LinkSettings(_Table, frozen=True):
    bandwidth_mb_s: Rate
    latency_ns: Annotated[float, Meta(gt=0, le=1e12)]
    packet_bytes: Annotated[int, Meta(ge=1, le=2**30)]
    header_bytes: Annotated[int, Meta(ge=0, le=2**20)]
    switching: Literal["store-and-forward", "cut-through"]
    channels: Literal["buffered", "rendezvous"]

    @property
    def byte_ps(self) -> Fraction:
        return _period_ps(self.bandwidth_mb_s)

    @property
    def latency_ps(self) -> int:
        return ceil(Fraction(str(self.latency_ns)) * 1000)

    @property
    def lookahead_ps(self) -> int:
        """The least time in which one node can affect another."""
        return self.latency_ps + ceil(self.header_bytes * self.byte_ps)


class CoprocessorSettings(_Table, frozen=True):
    clock_mhz: Rate
    lanes: Annotated[int, Meta(ge=1, le=2**30)]
    startup_cycles: Cycles
    format: Literal["float32", "int16", "int8"]

    @property
    def cycle_ps(self) -> Fraction:
        return _period_ps(self.clock_mhz)


class HostSettings(_Table, frozen=True):
    node: Annotated[int, Meta(ge=0)]
    preloaded: bool


class Settings(_Table, frozen=True):
    """A whole machine, laid out as a machine file is."""

    topology: str
    node: NodeSettings
    link: LinkSettings
    coprocessor: CoprocessorSettings
    host: HostSettings

    @property
    def fabric(self) -> Topology:
        return parse_topology(self.topology)
