"""Every kind of primitive stays near onnxruntime, in integers alone and without overflows."""

import numpy as np
import pytest
from support.fixed_point import each_format, largest_error, run_fixed
from support.models import build_model, node, oracle, reals

from neuromachine.builder import Job
from neuromachine.compiler.fixed_point import quantise
from neuromachine.compiler.frontend import import_model
from neuromachine.compiler.primitives import Lookup, Map, validate
from neuromachine.machine import load_settings

TOLERANCE = {"int8": 0.04, "int16": 1e-3}

INPUTS = {
    "x": reals(2, 4, 5, 6),
    "z": reals(2, 4, 5, 6, seed=1),
    "positive": np.exp(reals(2, 4, 5, 6, seed=2) / 4),
    "counts": np.rint(reals(2, 4, 5, 6, seed=3) * 9),
    "others": np.rint(reals(2, 4, 5, 6, seed=4) * 9),
    "sequence": reals(5, 2, 6),
    "flags": reals(5, 6) > 0,
    "indices": np.array([[3, -1], [0, 2]]),
    "rows": np.array([[1, 2], [0, 0]]),
    "updates": reals(2, 5, 6) * 3,
    "bytes": np.arange(-60, 60, dtype=np.int8),
}
CONSTANTS = {
    "w": reals(6, 3),
    "left": reals(3, 5),
    "kernels": reals(6, 2, 3, 3) * np.float32([1, 0, 1e-42, 0.1, 1, 2]).reshape(6, 1, 1, 1),
    "transposed": reals(4, 3, 3, 3),
    "six": reals(6),
    "four": reals(4),
    "variances": np.float32([1, 0.5, 2, 4]),
    "slopes": reals(4, 1, 1),
    "embedding": reals(4, 7),
    "fixed": reals(2, 4, 5, 6, seed=5),
    "lstm_w": reals(2, 12, 6) / 2,
    "lstm_r": reals(2, 12, 3) / 2,
    "gru_w": reals(1, 9, 6) / 2,
    "gru_r": reals(1, 9, 3) / 2,
    "pads": np.array([0, 0, 1, 2, 0, 0, 2, 1]),
    "doubling": np.float32([1, 1, 2, 1.5]),
    "last": np.array([-1]),
    "exponents": np.float32([0, 1, 2, 3, 1, 2]),
    "steps": np.float32([0.02, 0.05, 0.1, 0.03]),
    "zero_points": np.int8([3, -7, 0, 20]),
    "zero_point": np.int8(-5),
    **{str(n): np.float32(n) for n in (-2, -0.5, 0, 0.05, 0.5, 1, 2, 3, 10, 1e-12, 1e9)},
}


def single(op_type, inputs, outputs="y", **attributes):
    return [node(op_type, inputs, outputs, **attributes)]


def through(first, inputs, second, more="", **attributes):
    return [node(first, inputs, "t"), node(second, f"t {more}", **attributes)]


