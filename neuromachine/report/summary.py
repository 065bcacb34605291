"""The summary of a run, for a person at a terminal."""

from collections.abc import Mapping
from pathlib import PurePath
from typing import Any

from neuromachine.machine import Settings
from neuromachine.machine.damage import cut_off_nodes
from neuromachine.machine.faults import named_faults
from neuromachine.machine.graph import named
from neuromachine.simulation.result import Exchange, Layer, Result

from .cost import cost_lines
from .critical_path import path_paragraphs
from .curve import curve_findings, curve_lines
from .document import plain
from .figures import figure_lines, shown
from .layers import LAYER_TITLES, costliest, layer_cells
from .ranks import describe_ranks
from .text import (
    LABEL_WIDTH,
    amount,
    bar,
    counted,
    duration,
    entry,
    extents,
    number,
    paragraphs,
    percent,
    printable,
    size,
    table,
)
from .usage import link_name, peak_macs_per_s

MOST_LAYERS = 12


def summary(result: Result) -> str:
    """The text that the command prints."""
    if result.has_curve:
        heading = [title(result.machine, result.request)]
        bottleneck = _busiest_link(result, f"at load {result.result['counted_load']:g}, ")
        findings = curve_findings(result.result) + bottleneck
        return paragraphs(
            heading, curve_lines(result.result), findings, _verdict(result), _cost(result)
        )
    return paragraphs(
        [title(result.machine, result.request)],
        [*_times(result), *_rates(result), *_exchange(result), *cost_lines(result)],
        _shares_of_time(result),
        _layers(result.layers),
        *path_paragraphs(result.critical_path),
        figure_lines(result.result, None if result.timing_only else result.overflows)
        + _values(result),
        _verdict(result),
        _cost(result),
    )


def title(machine: Settings, request: Mapping[str, Any]) -> str:
    if "pattern" in request:
        load = request["load"]
        loads = counted(len(load), "load") if isinstance(load, list) else f"load {load:g}"
        subject = f"{request['pattern']} traffic at {loads}"
    else:
        subject = PurePath(request.get("program") or request.get("replay") or "program").name
    nodes = counted(machine.fabric.count, "node")
    faults = f", with {named_faults(machine.faults)}" if machine.faults else ""
    return printable(f"{subject} on {machine.fabric.label} ({nodes}){faults}")


def _times(result: Result) -> list[str]:
    load, solve = result.phases.load_ps, result.phases.solve_ps
    phases = f": load {duration(load)}, solve {duration(solve)}" if load else ""
    return entry("Time", duration(result.time_ps) + phases)


def _rates(result: Result) -> list[str]:
    rates, lines = result.throughput, []
    if rates.macs:
        peak = result.machine.fabric.count * peak_macs_per_s(result.machine)
        speed = f"{amount(rates.macs_per_s, 'MAC/s')}, {percent(rates.macs_per_s / peak)} of peak"
        lines += entry("Throughput", f"{speed} ({counted(rates.macs, 'MAC')})")
    if rates.samples:
        steady = rates.steady_samples_per_s
        after = f"; {number(steady)} a second once under way" if steady else ""
        lines += entry(
            "Samples", f"{rates.samples:,}, at {number(rates.samples_per_s)} a second{after}"
        )
    if rates.latency_ps is not None:
        until = "first sample's outputs" if rates.samples else "outputs"
        lines += entry("Latency", f"{duration(rates.latency_ps)} until the host has the {until}")
    return lines


def _exchange(result: Result) -> list[str]:
    lines = entry("Exchange", _volume(result.traffic))
    if result.io.messages:
        lines += entry("Host", _volume(result.io))
    if result.io.messages and (cut_off := cut_off_nodes(result.machine)):
        lines += entry("Cut off", f"{named(cut_off)}, from the host")
    if result.retransmissions:
        lines += entry("Link errors", counted(result.retransmissions, "retransmission"))
    lines += _busiest_link(result)
    peaks = result.nodes.peak_memory_bytes
    if peaks.any():
        share = percent(peaks.max() / result.machine.node.memory_bytes)
        fullest = f"{size(int(peaks.max()))} at most, on node {peaks.argmax()}: {share} full"
        lines += entry("Memory", fullest)
    return lines


def _busiest_link(result: Result, when: str = "") -> list[str]:
    links = result.links
    if not links.busy_ps.any():
        return []
    top = int(links.busy_ps.argmax())
    busy, mean = links.busy_ps[top] / result.time_ps, links.busy_ps.mean() / result.time_ps
    ends = link_name(links, top)
    use = f"busy {percent(busy)} of the time (the mean is {percent(mean)})"
    return entry("Busiest link", f"{when}{ends}: {size(int(links.bytes[top]))}, {use}")


def _volume(exchange: Exchange) -> str:
    if not exchange.messages:
        return "none"
    sent = f"{size(exchange.payload_bytes)} in {counted(exchange.messages, 'message')}"
    return f"{sent}; {size(exchange.wire_bytes)} over {counted(exchange.packet_hops, 'packet hop')}"


def _shares_of_time(result: Result) -> list[str]:
    """The mean over nodes. It is left out where no node ran a program."""
    nodes, load_ps = result.nodes, result.phases.load_ps
    if (nodes.idle_ps == result.time_ps).all():
        return []
    means = {
        **({"loading": load_ps} if load_ps else {}),
        "compute": nodes.compute_ps.mean(),
        "control": nodes.control_ps.mean(),
        "wait": nodes.wait_ps.mean(),
        "idle": (nodes.idle_ps - load_ps).mean(),
    }
    lines: list[str] = []
    for name, mean_ps in means.items():
        label, share = "" if lines else "Nodes' time", float(mean_ps / result.time_ps)
        lines.append(f"{label:<{LABEL_WIDTH}}{name:<8}{bar(share, 40)} {percent(share):>6}")
    return lines


def _layers(layers: list[Layer]) -> list[str]:
    if not layers:
        return []
    rows = [layer_cells(layer) for layer in costliest(layers, MOST_LAYERS)]
    note = "Times are summed over nodes."
    if len(layers) > len(rows):
        note += f" The {len(rows)} costliest of {len(layers):,} layers; --json has all."
    return [*table(LAYER_TITLES, rows), note]


def _values(result: Result) -> list[str]:
    lines = []
    if result.outputs:
        shapes = (f"{name} {a.dtype}{extents(a.shape)}" for name, a in result.outputs.items())
        lines += entry("Outputs", ", ".join(shapes))
    if any(value is not None for value in result.returns):
        lines += entry("Returned", shown(plain(result.returns)))
    return lines


def _verdict(result: Result) -> list[str]:
    verdict = result.verdict
    lines = entry("Verdict", f"{verdict.headline}. {verdict.finding}")
    return lines + entry("Try", verdict.advice) if verdict.advice else lines


def _cost(result: Result) -> list[str]:
    cost = result.simulator
    kind = "Timing only, simulated" if result.timing_only else "Simulated"
    ranks, memory = counted(cost.ranks, "rank"), f"{cost.peak_rss_mb:,.0f}"
    line = f"{kind} in {duration(cost.wall_s * 1e12)} on {ranks}, with {memory} MB of memory."
    return [line, *describe_ranks(cost)]
