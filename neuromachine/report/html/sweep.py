"""The page of a sweep: its Pareto front, how each key bears on the objectives, and all points."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from typing import Any

from neuromachine.files.journal import Cell, Row

from ..sweep import MEASURES, OK, PARETO, REASON, STATUS, WALL, Sweep, label, spelled
from ..sweep_summary import cost_notes, front_sentence, heading, point_name, shown_columns
from ..text import counted
from .chart import COLOURS, Axis, Series, chart
from .markup import Content, facts, figure, page, section, table, tag

MOST_ROWS = 2000
_USUAL = (
    *("solve_ps", "time_ps", "samples_per_s", "macs_per_s", "energy_j", "price"),
    *("compute_share", "payload_bytes", "result.accuracy"),
)
_LOG_FROM = 10  # The ratio of an axis's ends.
_FRONT = "#000000"


def sweep_page(sweep: Sweep) -> str:
    ran = sweep.ran
    return page(
        heading(sweep),
        [_front(sweep, ran), _effects(sweep, ran)] if sweep.front else None,
        _all_points(sweep, ran),
        _failures(sweep),
        section("The same at every point", tag("details", tag("summary", "Show"), _shared(sweep))),
    )


def _front(sweep: Sweep, ran: list[Row]) -> Content:
    """The first objective against each other one. Colours tell the values of the first key."""
    first, *others = sweep.objectives
    key = sweep.varied[0]
    is_coloured = len(set(_column(ran, key))) <= len(COLOURS)
    groups = defaultdict(list)
    for row in _some(ran):
        groups[_value_name(key, row) if is_coloured else "All points"].append(row)

    def against(other: str) -> Content:
        front = sorted(_some(sweep.front), key=lambda row: row[other] or 0)
        series = [
            _series(sweep, name, rows, other, first, style="points", colour=colour)
            for (name, rows), colour in zip(groups.items(), COLOURS, strict=False)
        ]
        # With more objectives the front is a surface, which no line follows. Nor does one point.
        is_line = len(others) == 1 and len(set(_column(front, other))) > 1
        style = "dashed" if is_line else "points"
        series.append(_series(sweep, "Front", front, other, first, style=style, colour=_FRONT))
        return figure(chart(series, _axis(other, ran), _axis(first, ran)))

    charts = tag("div", map(against, others), class_="columns")
    meaning = "No other point is as good in all of these, and better in one."
    note = " ".join([front_sentence(sweep), meaning, *cost_notes(sweep)])
    return section("The best points", charts, _table(sweep, sweep.front), note=note)


def _effects(sweep: Sweep, ran: list[Row]) -> Content:
    keys = [key for key in sweep.varied if len(set(_column(ran, key))) > 1]
    charts = [_effect(sweep, ran, *pair) for pair in zip(keys, keys[1:] + keys[:1], strict=True)]
    columns = tag("div", charts, class_="columns")
    note = f"Each mark is the best {next(iter(sweep.objectives))} of the points with those values."
    return section("What each key does", columns, note=note) if charts else None


def _effect(sweep: Sweep, ran: list[Row], key: str, other: str) -> Content:
    """The first objective against `key`, with a line for each value of `other` if they are few."""
    objective, way = next(iter(sweep.objectives.items()))
    has_lines = other != key and len(set(_column(ran, other))) <= len(COLOURS)
    sign = 1 if way == "min" else -1
    lines: dict[str, dict[Cell, dict[str, Any]]] = defaultdict(dict)
    for row in (row for row in ran if isinstance(row[objective], int | float)):
        best = lines[_value_name(other, row) if has_lines else ""]
        rivals = [best.get(row[key], row), row]
        best[row[key]] = min(rivals, key=lambda each: sign * each[objective])
    values = list(dict.fromkeys(_column(ran, key)))
    if is_numeric := _are_numbers(values):
        values.sort()
    values = _some(values)
    places = values if is_numeric else [spelled(key, value) for value in values]
    series = [
        Series(
            name,
            places,
            [best[value][objective] if value in best else None for value in values],
            notes=[point_name(sweep, best[value]) if value in best else "" for value in values],
        )
        for name, best in lines.items()
    ]
    marked = [row for best in lines.values() for row in best.values()]
    return figure(chart(series, _axis(key, ran), _axis(objective, marked)))


def _all_points(sweep: Sweep, ran: list[Row]) -> Content:
    note = "Those on the front are marked."
    return section("Points that ran", _table(sweep, ran, marks=True), note=note) if ran else None


def _failures(sweep: Sweep) -> Content:
    failed = [row for row in sweep.rows if row[STATUS] != OK]
    columns = [*sweep.varied, STATUS, REASON]
    cells = ([spelled(column, row[column]) for column in columns] for row in failed[:MOST_ROWS])
    listed = table(columns, cells, words=range(len(columns)))
    return section("Points that did not", listed, _left_out(failed)) if failed else None


def _shared(sweep: Sweep) -> Content:
    first, *others = sweep.rows
    settings = list(first)[list(first).index("program") : list(first).index(WALL)]
    same = [key for key in settings if all(row[key] == first[key] for row in others)]
    return facts({key: spelled(key, first[key]) for key in same if first[key] is not None})


def _table(sweep: Sweep, rows: list[Row], marks: bool = False) -> Content:
    """What decides comes first, since the last columns may have to be scrolled to."""
    columns = list(dict.fromkeys([*shown_columns(sweep, ()), *shown_columns(sweep, _USUAL)]))
    listed = rows[:MOST_ROWS]
    cells = ([spelled(column, row[column]) for column in columns] for row in listed)
    marked = {number for number, row in enumerate(listed) if marks and row[PARETO]}
    words = range(len(sweep.varied))
    return table(list(map(label, columns)), cells, words=words, marked=marked), _left_out(rows)


def _left_out(rows: list[Row]) -> Content:
    more = len(rows) - MOST_ROWS
    return (
        tag("p", f"The CSV has {counted(more, 'more row')}.", class_="note") if more > 0 else None
    )


def _value_name(key: str, row: Row) -> str:
    return f"{key}={spelled(key, row[key])}"


def _some(items: list[Any]) -> list[Any]:
    """Evenly chosen ones, where there are more than a chart can show."""
    return items[:: 1 + len(items) // MOST_ROWS]


def _series(sweep: Sweep, name: str, rows: list[Row], x: str, y: str, **look: Any) -> Series:
    notes = [point_name(sweep, row) for row in rows]
    return Series(name, _column(rows, x), _column(rows, y), notes=notes, **look)


def _axis(column: str, rows: list[Row]) -> Axis:
    values = [value for value in _column(rows, column) if value is not None]
    is_wide = _are_numbers(values) and 0 < _LOG_FROM * min(values) <= max(values)
    show = MEASURES[column].spell if column in MEASURES else partial(spelled, column)
    return Axis(label(column), log=is_wide, show=show)


def _column(rows: list[Row], column: str) -> list[Any]:
    return [row[column] for row in rows]


def _are_numbers(values: Sequence[Cell]) -> bool:
    return all(type(value) in (int, float) for value in values)
