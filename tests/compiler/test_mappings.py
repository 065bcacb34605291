"""What each mapping does with the machine, checked by the simulator's counters."""

import subprocess
import sys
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
from neuromachine.compiler.partition import Partitioner
from neuromachine.compiler.primitives import Contract, Copy, Index, Network, Reduce, Tensor
from neuromachine.errors import InputError
from neuromachine.simulation import simulate


def rows(count, width, dtype="float32"):
    return {"x": small_integers(np.random.default_rng(1), (count, width), dtype)}


def convolutions(count, channels, side):
    """Padded 3x3 convolutions of an image."""
    first = x = Tensor("x", (1, channels, side, side), "float32")
    window, primitives = (Index(((1, 1), (4, 1)), -1), Index(((2, 1), (5, 1)), -1)), []
    for number in range(count):
        w = constant(np.random.default_rng(number), (channels, channels, 3, 3))
        factors, x = (at(x, None, 3, *window), at(w, 0, 3, 4, 5)), replace(x)
        extents = (channels, side, side, channels, 3, 3)
        primitives.append(Contract(f"conv{number}", extents, at(x, None, 0, 1, 2), factors))
    return Network({"x": first}, {"y": x}, tuple(primitives), streamed=True)


def test_data_deals_samples_out_and_exchanges_nothing():
    result = run(dense_network(20, 30, 5), machine("grid:3x5"), "data", rows(150, 20))

    assert result.nodes.macs.sum() == 150 * 750
    assert result.nodes.macs.max() <= 11 * 750
    assert result.traffic.messages == 0
    assert result.io.payload_bytes == 150 * (20 + 5) * 4


def test_replicas_share_their_code_and_weights():
    image = compiled(dense_network(20, 30, 5), machine("torus:64x64"), "data")

    (section,) = image.sections
    assert sorted(section.nodes) == list(range(4096))
    assert [len(each.data) for each in section.segments if each.name == "w"] == [1, 1]


@pytest.mark.parametrize("topology", ["torus:4x4", "grid:3x5", "ring:13"])
@pytest.mark.parametrize("samples", [1, 150])
def test_tensor_puts_work_on_every_node(topology, samples):
    result = run(dense_network(4, 24, 24, 3), machine(topology), "tensor", rows(samples, 4))

    assert result.nodes.macs.min() > 0


def test_tensor_splits_a_large_layer_in_whole_lanes():
    result = run(dense_network(64, 1024), machine("torus:4x4"), "tensor", rows(1, 64))

    assert result.nodes.macs.tolist() == [64 * 64] * 16
    assert result.nodes.compute_ps.max() < (64 + 20) * 10_000


def test_regions_exchange_only_their_halos():
    network, inputs = convolutions(2, 8, 64), {"x": np.ones((1, 8, 64, 64), np.float32)}

    result = run(network, machine("grid:2x2"), "tensor", inputs)

    np.testing.assert_array_equal(result.outputs["y"], expected(network, inputs, 1)["y"])
    # The first layer's regions are strips or squares, and the second reads a rim around them.
    assert 0 < result.layers[1].traffic.payload_bytes <= 6 * 64 * 8 * 4


def test_a_long_sum_is_shared_and_does_not_saturate_in_parts():
    x, y = Tensor("x", (1, 4096), "int8"), Tensor("y", (1, 1), "int8")
    w = Tensor("w", (4096,), "int8", np.repeat(np.int8([100, -100]), 2048))
    product = Contract("dot", (4096,), at(y, None, None), (at(x, None, 0), at(w, 0)))
    network = Network({"x": x}, {"y": y}, (product,), streamed=True)
    values = np.ones((1, 4096), np.int8)
    values[0, 0] = 2

    result = run(network, machine("torus:4x4"), "tensor", {"x": values})

    assert "partial sums" in result.result["plan"][0]["split"]
    assert (result.outputs["y"].item(), result.overflows) == (100, 0)


def test_pipeline_stages_work_at_the_same_time():
    network, inputs = dense_network(64, 64, 64, 64, 64), rows(400, 64)

    alone = run(network, machine("ring:1"), "data", inputs)
    result = run(network, machine("ring:4"), "pipeline", inputs)

    assert result.nodes.macs.tolist() == [400 * 64 * 64] * 4
    assert result.phases.solve_ps < 0.35 * alone.phases.solve_ps


@pytest.mark.parametrize("samples", [1, 3, 200])
@pytest.mark.parametrize("sizes", [(4, 24, 3), (300, 512, 256, 10)])
def test_auto_is_as_quick_as_any_pure_mapping(sizes, samples):
    network, inputs = dense_network(*sizes), rows(samples, sizes[0])

    times = {
        name: run(network, machine("torus:4x4"), name, inputs, timing_only=True).time_ps
        for name in MAPPINGS
    }

    assert times["auto"] <= 1.05 * min(times.values())


