import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.spmd import Bench, whole_numbers

import neuromachine as nm
from neuromachine.builder import collectives

TOPOLOGIES = [
    *("ring:1", "ring:2", "ring:3", "ring:6", "grid:7", "grid:3x5", "torus:3x5", "torus:4x4"),
    *("torus:1x8", "torus:2x3x2", "grid:4x1x3", "hypercube:4"),
]
everywhere = pytest.mark.parametrize("topology", TOPOLOGIES)
FUNCTIONS = {"sum": np.sum, "max": np.max, "min": np.min}


def shares(bench, rows):
    return np.array_split(np.arange(rows), bench.count)


def assembled(bench, values):
    """The tensor that has each node's own share."""
    parts = zip(values, shares(bench, values.shape[1]), strict=True)
    return np.concatenate([each[rows] for each, rows in parts])


def relayed_bytes(bench, values, root):
    """A share is sent once for each dimension in which its owner differs from the root."""
    coordinates = np.array(bench.machine.topology.coordinates(np.arange(bench.count)))
    legs = (coordinates != coordinates[:, [root]]).sum(axis=0)
    return sum(legs * [values[0, rows].nbytes for rows in shares(bench, values.shape[1])])


def check_broadcast(bench, values, root, as_variable):
    x = bench.given(values)
    collectives.broadcast(bench.code, x, bench.code.variable(root) if as_variable else root)
    result, held = bench.run(x)
    assert (held == values[root]).all()
    assert result.traffic.payload_bytes == (bench.count - 1) * values[0].nbytes
    return result


def check_scatter(bench, values, root, as_variable):
    x = bench.given(values)
    collectives.scatter(bench.code, x, bench.code.variable(root) if as_variable else root)
    result, held = bench.run(x)
    assert np.array_equal(assembled(bench, held), values[root])
    assert result.traffic.payload_bytes == relayed_bytes(bench, values, root)
    assert result.traffic.messages <= bench.count - 1


def check_gather(bench, values, root, as_variable):
    x = bench.given(values)
    collectives.gather(bench.code, x, bench.code.variable(root) if as_variable else root)
    result, held = bench.run(x)
    assert np.array_equal(held[root], assembled(bench, values))
    assert np.array_equal(assembled(bench, held), assembled(bench, values))
    assert result.traffic.payload_bytes == relayed_bytes(bench, values, root)
    assert result.traffic.messages <= bench.count - 1


def check_all_gather(bench, values):
    x = bench.given(values)
    collectives.all_gather(bench.code, x)
    result, held = bench.run(x)
    assert (held == assembled(bench, values)).all()
    assert result.traffic.payload_bytes == (bench.count - 1) * values[0].nbytes
    return result


def check_reduce_scatter(bench, values, function):
    x = bench.given(values)
    collectives.reduce_scatter(bench.code, x, function)
    result, held = bench.run(x)
    assert np.array_equal(assembled(bench, held), FUNCTIONS[function](values, axis=0))
    assert result.traffic.payload_bytes == (bench.count - 1) * values[0].nbytes
    return result


def check_all_reduce(bench, values, function):
    x = bench.given(values)
    collectives.all_reduce(bench.code, x, function)
    result, held = bench.run(x)
    assert (held == FUNCTIONS[function](values, axis=0)).all()
    assert result.traffic.payload_bytes == 2 * (bench.count - 1) * values[0].nbytes
    return result


