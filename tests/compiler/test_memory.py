"""What is accepted never runs out of memory, and what is refused gets advice that works."""

import re

import numpy as np
import pytest
from support.networks import compiled, dense_network, expected, machine, run, small_integers

from neuromachine.compiler import MAPPINGS
from neuromachine.errors import InputError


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
