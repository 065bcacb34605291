"""The roofline of a node: the speed that its coprocessor, its links and the host's allow."""

from dataclasses import dataclass

from neuromachine.report.html import Axis, Markup, Series, chart, figure, section
from neuromachine.report.html.chart import COLOURS
from neuromachine.report.layers import costliest, layer_ps
from neuromachine.report.text import amount
from neuromachine.report.usage import Usage, peak_macs_per_s, solving_bytes

_MOST_LAYERS = 200
_ROOM = 4  # The factor by which the chart reaches beyond its points.


@dataclass(frozen=True)
class _Roof:
    """A kind of link: the bytes a second that it has for each node, and what solving sent."""

    name: str
    bytes_per_s: float
    sent_bytes: float


@dataclass(frozen=True)
class _Point:
    name: str
    macs: int
    sent_bytes: float
    macs_per_s: float


def roofline_section(usage: Usage) -> Markup | None:
    result = usage.result
    if not result.throughput.macs_per_s:
        return None
    peak, roofs = peak_macs_per_s(result.machine), _roofs(usage)
    speed = result.throughput.macs_per_s / result.machine.fabric.count
    runs = [_Point("The whole run", result.throughput.macs, r.sent_bytes, speed) for r in roofs]
    layers = [
        _Point(each.name, each.macs, each.traffic.wire_bytes, each.macs * 1e12 / layer_ps(each))
        for each in costliest(result.layers, _MOST_LAYERS)
        if each.macs and each.compute_ps
    ]
    known = [peak / roof.bytes_per_s for roof in roofs]
    known += [point.macs / point.sent_bytes for point in runs + layers if point.sent_bytes]
    left, right = min(known, default=1) / _ROOM, max(known, default=1) * _ROOM
    floor = min([speed, *(point.macs_per_s for point in layers)]) / _ROOM
    series = [] if roofs else [Series("Peak", [left, right], [peak] * 2, style="line")]
    for roof, run, colour in zip(roofs, runs, COLOURS, strict=False):
        places = [max(left, floor / roof.bytes_per_s), peak / roof.bytes_per_s, right]
        heights = [places[0] * roof.bytes_per_s, peak, peak]
        series.append(Series(roof.name, places, heights, style="line", colour=colour))
        series.append(_dots("", [run], right, colour))
    if layers:
        series.insert(0, _dots("Layers", layers, right, COLOURS[2]))
    across = Axis("MACs for each byte on the wires", log=True, show=amount, limits=(left, right))
    up = Axis("MACs a second, on a node", log=True, show=amount, limits=(floor, 2 * peak))
    note = (
        "A roof is the most that a coprocessor and those links allow, and the point of its colour "
        "is the whole run. What sends nothing is at the right edge."
    )
    return section("Roofline", figure(chart(series, across, up, height=420)), note=note)


def _dots(name: str, points: list[_Point], right: float, colour: str) -> Series:
    places = [point.macs / point.sent_bytes if point.sent_bytes else right for point in points]
    speeds, notes = [point.macs_per_s for point in points], [point.name for point in points]
    return Series(name, places, speeds, style="points", notes=notes, colour=colour)


def _roofs(usage: Usage) -> list[_Roof]:
    result, roofs = usage.result, []
    count, usual = result.machine.fabric.count, result.machine.link.bandwidth_mb_s * 1e6
    if links := len(result.links.source):
        sent = solving_bytes(result.links).sum(dtype=float)
        roofs.append(_Roof("Links between nodes", usual * links / count, sent))
    if result.host_links is not None and usage.host_links.any():
        hosts, row = result.host_links, usage.host_links.argmax()
        bytes_per_s = hosts.bytes[row] * 1e12 / hosts.busy_ps[row]
        roofs.append(
            _Roof("The host's busiest link", bytes_per_s / count, solving_bytes(hosts)[row])
        )
    return roofs
