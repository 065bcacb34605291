"""The settings that describe a machine, with their limits, and the times that follow from them."""

from fractions import Fraction
from functools import cache
from math import ceil
from typing import Annotated, Literal

from msgspec import Meta, Struct

from neuromachine.errors import InputError

from .graph import PREFIX, parse_graph
from .topology import Topology, parse_grid

MAX_CHANNELS = 32

# Six decimals of a rate are kept, so that all times are exact in 128-bit integers.
Rate = Annotated[float, Meta(ge=1e-6, le=1e9)]
Cycles = Annotated[int, Meta(ge=0, le=10**9)]
Latency = Annotated[float, Meta(gt=0, le=1e12)]
Delay = Annotated[float, Meta(ge=0, le=1e12)]
Index = Annotated[int, Meta(ge=0)]
Coefficient = Annotated[float, Meta(ge=0, le=1e12)]


@cache
def parse_topology(text: str, directions: str = "both") -> Topology:
    """Read a description such as `torus:4x4` or `edges:0-1,1-2`."""
    if not text.lower().startswith(PREFIX):
        return parse_grid(text, directions != "both", networks=1 + (directions == "opposed"))
    if directions == "opposed":
        raise InputError("opposed networks need a torus; set link.directions to both or one-way")
    return parse_graph(text.lower(), directions == "one-way")


def _picoseconds(nanoseconds: float) -> int:
    return ceil(Fraction(str(nanoseconds)) * 1000)


def _period_ps(per_microsecond: float) -> Fraction:
    return Fraction(10**12, round(Fraction(str(per_microsecond)) * 10**6))


class _Table(Struct, frozen=True, forbid_unknown_fields=True):
    pass


class NodeSettings(_Table, frozen=True):
    clock_mhz: Rate
    memory_kib: Annotated[int, Meta(ge=1, le=2**30)]
    message_cycles: Cycles
    send_byte_cycles: Annotated[int, Meta(ge=0, le=1000)]
    memory_mb_s: Annotated[float, Meta(ge=0, le=1e9)]

    @property
    def cycle_ps(self) -> Fraction:
        return _period_ps(self.clock_mhz)

    @property
    def memory_bytes(self) -> int:
        return self.memory_kib * 1024

    @property
    def memory_byte_ps(self) -> Fraction:
        return _period_ps(max(self.memory_mb_s, 1e-6)) if self.memory_mb_s else Fraction(0)


class LinkOverride(_Table, frozen=True, omit_defaults=True):
    """Other figures for the links that match all of `source`, `target` and `dimension`."""

    source: Index | Literal["host"] | None = None
    target: Index | Literal["host"] | None = None
    dimension: Index | None = None
    bandwidth_mb_s: Rate | None = None
    latency_ns: Latency | None = None

    @property
    def byte_ps(self) -> Fraction | None:
        return _period_ps(self.bandwidth_mb_s) if self.bandwidth_mb_s else None

    @property
    def latency_ps(self) -> int | None:
        return _picoseconds(self.latency_ns) if self.latency_ns else None


