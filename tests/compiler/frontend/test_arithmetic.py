"""Products, reductions, normalisations and elementwise operators, in every type."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from onnx import helper
from support.lowering import check, check_node, kinds, lowered, single, sweep
from support.models import build_model, node, reals

INTEGER_TYPES = ["int8", "uint8", "int16", "uint16", "int32", "uint32", "int64"]
LARGE = np.array([2**24 + 1, 2**24 + 2, -(2**53) - 1, 2**40 + 3])


def extremes(dtype):
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    return np.array([low, high, low + 1, high - 2, 3, 100], dtype)


@pytest.mark.parametrize("dtype", INTEGER_TYPES)
def test_integers_wrap_around(dtype):
    a, b = extremes(dtype), extremes(dtype)[:, None] | 1
    nodes = [node(op_type, "a b", op_type) for op_type in ("Add", "Sub", "Mul")]
    model = build_model([*nodes, node("Abs", "a", "Abs")], {"a": a, "b": b}, {}, "Add Sub Mul Abs")
    check(model, {"a": a, "b": b}, {"Add": a + b, "Sub": a - b, "Mul": a * b, "Abs": abs(a)})


@pytest.mark.parametrize("source", [*INTEGER_TYPES, "bool"])
def test_casts_from_integers(source):
    x = np.array([True, False]) if source == "bool" else extremes(source)
    targets = [*INTEGER_TYPES, "bool", "float32"]
    nodes = [
        node("Cast", "x", to, to=helper.np_dtype_to_tensor_dtype(np.dtype(to))) for to in targets
    ]
    check(build_model(nodes, {"x": x}, {}, " ".join(targets)), {"x": x}, share=0)


@pytest.mark.parametrize("to", ["int8", "int32", "int64", "bool"])
def test_casts_from_reals_drop_the_fraction(to):
    x = np.float32([-2.7, -0.5, 0, 0.5, 1.5, 2.7, 126.9])
    check_node("Cast", {"x": x}, to=helper.np_dtype_to_tensor_dtype(np.dtype(to)))


@pytest.mark.parametrize(
    ("op_type", "function"),
    [
        ("Add", np.add),
        ("Div", lambda a, b: abs(a) // abs(b) * np.sign(a) * np.sign(b)),
        ("Mod", np.mod),
        ("Max", np.maximum),
        ("Equal", np.equal),
        ("Less", np.less),
        ("MatMul", np.matmul),
    ],
)
@pytest.mark.parametrize("known", [False, True])
def test_large_integers_stay_exact(op_type, function, known):
    other = {"b": np.array([2**24 + 2, 2**24 + 2, -7, 3])}
    inputs = {"a": LARGE} if known else {"a": LARGE, **other}
    model = single(op_type, inputs, other if known else {})
    check(model, inputs, {"y": np.asarray(function(LARGE, other["b"]))})


@pytest.mark.parametrize(
    ("op_type", "constants", "expected"),
    [
        ("ReduceSum", {}, LARGE.sum(keepdims=True)),
        ("ReduceMean", {}, -(-LARGE.sum(keepdims=True) // 4)),
        ("ArgMax", {}, np.array([3])),
        ("Clip", {"low": np.int64(2**24 + 1)}, LARGE.clip(2**24 + 1)),
        ("Pad", {"pads": [0, 1], "fill": np.int64(2**60 + 1)}, np.append(LARGE, 2**60 + 1)),
        ("Pow", {"power": np.float32(1)}, LARGE),
        ("Sign", {}, np.sign(LARGE)),
    ],
)
def test_large_integers_pass_through_other_operators(op_type, constants, expected):
    check(single(op_type, {"x": LARGE}, constants), {"x": LARGE}, {"y": expected})


@pytest.mark.parametrize(
    ("op_type", "opset", "attributes"),
    [
        ("Clip", 7, {"min": -0.5}),
        ("Elu", 7, {"alpha": 0.3}),
        ("Selu", 7, {}),
        ("Softplus", 7, {}),
        ("LeakyRelu", 7, {"alpha": 1.7}),
        ("HardSigmoid", 7, {"alpha": 0.4, "beta": 0.1}),
        ("HardSwish", 14, {}),
        ("Gelu", 20, {"approximate": "tanh"}),
        ("Sigmoid", 13, {}),
        ("Sign", 9, {}),
        ("Ceil", 7, {}),
        ("Celu", 12, {"alpha": 2.0}),
        ("Softmax", 13, {}),
        ("LogSoftmax", 13, {}),
    ],
)
def test_activations_far_from_zero(op_type, opset, attributes):
    x = np.float32([-200, -20, -1.5, -0.1, 0, 0.1, 1.5, 20, 200])
    check(single(op_type, {"x": x}, opset=opset, **attributes), {"x": x}, share=1e-7)


@pytest.mark.parametrize("op_type", ["Softmax", "LogSoftmax"])
@pytest.mark.parametrize("opset", [11, 13])
@pytest.mark.parametrize("attributes", [{}, {"axis": 0}, {"axis": -2}])
def test_softmax_flattened_before_opset_13(op_type, opset, attributes):
    check_node(op_type, {"x": reals(2, 3, 4)}, opset=opset, **attributes)


@sweep
@given(
    st.sampled_from(["ReduceSum", "ReduceMean", "ReduceMax", "ReduceMin", "ReduceL2"]),
    st.sampled_from([11, 13, 18]),
    st.lists(st.integers(-4, 3), unique_by=lambda axis: axis % 4),
    st.integers(0, 1),
)
def test_reductions(op_type, opset, axes, keepdims):
    as_input = opset >= (13 if op_type == "ReduceSum" else 18)
    given = {"axes": axes} if axes else {}
    constants, attributes = (given, {}) if as_input else ({}, given)
    inputs = {"x": reals(3, 1, 4, 5)}
    check_node(op_type, inputs, constants, opset=opset, keepdims=keepdims, **attributes)


@pytest.mark.parametrize("last", [0, 1])
@pytest.mark.parametrize("axis", [0, 1, -1])
def test_argmax_breaks_ties_as_asked(axis, last):
    check_node("ArgMax", {"x": np.sign(reals(7, 1, 9))}, axis=axis, select_last_index=last)


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ((4,), (4,)),
        ((4,), (2, 4, 3)),
        ((2, 3, 4), (4,)),
        ((2, 1, 3, 4), (5, 4, 2)),
        ((2, 0), (0, 3)),
    ],
)
def test_matmul_broadcasts(a, b):
    check_node("MatMul", {"a": reals(*a), "b": reals(*b, seed=1)})


@sweep
@given(st.integers(0, 1), st.integers(0, 1), st.sampled_from([(), (5,), (3, 1), (3, 5)]), st.data())
def test_gemm(swap_a, swap_b, bias, data):
    a, b = reals(3, 4), reals(4, 5)
    factors = {name: data.draw(st.sampled_from([1.0, -0.5, 0.0])) for name in ("alpha", "beta")}
    constants = {"b": b.T if swap_b else b, "c": reals(*bias)}
    inputs = {"a": a.T if swap_a else a}
    check_node("Gemm", inputs, constants, transA=swap_a, transB=swap_b, **factors)


@pytest.mark.parametrize("operands", ["x w", "w x"])
def test_weights_are_the_second_factor_as_they_are(operands):
    w = reals(4, 4)
    model = build_model([node("Gemm", operands, transA=1, transB=1)], {"x": reals(4, 4)}, {"w": w})
    (product,) = lowered(model).primitives
    assert product.arguments[1].tensor.name == "w"
    np.testing.assert_array_equal(product.arguments[1].tensor.value, w)


def test_einsum():
    check_node("Einsum", {"q": reals(2, 3, 4), "k": reals(2, 5, 4)}, equation="bik, bjk -> bji")


@pytest.mark.parametrize(
    ("shape", "opset", "attributes"),
    [((2, 3), 15, {}), ((2, 3, 4, 2), 9, {"epsilon": 0.1}), ((2, 3, 4), 7, {"spatial": 0})],
)
def test_batch_normalisation_is_one_instruction(shape, opset, attributes):
    own = shape[1:] if "spatial" in attributes else shape[1:2]
    constants = {name: abs(reals(*own, seed=seed)) for seed, name in enumerate("sbmv")}
    inputs = {"x": reals(*shape)}
    model = single("BatchNormalization", inputs, constants, opset=opset, **attributes)
    assert [primitive.mnemonic for primitive in lowered(model).primitives] == ["muladd"]
    check(model, inputs)


@pytest.mark.parametrize("axis", [-1, 1])
def test_layer_normalisation_far_from_zero(axis):
    x = reals(2, 3, 8) + 30
    constants = {"scale": reals(*x.shape[axis:])}
    check_node("LayerNormalization", {"x": x}, constants, "y mean inverse", axis=axis)


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16", "uint16"])
@pytest.mark.parametrize(
    ("shape", "attributes"),
    [((), {}), ((3,), {"axis": -2}), ((3, 3), {"axis": 1, "block_size": 3})],
)
def test_quantising_and_back_is_exact_at_ties_and_limits(dtype, shape, attributes):
    x = np.append(np.arange(-11, 11) / 4, [-1e9, 1e9]).astype(np.float32).reshape(3, 8)
    zero = (np.arange(np.prod(shape, dtype=int)) + 3).astype(dtype).reshape(shape)
    constants = {"scale": (0.5 * 3.0 ** (1 - zero % 2)).astype(np.float32), "zero": zero}
    nodes = [
        node("QuantizeLinear", "x scale zero", "q", **attributes),
        node("DequantizeLinear", "q scale zero", **attributes),
    ]
    check(build_model(nodes, {"x": x}, constants, "q y", opset=21), {"x": x}, share=0)


@pytest.mark.parametrize(("axis", "dtype"), [(1, "int8"), (0, "float32")])
def test_quantised_weights_stay_narrow_if_a_sum_has_one_scale(axis, dtype):
    constants = {"q": (reals(6, 6) * 40).astype(np.int8), "scale": abs(reals(6))}
    nodes = [node("DequantizeLinear", "q scale", "w", axis=axis), node("MatMul", "x w")]
    inputs = {"x": reals(2, 6)}
    model = build_model(nodes, inputs, constants)
    network = lowered(model)
    assert "Copy" not in kinds(network)
    assert network.primitives[0].arguments[1].tensor.dtype == dtype
    check(model, inputs)
