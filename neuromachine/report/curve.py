"""The latency-load curve: a row for each load, with a bar for its latency."""

from collections.abc import Mapping
from typing import Any

from neuromachine.simulation.curve import LATENCY_FACTOR

from .figures import shown_margin
from .text import bar, duration, entry, number, table

_BAR_WIDTH = 24


def curve_lines(figures: Mapping[str, Any]) -> list[str]:
    curve, limit_ps = figures["curve"], LATENCY_FACTOR * figures["zero_load_latency_ps"]
    heading, *rows = table(["Load", "Accepted", "Mean latency", "± (95%)"], map(_cells, curve))
    drawn = [
        f"{row}  {bar(min(point['mean_latency_ps'] / limit_ps, 1), _BAR_WIDTH)}"
        + "  saturated" * point["saturated"]
        for row, point in zip(rows, curve, strict=True)
    ]
    return [f"{heading}  0{duration(limit_ps):>{_BAR_WIDTH - 1}}", *drawn]


def curve_findings(figures: Mapping[str, Any]) -> list[str]:
    saturation = f"not reached by load {number(figures['curve'][-1]['load'])}"
    if figures["saturation_load"] is not None:
        saturation = f"at load {figures['saturation_load']:.3g}"
    zero_load = f"a mean latency of {duration(figures['zero_load_latency_ps'])}"
    return entry("Zero load", zero_load) + entry("Saturation", saturation)


def _cells(point: Mapping[str, Any]) -> list[str]:
    margin_ps = point["latency_margin_ps"]
    return [
        number(point["load"]),
        f"{point['accepted_load']:#.3g}",
        duration(point["mean_latency_ps"]),
        "" if margin_ps is None else shown_margin(margin_ps, "margin_ps"),
    ]