UNARY = "Abs Neg Relu Sigmoid Tanh Exp Erf Elu Selu Gelu HardSigmoid HardSwish LeakyRelu Softplus"
CASES = {
    **{name: single(name, "x") for name in UNARY.split()},
    **{name: single(name, "x") for name in ("Softmax", "LogSoftmax", "Transpose", "Flatten")},
    **{name: single(name, "x") for name in ("ReduceSum", "GlobalAveragePool", "GlobalMaxPool")},
    **{name: single(name, "positive") for name in ("Log", "Sqrt", "Reciprocal")},
    **{name: single(name, "x z") for name in ("Add", "Sub", "Mul", "Min", "Max")},
    **{f"{name} constant": single(name, "six x") for name in ("Add", "Sub", "Mul", "Min", "Max")},
    **{name: single(name, "counts others") for name in ("Equal", "Less", "Greater")},
    **{name: through("Mul", "counts 0.5", name) for name in ("Floor", "Ceil", "Round", "Sign")},
    **{f"Pow {n}": single("Pow", f"positive {n}") for n in (-2, -0.5, 0, 0.5, 2, 3)},
    "Pow of tensors": single("Pow", "positive x"),
    "Pow of negatives": single("Pow", "x exponents"),
    "Pow of a number": single("Pow", "2 x"),
    "Div": single("Div", "x positive"),
    "Div by negatives": [node("Neg", "positive", "t"), node("Div", "six t")],
    "Div by a constant": single("Div", "x six"),
    "Mod": through("Abs", "counts", "Mod", "3", fmod=1),
    "Sum": single("Sum", "x z positive six"),
    "Clip": single("Clip", "x -0.5 1"),
    "Clip at a far bound": single("Clip", "x 0 1000000000.0"),
    "Less than a tiny number": single("Less", "counts 1e-12"),
    "Gelu by tanh": single("Gelu", "x", approximate="tanh"),
    "PRelu": single("PRelu", "x slopes"),
    "Where": single("Where", "flags x six"),
    "Where of constants": single("Where", "flags 3 -2"),
    "Cast to integers": through("Mul", "counts 0.5", "Cast", to=6),
    "Cast to booleans": single("Cast", "counts", to=9),
    "Cast from integers": single("Cast", "indices", to=1),
    "ArgMax": single("ArgMax", "counts", axis=2),
    "ReduceMax": single("ReduceMax", "x last"),
    "ReduceMean": single("ReduceMean", "x last"),
    "MatMul": single("MatMul", "x w"),
    "MatMul from the left": single("MatMul", "left x"),
    "MatMul of tensors": [node("Transpose", "z", "t", perm=[0, 1, 3, 2]), node("MatMul", "x t")],
    "Conv": single("Conv", "x kernels six", group=2, pads=[1, 1, 1, 1]),
    "ConvTranspose": single("ConvTranspose", "x transposed", strides=[2, 3]),
    "MaxPool": through("Sub", "x 10", "MaxPool", kernel_shape=[3, 3], pads=[1, 1, 1, 1]),
    "AveragePool": single("AveragePool", "x", kernel_shape=[3, 3], pads=[1, 1, 1, 1]),
    "BatchNormalization": single("BatchNormalization", "x four four four variances"),
    "LayerNormalization": single("LayerNormalization", "x six six"),
    "LRN": single("LRN", "x", size=3, alpha=0.5),
    "LSTM": single(
        "LSTM", "sequence lstm_w lstm_r", "y h c", hidden_size=3, direction="bidirectional"
    ),
    "GRU": single("GRU", "sequence gru_w gru_r", "y h", hidden_size=3),
    "Concat": through("Mul", "x 10", "Concat", "z fixed", axis=1),
    "Split": single("Split", "x", "y v", axis=1, num_outputs=2),
    "Pad": single("Pad", "x pads 10"),
    "Pad a maximum": [node("GlobalMaxPool", "x", "t"), node("Pad", "t pads 10")],
    "Pad by reflection": single("Pad", "x pads", mode="reflect"),
    "Resize": single("Resize", "x _ doubling", mode="linear"),
    "Gather": single("Gather", "x indices", axis=2),
    "Gather from constants": single("Gather", "embedding indices"),
    "ScatterND": single("ScatterND", "x rows updates"),
    "ScatterND adding": single("ScatterND", "fixed rows updates", reduction="add"),
    "QuantizeLinear": single("QuantizeLinear", "x 0.05 zero_point"),
    "DequantizeLinear": single("DequantizeLinear", "bytes 0.05 zero_point"),
    "QDQ by channel": through(
        "QuantizeLinear", "x steps zero_points", "DequantizeLinear", "steps zero_points"
    ),
    "All zeros": [node("Mul", "x 0", "t"), node("MatMul", "t w", "u"), node("Sigmoid", "u")],
    "A result that is also read": [
        node("Relu", "x", "t"),
        node("Mul", "t 3", "u"),
        node("Add", "t u"),
    ],
    "Elu by hand": [
        node("Mul", "x 3", "t"),
        node("Exp", "t", "e"),
        node("Sub", "e 1", "below"),
        node("Greater", "t 0", "above"),
        node("Where", "above t below", "elu"),
        node("Min", "elu 1"),
    ],
    "A jump": [
        node("Tanh", "counts", "t"),
        node("Greater", "counts 0", "above"),
        node("Where", "above t -2"),
    ],
}


