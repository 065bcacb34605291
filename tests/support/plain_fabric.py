"""The rules of docs/timing.md, followed slowly and literally, with none of the product's code.

Every link keeps a queue of waiting packets, and time moves from one thing that happens to the next.
"""

from collections import Counter, defaultdict
from fractions import Fraction
from math import ceil


def shape_of(topology):
    kind, numbers = topology.split(":")
    sides = [2] * int(numbers) if kind == "hypercube" else [int(n) for n in numbers.split("x")]
    return sides, kind in ("torus", "ring")


def route(topology, source, target):
    """The directed links from source to target."""
    sides, wraps = shape_of(topology)
    links, here, stride = [], source, 1
    for side in sides:
        start, goal = source // stride % side, target // stride % side
        up, down = (goal - start) % side, (start - goal) % side
        upwards = (up < down or (up == down and start % 2 == 0)) if wraps else goal > start
        while (position := here // stride % side) != goal:
            there = here + ((position + (1 if upwards else -1)) % side - position) * stride
            links.append((here, there))
            here = there
        stride *= side
    return links


def deliver(topology, link, messages):
    """Delivery times of (time_ps, source, target, bytes) rows, and each link's use.

    The use of a link is a Counter of packets, bytes and busy_ps.
    """
    latency = ceil(Fraction(str(link["latency_ns"])) * 1000)

    def wire(size):
        return ceil(size * 10**6 / Fraction(str(link["bandwidth_mb_s"])))

    delivered = [time for time, *_ in messages]
    unsent = defaultdict(list)
    for number, row in enumerate(sorted(range(len(messages)), key=lambda row: messages[row][0])):
        time, source, target, size = messages[row]
        path = route(topology, source, target)
        count = max(1, ceil(size / link["packet_bytes"]))
        for index in range(count if path else 0):
            payload = min(link["packet_bytes"], size - index * link["packet_bytes"])
            packet = {"row": row, "sent": time, "path": path, "hop": 0}
            packet["bytes"] = max(1, payload + link["header_bytes"])
            packet["rank"] = (source, number, index)
            unsent[path[0]].append(packet)

    queues, free_at, use = defaultdict(list), defaultdict(int), defaultdict(Counter)

    def release(first_link, not_before):
        if unsent[first_link]:
            packet = unsent[first_link].pop(0)
            queues[first_link].append((max(packet["sent"], not_before), packet["rank"], packet))

    for first_link in list(unsent):
        release(first_link, 0)
    while any(queues.values()):
        start, name = min((max(min(q)[0], free_at[n]), n) for n, q in queues.items() if q)
        queues[name].sort(key=lambda entry: entry[:2])
        packet = queues[name].pop(0)[2]
        end = free_at[name] = start + wire(packet["bytes"])
        use[name].update(packets=1, bytes=packet["bytes"], busy_ps=end - start)
        if packet["hop"] == 0:
            release(name, end)
        packet["hop"] += 1
        if packet["hop"] == len(packet["path"]):
            delivered[packet["row"]] = max(delivered[packet["row"]], end + latency)
        else:
            cut_through = link["switching"] == "cut-through"
            ready = (start + wire(link["header_bytes"]) if cut_through else end) + latency
            queues[packet["path"][packet["hop"]]].append((ready, packet["rank"], packet))
    return delivered, use