@pytest.mark.parametrize("mapping", MAPPINGS)
def test_an_image_streams_any_number_of_samples_in_order(mapping):
    network = dense_network(9, 70, 6)
    chosen = machine("grid:3x2", host__node=4, link__channels="rendezvous")
    image = compiled(network, chosen, mapping, rows(500, 9))

    for samples in (1, 2, 97):
        result = simulate(chosen, image, inputs=rows(samples, 9))
        wanted = expected(network, rows(samples, 9), samples)
        np.testing.assert_array_equal(result.outputs["y"], wanted["y"])
        assert result.throughput.macs == samples * (9 * 70 + 70 * 6)


def test_latency_is_that_of_one_sample_however_many_follow():
    network, chosen = dense_network(64, 512, 8), machine("ring:2")

    one, many = (run(network, chosen, "data", rows(count, 64)) for count in (1, 1000))

    assert many.result["mapping"]["samples_a_step"] > 50
    assert many.throughput.latency_ps < 1.1 * one.throughput.latency_ps


def test_the_plan_has_a_row_for_each_layer():
    image = compiled(dense_network(100, 200, 10), machine("ring:2"), "pipeline")

    assert image.notes["plan"][0] == {
        "layer": "dense0",
        "stage": 0,
        "nodes": "0",
        "split": "whole",
        "weight_bytes": 100 * 200 * 4,
        "activation_bytes": 200 * 4,
        "macs": 100 * 200,
        "predicted_ps": ((4 + 4 * 100) + (4 + 4)) * 10_000,
    }
    assert [(row["stage"], row["nodes"]) for row in image.notes["plan"]] == [(0, "0"), (1, "1")]


@pytest.mark.parametrize("mapping", ["data", "tensor"])
def test_more_axes_than_a_view_has(mapping):
    x, y = (Tensor(name, (2,) * 9, "int16") for name in "xy")
    reverse = Copy("reverse", x.shape, at(y, *range(9)), (at(x, *range(8, -1, -1)),))
    values = np.arange(512, dtype=np.int16).reshape(x.shape)
    network = Network({"x": x}, {"y": y}, (reverse,), streamed=False)

    result = run(network, machine("ring:3", link__packet_bytes=4), mapping, {"x": values})

    np.testing.assert_array_equal(result.outputs["y"], values.T)


@pytest.mark.parametrize("mapping", MAPPINGS)
def test_empty_scalar_and_unused_tensors(mapping):
    x, unused = Tensor("x", (0,), "float32"), Tensor("unused", (5,), "float32")
    total, nothing = Tensor("total", (), "float32"), Tensor("nothing", (0,), "float32")
    primitives = (
        Reduce("sum", (0,), at(total), (at(x, 0),), "sum"),
        Copy("copy", (0,), at(nothing, 0), (at(x, 0),)),
    )
    outputs = {"total": total, "nothing": nothing}
    network = Network({"x": x, "unused": unused}, outputs, primitives, streamed=False)

    result = run(network, machine("ring:3"), mapping, {})

    assert result.outputs["total"].tolist() == 0
    assert result.outputs["nothing"].shape == (0,)
    assert result.io.payload_bytes == 4


@pytest.mark.parametrize("mapping", MAPPINGS)
def test_a_network_with_nothing_to_compute(mapping):
    x, y = (Tensor(name, (3, 0), "float32") for name in "xy")
    copy = Copy("copy", x.shape, at(y, 0, 1), (at(x, 0, 1),))

    result = run(Network({"x": x}, {"y": y}, (copy,), False), machine("ring:3"), mapping, {})

    assert result.outputs["y"].shape == (3, 0)


def test_an_unknown_mapping_is_refused():
    with pytest.raises(InputError, match="auto, data, tensor, pipeline"):
        compiled(dense_network(2, 2), machine("ring:2"), "model")


def test_the_back_end_does_not_import_onnx():
    check = "import sys, neuromachine.compiler; sys.exit('onnx' in sys.modules)"

    assert subprocess.run([sys.executable, "-c", check], timeout=60).returncode == 0


def test_a_repeated_block_is_split_as_if_it_were_new(monkeypatch):
    network, given = dense_network(*[256] * 5), rows(1, 256)
    settings = machine("torus:4x4")
    remembered = compiled(network, settings, "tensor", given)
    monkeypatch.setattr(Partitioner, "situation", lambda self, primitive: object())
    fresh = compiled(network, settings, "tensor", given)
    assert "partial sums" in fresh.notes["plan"][-2]["split"]
    assert remembered.notes == fresh.notes
    for one, other in zip(remembered.sections, fresh.sections, strict=True):
        np.testing.assert_array_equal(one.code, other.code)
