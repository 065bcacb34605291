"""Which models are streamed row by row, and that no other gives a wrong answer for it."""

import numpy as np
import pytest
from support.lowering import check, lowered
from support.models import build_model, node, reals

CONSTANTS = {
    "w": reals(6, 6),
    "three": reals(3, 3),
    "kernel": reals(2, 2, 2),
    "rnn_w": reals(1, 4, 3),
    "rnn_r": reals(1, 4, 4),
    "row": reals(1, 6),
    "pairs": [-1, 2, 3],
    "merged": [-1, 3],
    "whole": [-1, 6],
    "crossed": [6, -1],
    "first": np.int64(0),
    "step": np.int64(1),
    "zero": [0],
    "one": [1],
    "two": [2],
    "six": [6],
    "back": [-1],
    "far": [-(2**62)],
}
BATCH = [node("Shape", "x", "shape"), node("Gather", "shape zero", "batch")]
PAIRS = node("Reshape", "x pairs", "p")

INDEPENDENT = {
    "dense": [node("MatMul", "x w", "h"), node("Softmax", "h")],
    "convolution": [PAIRS, node("Conv", "p kernel", pads=[1, 1])],
    "rows merged with another axis": [
        node("Reshape", "x merged", "m"),
        node("Gemm", "m three", "h"),
        node("Reshape", "h whole"),
    ],
    "several rows for each": [node("Reshape", "x merged")],
    "a shape that names the batch": [
        *BATCH,
        node("Concat", "batch two back", "target", axis=0),
        node("Reshape", "x target"),
    ],
    "a constant repeated for each row": [
        *BATCH,
        node("Concat", "batch six", "target", axis=0),
        node("Expand", "row target", "rows"),
        node("Concat", "rows x", axis=1),
    ],
    "rows on the second axis of a recurrence": [
        PAIRS,
        node("Transpose", "p", "t", perm=[1, 0, 2]),
        node("RNN", "t rnn_w rnn_r", "_ h", hidden_size=4),
        node("Squeeze", "h zero"),
    ],
}
DEPENDENT = {
    "softmax over rows": [node("Softmax", "x", axis=0)],
    "mean over rows": [node("ReduceMean", "x", "m", axes=[0]), node("Sub", "x m")],
    "rows as a sequence": [
        node("Reshape", "x pairs", "p"),
        node("RNN", "p rnn_w rnn_r", hidden_size=4),
    ],
    "rows against rows": [node("Gemm", "x x", transB=1)],
    "rows reversed": [node("Slice", "x back far zero back")],
    "the first row": [node("Slice", "x zero one", "f"), node("Add", "x f")],
    "rows twice": [node("Concat", "x x", axis=0)],
    "rows on the last axis": [node("Transpose", "x")],
    "rows cut across": [
        node("Reshape", "x crossed", "c"),
        node("Softmax", "c", "s"),
        node("Reshape", "s whole"),
    ],
    "the batch size as a number": [
        *BATCH,
        node("Cast", "batch", "count", to=1),
        node("Div", "x count"),
    ],
    "the batch size as a position": [*BATCH, node("Gather", "w batch", "r"), node("Add", "x r")],
    "row numbers": [
        *BATCH,
        node("Squeeze", "batch", "count"),
        node("Range", "first count step", "numbers"),
        node("Unsqueeze", "numbers one", "column"),
        node("Cast", "column", "real", to=1),
        node("Add", "x real"),
    ],
    "indices that count rows": [PAIRS, node("MaxPool", "p", "y at", kernel_shape=[2])],
    "a shape as the output": [node("Shape", "x")],
    "one number for all": [node("ReduceSum", "x", keepdims=0)],
}


def with_free_rows(nodes):
    return build_model(nodes, {"x": reals(1, 6)}, CONSTANTS, dims={"x": ["batch", 6]})


@pytest.mark.parametrize("name", INDEPENDENT)
def test_independent_rows_are_streamed(name):
    model, inputs = with_free_rows(INDEPENDENT[name]), {"x": reals(4, 6)}
    for network in (lowered(model), lowered(model, inputs)):
        assert network.streamed
        assert network.inputs["x"].shape == (1, 6)
    check(model, inputs)


@pytest.mark.parametrize("name", DEPENDENT)
def test_dependent_rows_go_together(name):
    model, inputs = with_free_rows(DEPENDENT[name]), {"x": reals(2, 6)}
    assert not lowered(model).streamed
    network = lowered(model, inputs)
    assert not network.streamed
    assert network.inputs["x"].shape == (2, 6)
    check(model, inputs)


@pytest.mark.parametrize(
    ("op_type", "other", "dims", "streamed"),
    [
        ("Add", (3, 3), ["batch", 3], True),
        ("Add", (1, 3), ["other", 3], False),
        ("Add", (1, 3), [1, 3], False),
        ("Add", (3,), ["columns"], False),
        ("MatMul", (3, 3), ["batch", 3], False),
    ],
)
def test_a_second_input_is_streamed_only_if_it_is_batched_too(op_type, other, dims, streamed):
    inputs = {"a": reals(3, 3), "b": reals(*other, seed=1)}
    model = build_model([node(op_type, "a b")], inputs, dims={"a": ["batch", 3], "b": dims})
    assert lowered(model, inputs).streamed == streamed
    check(model, inputs)


def test_rows_are_streamed_where_a_batch_would_need_one_loop_too_many():
    nodes, weights = [node("Conv", "x w", group=16)], {"w": reals(32, 2, 3, 3)}
    model = build_model(nodes, {"x": reals(1)}, weights, dims={"x": ["batch", 32, 20, 20]})
    assert lowered(model).streamed


@pytest.mark.parametrize("batch", [1, 2])
def test_further_rows_of_a_fixed_batch_are_samples(batch):
    model = build_model([node("Softmax", "x", axis=0)], {"x": reals(batch, 6)})
    assert lowered(model).streamed
    check(model, {"x": reals(3 * batch, 6)})


def test_a_scalar_output_gains_an_axis_only_for_further_samples():
    model = build_model([node("ReduceSum", "x", keepdims=0)], {"x": reals(1, 6)})
    assert not lowered(model, {"x": reals(1, 6)}).streamed
    assert lowered(model, {"x": reals(3, 6)}).streamed


def test_a_constant_that_differs_only_for_the_given_rows_is_noticed():
    nodes = [
        *BATCH,
        node("Mod", "batch two", "is_odd"),
        node("Cast", "is_odd", "real", to=1),
        node("Add", "x real"),
    ]
    check(with_free_rows(nodes), {"x": reals(4, 6)})
