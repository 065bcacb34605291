"""The outputs of a compiled model's layers, against NumPy."""

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

import neuromachine as nm

RNG = np.random.default_rng(0)
KERNELS, WEIGHTS, X = (
    RNG.normal(size=shape).astype(np.float32) for shape in ((4, 2, 3, 3), (64, 2), (9, 2, 6, 6))
)
MODEL = helper.make_model(
    helper.make_graph(
        [
            helper.make_node("Conv", ["x", "k"], ["c"], "conv"),
            helper.make_node("Relu", ["c"], ["r"], "relu"),
            helper.make_node("Flatten", ["r"], ["f"], "flat"),
            helper.make_node("MatMul", ["f", "w"], ["y"], "dense"),
        ],
        "model",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, [1, 2, 6, 6])],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, [1, 2])],
        [numpy_helper.from_array(KERNELS, "k"), numpy_helper.from_array(WEIGHTS, "w")],
    )
)
WINDOWS = np.lib.stride_tricks.sliding_window_view(X, (3, 3), axis=(2, 3))
EXPECTED = {"conv": np.einsum("nchwij,mcij->nmhw", WINDOWS, KERNELS)}
EXPECTED["relu"] = np.maximum(EXPECTED["conv"], 0)
EXPECTED["dense"] = EXPECTED["relu"].reshape(len(X), -1) @ WEIGHTS


@pytest.mark.parametrize("mapping", ["data", "tensor", "pipeline"])
@pytest.mark.parametrize("start", [None, "+1500ns"])
def test_each_step_has_its_own_samples_and_the_run_is_unchanged(mapping, start):
    machine = nm.Machine(topology="torus:2x3")
    image = machine.compile(MODEL, X, mapping=mapping)
    batch, plain = image.notes["mapping"]["samples_a_step"], machine.run(image, X)
    for layer, expected in EXPECTED.items():

        def look(debugger, layer=layer, expected=expected):
            if start:  # Some nodes are then past their part of a step, and others are not.
                debugger.break_at_time(start)
                debugger.resume()
            debugger.break_at(layer="dense")
            kept = dict(debugger.breakpoints)
            step, values = debugger.activation(layer)
            rows = expected[max(step * batch + 1 - batch, 0) : step * batch + 1]
            np.testing.assert_allclose(values, rows, atol=1e-4)
            assert debugger.breakpoints == kept

        assert nm.diff(machine.run(image, X, debug=look), plain).identical


@pytest.mark.parametrize("mapping", ["data", "tensor", "pipeline"])
def test_one_sample_can_be_followed_from_layer_to_layer(mapping):
    """Some nodes have done their part of a layer before others have ended the one before."""

    def look(debugger):
        for layer, expected in EXPECTED.items():
            step, values = debugger.activation(layer)
            assert step == 0
            np.testing.assert_allclose(values, expected[:1], atol=1e-4)
        with pytest.raises(nm.InputError, match="before any node has computed its part"):
            debugger.activation("conv")

    nm.Machine(topology="torus:2x3").run(MODEL, X[:1], mapping=mapping, debug=look)


@pytest.mark.parametrize(
    ("program", "options", "message"),
    [
        (MODEL, {}, "unknown layer that computes 'nothing'"),
        (MODEL, {"timing_only": True}, "--timing-only"),
        ("ring", {}, "need an ONNX model"),
    ],
)
def test_what_has_no_activations_is_refused(program, options, message):
    with pytest.raises(nm.InputError, match=message):
        nm.Machine().run(program, **options, debug=lambda debugger: debugger.activation("nothing"))
