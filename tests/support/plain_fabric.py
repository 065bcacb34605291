"""The rules of docs/timing.md, followed slowly and literally, with none of the product's code.

Every link keeps a queue of waiting packets, and time moves from one thing that happens to the next.
"""

from collections import Counter, defaultdict
from fractions import Fraction
from functools import cache
from heapq import heappop, heappush
from itertools import product
from math import ceil, prod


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


class Network:
    """A fabric as a plain graph, whose shortest ways are found by search, not by coordinates."""

    def __init__(self, topology, directions, number=0):
        self.topology, self.directions, self.number = topology, directions, number
        self.links = defaultdict(dict)  # From a node, in order of preference, to their dimensions.
        if topology.startswith("edges:"):
            pairs = [tuple(map(int, edge.split("-"))) for edge in topology[6:].split(",")]
            for source, target in sorted(pairs + [p[::-1] for p in pairs if directions == "both"]):
                self.links[source][target] = None
            return
        sides, wraps = shape_of(topology)
        for node, axis in product(range(prod(sides)), range(len(sides))[:: -1 if number else 1]):
            stride, side = prod(sides[:axis]), sides[axis]
            here = node // stride % side
            steps = (-1, 1) if here % 2 else (1, -1)
            for step in steps if directions == "both" else [-1 if number else 1]:
                if side > 1 and (wraps or side == 2 or 0 <= here + step < side):
                    self.links[node][node + ((here + step) % side - here) * stride] = axis

    @cache  # noqa: B019
    def hops(self, source, target):
        reached, count = {source}, 0
        while target not in reached:
            reached, count = reached.union(*(self.links[node] for node in reached)), count + 1
        return count

    def ways(self, node, target):
        """The links that lead nearer, dimension order's first."""
        hops = self.hops(node, target)
        return [(node, other) for other in self.links[node] if self.hops(other, target) < hops]


def deliver_over_any_links(topology, link, messages):
    """As `deliver`, for rows that end with a network, and all of `link` but acknowledgements.

    Routing may be adaptive, so packets are taken one by one as they become ready.
    """
    networks = [Network(topology, link["directions"], number) for number in (0, 1)]

    def figure(name, key):
        axis = networks[0].links[name[0]].get(name[1], networks[1].links[name[0]].get(name[1]))
        facts = {"source": name[0], "target": name[1], "dimension": axis}
        matching = [o for o in link["overrides"] if all(o.get(k, v) == v for k, v in facts.items())]
        return Fraction(str([each[key] for each in (link, *matching) if key in each][-1]))

    def wire(name, size):
        return ceil(size * 10**6 / figure(name, "bandwidth_mb_s"))

    def latency(name):
        return ceil(figure(name, "latency_ns") * 1000)

    def at_rate(key, size):
        return ceil(size * 10**6 / Fraction(str(link[key]))) if link[key] else 0

    setup, one_port = link["injection_setup_ns"] * 1000, link["ports"] == "one"
    in_order = sorted(range(len(messages)), key=lambda row: messages[row][0])
    unsent, ready, arrivals = defaultdict(list), [], []
    for number, row in enumerate(in_order):
        time, source, target, size, network = messages[row]
        for index in range(max(1, ceil(size / link["packet_bytes"])) * (source != target)):
            payload = min(link["packet_bytes"], size - index * link["packet_bytes"])
            port = (source, network) if one_port else networks[network].ways(source, target)[0]
            packet = {"row": row, "node": source, "port": port, "tail": 0, "injected": False}
            packet["bytes"] = max(1, payload + link["header_bytes"])
            unsent[port].append((time + setup, (source, number, index), packet))

    def release(port, not_before):
        if unsent[port]:
            time, rank, packet = unsent[port].pop(0)
            heappush(ready, (max(time, not_before), rank, packet))

    for port in list(unsent):
        release(port, 0)
    free_at, use = defaultdict(int), defaultdict(Counter)
    while ready:
        now, rank, packet = heappop(ready)
        _, source, target, _, network = messages[packet["row"]]
        size, ways = packet["bytes"], networks[network].ways(packet["node"], target)
        if not packet["injected"]:
            packet["injected"], passing = True, at_rate("injection_mb_s", size)
            begin = max(now, free_at["in", source])
            free_at["in", source] = begin + passing + setup
            packet["tail"] = begin + passing
            heappush(
                ready, (begin + max(passing - at_rate("bandwidth_mb_s", size), 0), rank, packet)
            )
            continue
        name = min(
            ways if link["routing"] == "adaptive" else ways[:1],
            key=lambda way: max(now, free_at[way]) + wire(way, size) + latency(way),
        )
        start = max(now, free_at[name])
        end = free_at[name] = max(start + wire(name, size), packet["tail"])
        use[name].update(packets=1, bytes=size, busy_ps=wire(name, size))
        if packet["node"] == source:
            release(packet["port"], end)
        packet["node"], packet["tail"] = name[1], end + latency(name)
        if name[1] == target:
            arrivals.append((packet["tail"], rank, packet))
        elif link["switching"] == "cut-through":
            heappush(
                ready, (start + wire(name, link["header_bytes"]) + latency(name), rank, packet)
            )
        else:
            heappush(ready, (packet["tail"], rank, packet))

    delivered = [time for time, *_ in messages]
    for time, _, packet in sorted(arrivals):
        port = ("out", packet["node"], messages[packet["row"]][4])
        taking = at_rate("bandwidth_mb_s", packet["bytes"])
        free_at[port] = max(time, free_at[port] + taking) if one_port else time
        delivered[packet["row"]] = max(delivered[packet["row"]], free_at[port])
    for row in in_order:
        _, source, target, _, network = messages[row]
        flow = ("flow", source, target, network)
        delivered[row] = free_at[flow] = max(delivered[row], free_at[flow])
    return delivered, use


def acknowledged_bytes_ps(count, both_ways, overlapped, bit_ps, turn_ps):
    """When the last of `count` bytes begins, with every byte and acknowledgement on its wire.

    `turn_ps` runs from when one end signals to when the other can answer.
    """
    free_at, left = [0, 0], [count, count * both_ways]
    waiting = [(0, "byte", end) for end in (0, 1) if left[end]]
    while waiting:
        ready, kind, end = heappop(waiting)
        start = max(ready, free_at[end])
        free_at[end] = start + bit_ps * (11 if kind == "byte" else 2)
        if kind == "byte":
            last, left[end] = start, left[end] - 1
            seen = start if overlapped else free_at[end]
            heappush(waiting, (seen + turn_ps, "acknowledgement", 1 - end))
        elif left[1 - end]:
            heappush(waiting, (free_at[end] + turn_ps, "byte", 1 - end))
    return last
