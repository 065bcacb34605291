"""What bounds a run, how near that is to its limit, and what to try."""

from math import sqrt
from typing import Literal, TypeAlias

from msgspec import Struct

from neuromachine.simulation.result import Result

from .text import number, percent
from .usage import Usage, link_name, peak_macs_per_s

Cause: TypeAlias = Literal[
    "compute", "processor", "imbalance", "link", "host", "latency", "waiting", "offer"
]

NEAR = 0.5  # A part that works for less of the time is not what bounds a run.
EVEN = 0.75  # The mean node's work, as a share of the busiest one's, below which it is uneven.
_FILLED = 0.5  # More lanes do little for a coprocessor that reaches less of its peak.
_INTERFACE = "Interface"

_HEADLINES: dict[Cause, str] = {
    "compute": "Bound by compute",
    "processor": "Bound by the processors' overhead",
    "imbalance": "Bound by imbalance",
    "link": "Bound by a link",
    "host": "Bound by the host",
    "latency": "Bound by latency",
    "waiting": "Bound by waiting",
    "offer": "Bound by the traffic offered",
}


class Verdict(Struct, frozen=True):
    """`share` is the part of solving for which the machine's busiest part worked.

    While that part's work stays the same, solving cannot take less than this share of its time.
    """

    cause: Cause
    share: float
    headline: str
    finding: str
    advice: str


class Limit(Struct, frozen=True):
    """The busiest of one kind of part."""

    kind: str
    cause: Cause
    part: str
    share: float


def judge(result: Result) -> Verdict:
    usage = Usage(result)
    top, second, *_ = sorted(limits(usage), key=lambda limit: -limit.share)
    cause = top.cause if top.share >= NEAR else _cause_of_waiting(usage, top)
    if "pattern" in result.request:
        cause = "link" if _is_overloaded(usage, top) else "offer"
    finding = _finding(usage, cause, top, second)
    advice = " ".join(filter(None, [_advice(usage, cause, top), _about_loading(result)]))
    headline = _HEADLINES[cause]
    if cause == "link" and top.share < NEAR:
        headline = "Bound by the links"
    return Verdict(cause, top.share, headline, finding, advice)


def limits(usage: Usage) -> list[Limit]:
    """Of equally busy parts, the one listed first is named."""
    result = usage.result
    host = "the host's link"
    if result.host_links is not None:
        host = f"link {link_name(result.host_links, int(usage.host_links.argmax()))}"
    found = [_busiest_node(usage), Limit("Host", "host", host, float(usage.host_links.max()))]
    if len(usage.links):
        link = f"link {link_name(result.links, int(usage.links.argmax()))}"
        found.append(Limit("Busiest link", "link", link, float(usage.links.max())))
    if usage.interface:
        found.append(Limit(_INTERFACE, "link", "a node's interface", usage.interface))
    return found


def _busiest_node(usage: Usage) -> Limit:
    nodes, node = usage.result.nodes, int(usage.nodes.argmax())
    share = float(usage.nodes[node])
    cause: Cause = "compute" if nodes.compute_ps[node] >= nodes.control_ps[node] else "processor"
    if usage.mean(usage.nodes) < EVEN * share:
        cause = "imbalance"
    return Limit("Busiest node", cause, f"node {node}", share)


def _is_overloaded(usage: Usage, top: Limit) -> bool:
    """A pattern too short to be called saturated may still give a link more than it can take."""
    request, figures = usage.result.request, usage.result.result
    if usage.result.has_curve:
        return figures["saturation_load"] is not None
    # In messages' times on a link, and beyond what chance would explain.
    worked = top.share * usage.span_ps / (request["bytes"] * usage.result.machine.link.byte_ps)
    offer = request["messages"] / request["load"]
    return bool(figures["saturated"] or worked - 3 * sqrt(worked) > offer)


def _cause_of_waiting(usage: Usage, top: Limit) -> Cause:
    """The chain of waits that makes up the run is taken to be a fair sample of all that went on."""
    if top.cause == "host" and sum(usage.feeding_and_collecting) >= NEAR:
        return "host"
    latency_ps, wire_ps = _flight_ps(usage.result)
    if top.share and latency_ps + wire_ps > max(usage.nodes.sum(), NEAR) * usage.span_ps:
        return "latency" if latency_ps > wire_ps else "link"
    return "offer" if "replay" in usage.result.request else "waiting"


def _flight_ps(result: Result) -> tuple[float, float]:
    """About how long all messages together spent in the links' latency, and on their wires."""
    link, latency_ps, wire_ps = result.machine.link, 0.0, 0.0
    hop_ps = max([link.latency_ps, *(each.latency_ps or 0 for each in link.overrides)])
    hop_ps += link.router_cycles * link.flit_ps * (link.switching == "wormhole")
    solving = result.phases.solve_ps / max(result.time_ps, 1)
    for sent, share in ((result.traffic, 1.0), (result.io, solving)):
        packets = max(sent.messages, sent.payload_bytes / link.packet_bytes, 1)
        hops = share * sent.messages * sent.packet_hops / packets
        latency_ps += hops * hop_ps
        wire_ps += share * sent.payload_bytes * float(link.byte_ps)
        if link.switching == "store-and-forward":
            wire_ps += hops * sent.wire_bytes / max(sent.packet_hops, 1) * float(link.byte_ps)
    return latency_ps, wire_ps


