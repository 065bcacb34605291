"""What a run measured. All of it but `simulator` is the same for any number of ranks."""

from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from neuromachine.isa.image import Array
from neuromachine.machine import Settings

if TYPE_CHECKING:
    from pandas import DataFrame  # type: ignore[import-untyped]

    from neuromachine.report.verdict import Verdict

Column: TypeAlias = NDArray[np.int64]
Method: TypeAlias = Literal["windows", "dataflow"]


class Phases(Struct, frozen=True):
    load_ps: int
    solve_ps: int


class Exchange(Struct, frozen=True):
    """Hops and wire bytes count every link crossed, with headers and acknowledgements."""

    messages: int
    payload_bytes: int
    packet_hops: int
    wire_bytes: int


class Links(Struct, frozen=True):
    """Directed links, by source and then target. Host traffic is included.

    `load_busy_ps` is the part of `busy_ps` that went to loading. Older stored results lack it.
    """

    source: Column
    target: Column
    packets: Column
    bytes: Column
    busy_ps: Column
    load_busy_ps: Column | None = None


class Nodes(Struct, frozen=True):
    """One row for each node. The four times add up to the run's."""

    compute_ps: Column
    control_ps: Column
    wait_ps: Column
    idle_ps: Column
    macs: Column
    peak_memory_bytes: Column


class Layer(Struct, frozen=True):
    """One layer's work, summed over nodes.

    `transfer_ps` is the processors' time in message instructions, and `lane_use` is the share of
    the coprocessor's peak that the layer reached during `compute_ps`.
    """

    name: str
    compute_ps: int
    transfer_ps: int
    wait_ps: int
    macs: int
    lane_use: float
    overflows: int
    traffic: Exchange


class Throughput(Struct, frozen=True):
    """Rates are over the solve phase.

    `latency_ps` runs from the start of solving until the host has all outputs of the first
    sample. `steady_samples_per_s` leaves that first wait out, and is `None` if all samples
    finish together. Both are `None` for a program without outputs.
    """

    macs: int
    macs_per_s: float
    samples: int
    samples_per_s: float
    latency_ps: int | None
    steady_samples_per_s: float | None


class Energy(Struct, frozen=True):
    """Of the whole run, loading included. The four parts add up to the total."""

    total_j: float
    processors_j: float
    coprocessors_j: float
    links_j: float
    static_j: float


class Price(Struct, frozen=True):
    """Of the machine, in the unit of its coefficients. The four parts add up to the total."""

    total: float
    processors: float
    coprocessors: float
    memory: float
    links: float


class Matrix(Struct, frozen=True):
    """Payload between nodes, in rows by source. A row or column is `group` consecutive nodes."""

    group: int
    payload_bytes: Column


class Timeline(Struct, frozen=True):
    """The payload that left its source in each stretch of `bin_ps`, from the start of solving.

    Loading is left out. It is a steady stream from the host, which would take most of the bins.
    """

    bin_ps: int
    traffic_bytes: Column
    io_bytes: Column


class Activity(Struct, frozen=True):
    """Where and when the traffic went, in at most 64 groups of nodes and 256 bins of time."""

    matrix: Matrix
    timeline: Timeline


class Parallel(Struct, frozen=True):
    """How several ranks shared the event loop. Events are messages and packet hops.

    `waiting_s` is a rank's mean. `one_rank_estimate_s` is the sum of the ranks' working times: an
    estimate of `simulate_s` on one rank. `slower` says that the ranks took longer than that.
    """

    method: Method
    cut_links: int
    windows: int
    events_per_window: float
    exchanged_bytes: int
    waiting_s: float
    one_rank_estimate_s: float
    slower: bool


class PathLayer(Struct, frozen=True):
    """A layer's time on the critical path. `link_ps` is that of its messages."""

    name: str
    compute_ps: int
    control_ps: int
    sleep_ps: int
    link_ps: int

    @property
    def time_ps(self) -> int:
        return self.compute_ps + self.control_ps + self.sleep_ps + self.link_ps


class PathLink(Struct, frozen=True):
    """A link's time on the critical path: three parts of solving, and all of loading."""

    source: int
    target: int
    wire_ps: int
    latency_ps: int
    stall_ps: int
    load_ps: int

    @property
    def solve_ps(self) -> int:
        return self.wire_ps + self.latency_ps + self.stall_ps


class CriticalPath(Struct, frozen=True):
    """The chain of waits that sets the run's time. The longest shares come first."""

    length_ps: int
    layers: list[PathLayer]
    links: list[PathLink]


class Simulator(Struct, frozen=True):
    """The cost of simulating. `simulate_s` is the event loop alone."""

    version: str
    ranks: int
    wall_s: float
    simulate_s: float
    peak_rss_mb: float
    parallel: Parallel | None = None


class Result(Struct, frozen=True, eq=False):
    """A finished run.

    `result` holds the program's own figures, `inputs` the arrays that the host fed, and `returns`
    what each Python node returned (it is empty if there were none). `overflows` counts elements
    that the coprocessors saturated. `delivered_ps` has a replay's delivery times, row by row.
    `request` names the program, its parameters and the options, so that the run can be repeated.
    `links` are those between nodes. In `host_links`, the host is node -1.
    """

    machine: Settings
    seed: int
    timing_only: bool
    result: dict[str, Any]
    inputs: dict[str, Array]
    outputs: dict[str, Array]
    returns: list[Any]
    time_ps: int
    phases: Phases
    traffic: Exchange
    io: Exchange
    links: Links
    nodes: Nodes
    layers: list[Layer]
    throughput: Throughput
    overflows: int
    simulator: Simulator
    delivered_ps: Column | None = None
    request: dict[str, Any] = {}
    activity: Activity | None = None
    critical_path: CriticalPath | None = None
    energy: Energy | None = None
    price: Price | None = None
    host_links: Links | None = None
    retransmissions: int = 0

    @property
    def has_curve(self) -> bool:
        """Whether `result` holds a latency-load curve."""
        return "pattern" in self.request and "curve" in self.result

    # Reports are a later stage, so they are imported only when one is asked for.

    @property
    def verdict(self) -> "Verdict":
        """What bounds the run, how near that is to its limit, and what to try."""
        from neuromachine.report.verdict import judge

        return judge(self)

    def table(self, name: str) -> "DataFrame":
        """For pandas: `nodes`, `links`, `host_links`, `layers`, `matrix`, `timeline` or `curve`."""
        from neuromachine.report.frames import frame

        return frame(self, name)

    def _repr_html_(self) -> str:
        from neuromachine.report.page import notebook_cell

        return notebook_cell(self)
