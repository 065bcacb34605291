"""Views, and the operators that only move elements."""

from math import prod

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.lowering import check, check_node, kinds, lowered, simulated, single, sweep
from support.models import build_model, node, reals

from neuromachine.errors import TrapError


def factors(draw, size):
    shape = []
    while size > 1 and len(shape) < 3:
        shape.append(draw(st.sampled_from([n for n in range(1, size + 1) if size % n == 0])))
        size //= shape[-1]
    return [*shape, size]


def rearrangement(draw, x):
    """An operator, its constants and attributes, and what NumPy makes of `x` with them."""
    axis = draw(st.integers(0, x.ndim - 1))
    length, before = x.shape[axis], (slice(None),) * axis
    position = st.integers(-length, length - 1)
    match draw(st.sampled_from(["Reshape", "Transpose", "Slice", "Tile", "Pad", "Gather"])):
        case "Reshape":
            shape = factors(draw, x.size)
            return "Reshape", [shape], {}, x.reshape(shape)
        case "Transpose":
            order = draw(st.permutations(range(x.ndim)))
            return "Transpose", [], {"perm": order}, x.transpose(order)
        case "Slice":
            start, step = draw(position), draw(st.sampled_from([1, 2, -1, -3]))
            y = x[(*before, slice(start, None, step))]
            return "Slice", [[start], [step * 2**61], [axis], [step]], {}, y
        case "Tile":
            repeats = [1 + (each == axis) for each in range(x.ndim)]
            return "Tile", [repeats], {}, np.tile(x, repeats)
        case "Pad":
            margins = [(1, 2) if each == axis else (0, 0) for each in range(x.ndim)]
            return "Pad", [np.transpose(margins).ravel()], {}, np.pad(x, margins)
    indices = draw(st.lists(position, min_size=1, max_size=4))
    return "Gather", [indices], {"axis": axis}, x.take(indices, axis)


@sweep
@given(st.integers(1, 6), st.booleans(), st.data())
def test_chains_of_rearrangements_match_numpy(count, is_constant, data):
    first = x = np.arange(72, dtype=np.float32).reshape(factors(data.draw, 72))
    nodes, constants = [], {"x0": first} if is_constant else {}
    for step in range(count):
        op_type, operands, attributes, x = rearrangement(data.draw, x)
        named = {f"c{step}{number}": np.array(each) for number, each in enumerate(operands)}
        constants |= named
        nodes.append(node(op_type, " ".join([f"x{step}", *named]), f"x{step + 1}", **attributes))
    inputs = {} if is_constant else {"x0": first}
    model = build_model([*nodes, node("Neg", f"x{count}")], inputs, constants, f"x{count} y")
    check(model, inputs, {f"x{count}": x, "y": -x}, share=0)


def test_affine_chains_cost_no_copy():
    nodes = [
        node("Identity", "x", "a"),
        node("Reshape", "a heads", "b"),
        node("Transpose", "b", "c", perm=[1, 0, 2]),
        node("Split", "c", "d e", axis=2),
        node("Dropout", "e", "f"),
        node("Transpose", "f", "g", perm=[0, 2, 1]),
        node("MatMul", "d g"),
    ]
    inputs = {"x": reals(5, 12)}
    model = build_model(nodes, inputs, {"heads": [5, 3, 4]})
    assert kinds(lowered(model)) == ["Contract"]
    check(model, inputs)


@pytest.mark.parametrize(("old", "new", "copies"), [((4, 6), (2, 12), 1), ((4, 6), (6, 4), 2)])
def test_a_reshape_goes_through_a_flat_tensor_only_without_common_factors(old, new, copies):
    model = single("Reshape", {"x": reals(*old)}, {"shape": new})
    assert kinds(lowered(model)) == ["Copy"] * copies


@pytest.mark.parametrize("op_type", ["Transpose", "Relu", "ReduceSum"])
def test_more_axes_than_views_have(op_type):
    check_node(op_type, {"x": reals(*[2] * 9)})