def _finding(usage: Usage, cause: Cause, top: Limit, second: Limit) -> str:
    if not top.share:
        return "No node worked, and no link was used."
    busy = f"busy for {percent(top.share)} of {usage.period}"
    if "pattern" in usage.result.request:
        return _about_pattern(usage.result, cause, f"Its busiest part, {top.part}, is {busy}")
    if top.share < NEAR:
        waits = _about_waits(usage, cause)
        return f"No part is near its limit: the busiest, {top.part}, is {busy}. {waits}"
    compute = percent(usage.mean(usage.of(usage.result.nodes.compute_ps)))
    control = percent(usage.mean(usage.of(usage.result.nodes.control_ps)))
    details = {
        "compute": f"; the mean coprocessor works for {compute}",
        "processor": f"; the mean processor works for {control}, and its coprocessor for {compute}",
        "imbalance": f", and the mean node for {percent(usage.mean(usage.nodes))}",
    }
    after = f" Next is {second.part}, at {percent(second.share)}." if second.share else ""
    return f"{top.part.capitalize()} is {busy}{details.get(cause, '')}.{after}"


def _about_pattern(result: Result, cause: Cause, busiest: str) -> str:
    state = "falls behind the offer" if cause == "link" else "keeps up"
    if result.has_curve:
        busiest += f" at load {number(result.result['counted_load'])}"
        if cause == "link":
            state = f"saturates at load {result.result['saturation_load']:.3g}"
    return f"The fabric {state}. {busiest}."


def _about_waits(usage: Usage, cause: Cause) -> str:
    feeding, collecting = map(percent, usage.feeding_and_collecting)
    return {
        "host": f"But the host feeds for {feeding}, and collects for {collecting}.",
        "link": "But most of the time goes to messages on the wires, link after link.",
        "latency": "Most of the time goes to messages in the links' latency.",
        "waiting": "Nodes wait for each other's work, or for timers.",
        "offer": "The times of sending set the pace.",
    }[cause]


def _advice(usage: Usage, cause: Cause, top: Limit) -> str:
    if not top.share:
        return ""
    result, link = usage.result, usage.result.machine.link
    mapping = ", or another --mapping." if "plan" in result.result else "."
    match cause:
        case "compute":
            return _about_compute(result)
        case "processor":
            return "A higher node.clock_mhz, a lower node.message_cycles, or fewer, larger steps."
        case "imbalance":
            return f"Even shares of the work{mapping} Failing that, a higher {_clock(result)}."
        case "link" if top.kind == _INTERFACE:
            return (
                "link.ports=all, a higher link.injection_mb_s or a lower link.injection_setup_ns."
            )
        case "link" if "pattern" in result.request:
            return "A topology with more links, or another link.routing."
        case "link" | "host" if link.acknowledge != "none":
            return "A higher link.bandwidth_mb_s, with a lower link.latency_ns for the handshakes."
        case "link":
            return f"A higher link.bandwidth_mb_s or a topology with more links{mapping}"
        case "host":
            return "More links to the host (host.other_nodes), or a higher link.bandwidth_mb_s."
        case "latency":
            return f"A lower link.latency_ns, or fewer hops and fewer messages{mapping}"
        case "waiting":
            return f"More work that can overlap or a higher {_clock(result)}{mapping}"
        case "offer":
            return "A higher --load." if "pattern" in result.request else ""


def _clock(result: Result) -> str:
    """The one that paces most of the busiest node's work."""
    nodes = result.nodes
    node = (nodes.compute_ps + nodes.control_ps).argmax()
    computes = nodes.compute_ps[node] >= nodes.control_ps[node]
    has_own = result.machine.coprocessor.kind != "none"
    return "coprocessor.clock_mhz" if computes and has_own else "node.clock_mhz"


def _about_compute(result: Result) -> str:
    settings = result.machine
    if settings.coprocessor.kind == "none":
        return "A coprocessor (coprocessor.kind), a higher node.clock_mhz, or more nodes."
    faster = "coprocessor.clock_mhz" + " and node.memory_mb_s" * bool(settings.node.memory_mb_s)
    if settings.coprocessor.kind == "analog":
        faster += ", with a lower coprocessor.settling_ns and coprocessor.write_ns"
    possible = result.nodes.compute_ps.sum(dtype=float) / 1e12 * peak_macs_per_s(settings)
    if 0 < (filled := result.throughput.macs / max(possible, 1)) < _FILLED:
        return (
            f"A higher {faster}. While they work, the coprocessors reach only {percent(filled)} "
            "of their peak, so wider ones may not help."
        )
    return f"A higher {faster}, wider coprocessors, or more nodes."


def _about_loading(result: Result) -> str:
    load_ps = result.phases.load_ps
    if load_ps <= result.phases.solve_ps:
        return ""
    share = percent(load_ps / result.time_ps)
    return f"Loading takes {share} of the whole run; host.preloaded=true leaves it out."
