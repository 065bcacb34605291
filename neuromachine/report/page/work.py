"""Where the nodes' time went: node by node, and layer by layer."""

from collections.abc import Iterable
from math import ceil

import numpy as np

from neuromachine.report.html import Markup, figure, section, table, tag
from neuromachine.report.html.chart import drawing, legend
from neuromachine.report.layers import LAYER_TITLES, costliest, layer_cells, layer_ps
from neuromachine.report.text import percent, shortened
from neuromachine.report.usage import Shares, Usage
from neuromachine.simulation.result import Result

from .colours import UNUSED, meter

STATES = {"compute": "#0072b2", "control": "#e69f00", "wait": "#b9c2cc", "idle": UNUSED}
_MOST_BARS, _MOST_LABELS, _MOST_LAYERS, _LONGEST_NAME = 256, 16, 500, 42
_LEFT, _TOP, _WIDTH, _HEIGHT = 44, 8, 1160, 150


def nodes_section(usage: Usage) -> Markup | None:
    nodes = usage.result.nodes
    if (nodes.idle_ps == usage.result.time_ps).all():
        return None
    times = [nodes.compute_ps, nodes.control_ps, nodes.wait_ps, nodes.idle_ps - usage.skipped_ps]
    shares = usage.of(np.stack(times, axis=1))
    group = ceil(len(shares) / _MOST_BARS)
    most, least = int(usage.nodes.argmax()), int(usage.nodes.argmin())
    extremes: dict[str, Iterable[float]] = {
        f"Busiest: node {most}": shares[most],
        "Mean": [usage.mean(state) for state in shares.T],
        f"Least busy: node {least}": shares[least],
    }
    rows = [
        (name, meter(dict(zip(STATES.values(), row, strict=True))), *map(percent, row))
        for name, row in extremes.items()
    ]
    note = (
        f"Shares of {usage.period}. Compute is the coprocessor's time and control the processor's; "
        "a node is idle when it is not running."
    )
    caption = f"A bar is the mean of {group:,} consecutive nodes." if group > 1 else None
    bars = figure((_bars(shares, group), legend(STATES)), caption)
    titles = ("", "", *map(str.capitalize, STATES))
    return section("Each node's time", bars, table(titles, rows), note=note)


def _bars(shares: Shares, group: int) -> Markup:
    firsts = np.arange(0, len(shares), group)
    counts = np.diff(firsts, append=len(shares))
    means = np.add.reduceat(shares, firsts) / counts[:, None]
    pitch, marks = (_WIDTH - _LEFT - 20) / len(firsts), []
    width = pitch * 0.85 if pitch > 8 else pitch
    stride = 2 ** ceil(np.log2(max(len(firsts) / _MOST_LABELS, 1)))
    for bar, (first, count, mean) in enumerate(zip(firsts.tolist(), counts, means, strict=True)):
        left, tops = _LEFT + bar * pitch, _TOP + _HEIGHT * (1 - mean.cumsum())
        name = f"Node {first}" if count == 1 else f"Nodes {first} to {first + count - 1}"
        listed = ", ".join(f"{state} {percent(x)}" for state, x in zip(STATES, mean, strict=True))
        boxes = [
            tag("rect", x=left, y=top, width=width, height=share * _HEIGHT, fill=colour)
            for top, share, colour in zip(tops, mean, STATES.values(), strict=True)
            if share > 0
        ]
        marks.append(tag("g", tag("title", f"{name}: {listed}"), boxes))
        if bar % stride == 0:
            under = _TOP + _HEIGHT + 15
            marks.append(tag("text", str(first), x=left + width / 2, y=under, text_anchor="middle"))
    for share in (0, 0.5, 1):
        level = _TOP + _HEIGHT * (1 - share) + 4
        marks.append(tag("text", f"{share:.0%}", x=_LEFT - 6, y=level, text_anchor="end"))
    crisp = tag("g", marks, shape_rendering="crispEdges")
    return drawing("Each node's time", _WIDTH, _HEIGHT + 30, crisp)


def layers_section(result: Result) -> Markup | None:
    if not (layers := costliest(result.layers, _MOST_LAYERS)):
        return None
    longest_ps, rows = max(*map(layer_ps, layers), 1), []
    for layer in layers:
        times = (layer.compute_ps, layer.transfer_ps, layer.wait_ps)
        bar = meter({c: ps / longest_ps for c, ps in zip(STATES.values(), times, strict=False)})
        name, *figures = layer_cells(layer)
        rows.append((layer_name(name), bar, *figures))
    note = "Times are summed over nodes. Lanes is the share of the peak reached while computing."
    if len(layers) < len(result.layers):
        note += f" These are the {len(layers)} costliest of {len(result.layers):,} layers."
    key = legend(dict(zip(("compute", "transfer", "wait"), STATES.values(), strict=False)))
    titles = (LAYER_TITLES[0], "", *LAYER_TITLES[1:])
    return section("Layers", table(titles, rows), key, note=note)


def layer_name(name: str) -> Markup:
    """A long one is cut short, and shows whole to the pointer."""
    return tag("span", shortened(name, _LONGEST_NAME), title=name, class_="name")