@pytest.mark.parametrize("mode", ["constant", "edge", "reflect", "wrap"])
@pytest.mark.parametrize("pads", [[1, 2, 0, 1], [-1, 1, 2, -2]])
def test_pad(mode, pads):
    constants = {"pads": pads, "value": np.float32(2.5), "axes": [-1, 1]}
    check_node("Pad", {"x": reals(2, 6, 5)}, constants, opset=19, mode=mode)


@pytest.mark.parametrize(
    ("op_type", "constants", "opset", "attributes"),
    [
        ("Pad", {}, 7, {"pads": [0, 0, 1, 1, 0, 2], "value": 3.0}),
        ("Slice", {}, 9, {"starts": [1, -2], "ends": [100, -1], "axes": [0, 2]}),
        ("Slice", {"starts": [-100], "ends": [-200], "axes": [2], "steps": [-1]}, 13, {}),
        ("Slice", {"starts": [3], "ends": [1]}, 10, {}),
        ("Squeeze", {}, 7, {}),
        ("Squeeze", {}, 11, {"axes": [-2]}),
        ("Unsqueeze", {}, 11, {"axes": [-1, 0]}),
        ("Flatten", {}, 11, {"axis": -1}),
        ("Flatten", {}, 9, {"axis": 3}),
        ("Split", {}, 7, {"outputs": "y z", "split": [1, 3], "axis": 2}),
        ("Split", {"split": [0, 3]}, 13, {"outputs": "y z"}),
        ("Split", {}, 18, {"outputs": "y z", "num_outputs": 2}),
        ("Reshape", {"shape": [0, -1, 2]}, 7, {}),
        ("Expand", {"shape": [2, 1, 5, 1]}, 8, {}),
        ("Dropout", {}, 10, {"ratio": 0.3}),
        ("Gather", {"indices": np.int32(-1)}, 11, {"axis": -1}),
        ("Gather", {"indices": [[2, 0], [1, 1]]}, 7, {}),
    ],
)
def test_what_changed_between_opsets(op_type, constants, opset, attributes):
    check_node(op_type, {"x": reals(3, 1, 4)}, constants, opset=opset, **attributes)


def test_concatenation_of_inputs_constants_and_nothing():
    constants = {"none": reals(2, 0), "some": reals(2, 2)}
    check_node("Concat", {"a": reals(2, 3), "b": reals(2, 1)}, constants, axis=-1)


def test_indices_that_are_data_may_be_negative():
    check_node("Gather", {"x": reals(3, 5, 2), "at": np.array([[-1, 0], [-5, 4]])}, axis=1)


@pytest.mark.parametrize("index", [5, -6])
def test_an_index_out_of_range_traps(index):
    inputs = {"x": reals(5), "at": np.array([index])}
    with pytest.raises(TrapError):
        simulated(single("Gather", inputs), inputs)


@pytest.mark.parametrize("reduction", ["none", "add", "mul", "max", "min"])
@pytest.mark.parametrize("known", [False, True])
def test_scatter(reduction, known):
    indices = np.array([[[0, -1], [2, 1]], [[-2, 0], [0, 0] if reduction == "none" else [2, 1]]])
    inputs, given = {"x": reals(3, 4, 2), "updates": reals(2, 2, 2)}, {"at": indices}
    nodes = [node("ScatterND", "x at updates", reduction=reduction)]
    inputs |= {} if known else given
    check(build_model(nodes, inputs, given if known else {}, opset=18), inputs)


def test_a_scatter_index_out_of_range_does_not_reach_the_next_row():
    inputs = {"x": reals(3, 4), "at": np.array([[0, 4]]), "updates": reals(1)}
    with pytest.raises(TrapError):
        simulated(single("ScatterND", inputs), inputs)


def test_fills_take_no_memory_here():
    nodes = [node("ConstantOfShape", "shape", "w"), node("Neg", "w", "v"), node("MatMul", "x v")]
    shape = (2**15, 2**15)
    weights = lowered(build_model(nodes, {"x": reals(1, 2**15)}, {"shape": shape})).primitives[0]
    value = weights.arguments[1].tensor.value
    assert (value.shape, value.strides, value.size) == (shape, (0, 0), prod(shape))
