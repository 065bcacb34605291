"""What holds for any wormhole machine, however tight its buffers."""

import random

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from support.wormholes import ROUTINGS, random_wormhole

import neuromachine as nm

pytestmark = pytest.mark.parametrize("routing", ROUTINGS)


def for_seeds(count):
    repeat = settings(max_examples=count, derandomize=True, deadline=None, phases=[Phase.generate])
    return lambda test: repeat(given(seed=st.integers(0, 2**32))(test))


@for_seeds(60)
def test_a_flood_arrives_in_order_and_no_faster_than_its_links(routing, seed):
    rng = random.Random(seed)
    machine = nm.Machine(**random_wormhole(rng, routing))
    link, count = machine.settings.link, machine.topology.count
    pairs = [rng.sample(range(count), 2) for _ in range(3 * count)]
    times_ns = sorted(rng.randrange(3) * 1000 for _ in range(30 * count))
    rows = [(time, *rng.choice(pairs), rng.choice([0, 1, 64, 300])) for time in times_ns]
    result = machine.replay(rows, seed=seed)

    time_ns, source, target, size = np.array(rows).T
    assert (result.delivered_ps - 1000 * time_ns > size * 1e6 / link.bandwidth_mb_s).all()
    for pair in pairs:
        assert (np.diff(result.delivered_ps[(source == pair[0]) & (target == pair[1])]) >= 0).all()
    assert result.links.busy_ps.max() <= result.time_ps
    assert (result.links.busy_ps >= result.links.bytes * 1e6 / link.bandwidth_mb_s).all()

    # Each node passes on all packets that it takes in, less its own.
    packets, links = np.maximum(-(-size // link.packet_bytes), 1), result.links
    left = np.bincount(links.source, links.packets, count) - np.bincount(source, packets, count)
    entered = np.bincount(links.target, links.packets, count) - np.bincount(target, packets, count)
    assert np.array_equal(left, entered)
    if routing != "valiant":
        assert links.packets.sum() == packets @ machine.topology.distance(source, target)


@for_seeds(15)
def test_programs_receive_each_message_once_and_in_order(routing, seed):
    rng = random.Random(seed)
    machine = nm.Machine(**random_wormhole(rng, routing))
    count = machine.topology.count
    sent = [(*rng.choices(range(count), k=2), rng.choice([1, 100])) for _ in range(8 * count)]

    def program(node):
        for number, (source, target, length) in enumerate(sent):
            if source == node.id:
                yield node.post(target, np.full(length, number))
        received = []
        for _ in range(sum(target == node.id for _, target, _ in sent)):
            data = yield node.receive(nm.ANY)
            received.append((node.sender, data.tolist()))
        return sorted(received, key=lambda message: message[0])

    for node, received in enumerate(machine.run(program, seed=seed).returns):
        expected = [(s, [n] * length) for n, (s, t, length) in enumerate(sent) if t == node]
        assert received == sorted(expected)


@for_seeds(6)
def test_a_slow_link_changes_no_sum(routing, seed):
    rng = random.Random(seed)
    arguments = random_wormhole(rng, routing)
    results = []
    for overrides in ([], [{"source": 1, "bandwidth_mb_s": 5}]):
        arguments["settings"]["link.overrides"] = overrides
        machine = nm.Machine(**arguments)
        builder = nm.Builder(machine.settings)
        sums = builder.output("sums", (machine.topology.count, 50))
        code = builder.code()
        values = code.tensor(50)
        code.random(values)
        nm.collectives.all_reduce(code, values)
        code.send(values, nm.HOST)
        for node in range(machine.topology.count):
            builder.host.receive(sums[node], node)
        results.append(machine.run(builder.image(), seed=seed))
    even, slow = results
    assert even.outputs["sums"].tobytes() == slow.outputs["sums"].tobytes()
    assert even.time_ps < slow.time_ps
