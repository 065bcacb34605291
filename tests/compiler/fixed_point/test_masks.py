"""Huge constants before a maximum do not wipe out the scores beside them."""

import numpy as np
import pytest
from support.fixed_point import each_format, largest_error, run_fixed
from support.models import build_model, node, oracle, reals

TOLERANCE = {"int8": 0.02, "int16": 3e-4}
KEPT = np.tril(np.ones((6, 6), np.float32))
X = reals(6, 6)
SOFTMAX = node("Softmax", "masked")
SWITCHED = [node("Sub", "one kept", "off"), node("Mul", "off huge", "term")]

FORMS = {
    "added": [node("Add", "x mask", "masked"), SOFTMAX],
    "chosen": [node("Where", "flags x huge", "masked"), SOFTMAX],
    "switched": [*SWITCHED, node("Add", "x term", "masked"), SOFTMAX],
    "subtracted": [*SWITCHED, node("Neg", "term", "t"), node("Sub", "x t", "masked"), SOFTMAX],
    "moved": [node("Add", "x mask", "t"), node("Concat", "t t", "masked", axis=1), SOFTMAX],
    "padded": [node("Pad", "x pads huge", "masked"), SOFTMAX],
    "pooled": [node("Where", "flags x huge", "masked"), node("ReduceMax", "masked", axes=[1])],
}


def masked_model(form, huge):
    given = {"x": X, "kept": KEPT, "flags": KEPT > 0}
    inputs = {k: v for k, v in given.items() if any(k in each.input for each in FORMS[form])}
    constants = {
        "mask": np.where(KEPT, 0, huge).astype(np.float32),
        "huge": np.float32(huge),
        "one": np.float32(1),
        "pads": np.array([0, 1, 0, 2]),
    }
    return build_model(FORMS[form], inputs, constants), inputs


@each_format
@pytest.mark.parametrize(
    ("form", "huge"),
    [(form, huge) for form in FORMS for huge in (-1e4, -3e38)]
    + [("added", -np.inf), ("chosen", -np.inf), ("padded", -np.inf)],
)
def test_masked_scores_keep_their_precision(form, huge, dtype):
    model, inputs = masked_model(form, huge)
    result, expected = run_fixed(model, dtype, inputs), oracle(model, inputs)
    assert largest_error(result.outputs, expected) < TOLERANCE[dtype]
    assert not result.outputs["y"][expected["y"] == 0].any()
    assert result.overflows == 0


@each_format
def test_a_mask_works_although_calibration_never_used_it(dtype):
    model, inputs = masked_model("switched", -3e38)
    result = run_fixed(model, dtype, inputs, calibrate={"x": X, "kept": np.ones_like(KEPT)})
    assert not result.outputs["y"][KEPT == 0].any()


@each_format
def test_a_model_still_finds_rows_that_are_masked_throughout(dtype):
    inputs = {"x": X, "flags": np.tril(KEPT, -1) > 0}
    nodes = [
        *FORMS["chosen"][:-1],
        node("Softmax", "masked", "weights"),
        node("ReduceMax", "masked", "largest", axes=[1]),
        node("Equal", "largest huge", "empty"),
        node("Where", "empty zero weights"),
    ]
    model = build_model(nodes, inputs, {"huge": np.float32(-np.inf), "zero": np.float32(0)})
    outputs = run_fixed(model, dtype, inputs).outputs
    assert largest_error(outputs, oracle(model, inputs)) < TOLERANCE[dtype]


@each_format
@pytest.mark.parametrize("huge", [-3e38, -np.inf])
def test_a_mask_may_be_an_input(huge, dtype):
    inputs = {"x": X, "mask": np.where(KEPT, 0, huge).astype(np.float32)}
    model = build_model(FORMS["added"], inputs)
    outputs = run_fixed(model, dtype, inputs).outputs
    assert largest_error(outputs, oracle(model, inputs)) < TOLERANCE[dtype]


@pytest.mark.parametrize(
    ("x", "nodes"),
    [
        (X, [node("Add", "x large", "t"), node("ReduceMax", "t", axes=[1])]),
        (X / 1e6, [node("Mul", "x large", "masked"), SOFTMAX]),
    ],
)
def test_a_large_constant_that_masks_nothing_keeps_its_value(x, nodes):
    model = build_model(nodes, {"x": x}, {"large": np.float32(-1e6)})
    assert largest_error(run_fixed(model, "int16", x).outputs, oracle(model, {"x": x})) < 3e-4
