import numpy as np
import pytest

import neuromachine as nm
from neuromachine.simulation import simulate

RENDEZVOUS = {"link.channels": "rendezvous"}


def run(program, topology="ring:2", **settings):
    return nm.Machine(topology=topology, settings=settings).run(program)


def ring(node):
    x = np.full(256, node.id, np.float32)
    yield node.send((node.id + 1) % node.count, x)
    y = yield node.receive((node.id - 1) % node.count)
    return (yield node.coprocessor.dot(x, y))


def test_a_ring_by_hand():
    result = run(ring, "ring:8", **{"link.latency_ns": 50})
    assert result.returns[3] == 1536
    assert result.traffic.payload_bytes == 8192
    assert result.time_ps == 200_000 + 4 * 260_000 + 50_000 + (4 + 256) * 10_000
    nodes = result.nodes
    assert (nodes.control_ps[0], nodes.wait_ps[0], nodes.macs[0]) == (400_000, 890_000, 256)


@pytest.mark.parametrize(
    ("operation", "settings", "returned_ps", "hops"),
    [
        ("send", {}, 200_000, 1),
        ("post", RENDEZVOUS, 200_000, 2),
        # Taken at 1,200 ns, and the empty reply needs 104 ns.
        ("send", RENDEZVOUS, 1_304_000, 2),
    ],
)
def test_when_a_send_returns(operation, settings, returned_ps, hops):
    def program(node):
        if node.id == 0:
            yield getattr(node, operation)(1, np.zeros(4, np.int8))
        else:
            yield node.sleep(1000)
            yield node.receive(0)
        return node.env.now

    result = run(program, **settings)
    assert result.returns == [returned_ps, 1_200_000]
    traffic = result.traffic
    assert (traffic.messages, traffic.payload_bytes) == (1, 4)
    assert (traffic.packet_hops, traffic.wire_bytes) == (hops, 4 + 4 * hops)


def test_any_takes_the_earliest_delivery_then_the_lowest_source():
    def program(node):
        if node.id == 2:
            yield node.sleep(108)  # So that its own message is delivered with its neighbours'.
        if node.id:
            yield node.send(2, np.int32(node.id))
        if node.id == 2:
            yield node.sleep(5000)
            order = []
            for _ in range(4):
                order.append((int((yield node.receive())), node.sender))
            return order
        return None

    assert run(program, "grid:5").returns[2] == [(1, 1), (2, 2), (3, 3), (4, 4)]


def test_tags_are_taken_apart_and_each_in_order():
    def program(node):
        for value, tag in enumerate([1, 2, 1, 2]):
            yield node.send(1 - node.id, value, tag)
        values = []
        for tag in [2, 2, 1, 1]:
            values.append((yield node.receive(1 - node.id, tag)))
        return values

    assert run(program).returns[0] == [1, 3, 0, 2]


@pytest.mark.parametrize("seed", range(5))
def test_a_backlog_can_be_read_in_any_order(seed):
    rng = np.random.default_rng(seed)
    tags = rng.integers(3, size=200).tolist()
    order = [tag for part in np.array_split(tags, 4) for tag in sorted(part.tolist())[::-1]]

    def program(node):
        numbers = []
        if node.id == 0:
            for number, tag in enumerate(tags):
                yield node.post(1, [number], tag)
        else:
            for tag in order:
                numbers.append(int((yield node.receive(rng.choice([0, 0, nm.ANY]), tag))[0]))
        return numbers

    sent = {tag: iter(np.flatnonzero(np.equal(tags, tag))) for tag in set(tags)}
    assert run(program).returns[1] == [next(sent[tag]) for tag in order]


@pytest.mark.parametrize("seed", range(5))
def test_one_source_may_lag_behind_others_that_are_read_in_turn(seed):
    rng = np.random.default_rng(seed)
    order = rng.permutation(np.repeat([1, 2, 3], 60)).tolist()
    order.sort(key=lambda source: source == 1 and rng.random() < 0.7)

    def program(node):
        numbers = []
        for source in order:
            if node.id == 0:
                numbers.append((yield node.receive(source)).tolist())
            elif node.id == source:
                numbers.append((yield node.post(0, [source, len(numbers)])))
        return numbers

    expected = [[source, order[:turn].count(source)] for turn, source in enumerate(order)]
    assert run(program, "torus:2x2").returns[0] == expected


def test_a_message_is_a_snapshot_with_its_shape_and_type():
    def program(node):
        x = np.arange(6, dtype=np.float64).reshape(2, 3)
        yield node.send(1 - node.id, x.T)
        x[:] = 0
        return (yield node.receive())

    result = run(program)
    assert result.returns[0].dtype == np.float64
    assert result.returns[0].tolist() == [[0, 3], [1, 4], [2, 5]]
    assert result.traffic.payload_bytes == 2 * 48


def squarer(settings):
    """Machine code on node 1 that squares what it gets and answers the sender."""
    builder = nm.Builder(settings)
    code = builder.code(1)
    x = code.tensor(3)
    code.receive(x, nm.ANY)
    code.lane("mul", x, x, x)
    code.send(x, 0)
    return builder.image()


@pytest.mark.parametrize("direct", [True, False])
def test_python_and_machine_code_exchange_messages(direct):
    def ask(node):
        yield node.send(1, np.float32([1, 2, 3]))
        return (yield node.receive(1)).tolist()

    settings = nm.Machine(topology="ring:2").settings
    result = simulate(settings, squarer(settings), generators={0: ask}, direct=direct)
    assert result.returns == [[1, 4, 9], None]


@pytest.mark.parametrize("direct", [True, False])
def test_a_simpy_process_wakes_machine_code(direct):
    def sensor(node):
        yield node.env.timeout(5e6)
        node.signal(np.float32([4, 5, 6]))

    def listen(node):
        return (yield node.receive(1)).tolist(), node.env.now

    settings = nm.Machine(topology="ring:2", settings={"host.preloaded": True}).settings
    result = simulate(
        settings, squarer(settings), generators={0: listen}, processes={1: sensor}, direct=direct
    )
    assert result.returns[0] == ([16, 25, 36], 5_000_000 + 50_000 + 200_000 + 116_000)


def test_work_is_control_time_and_a_simpy_event_is_waiting():
    def program(node):
        yield node.work(3)
        yield node.env.timeout(7)

    nodes = run(program).nodes
    assert (nodes.control_ps[0], nodes.wait_ps[0], nodes.idle_ps[0]) == (30_000, 7, 0)


def test_python_nodes_cannot_run_timing_only():
    with pytest.raises(nm.InputError, match="timing-only"):
        nm.Machine().run(ring, timing_only=True)


@pytest.mark.parametrize(
    ("operation", "cause"),
    [
        (lambda node: node.send(2, b""), "ValueError: there is no node 2; the nodes are 0 to 1"),
        (lambda node: node.post(1.0, b""), "TypeError: 'float' object cannot be interpreted"),
        (lambda node: node.receive(1, -1), "ValueError: tag -1 is not between 0 and"),
        (lambda node: node.signal(b"", 0, -2), "ValueError: there is no node -2"),
    ],
)
def test_a_bad_address_is_reported_at_the_users_line(operation, cause):
    def program(node):
        yield operation(node)

    place = f"test_python_nodes.py:{operation.__code__.co_firstlineno}"
    with pytest.raises(nm.ProgramError, match=f"node 0, {place}: {cause}"):
        run(program)