def case_model(nodes):
    names = {name for each in nodes for name in each.input}
    inputs = {name: array for name, array in INPUTS.items() if name in names}
    constants = {name: array for name, array in CONSTANTS.items() if name in names}
    return build_model(nodes, inputs, constants, opset=20), inputs


def quantised(nodes, dtype):
    model, inputs = case_model(nodes)
    job = Job(load_settings(overrides={"coprocessor.format": dtype}), inputs)
    return quantise(import_model(model, inputs), job)


@each_format
@pytest.mark.parametrize("case", CASES)
def test_operator(case, dtype):
    network = quantised(CASES[case], dtype)
    validate(network)
    for primitive in network.primitives:
        assert all(each.tensor.dtype != "float32" for each in (primitive.result, *primitive.reads))
        numbers = [*primitive.arguments, *(read.fill for read in primitive.reads)]
        assert not any(isinstance(each, float) for each in numbers)
        if isinstance(primitive, Map) and primitive.mnemonic.startswith("activate"):
            assert primitive.mnemonic.split(".")[1] in ("relu", "abs", "sign", "neg")

    model, inputs = case_model(CASES[case])
    result = run_fixed(model, dtype, inputs, "grid:2")
    exact = not network.scales.keys() & network.outputs.keys() and case != "QuantizeLinear"
    # Where the model itself rounds, the least difference can become one of its steps.
    tolerance = max(TOLERANCE[dtype], 0.02 * case.startswith("Q"))
    assert largest_error(result.outputs, oracle(model, inputs)) <= (0 if exact else tolerance)
    assert result.overflows == 0


@pytest.mark.parametrize("case", ["Gelu", "Gelu by tanh", "Selu", "Softplus", "Elu by hand"])
def test_a_chain_of_maps_is_one_table(case):
    lookups = [
        each for each in quantised(CASES[case], "int8").primitives if isinstance(each, Lookup)
    ]
    assert [each.reads[0].tensor.shape for each in lookups] == [(256,)]


def test_the_steps_of_a_recurrence_share_weights_and_tables():
    primitives = quantised(CASES["LSTM"], "int16").primitives
    names = [tensor.name for tensor in {read.tensor for p in primitives for read in p.reads}]
    assert names.count("lstm_r") == 1
    tables = [each.reads[0].tensor for each in primitives if isinstance(each, Lookup)]
    assert len(set(tables)) < len(tables) / 4


@each_format
def test_large_integers_stay_exact(dtype):
    inputs = {"ids": np.float32([[70000, 3, 129]]), "big": np.array([[2**40 + 1, 5, -(2**50)]])}
    model = build_model([node("Cast", "ids", "t", to=7), node("Add", "t big")], inputs)
    assert run_fixed(model, dtype, inputs).outputs["y"].tolist() == [
        [2**40 + 70001, 8, 129 - 2**50]
    ]


def test_a_long_sum_gets_a_wider_accumulator():
    x = np.full((1, 150_000), 0.93, np.float32)
    model = build_model([node("MatMul", "x w")], {"x": x}, {"w": x.T})
    result = run_fixed(model, "int8", x)
    assert result.outputs["y"].item() == pytest.approx(150_000 * 0.93**2, rel=0.01)
    assert result.overflows == 0


def test_a_divisor_that_rounds_to_zero_overflows_and_does_not_trap():
    x = np.float32([[100, 0.01]])
    model = build_model([node("Reciprocal", "x")], {"x": x})
    result = run_fixed(model, "int8", x, calibrate=np.float32([[100.5, 50]]))
    assert result.outputs["y"][0, 1] >= 1 / 50
    assert result.overflows > 0


@each_format
def test_leaving_a_table_overflows_only_where_it_is_not_flat(dtype):
    def overflows(gain):
        x, seen = np.float32([[1, 0]]), np.float32([[1, 0.9]])
        nodes = [node("MatMul", "x w", "t"), node("Tanh", "t")]
        model = build_model(nodes, {"x": x}, {"w": np.float32([[gain], [-gain]])})
        return run_fixed(model, dtype, x, calibrate=seen).overflows

    assert overflows(gain=100) == 0
    assert overflows(gain=1) > 0
