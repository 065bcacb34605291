"""Who sent to whom, and when; and the latency-load curve."""

from collections.abc import Iterator, Sequence
from math import ceil
from typing import Any

import numpy as np

from neuromachine.report.html import Axis, Markup, Series, chart, figure, section, tag
from neuromachine.report.html.chart import COLOURS, drawing
from neuromachine.report.text import duration, size
from neuromachine.simulation.curve import LATENCY_FACTOR
from neuromachine.simulation.result import Matrix, Result

from .colours import HEAT, Ramp, cells

_MARGIN, _SIDE, _MOST_LABELS, _MOST_SPELLED = 64, 384, 8, 6
_GUIDE = "#8a94a0"


def matrix_section(result: Result) -> Markup | None:
    heading = "Traffic matrix"
    if result.activity is None:
        note = "This result was stored without a traffic matrix or traffic over time. Run it again."
        return section(heading, note=note)
    matrix = result.activity.matrix
    if not matrix.payload_bytes.any():
        return section(heading, note="The nodes sent each other no payload.")
    ramp = Ramp(HEAT, float(matrix.payload_bytes.max()))
    shaded = (
        cells(matrix.payload_bytes, ramp, _SIDE, _SIDE),
        _hints(matrix, ramp),
        _labels(matrix),
    )
    moved = tag("g", shaded, transform=f"translate({_MARGIN} 36)")
    picture = drawing(heading, _MARGIN + _SIDE + 16, _SIDE + 40, moved)
    note = "Payload between nodes."
    if matrix.group > 1:
        note += f" A row or a column is {matrix.group:,} consecutive nodes."
    key = tag("div", ramp.key("Payload", size), class_="legend")
    return section(heading, figure((picture, key)), note=note)


def _hints(matrix: Matrix, ramp: Ramp) -> Iterator[Markup]:
    def nodes(row: int) -> str:
        return f"{row * matrix.group}{'…' * (matrix.group > 1)}"

    pitch = _SIDE / len(matrix.payload_bytes)
    for row, column in np.argwhere(matrix.payload_bytes).tolist():
        sent = size(int(matrix.payload_bytes[row, column]))
        hint = tag("title", f"{nodes(row)} → {nodes(column)}: {sent}")
        box = {"x": column * pitch, "y": row * pitch, "width": pitch, "height": pitch}
        yield tag("rect", hint, **box, class_="hint")
        if len(matrix.payload_bytes) <= _MOST_SPELLED:
            middle = {"x": (column + 0.5) * pitch, "y": (row + 0.5) * pitch}
            is_dark = matrix.payload_bytes[row, column] > ramp.top / 2
            yield tag("text", sent, **middle, class_="id on-dark" if is_dark else "id")


def _labels(matrix: Matrix) -> Iterator[Markup]:
    count = len(matrix.payload_bytes)
    for row in range(0, count, ceil(count / _MOST_LABELS)):
        at, name = (row + 0.5) * _SIDE / count, str(row * matrix.group)
        yield tag("text", name, x=at, y=-5, text_anchor="middle")
        yield tag("text", name, x=-5, y=at + 4, text_anchor="end")
    yield tag("text", "Target", x=_SIDE / 2, y=-22, class_="label")
    turned = f"translate({12 - _MARGIN} {_SIDE / 2}) rotate(-90)"
    yield tag("text", "Source", transform=turned, class_="label")


def timeline_section(result: Result) -> Markup | None:
    if result.activity is None:
        return None
    timeline = result.activity.timeline
    note = (
        f"Payload as it left its source, in steps of {duration(timeline.bin_ps)}, and not as it "
        "arrived. When many nodes send at once, a peak can be far above what the host's link, or "
        "any other, carries: the rest waits on the way."
    )
    if result.phases.load_ps:
        note += " Loading is left out."
    edges = np.arange(len(timeline.io_bytes) + 1).repeat(2)[1:-1] * float(timeline.bin_ps)
    sent = {"Between nodes": timeline.traffic_bytes, "From or to the host": timeline.io_bytes}
    series = [
        Series(name, edges.tolist(), rates.repeat(2).tolist(), style="area", colour=colour)
        for (name, column), colour in zip(sent.items(), COLOURS, strict=False)
        if (rates := column * (1e12 / timeline.bin_ps)).any()
    ]
    if not series:
        return None
    time = Axis("Time since solving began", show=duration, limits=(0, result.phases.solve_ps))
    drawn = chart(series, time, Axis("Payload sent a second", show=size), height=420)
    return section("Traffic over time", figure(drawn), note=note)


def curve_section(result: Result) -> Markup | None:
    if not result.has_curve:
        return None
    figures, curve = result.result, result.result["curve"]
    ends, offered = [0, curve[-1]["load"]], Axis("Offered load")
    limit_ps = LATENCY_FACTOR * figures["zero_load_latency_ps"]
    latency = [
        _with_margins("Mean latency", curve, "mean_latency_ps", "latency_margin_ps"),
        Series(f"{LATENCY_FACTOR} times that at zero load", ends, [limit_ps] * 2, style="dashed"),
    ]
    accepted = [
        _with_margins("Accepted", curve, "accepted_load", "accepted_margin"),
        Series("All that is offered", ends, ends, style="dashed"),
    ]
    soars = max(point["mean_latency_ps"] for point in curve) > 2 * limit_ps
    charts = (
        chart(latency, offered, Axis("Mean latency", log=soars, show=duration)),
        chart(accepted, offered, Axis("Accepted load")),
    )
    note = (
        "Bands are 95% confidence intervals. "
        f"The rest of this page shows the run at load {figures['counted_load']:g}."
    )
    return section("Latency and load", tag("div", charts, class_="columns"), note=note)


def _with_margins(name: str, curve: Sequence[Any], key: str, margin_key: str) -> Series:
    means = np.array([point[key] for point in curve], float)
    margins = np.array([point[margin_key] for point in curve], float)  # None becomes NaN.
    band = (means - margins).tolist(), (means + margins).tolist()
    return Series(name, [point["load"] for point in curve], means.tolist(), *band)
