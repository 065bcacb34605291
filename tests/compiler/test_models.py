"""Real models, compiled and run on the simulated machine, against onnxruntime."""

from functools import cache

import numpy as np
import onnx
import pytest
from support.models import (
    IMAGENET_MODELS,
    SHARED_MODELS,
    assert_matches,
    build_model,
    imagenet_model,
    node,
    oracle,
    reals,
    seeded_inputs,
    shared_model,
)

import neuromachine as nm
from neuromachine.compiler import MAPPINGS
from neuromachine.programs.mlp import perceptron

PRELOADED = {"host.preloaded": True}
QUANTISATION_STEPS = {"kws_dscnn_int8": 1 / 256}


@cache
def case(name, samples):
    model = onnx.load(shared_model(name))
    inputs = seeded_inputs(model, samples)
    return model, inputs, oracle(model, inputs)


def check(name, topology, mapping, samples):
    model, inputs, right = case(name, samples)
    result = nm.Machine(topology=topology).run(model, inputs, mapping=mapping)
    if name in QUANTISATION_STEPS:
        for output, values in right.items():
            assert abs(result.outputs[output] - values).max() <= 1.001 * QUANTISATION_STEPS[name]
    else:
        assert_matches(result.outputs, right)
    return result


@pytest.mark.parametrize("name", SHARED_MODELS)
def test_shared_models_split_over_an_odd_grid(name):
    check(name, "grid:3x5", "tensor", samples=2)


@pytest.mark.slow
@pytest.mark.parametrize("mapping", MAPPINGS)
@pytest.mark.parametrize("topology", ["ring:1", "grid:3x5", "torus:4x4", "hypercube:6"])
@pytest.mark.parametrize("name", SHARED_MODELS)
def test_shared_models_under_every_mapping(name, topology, mapping):
    check(name, topology, mapping, samples=5)


@pytest.mark.parametrize("topology", ["torus:4x4", "grid:3x5", "hypercube:4"])
@pytest.mark.parametrize(("name", "samples"), [("go1_policy_mlp", 1), ("iris_mlp", 150)])
def test_small_networks_put_work_on_all_nodes(name, samples, topology):
    assert check(name, topology, "tensor", samples).nodes.macs.min() > 0


@pytest.mark.parametrize("mapping", MAPPINGS)
def test_timing_only_gives_the_same_times_and_traffic(mapping):
    model, inputs, _ = case("mnist_cnn", 21)
    image = nm.Machine().compile(model, inputs, mapping=mapping)

    full, timed = (nm.Machine().run(image, inputs, timing_only=only) for only in (False, True))

    assert full.throughput.macs == 21 * 786_560
    for key in ("phases", "traffic", "io", "layers", "throughput"):
        assert getattr(timed, key) == getattr(full, key)


@pytest.mark.slow
@pytest.mark.parametrize("mapping", ["auto", "tensor"])
def test_resnet50_takes_at_most_25_ms_on_64_nodes(mapping):
    machine = nm.Machine(topology="torus:8x8", settings=PRELOADED)

    result = machine.run(imagenet_model("resnet50"), mapping=mapping, timing_only=True)

    assert result.throughput.macs > 4 * 10**9
    assert result.phases.solve_ps <= 25 * 10**9


@pytest.mark.slow
@pytest.mark.parametrize("name", IMAGENET_MODELS)
def test_imagenet_graphs_run(name):
    result = nm.Machine(settings=PRELOADED).run(imagenet_model(name))

    assert_matches(result.outputs, oracle(imagenet_model(name), result.inputs))


@pytest.mark.slow
@pytest.mark.parametrize(("dtype", "share"), [("float32", 1e-6), ("int16", 1e-3)])
def test_an_input_may_also_be_an_output(dtype, share):
    inputs = {"x": reals(5, 3), "keep": reals(5, 3, seed=1) > 0}
    dims = dict.fromkeys(inputs, ("rows", 3))
    model = build_model([node("Neg", "x")], inputs, outputs="x y keep", dims=dims)
    machine = nm.Machine(topology="ring:3", settings={"coprocessor.format": dtype})

    result = machine.run(model, inputs, check=True)

    assert_matches(result.outputs, inputs | {"y": -inputs["x"]}, share)
    assert result.result["max_relative_difference"] <= share


def test_vgg19_exceeds_one_node():
    with pytest.raises(nm.InputError, match=r"(?s)has 268,435,456.*--mapping tensor"):
        nm.Machine().compile(imagenet_model("vgg19"), mapping="data")


@pytest.mark.parametrize("mapping", MAPPINGS)
def test_mlp_is_the_perceptron_it_claims(mapping):
    x = np.random.default_rng(0).standard_normal((7, 12), np.float32)
    machine = nm.Machine(topology="grid:2x2")
    job = nm.Job(machine.settings, seed=3)

    result = machine.run("mlp", {"x": x}, {"layers": "12,20,5"}, mapping, seed=3)

    w1, b1, w2, b2 = map(onnx.numpy_helper.to_array, perceptron(job, (12, 20, 5)).graph.initializer)
    assert_matches(result.outputs, {"y": np.maximum(x @ w1 + b1, 0) @ w2 + b2})


def test_mlp_makes_its_own_samples():
    result = nm.Machine().run("mlp", params={"layers": "8,4", "samples": 37})

    assert result.outputs["y"].shape == (37, 4)
    assert result.throughput.macs == 37 * 32


@pytest.mark.parametrize("params", [{"layers": "5"}, {"layers": "5,0"}, {"samples": 0}])
def test_mlp_refuses_impossible_sizes(params):
    with pytest.raises(nm.InputError, match=next(iter(params))):
        nm.Machine().run("mlp", params=params)
