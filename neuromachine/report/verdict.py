"""What bounds a run, how near that is to its limit, and what to try."""

from math import sqrt

from msgspec import Struct

from neuromachine.simulation.result import Result

from .advice import advice
from .limits import Cause, Limit, limits
from .text import number, percent
from .usage import Usage

NEAR = 0.5  # A part that works for less of the time is not what bounds a run.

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


def judge(result: Result) -> Verdict:
    usage = Usage(result)
    top, second, *_ = sorted(limits(usage), key=lambda limit: -limit.share)
    cause = top.cause if top.share >= NEAR else _cause_of_waiting(usage, top)
    if "pattern" in result.request:
        cause = "link" if _is_overloaded(usage, top) else "offer"
    finding = _finding(usage, cause, top, second)
    headline = _HEADLINES[cause]
    if cause == "link" and top.share < NEAR:
        headline = "Bound by the links"
    return Verdict(cause, top.share, headline, finding, advice(result, cause, top))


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
    latency_ps, wire_ps = _flight_ps(usage)
    if top.share and latency_ps + wire_ps > max(usage.nodes.sum(), NEAR) * usage.span_ps:
        return "latency" if latency_ps > wire_ps else "link"
    return "offer" if "replay" in usage.result.request else "waiting"


def _flight_ps(usage: Usage) -> tuple[float, float]:
    """About how long all messages together spent in the links' latency, and on their wires."""
    result = usage.result
    link, latency_ps, wire_ps = result.machine.link, 0.0, 0.0
    hop_ps = max([link.latency_ps, *(each.latency_ps or 0 for each in link.overrides)])
    hop_ps += link.router_cycles * link.flit_ps * (link.switching == "wormhole")
    for sent, share in ((result.traffic, 1.0), (result.io, usage.io_share)):
        packets = max(sent.messages, sent.payload_bytes / link.packet_bytes, 1)
        # However few their bytes beside the weights, an input and an output make the journey.
        messages = max(share * sent.messages, min(sent.messages, 2)) if share else 0
        hops = messages * sent.packet_hops / packets
        latency_ps += hops * hop_ps
        wire_ps += share * sent.payload_bytes * float(link.byte_ps)
        if link.switching == "store-and-forward":
            whole = share * sent.payload_bytes / max(messages, 1) + link.header_bytes
            packet_bytes = min(sent.wire_bytes / max(sent.packet_hops, 1), whole)
            wire_ps += hops * packet_bytes * float(link.byte_ps)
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
    elif cause == "link" and not result.result["saturated"]:
        state = "does not count as saturated in this run, but a link has more than it can carry"
    return f"The fabric {state}. {busiest}."


def _about_waits(usage: Usage, cause: Cause) -> str:
    feeding, collecting = map(percent, usage.feeding_and_collecting)
    caveat = " That is an estimate; --critical-path measures it."
    return {
        "host": f"But the host feeds for {feeding}, and collects for {collecting}.",
        "link": "But most of the time goes to messages on the wires, link after link." + caveat,
        "latency": "Most of the time goes to messages in the links' latency." + caveat,
        "waiting": "Nodes wait for each other's work, or for timers." + caveat,
        "offer": "The times of sending set the pace.",
    }[cause]
