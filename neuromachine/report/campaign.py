"""What a fault campaign found, and its forms: a summary, JSON, CSV and a page."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from msgspec import Struct, structs

from neuromachine.files.spreadsheet import csv_text
from neuromachine.machine import Settings
from neuromachine.version import VERSION

from .document import document
from .summary import title
from .text import counted, duration, entry, paragraphs, percent, table

MOST_RANKED = 5
_BAR_WIDTH = 24
_NOUNS = {
    "neuron": "neurons stuck at {:g}",
    "input": "inputs stuck at {:g}",
    "lane": "dead lanes",
    "node": "silent nodes",
    "bit": "flipped bits",
}


class Point(Struct, frozen=True):
    """The mean accuracy with so many faults, and its 95% interval, of no width if `exact`."""

    faults: int
    trials: int
    exact: bool
    accuracy: float
    low: float
    high: float
    worst: float
    failed: int


class Loss(Struct, frozen=True):
    fault: str
    accuracy: float
    accuracy_lost: float
    failed: bool


class LinkLoss(Struct, frozen=True):
    """If the run `failed` without the link, it has no times."""

    fault: str
    time_lost_ps: int | None
    solve_lost_ps: int | None
    failed: bool


class Listing(NamedTuple):
    """A table in words, for the terminal or a page."""

    heading: str
    titles: Sequence[str]
    rows: list[list[str]]


class Campaign(Struct, frozen=True, kw_only=True):
    """The curve starts with no faults. Rankings start with the part whose loss is the worst."""

    machine: Settings
    seed: int
    request: dict[str, Any]
    samples: int
    sites: int
    runs: int
    layers: list[str]
    curve: list[Point]
    neurons: list[Loss]
    nodes: list[Loss]
    links: list[LinkLoss]
    wall_s: float

    @property
    def title(self) -> str:
        return f"Faults in {title(self.machine, self.request)}"

    @property
    def noun(self) -> str:
        return _NOUNS[self.request["kind"]].format(self.request["stuck_at"])

    @property
    def facts(self) -> dict[str, str]:
        facts = {
            "Faults": f"{self.noun}, among {self.sites:,}",
            "Runs": f"{self.runs:,}, each of {counted(self.samples, 'sample')}",
        }
        if failed := sum(point.failed for point in self.curve):
            facts["Failed"] = f"{counted(failed, 'trial')} did not finish, and count as 0%"
        return facts

    def curve_listing(self) -> Listing:
        titles = ["Faults", "Trials", "Accuracy", "95% interval", "Worst"]
        return Listing(f"Accuracy with {self.noun}", titles, list(map(_point_cells, self.curve)))

    def rankings(self, most: int) -> Iterator[Listing]:
        if self.neurons:
            rows = [[self._with_layer(n.fault), *_loss_cells(n)] for n in self.neurons[:most]]
            yield Listing("Neurons by accuracy lost", ["Fault", "Accuracy", "Lost"], rows)
        if self.nodes:
            rows = [[node.fault, *_loss_cells(node)] for node in self.nodes[:most]]
            yield Listing("Nodes by accuracy lost", ["Fault", "Accuracy", "Lost"], rows)
        if self.links:
            rows = list(map(_link_cells, self.links[:most]))
            yield Listing("Links by time lost", ["Fault", "In all", "In solving"], rows)

    def summary(self) -> str:
        heading, *rows = table(*self.curve_listing()[1:])
        drawn = [f"{row}  {_bar(point)}" for row, point in zip(rows, self.curve, strict=True)]
        return paragraphs(
            [self.title],
            [line for label, text in self.facts.items() for line in entry(label, text)],
            [f"{heading}  0%{'100%':>{_BAR_WIDTH - 2}}", *drawn],
            *([name, *table(titles, rows)] for name, titles, rows in self.rankings(MOST_RANKED)),
        )

    def to_json(self) -> str:
        fields = structs.asdict(self)
        simulator = {"version": VERSION, "wall_s": fields.pop("wall_s")}
        return document(**fields, simulator=simulator)

    def to_csv(self) -> str:
        """The curve and the rankings, one below the other. The first column says which is which."""
        kinds = (Point, Loss, LinkLoss)
        columns = dict.fromkeys(
            ["table", "fault", *(n for k in kinds for n in k.__struct_fields__)]
        )
        rows = (
            {"table": name, **structs.asdict(row), "failed": int(row.failed)}
            for name in ("curve", "neurons", "nodes", "links")
            for row in getattr(self, name)
        )
        return csv_text([columns, *(map(row.get, columns) for row in rows)])

    def to_html(self) -> str:
        from .html.campaign import campaign_page

        return campaign_page(self)

    def _with_layer(self, spec: str) -> str:
        return f"{spec} ({self.layers[int(spec.split(':')[1]) - 1]})"


def _point_cells(point: Point) -> list[str]:
    span = "exact" if point.exact else f"{percent(point.low)} to {percent(point.high)}"
    counts = f"{point.faults:,}", f"{point.trials:,}"
    return [*counts, percent(point.accuracy), span, percent(point.worst)]


def _loss_cells(loss: Loss) -> list[str]:
    return ["fails" if loss.failed else percent(loss.accuracy), percent(loss.accuracy_lost)]


def _link_cells(loss: LinkLoss) -> list[str]:
    times = loss.time_lost_ps, loss.solve_lost_ps
    return [loss.fault, *("fails" if each is None else duration(each) for each in times)]


def _bar(point: Point) -> str:
    """Solid up to the interval, and shaded within it, darker below the mean."""
    low, mean, high = (round(x * _BAR_WIDTH) for x in (point.low, point.accuracy, point.high))
    return ("█" * low).ljust(mean, "▓").ljust(high, "░").ljust(_BAR_WIDTH, "·")