def check_all_to_all(bench, matrix):
    x = bench.given(np.array_split(matrix, bench.count))
    rows, columns, *rest = matrix.shape
    y = bench.code.tensor((rows, -(-columns // bench.count), *rest), matrix.dtype)
    collectives.all_to_all(bench.code, y, x)
    result, held = bench.run(y)
    for each, expected in zip(held, np.array_split(matrix, bench.count, axis=1), strict=True):
        assert np.array_equal(each[:, : expected.shape[1]], expected)
    return result


ROOTED = [check_broadcast, check_scatter, check_gather]


@pytest.mark.parametrize("check", ROOTED)
@pytest.mark.parametrize("topology", ["ring:1", "ring:6", "grid:5x2", "torus:3x4", "hypercube:2"])
def test_every_root(check, topology):
    for root in range(Bench(topology).count):
        bench = Bench(topology)
        check(bench, whole_numbers(bench.count, 29, 2), root, as_variable=root % 3 == 1)


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(
    kind=st.sampled_from(["grid", "torus"]),
    sides=st.lists(st.integers(1, 5), min_size=1, max_size=3),
    channels=st.sampled_from(["buffered", "rendezvous"]),
    rows=st.sampled_from([0, 1, 2, 7, 30, 60, 131, 2003]),
    dtype=st.sampled_from(["float32", "int32", "int64"]),
    function=st.sampled_from(list(FUNCTIONS)),
    root=st.integers(0, 124),
    as_variable=st.booleans(),
)
def test_any_machine_and_size(kind, sides, channels, rows, dtype, function, root, as_variable):
    def bench():
        return Bench(f"{kind}:{'x'.join(map(str, sides))}", channels=channels)

    count = bench().count
    values = whole_numbers(count, rows).astype(dtype)
    for check in ROOTED:
        check(bench(), values, root % count, as_variable)
    check_all_gather(bench(), values)
    check_reduce_scatter(bench(), values, function)
    check_all_reduce(bench(), values, function)
    check_all_to_all(bench(), whole_numbers(root, min(rows, 131)).astype(dtype))


@everywhere
def test_rings_join_neighbours_only(topology):
    for check in (check_all_gather, lambda *given: check_reduce_scatter(*given, "max")):
        bench = Bench(topology)
        traffic = check(bench, whole_numbers(bench.count, bench.count + 3)).traffic
        sides = bench.machine.topology.sides
        assert traffic.packet_hops == traffic.messages == bench.count * sum(s - 1 for s in sides)


@everywhere
def test_a_short_all_reduce_is_a_tree_and_a_long_one_uses_rings(topology):
    bench = Bench(topology)
    count, steps = bench.count, sum(side - 1 for side in bench.machine.topology.sides)
    assert check_all_reduce(bench, whole_numbers(count), "min").traffic.messages == 2 * (count - 1)
    long = check_all_reduce(Bench(topology), whole_numbers(count, 7, 1001), "sum")
    assert long.traffic.messages == 2 * count * steps


@pytest.mark.parametrize("length", [3, 5000])
@pytest.mark.parametrize("topology", ["grid:3x5", "torus:4x4", "hypercube:3"])
def test_all_reduce_gives_every_node_the_same_bits(topology, length):
    bench = Bench(topology)
    values = np.random.default_rng(0).standard_normal((bench.count, length), np.float32)
    x = bench.given(values)
    collectives.all_reduce(bench.code, x)
    _, held = bench.run(x)
    assert len({each.tobytes() for each in held}) == 1
    np.testing.assert_allclose(held[0], values.sum(axis=0, dtype=np.float64), atol=1e-5)


def test_a_torus_uses_both_directions_evenly():
    bench = Bench("ring:9")
    collectives.all_reduce(bench.code, bench.code.tensor(9 * 640))
    assert set(bench.run()[0].links.bytes) == {8 * 10 * 260}


@pytest.mark.parametrize("topology", ["grid:8x8", "torus:8x8", "ring:16", "hypercube:6"])
def test_a_long_broadcast_takes_little_more_than_one_link_needs(topology):
    bench, size = Bench(topology), 4_000_000
    collectives.broadcast(bench.code, bench.code.tensor(size, "int8"), root=3)
    (result,) = bench.run(timing_only=True)
    assert result.time_ps < 1.15 * size * 1000 * 260 / 256
    assert result.traffic.messages % (bench.count - 1) == 0


@pytest.mark.parametrize("as_variable", [False, True])
@pytest.mark.parametrize("topology", ["grid:3x5", "torus:4x5", "hypercube:3"])
def test_a_pipelined_broadcast_delivers_uneven_chunks(topology, as_variable):
    bench = Bench(topology)
    result = check_broadcast(bench, whole_numbers(bench.count, 10007), 6, as_variable)
    assert result.traffic.messages > bench.count - 1


@everywhere
def test_all_to_all_sends_long_blocks_directly(topology):
    bench = Bench(topology, bandwidth_mb_s=1)
    matrix = whole_numbers(bench.count + 2, 2 * bench.count + 1, 3)
    traffic = check_all_to_all(bench, matrix).traffic
    pairs = zip(shares(bench, len(matrix)), shares(bench, matrix.shape[1]), strict=True)
    kept = sum(matrix[np.ix_(rows, columns)].nbytes for rows, columns in pairs)
    assert traffic.messages == bench.count * (bench.count - 1)
    assert traffic.payload_bytes == matrix.nbytes - kept


@pytest.mark.parametrize("shape", [(24, 24), (25, 50, 2), (47, 24)])
@pytest.mark.parametrize("topology", ["grid:4x6", "torus:3x4x2"])
def test_all_to_all_sends_short_blocks_in_stages(topology, shape):
    bench = Bench(topology)
    traffic = check_all_to_all(bench, whole_numbers(*shape)).traffic
    padded = 4 * np.prod([-(-extent // 24) * 24 for extent in shape[:2]]) * np.prod(shape[2:])
    sides = bench.machine.topology.sides
    assert traffic.messages == 24 * sum(side - 1 for side in sides)
    assert traffic.payload_bytes == sum(padded * (side - 1) // side for side in sides)


@everywhere
def test_no_node_passes_a_barrier_before_the_last_has_come(topology):
    bench = Bench(topology)
    code = bench.code
    code.emit("sleep", code.id * 7 % bench.count * 10_000)
    before = bench.kept(code.calculate("clock"))
    collectives.barrier(code)
    result, came, left = bench.run(before, bench.kept(code.calculate("clock")))
    assert came.max() <= left.min()
    assert (result.traffic.messages, result.traffic.payload_bytes) == (2 * (bench.count - 1), 0)


@pytest.mark.parametrize("channels", ["buffered", "rendezvous"])
@pytest.mark.parametrize("topology", ["ring:1", "grid:3x2", "torus:4x3"])
def test_collectives_follow_each_other_in_a_loop_among_a_users_messages(topology, channels):
    bench = Bench(topology, channels=channels)
    code, values = bench.code, whole_numbers(bench.count, 50).astype(np.int64)
    x, total, note = bench.given(values), code.tensor(50, "int64"), code.tensor((), "int64")
    code.post(bench.kept(code.id), code.next)
    with code.repeat(bench.count) as root:
        code.emit("sleep", (code.id + root) % 3 * 5000)
        collectives.scatter(code, x, root)
        code.lane("add", x, x, code.id)
        collectives.all_gather(code, x)
        collectives.all_reduce(code, x[:2], "max")
        collectives.broadcast(code, x[2:], root)
        code.lane("add", total, total, x)
    collectives.all_reduce(code, total)
    code.receive(note, code.previous)
    _, totals, notes, previous = bench.run(total, note, bench.kept(code.previous))
    owners = np.concatenate([[node] * len(rows) for node, rows in enumerate(shares(bench, 50))])
    steps = [values[0] + owners * (turn + 1) for turn in range(bench.count)]
    assert (totals == bench.count * np.sum(steps, axis=0)).all()
    assert np.array_equal(notes, previous)


def test_views_with_gaps_leave_the_gaps_alone():
    bench = Bench("grid:2x3")
    values = whole_numbers(6, 900, 4)
    x = bench.given(values)
    collectives.all_reduce(bench.code, x[:, ::2])
    collectives.broadcast(bench.code, x[::-1, 1], root=4)
    values[:, :, ::2] = values[:, :, ::2].sum(axis=0)
    values[:, :, 1] = values[4, :, 1]
    assert np.array_equal(bench.run(x)[1], values)


@pytest.mark.parametrize("name", ["broadcast", "scatter", "gather", "all_gather", "all_reduce"])
def test_code_does_not_grow_with_the_machine(name):
    def words(topology):
        bench = Bench(topology)
        getattr(collectives, name)(bench.code, bench.code.tensor(2))
        return len(bench.builder.image().sections[0].code)

    assert words("torus:1024x1024") == words("torus:8x8")


def test_the_largest_hypercube_leaves_registers_to_spare():
    bench = Bench("hypercube:22")
    held = [bench.code.variable(number) for number in range(40)]
    x = bench.code.tensor(2**23 + 5)
    for name in ("broadcast", "scatter", "gather", "all_reduce"):
        getattr(collectives, name)(bench.code, x)
    assert bench.code.variable().number == held[-1].number + 1


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda code, x: collectives.broadcast(code, x, 4), "root must be from 0 to 3, not 4"),
        (lambda code, x: collectives.gather(code, x, -1), "root must be from 0 to 3, not -1"),
        (lambda code, x: collectives.all_reduce(code, x, "mean"), "choose from: sum, max, min"),
        (lambda code, x: collectives.all_gather(code, x[0, 0]), "only an axis of fixed length"),
        (lambda code, x: collectives.all_reduce(code, x.window(0, code.id)), "not known until"),
        (lambda code, x: collectives.all_to_all(code, x, x), r"\(8, 8\) is not a share of 8"),
        (lambda code, x: collectives.barrier(code.host), "host takes no part"),
        (lambda code, x: code.post(x, 0, tag=2**30), "a tag must be from 0 to 1073741823"),
    ],
)
def test_misuse_is_refused_while_building(call, message):
    code = Bench("ring:4").code
    with pytest.raises(nm.InputError, match=message):
        call(code, code.tensor((8, 8)))
