"""The fabric on its own: synthetic traffic, by a pattern or from a list of messages."""

import time
from math import isfinite, sqrt
from typing import Any

import numpy as np
from msgspec.structs import replace

from neuromachine.errors import InputError, unknown
from neuromachine.ext.engine import NEVER
from neuromachine.machine import Settings

from .batches import Mean, batch_mean
from .blame import naming_faults
from .counters import measure
from .driver import Driver, Progress, Report
from .failures import raise_if_failed
from .forecast import Forecast, by_hops
from .part import Part
from .patterns import BY_NAME, count_senders, mean_distance, partner_ids, without_dead
from .ranks import world
from .result import Column, Result
from .tape import Tape

MAX_MESSAGE_BYTES = 2**40
MAX_PACKETS = 10**12
_WARM_UP_SHARE = 4  # The first quarter of the time in which all nodes send is not measured.
_SHORTFALL = 0.05
_STAGE = "the traffic"
# This computer's memory, for a message that is under way and for a row of a replay.
_MESSAGE_BYTES, _ROW_BYTES = 100, 80
_FEWEST = 100  # A run that measures fewer messages has no steady state to speak of.


def run_pattern(
    settings: Settings,
    pattern: str,
    *,
    load: float,
    size_bytes: int,
    messages: int,
    seed: int = 0,
    progress: Progress | None = None,
    tape: Tape | None = None,
) -> Result:
    """Have each node offer `load` times a link's bandwidth in payload, at random times."""
    started, ranks, topology = time.perf_counter(), world(), settings.fabric
    packets_each = -(-size_bytes // settings.link.packet_bytes)

    def start() -> tuple[Part, int, float, int]:
        _check_pattern(settings, pattern, load, size_bytes, messages)
        _check_packets(topology.count * messages * packets_each)
        part, rule = Part(settings, ranks, seed), BY_NAME[pattern]
        partners = partner_ids(rule, topology)
        if dead := part.wiring.damage.dead:
            partners = without_dead(partners, dead)
            part.engine.sources.confine(part.wiring.damage.living)
        senders = count_senders(rule, partners)
        gap_ps = float(size_bytes * settings.link.byte_ps) / load
        if gap_ps * (messages + 40) * 2 > NEVER:
            raise InputError(f"at a load of {load} the run would outlast the simulator's clock")
        slot_ps = settings.link.flit_ps if settings.link.switching == "wormhole" else 1
        first_stop = part.engine.sources.start_pattern(
            partners, rule.partner_share, rule.rotates, messages, size_bytes, gap_ps, slot_ps, seed
        )
        distance = _detoured(settings, mean_distance(rule, topology, partners))
        return part, senders, distance, first_stop

    def backlog_bytes() -> int:
        share = _share_under_way(settings, load, size_bytes, messages, distance)
        return int(share * senders * messages * _MESSAGE_BYTES / ranks.count)

    forecast = Forecast(progress, backlog_bytes)
    part, senders, distance, first_stop = ranks.together(start)
    sources, end_ps = part.engine.sources, min(ranks.gather(first_stop))
    start_ps = end_ps // _WARM_UP_SHARE
    sources.measure_between(start_ps, end_ps)
    work = by_hops(part, senders * messages * packets_each * distance)
    result = _run(part, started, forecast.follow(_STAGE, part, work), np.array([size_bytes]), tape)

    sent, latencies_ps, delivered = np.array(ranks.gather(sources.batches()), object).sum(0).T
    overall_ps = sum(ranks.gather(sources.total_latency_ps)) / result.traffic.messages
    latency = batch_mean(latencies_ps, sent) if sent.sum() >= _FEWEST else Mean(overall_ps, None)
    span_ps = max(end_ps - start_ps, 1)
    hops = result.traffic.packet_hops / (result.traffic.messages * packets_each)
    # In a short run the fabric is still filling after the warm-up, which is no sign of overload.
    filling_ps = max(_unloaded_latency_ps(settings, hops, size_bytes) - start_ps / 2, 0)
    load_each = float(size_bytes * settings.link.byte_ps * len(sent) / (senders * span_ps))
    accepted = batch_mean(delivered, [1] * len(sent)).times(load_each)
    expected = sent.sum() * max(1 - filling_ps / span_ps, 0)
    figures = {
        "pattern": pattern,
        "load": load,
        "mean_latency_ps": latency.value,
        "latency_margin_ps": latency.margin,
        "mean_hops": hops,
        "accepted_load": accepted.value,
        "accepted_margin": None if latency.margin is None else accepted.margin,
        "saturated": _falls_short(expected, delivered.sum()),
    }
    return replace(result, result=figures)


def replay(
    settings: Settings,
    time_ps: Column,
    source: Column,
    target: Column,
    size_bytes: Column,
    network: Column | None = None,
    *,
    seed: int = 0,
    progress: Progress | None = None,
    tape: Tape | None = None,
) -> Result:
    """Hand messages straight to the fabric. Those of one source and time keep their order."""
    started, ranks, topology = time.perf_counter(), world(), settings.fabric
    # NumPy sorts numbers of up to 16 bits in linear time.
    order = np.lexsort((time_ps, source.astype(np.min_scalar_type(topology.count - 1))))
    sorted_deliveries = np.zeros(len(order), np.int64)
    networks = np.zeros_like(source) if network is None else network

    def start() -> Part:
        _check_rows(settings, time_ps, source, target, networks, size_bytes)
        part = Part(settings, ranks, seed)
        rows = np.stack([time_ps, target, size_bytes, networks], axis=1, dtype=np.int64)
        starts = np.cumsum(np.bincount(source + 1, minlength=topology.count + 1))
        part.engine.sources.start_replay(rows.take(order, axis=0), starts, sorted_deliveries)
        return part

    forecast = Forecast(progress, lambda: len(order) * _ROW_BYTES)
    part = ranks.together(start)
    ends: Any = (source, target)
    if networks.any():  # Network 1 runs backwards.
        ends = np.where(networks, ends[::-1], ends)
    distances = topology.distance(*ends)
    packets = np.maximum(-(-size_bytes // settings.link.packet_bytes), 1) * (source != target)
    work = by_hops(part, _detoured(settings, int(distances @ packets)))
    result = _run(part, started, forecast.follow(_STAGE, part, work), size_bytes, tape)
    delivered_ps = np.empty_like(sorted_deliveries)
    delivered_ps[order] = np.max(ranks.collect(sorted_deliveries), axis=0)
    hops, away = int(distances.sum()) / len(order), int(np.count_nonzero(packets))
    if settings.link.routing == "valiant" and hops:  # Each packet goes its own way.
        hops = result.traffic.packet_hops / int(packets.sum()) * away / len(order)
    elif part.wiring.damage and hops:
        detours = result.traffic.packet_hops - int(distances @ packets)
        hops += detours / int(packets.sum()) * away / len(order)
    figures = {
        "mean_latency_ps": sum(ranks.gather(part.engine.sources.total_latency_ps)) / len(order),
        "mean_hops": hops,
        # A list offers no steady load to compare with.
        "accepted_load": None,
        "saturated": None,
    }
    return replace(result, result=figures, delivered_ps=delivered_ps)


def _run(
    part: Part, started: float, report: Report | None, sizes: Column, tape: Tape | None
) -> Result:
    last_payloads = np.minimum(sizes, (sizes - 1) % part.settings.link.packet_bytes + 1)
    if tape:
        part.ranks.together(lambda: tape.attach(part))
    driver = Driver(part, report, least_bytes=int(last_payloads.min()))
    driver.run(driver.until_quiet())
    with naming_faults(part.settings):
        raise_if_failed(part, driver.lives, lambda node: None, tape)
    return measure(part, driver, started=started, tape=tape)


def _detoured(settings: Settings, hops: float) -> float:
    return hops * (2 if settings.link.routing == "valiant" else 1)


def _share_under_way(
    settings: Settings, load: float, size_bytes: int, messages: int, hops: float
) -> float:
    """Roughly, of all messages when the last is sent, if they spread evenly over the links."""
    if (use := load * hops / len(settings.fabric.ports)) > 1:
        return 1 - 1 / use
    sending_ps = float(messages * size_bytes * settings.link.byte_ps) / load
    return min(_unloaded_latency_ps(settings, hops, size_bytes) / sending_ps, 1)


def _unloaded_latency_ps(settings: Settings, hops: float, size_bytes: int) -> float:
    link = settings.link
    hop_ps = link.lookahead_ps + min(size_bytes, link.packet_bytes) * link.byte_ps
    return hops * float(hop_ps) + float(size_bytes * link.byte_ps)


def _falls_short(expected: float, accepted: float) -> bool:
    """Whether more messages piled up than a share of those due, and than chance would explain."""
    return expected - accepted > max(_SHORTFALL * expected, 3 * sqrt(expected))


def _check_pattern(settings: Settings, name: str, load: float, size: int, messages: int) -> None:
    if name not in BY_NAME:
        raise unknown("pattern", name, BY_NAME)
    if settings.fabric.count < 2:
        raise InputError(f"traffic needs at least two nodes, and {settings.topology} has one")
    if not (isfinite(load) and load > 0):
        raise InputError(f"the load must be a number above 0, not {load}")
    if not 1 <= size <= MAX_MESSAGE_BYTES:
        raise InputError(f"a pattern's messages have 1 to {MAX_MESSAGE_BYTES:,} bytes, not {size}")
    if messages < 1:
        raise InputError(f"each node must send at least 1 message, not {messages}")


def _check_rows(settings: Settings, time_ps: Column, *others: Column) -> None:
    if not len(time_ps):
        raise InputError("there are no messages to replay")
    last_node = settings.fabric.count - 1
    highest = {"time_ps": NEVER - 1, "source": last_node, "target": last_node}
    highest |= {"network": settings.fabric.networks - 1, "bytes": MAX_MESSAGE_BYTES}
    for (name, limit), column in zip(highest.items(), (time_ps, *others), strict=True):
        for row in np.flatnonzero((column < 0) | (column > limit))[:1]:
            raise InputError(f"message {row + 1}: {name} is {column[row]}, not from 0 to {limit}")
    _check_packets(int(np.sum(others[-1] / settings.link.packet_bytes)))


def _check_packets(count: int) -> None:
    if count > MAX_PACKETS:
        raise InputError(f"that is {count:.1e} packets, and the limit is {MAX_PACKETS:.0e}")
