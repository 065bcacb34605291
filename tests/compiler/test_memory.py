"""What is accepted never runs out of memory, and what is refused gets advice that works."""

import re
from dataclasses import replace

import numpy as np
import pytest
from support.networks import (
    at,
    compiled,
    constant,
    dense_network,
    expected,
    machine,
    run,
    small_integers,
)

from neuromachine.compiler import MAPPINGS
from neuromachine.compiler.primitives import Contract, Index, Network, Tensor
from neuromachine.errors import InputError
from neuromachine.simulation import simulate


def refusal(network, chosen, mapping, inputs=None):
    with pytest.raises(InputError, match="does not fit") as raised:
        compiled(network, chosen, mapping, inputs)
    return str(raised.value)


def test_working_memory_does_not_grow_with_depth():
    images = [compiled(dense_network(*[100] * n), machine("ring:1"), "data") for n in (3, 30)]

    shallow, deep = (image.sections[0].segments[0].size_bytes for image in images)
    assert shallow == deep == 2 * 100 * 4


@pytest.mark.parametrize("mapping", MAPPINGS)
@pytest.mark.parametrize("channels", ["buffered", "rendezvous"])
def test_a_long_stream_runs_in_the_least_memory_advised(mapping, channels):
    # The first layer is quick and the last is slow, so that a queue builds up if anything lets it.
    network = dense_network(8, 300, 200)
    inputs = {"x": small_integers(np.random.default_rng(0), (300, 8), "float32")}
    advice = refusal(network, machine("grid:2x2", node__memory_kib=1), mapping, inputs)
    kib = int(re.search(r"node.memory_kib=(\d+)", advice)[1])

    result = run(
        network, machine("grid:2x2", node__memory_kib=kib, link__channels=channels), mapping, inputs
    )

    np.testing.assert_array_equal(result.outputs["y"], expected(network, inputs, 300)["y"])
    assert result.nodes.peak_memory_bytes.max() > 0.9 * kib * 1024
    refusal(network, machine("grid:2x2", node__memory_kib=kib - 1), mapping, inputs)


def test_the_refusal_counts_bytes_and_names_what_fits():
    network, chosen = dense_network(256, 256), machine("torus:4x4", node__memory_kib=200)

    advice = refusal(network, chosen, "data")

    assert "(262,144 of them for weights) and has 204,800" in advice
    assert "--mapping tensor" in advice
    assert "coprocessor.format=int16" in advice


def test_the_machine_advised_is_large_enough():
    network = dense_network(512, 512, 512)

    advice = refusal(network, machine("grid:2x2", node__memory_kib=100), "auto")

    topology = re.search(r"--topology (\S+) --mapping tensor", advice)[1]
    assert topology == "grid:8x4"
    assert run(network, machine(topology, node__memory_kib=100), "tensor", {}).outputs["y"].any()


def test_auto_leaves_out_what_does_not_fit():
    inputs = {"x": np.ones((64, 256), np.float32)}

    result = run(
        dense_network(256, 256), machine("torus:4x4", node__memory_kib=100), "auto", inputs
    )

    assert result.result["mapping"]["width"] > 2


def test_a_deep_network_is_not_charged_for_all_its_messages_at_once():
    image = compiled(dense_network(*[256] * 41), machine("ring:4", coprocessor__lanes=1), "tensor")

    result = simulate(machine("ring:4", coprocessor__lanes=1), image)

    spare = image.notes["mapping"]["memory_bytes"] - result.nodes.peak_memory_bytes.max()
    assert 0 <= spare < result.traffic.payload_bytes


def product(layer, x, neurons, y=None, start=0):
    """`y[start:start + neurons] = x[:64] @ w`."""
    w = constant(np.random.default_rng(0), (64, neurons))
    y = y or Tensor(layer, (1, neurons), "float32")
    result = at(y, None, Index(((0, 1),), start))
    return Contract(layer, (neurons, 64), result, (at(x, None, 1), at(w, 1, 0)))


def assert_stays_in_budget(x, primitives):
    network = Network({"x": x}, {"y": primitives[-1].result.tensor}, primitives, streamed=True)
    image = compiled(network, machine("ring:3"), "pipeline")

    result = simulate(machine("ring:3"), replace(image, samples=500), timing_only=True)

    assert image.notes["mapping"]["stages"] == len(primitives)
    assert result.nodes.peak_memory_bytes.max() <= image.notes["mapping"]["memory_bytes"]


def test_a_stage_that_needs_no_input_does_not_run_ahead():
    quick = product("quick", constant(np.random.default_rng(0), (1, 64)), 64)
    unused = Tensor("x", (1, 64), "float32")

    assert_stays_in_budget(unused, (quick, product("slow", quick.result.tensor, 640)))


def test_a_stage_whose_results_go_unused_is_not_left_behind():
    x, joined = Tensor("x", (1, 64), "float32"), Tensor("joined", (1, 384), "float32")
    used, unused = product("used", x, 128, joined), product("unused", x, 256, joined, start=128)

    assert_stays_in_budget(x, (used, unused, product("last", joined, 128)))
