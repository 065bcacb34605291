"""Messages between nodes, timed by the nodes' own clocks: the fabric's latency and rate."""

from collections.abc import Mapping

import numpy as np

import neuromachine as nm

KINDS = ("stream", "exchange", "round-trip", "fan-out", "fan-in")


def build(
    job: nm.Job,
    *,
    kind: str = "stream",
    bytes: int = 1024,
    messages: int = 100,
    source: int = 0,
    target: int = 1,
) -> nm.Image:
    """Each sender gives each of its receivers `messages` of `bytes`."""
    count = job.topology.count
    if kind not in KINDS:
        raise nm.unknown("kind", kind, KINDS)
    if bytes < 0 or messages < 1:
        raise nm.InputError("bytes must be 0 or more, and messages 1 or more")
    if count > 1 and not (0 <= source < count and 0 <= target < count):
        raise nm.InputError(f"source and target must be nodes from 0 to {count - 1}")
    source, target = source % count, target % count  # A lone node talks to itself.
    pairs = senders_and_receivers(kind, source, target, count)
    receivers = sorted({receiver for _, receiver in pairs})

    builder = nm.Builder(job.settings)
    # For each receiver: the nanoseconds until its last message, and the bytes of all.
    received = builder.output("received", (len(receivers), 2), "int64")
    for node in sorted({node for pair in pairs for node in pair}):
        code = builder.code(node)
        data, record = code.tensor(bytes, "int8"), code.tensor(2, "int64")
        targets = [receiver for sender, receiver in pairs if sender == node]
        senders = sum(receiver == node for _, receiver in pairs)
        started = code.calculate("clock")
        if kind == "round-trip":
            bounce(code, data, messages, targets[0], serves=node == source)
        else:
            stream(code, data, messages, targets, senders)
        if senders:
            code.store(record[0], code.calculate("clock") - started)
            code.store(record[1], senders * messages * bytes)
            code.post(record, nm.HOST)
            builder.host.receive(received[receivers.index(node)], node)
    return builder.image()


def senders_and_receivers(kind: str, source: int, target: int, count: int) -> list[tuple[int, int]]:
    if kind == "fan-out" and count > 1:
        return [(source, node) for node in range(count) if node != source]
    if kind == "fan-in" and count > 1:
        return [(node, target) for node in range(count) if node != target]
    if kind == "stream" or source == target:
        return [(source, target)]
    return [(source, target), (target, source)]


def stream(code: nm.Code, data: nm.View, messages: int, targets: list[int], senders: int) -> None:
    if targets:
        with code.repeat(messages):
            for target in targets:
                code.post(data, target)
    if senders:
        with code.repeat(messages * senders):
            code.receive(data, nm.ANY)


def bounce(code: nm.Code, data: nm.View, messages: int, partner: int, serves: bool) -> None:
    with code.repeat(messages):
        if serves:
            code.post(data, partner)
        code.receive(data, partner)
        if not serves:
            code.post(data, partner)


def report(job: nm.Job, outputs: Mapping[str, np.ndarray]) -> dict[str, float]:
    times, sizes = outputs["received"].T
    time_ns = int(times.max())
    return {"time_ns": time_ns, "mb_s": int(sizes.sum()) * 1000 / max(time_ns, 1)}