class LinkSettings(_Table, frozen=True):
    bandwidth_mb_s: Rate
    latency_ns: Latency
    packet_bytes: Annotated[int, Meta(ge=1, le=2**30)]
    header_bytes: Annotated[int, Meta(ge=0, le=2**20)]
    switching: Literal["store-and-forward", "cut-through", "wormhole"]
    channels: Literal["buffered", "rendezvous"]
    routing: Literal["dimension-order", "adaptive", "valiant"]
    directions: Literal["both", "one-way", "opposed"]
    overrides: tuple[LinkOverride, ...]
    ports: Literal["all", "one"]
    injection_mb_s: Annotated[float, Meta(ge=0, le=1e9)]
    injection_setup_ns: Delay
    acknowledge: Literal["none", "overlapped", "after-byte"]
    turnaround_ns: Delay
    flit_bytes: Annotated[int, Meta(ge=1, le=4096)]
    virtual_channels: Annotated[int, Meta(ge=1, le=MAX_CHANNELS)]
    buffer_flits: Annotated[int, Meta(ge=1, le=4096)]
    router_cycles: Annotated[int, Meta(ge=1, le=256)]

    @property
    def byte_ps(self) -> Fraction:
        return _period_ps(self.bandwidth_mb_s)

    @property
    def latency_ps(self) -> int:
        return _picoseconds(self.latency_ns)

    @property
    def injection_byte_ps(self) -> Fraction:
        return _period_ps(max(self.injection_mb_s, 1e-6)) if self.injection_mb_s else Fraction(0)

    @property
    def injection_setup_ps(self) -> int:
        return _picoseconds(self.injection_setup_ns)

    @property
    def turnaround_ps(self) -> int:
        return _picoseconds(self.turnaround_ns)

    @property
    def is_plain(self) -> bool:
        """Whether all links are alike and only carry packets, along one route for each message."""
        return not (
            self.routing != "dimension-order"
            or self.switching == "wormhole"
            or self.directions == "opposed"
            or self.overrides
            or self.ports == "one"
            or self.injection_mb_s
            or self.injection_setup_ns
            or self.acknowledge != "none"
        )

    @property
    def flit_ps(self) -> int:
        """A flit's time on the wire, which is the cycle of a wormhole router."""
        return ceil(self.flit_bytes * self.byte_ps)

    @property
    def lookahead_ps(self) -> int:
        """The least time in which one node can affect another."""
        kinds: list[LinkSettings | LinkOverride] = [self, *self.overrides]
        latency_ps = _picoseconds(min(kind.latency_ns or self.latency_ns for kind in kinds))
        byte_ps = _period_ps(max(kind.bandwidth_mb_s or 0 for kind in kinds))
        if self.switching == "wormhole":
            return latency_ps + self.flit_ps
        return latency_ps + (ceil(self.header_bytes * byte_ps) if self.acknowledge == "none" else 0)


class CoprocessorSettings(_Table, frozen=True):
    clock_mhz: Rate
    lanes: Annotated[int, Meta(ge=1, le=2**30)]
    startup_cycles: Cycles
    format: Literal["float32", "int16", "int8"]
    batch: Annotated[int, Meta(ge=1, le=2**16)]
    kind: Literal["lanes", "systolic", "bit-serial", "analog", "none"]
    input_bits: Annotated[int, Meta(ge=1, le=64)]
    weight_bits: Annotated[int, Meta(ge=1, le=64)]
    fused: bool
    packed: bool
    rows: Annotated[int, Meta(ge=1, le=2**20)]
    columns: Annotated[int, Meta(ge=1, le=2**20)]
    double_buffered: bool
    settling_ns: Annotated[float, Meta(gt=0, le=1e9)]
    write_ns: Annotated[float, Meta(ge=0, le=1e9)]
    converter_bits: Annotated[int, Meta(ge=2, le=32)]
    noise: Annotated[float, Meta(ge=0, le=1)]

    @property
    def cycle_ps(self) -> Fraction:
        return _period_ps(self.clock_mhz)


class HostSettings(_Table, frozen=True):
    node: Index
    other_nodes: tuple[Index, ...] | Literal["all"]
    preloaded: bool


class CostSettings(_Table, frozen=True):
    """The coefficients of energy and price. Where all of either are 0, it is unknown."""

    cycle_pj: Coefficient = 0.0
    mac_pj: Coefficient = 0.0
    link_byte_pj: Coefficient = 0.0
    node_mw: Coefficient = 0.0
    processor_price: Coefficient = 0.0
    lane_price: Coefficient = 0.0
    one_bit_lane_price: Coefficient = 0.0
    cell_price: Coefficient = 0.0
    mib_price: Coefficient = 0.0
    link_gb_s_price: Coefficient = 0.0
    priced_at_mhz: Rate = 100.0
    speed_exponent: Annotated[float, Meta(ge=0, le=8)] = 2.0

    @property
    def has_energy(self) -> bool:
        return self._has("_pj", "_mw")

    @property
    def has_price(self) -> bool:
        return self._has("_price")

    def _has(self, *units: str) -> bool:
        return any(getattr(self, key) for key in self.__struct_fields__ if key.endswith(units))


class Settings(_Table, frozen=True):
    """A whole machine, laid out as a machine file is."""

    topology: str
    node: NodeSettings
    link: LinkSettings
    coprocessor: CoprocessorSettings
    host: HostSettings
    faults: tuple[str, ...] = ()
    cost: CostSettings = CostSettings()

    @property
    def fabric(self) -> Topology:
        return parse_topology(self.topology, self.link.directions)

    @property
    def host_nodes(self) -> list[int]:
        """The nodes to which the host is linked."""
        others = self.host.other_nodes
        listed = range(self.fabric.count) if others == "all" else others
        return list(dict.fromkeys([self.host.node, *listed]))
