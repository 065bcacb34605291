"""What a sweep found: a row for each point, and the columns that a run's result gives it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import msgspec

from neuromachine.files.journal import Cell, Row
from neuromachine.simulation.result import Result

from .document import FORMAT
from .figures import shown
from .text import amount, duration, energy, number, percent, size

STATUS, REASON, PARETO, BOUND, WALL = "status", "reason", "pareto", "bound_by", "wall_s"
OK = "ok"
FIGURE = "result."  # Before the name of one of the program's own figures.


@dataclass(frozen=True)
class Measure:
    label: str
    of: Callable[[Result], float | None]
    spell: Callable[[Any], str] = number


def _per_price(result: Result) -> float | None:
    price = result.price.total if result.price else 0
    return result.throughput.macs_per_s / price if price else None


def _compute_share(result: Result) -> float | None:
    solve_ps = result.phases.solve_ps
    return float(result.nodes.compute_ps.mean() / solve_ps) if solve_ps else None


def _busiest_link(result: Result) -> float | None:
    return int(result.links.busy_ps.max(initial=0)) / result.time_ps if result.time_ps else None


MEASURES = {
    "nodes": Measure("Nodes", lambda r: r.machine.fabric.count),
    "time_ps": Measure("Time", lambda r: r.time_ps, duration),
    "load_ps": Measure("Load", lambda r: r.phases.load_ps, duration),
    "solve_ps": Measure("Solve", lambda r: r.phases.solve_ps, duration),
    "latency_ps": Measure("Latency", lambda r: r.throughput.latency_ps, duration),
    "samples_per_s": Measure("Samples/s", lambda r: r.throughput.samples_per_s),
    "steady_samples_per_s": Measure("Steady/s", lambda r: r.throughput.steady_samples_per_s),
    "macs": Measure("MACs", lambda r: r.throughput.macs, amount),
    "macs_per_s": Measure("MAC/s", lambda r: r.throughput.macs_per_s, amount),
    "energy_j": Measure("Energy", lambda r: r.energy.total_j if r.energy else None, energy),
    "price": Measure("Price", lambda r: r.price.total if r.price else None),
    "macs_per_s_per_price": Measure("MAC/s per price", _per_price, amount),
    "compute_share": Measure("Computing", _compute_share, percent),
    "busiest_link_share": Measure("Busiest link", _busiest_link, percent),
    "messages": Measure("Messages", lambda r: r.traffic.messages),
    "payload_bytes": Measure("Exchange", lambda r: r.traffic.payload_bytes, size),
    "packet_hops": Measure("Packet hops", lambda r: r.traffic.packet_hops),
    "wire_bytes": Measure("On the wires", lambda r: r.traffic.wire_bytes, size),
    "peak_memory_bytes": Measure("Memory", lambda r: r.nodes.peak_memory_bytes.max(), size),
    "overflows": Measure("Overflows", lambda r: None if r.timing_only else r.overflows),
}


@dataclass(frozen=True)
class Sweep:
    """A finished sweep. Every row has the same columns, which are those of the CSV file.

    `varied` names the columns that make the grid. `objectives` says of each of its columns whether
    the Pareto front seeks its `"min"` or its `"max"`. `resumed` rows were taken from the file.
    """

    program: str
    varied: list[str]
    objectives: dict[str, str]
    rows: list[Row]
    resumed: int

    @property
    def ran(self) -> list[Row]:
        """The rows of the points that ran to their end."""
        return [row for row in self.rows if row[STATUS] == OK]

    @property
    def front(self) -> list[Row]:
        """The rows that no other beats in one objective without losing in another."""
        return [row for row in self.rows if row[PARETO]]

    def to_json(self) -> str:
        fields = {"program": self.program, "varied": self.varied, "objectives": self.objectives}
        document = {"format": FORMAT, "request": {"command": "sweep", **fields}, "rows": self.rows}
        return msgspec.json.encode(document).decode() + "\n"


def label(column: str) -> str:
    if column in MEASURES:
        return MEASURES[column].label
    return "Bound by" if column == BOUND else column.removeprefix(FIGURE)


def spelled(column: str, value: Cell) -> str:
    """A measure or a figure with its unit, or a setting as it is typed."""
    if value is None:
        return ""
    if column in MEASURES:
        return MEASURES[column].spell(value)
    if column.startswith(FIGURE):
        return shown(value, column)
    if isinstance(value, str):
        return value
    return str(value).lower().removesuffix(".0")
