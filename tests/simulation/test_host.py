import numpy as np
import pytest

import neuromachine as nm
from neuromachine.simulation import simulate

HALT_BYTES = 8


def builder_for(topology, **settings):
    return nm.Builder(nm.Machine(topology=topology, settings=settings).settings)


def run(builder, **options):
    return simulate(builder.settings, builder.image(), **options)


def doubler(**settings):
    """Node 1 doubles each row that the host streams to it."""
    builder = builder_for("grid:2", **settings)
    x = builder.input("x", (1, 4), streamed=True)
    y = builder.output("y", (1, 4), streamed=True)
    builder.samples = 3
    with builder.host.repeat(builder.host.samples) as sample:
        builder.host.post(x[sample], 1)
        builder.host.receive(y[sample], 1)
    code = builder.code(1)
    row = code.tensor(4)
    with code.layer("double"), code.repeat(code.samples):
        code.receive(row, nm.HOST)
        code.lane("mul", row, row, 2.0)
        code.send(row, nm.HOST)
    return builder


@pytest.mark.parametrize(("topology", "depth"), [("torus:4x4", 4), ("grid:3x5", 6), ("ring:1", 0)])
def test_shared_code_goes_down_a_spanning_tree(topology, depth):
    builder = builder_for(topology)
    builder.code()
    result = run(builder)
    count = builder.settings.fabric.count
    assert (result.io.messages, result.io.payload_bytes) == (1, HALT_BYTES)
    assert result.io.packet_hops == count == 1 + result.links.packets.sum()
    assert result.phases.load_ps == (1 + depth) * (12_000 + 100_000)
    assert result.phases.solve_ps == 10_000
    assert result.traffic.packet_hops == 0


def test_a_tree_reaches_only_the_nodes_that_need_the_block():
    builder = builder_for("grid:5", **{"host.node": 1})
    weights = np.ones(640, np.float32)
    for node in (0, 3):
        builder.code(node).constant(weights)
    result = run(builder)
    used = result.links.packets > 0
    pairs = set(zip(result.links.source[used], result.links.target[used], strict=True))
    assert pairs == {(1, 0), (1, 2), (2, 3)}
    assert result.io.payload_bytes == HALT_BYTES + 2560
    # Ten packets follow the code over the host's link, and the last then takes two more hops.
    assert result.phases.load_ps == 12_000 + 10 * 260_000 + 100_000 + 2 * 360_000


def test_uneven_shares_go_to_their_own_nodes():
    builder = builder_for("ring:3")
    code, output = builder.code(), builder.output("y", (6,), "int64")
    shares = code.shares([np.arange(size) + 10 * size for size in (1, 2, 3)])
    code.send(shares.window(0, code.id + 1), nm.HOST)
    for node, start in enumerate((0, 1, 3)):
        builder.host.receive(output.window(start, node + 1), node)
    assert run(builder).outputs["y"].tolist() == [10, 20, 21, 30, 31, 32]


def test_streamed_samples_with_their_times():
    x = np.arange(20.0).reshape(5, 4)
    result = run(doubler(**{"host.preloaded": True}), inputs={"x": x})
    assert np.array_equal(result.outputs["y"], 2 * x)
    # Two hops of 120 ns each way, 5 cycles of the coprocessor and 20 of the send.
    turn_ps = 4 * 120_000 + 50_000 + 200_000
    assert result.throughput.latency_ps == turn_ps
    assert result.time_ps == 5 * turn_ps
    assert result.throughput.steady_samples_per_s == pytest.approx(1e12 / turn_ps)
    assert (result.io.messages, result.io.packet_hops, result.traffic.messages) == (10, 20, 0)
    (layer,) = result.layers
    assert (layer.compute_ps, layer.transfer_ps) == (5 * 50_000, 10 * 200_000)
    assert layer.wait_ps == result.nodes.wait_ps[1]


def test_loading_only_delays_solving():
    loaded, preloaded = run(doubler()), run(doubler(**{"host.preloaded": True}))
    assert loaded.phases.load_ps > 0 == preloaded.phases.load_ps
    assert loaded.phases.solve_ps == preloaded.phases.solve_ps
    nodes = loaded.nodes
    assert set(nodes.compute_ps + nodes.control_ps + nodes.wait_ps + nodes.idle_ps) == {
        loaded.time_ps
    }
    assert nodes.idle_ps[0] == loaded.time_ps


def test_without_inputs_they_are_seeded_random():
    result = run(doubler(), seed=4)
    assert result.inputs["x"].shape == (3, 4)
    assert np.array_equal(result.outputs["y"], 2 * run(doubler(), seed=4).inputs["x"])
    assert not np.array_equal(result.inputs["x"], run(doubler(), seed=5).inputs["x"])


def test_timing_only_gives_the_same_times_and_no_values():
    full, timed = run(doubler()), run(doubler(), timing_only=True)
    assert (timed.time_ps, timed.io, timed.layers) == (full.time_ps, full.io, full.layers)
    assert timed.outputs == {}


def test_timing_only_refuses_a_load_of_a_computed_value():
    builder = builder_for("ring:1")
    code = builder.code()
    code.load(code.constant([3])[0])
    cell = code.tensor(1, "int32")
    code.copy(cell, 1)
    code.load(cell)
    with pytest.raises(nm.InputError, match=r"test_host.py:\d+ \(load\).*timing-only"):
        run(builder, timing_only=True)


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"z": np.ones(4)}, "unknown input 'z'; choose from: x"),
        ({"x": np.ones((4, 3))}, r"has shape \(4, 3\), but needs \(1, 4\)"),
        ({"x": np.ones((0, 4))}, "has shape"),
        ({"x": np.full(4, 1e300)}, "cannot hold 1e"),
        ({"x": np.array(list("abcd"))}, "not real numbers"),
    ],
)
def test_unfit_inputs_are_refused(inputs, message):
    with pytest.raises(nm.InputError, match=message):
        run(doubler(), inputs=inputs)


def test_an_image_for_another_topology_is_refused():
    with pytest.raises(nm.InputError, match="--topology grid:2"):
        simulate(nm.Machine().settings, doubler().image())
