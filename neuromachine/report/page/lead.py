"""The top of the page: the verdict with its evidence, and the main figures."""

from neuromachine.report.cost import INVENTED, has_invented_cost
from neuromachine.report.html import Content, Markup, tag
from neuromachine.report.limits import limits
from neuromachine.report.text import amount, counted, duration, energy, number, percent, size
from neuromachine.report.usage import Usage, peak_macs_per_s
from neuromachine.simulation.result import Result

from .colours import meter

_BINDING, _OTHER = "#bf2222", "#8a94a0"


def verdict_box(usage: Usage) -> Markup:
    verdict = usage.result.verdict
    advice = tag("p", tag("b", "Try: "), verdict.advice) if verdict.advice else None
    words = tag("div", tag("h2", verdict.headline), tag("p", verdict.finding), advice)
    rows = []
    for limit in limits(usage):
        binds = (limit.cause, limit.share) == (verdict.cause, verdict.share)
        rows.append(_gauge(limit.kind, limit.share, _BINDING if binds else _OTHER))
    rows.insert(1, _gauge("Mean node", usage.mean(usage.nodes), _OTHER))
    if not usage.nodes.any() and len(usage.links):
        rows.append(_gauge("Mean link", float(usage.links.mean()), _OTHER))
    heading = f"Time at work, as a share of {usage.period}. The limit is 100%."
    gauges = tag("div", tag("p", heading, class_="note"), tag("div", rows, class_="gauges"))
    return tag("div", words, gauges, class_="verdict")


def _gauge(label: str, share: float, colour: str) -> Content:
    if not share:
        return None
    return tag("span", label), meter({colour: share}), tag("span", percent(share))


def headline_figures(result: Result) -> Markup:
    tiles = (
        tag("div", tag("small", label), tag("b", value), tag("small", remark))
        for label, value, remark in _figures(result)
    )
    return tag("div", tiles, class_="tiles")


def _figures(result: Result) -> list[tuple[str, str, str]]:
    rates, phases, sent = result.throughput, result.phases, result.traffic
    if result.has_curve:
        load, latency_ps = result.result["saturation_load"], result.result["zero_load_latency_ps"]
        saturation = "not reached" if load is None else f"load {load:.3g}"
        return [("Saturation", saturation, ""), ("Zero-load latency", duration(latency_ps), "")]
    loading = f"after {duration(phases.load_ps)} of loading" if phases.load_ps else ""
    figures = [("Solving" if loading else "Time", duration(phases.solve_ps), loading)]
    if rates.macs:
        peak = result.machine.fabric.count * peak_macs_per_s(result.machine)
        share = f"{percent(rates.macs_per_s / peak)} of peak"
        figures.append(("Throughput", amount(rates.macs_per_s, "MAC/s"), share))
    if rates.samples:
        samples = counted(rates.samples, "sample")
        figures.append(("Samples a second", number(rates.samples_per_s), samples))
    if result.request.get("command") == "traffic" and "mean_hops" in result.result:
        latency_ps, hops = result.result["mean_latency_ps"], result.result["mean_hops"]
        figures.append(("Mean latency", duration(latency_ps), f"over {number(hops)} hops"))
    figures.append(("Between nodes", size(sent.payload_bytes), counted(sent.messages, "message")))
    if result.io.messages:
        messages = counted(result.io.messages, "message")
        figures.append(("With the host", size(result.io.payload_bytes), messages))
    if result.energy:
        remark = INVENTED if has_invented_cost(result) else "the whole run"
        figures.append(("Energy", energy(result.energy.total_j), remark))
    return figures
