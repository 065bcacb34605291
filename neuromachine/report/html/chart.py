"""Line and scatter charts, as SVG."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import cycle, groupby
from typing import Literal

from .markup import Content, Markup, tag
from .scales import Axis, Scale, Value

__all__ = ["COLOURS", "Axis", "Series", "chart", "drawing", "legend", "points"]

# The first six are from Okabe and Ito's palette, which the colour-blind can tell apart.
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9", "#5d3a9b", "#555555")
_LEFT, _RIGHT, _TOP, _BOTTOM = 84, 28, 12, 44
_LETTER_WIDTH = 6.5


@dataclass(frozen=True)
class Series:
    """Points, in the order in which a line joins them. `None` or NaN leaves a gap.

    `low` and `high` bound a band around `y`. `notes` name the points for the pointer.
    A series without a name is left out of the legend.
    """

    name: str
    x: Sequence[Value]
    y: Sequence[float | None]
    low: Sequence[float | None] = ()
    high: Sequence[float | None] = ()
    style: Literal["line and points", "line", "dashed", "points", "area"] = "line and points"
    notes: Sequence[str] = ()
    colour: str | None = None


def chart(
    series: Sequence[Series], x: Axis, y: Axis, *, width: int = 560, height: int = 340
) -> Markup:
    """A chart with its legend. It shrinks to fit a narrow window."""
    heights = [value for each in series for value in (*each.y, *each.low, *each.high)]
    across = Scale(x, [value for each in series for value in each.x], _LEFT, width - _RIGHT)
    plot = _Plot(x, y, across, Scale(y, heights, height - _BOTTOM, _TOP))
    colours = [each.colour or spare for each, spare in zip(series, cycle(COLOURS))]
    marks = map(plot.draw, series, colours)
    named = {each.name: colour for each, colour in zip(series, colours, strict=True) if each.name}
    picture = drawing(
        f"{y.label} against {x.label}", width, height, plot.axes(width, height), marks
    )
    return tag("div", picture, legend(named), class_="chart", style=f"max-width:{width}px")


def drawing(label: str, width: float, height: float, *content: Content) -> Markup:
    """An SVG picture. `label` describes it to those who cannot see it."""
    box = f"0 0 {width:.0f} {height:.0f}"
    return tag("svg", content, viewBox=box, width=round(width), role="img", aria_label=label)


def legend(colours: Mapping[str, str]) -> Markup:
    keys = (tag("span", tag("i", style=f"background:{c}"), name) for name, c in colours.items())
    return tag("div", keys, class_="legend")


def points(pairs: Iterable[Sequence[float]]) -> str:
    return " ".join(f"{x:.1f},{y:.1f}" for x, y in pairs)


@dataclass(frozen=True)
class _Plot:
    x: Axis
    y: Axis
    across: Scale
    up: Scale

    def axes(self, width: int, height: int) -> Iterator[Markup]:
        right, bottom = width - _RIGHT, height - _BOTTOM
        for at, text in self.up.ticks:
            yield tag("line", x1=_LEFT, x2=right, y1=at, y2=at, class_="rule")
            yield tag("text", text, x=_LEFT - 6, y=at + 4, text_anchor="end")
        free = 0.0
        for at, text in self.across.ticks:
            yield tag("line", x1=at, x2=at, y1=_TOP, y2=bottom, class_="rule")
            if at - (half := len(text) * _LETTER_WIDTH / 2) >= free:
                yield tag("text", text, x=at, y=bottom + 16, text_anchor="middle")
                free = at + half + _LETTER_WIDTH
        yield tag("path", d=f"M{_LEFT} {_TOP}V{bottom}H{right}", class_="axis")
        yield tag("text", self.x.label, x=(_LEFT + right) / 2, y=height - 6, class_="label")
        turned = f"translate(12 {(_TOP + bottom) / 2}) rotate(-90)"
        yield tag("text", self.y.label, transform=turned, class_="label")

    def draw(self, series: Series, colour: str) -> Markup:
        held = [
            self.x.holds(x) and self.y.holds(y) for x, y in zip(series.x, series.y, strict=True)
        ]
        runs = [list(run) for kept, run in groupby(range(len(held)), held.__getitem__) if kept]
        marks = ((self._band(series, run), self._marks(series, run)) for run in runs)
        return tag("g", marks, fill=colour, stroke=colour, class_="series")

    def _at(self, series: Series, y: Sequence[float | None], run: list[int]) -> list[list[float]]:
        return [[self.across.place(series.x[n]), self.up.place(y[n])] for n in run]

    def _band(self, series: Series, run: list[int]) -> Iterator[Markup]:
        if not len(series.low):
            return
        run = [n for n in run if series.low[n] is not None and self.y.holds(series.high[n])]
        lows, highs = self._at(series, series.low, run), self._at(series, series.high, run)
        if series.style == "points" or len(run) == 1:
            for ends in zip(lows, highs, strict=True):
                yield tag("polyline", points=points(ends), class_="margin")
        elif run:
            yield tag("polygon", points=points(lows + highs[::-1]), class_="band")

    def _marks(self, series: Series, run: list[int]) -> Iterator[Markup]:
        places = self._at(series, series.y, run)
        if series.style == "area":
            feet = [[places[end][0], self.up.place(0)] for end in (-1, 0)]
            yield tag("polygon", points=points(places + feet), class_="band")
        if series.style != "points":
            dashes = "5 4" if series.style == "dashed" else None
            yield tag("polyline", points=points(places), stroke_dasharray=dashes)
        if "points" in series.style:
            for n, (across, up) in zip(run, places, strict=True):
                name = series.notes[n] if series.notes else series.name
                values = f"{self.x.spell(series.x[n])}, {self.y.spell(series.y[n])}"
                hint = tag("title", f"{name}: {values}" if name else values)
                yield tag("circle", hint, cx=across, cy=up, r=4)
