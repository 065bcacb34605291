"""Where scales come from, and what is refused."""

import numpy as np
import pytest
from support.fixed_point import run_fixed
from support.models import build_model, node, reals

from neuromachine.compiler.fixed_point import calibration
from neuromachine.errors import InputError

X = reals(5, 4)
DENSE = build_model([node("MatMul", "x w")], {"x": X[:1]}, {"w": reals(4, 3)})
PAIR = build_model([node("Add", "x z")], {"x": X[:1], "z": X[:1]})


def summary(model, inputs=None, **options):
    return run_fixed(model, "int8", inputs, **options).result["fixed_point"]


def test_calibration_data_comes_before_inputs():
    notes = summary(DENSE, X, calibrate=np.full((7, 4), 2.5))
    assert (notes["format"], notes["calibrated_on"], notes["samples"]) == ("int8", "calibration", 7)
    assert notes["scales"]["x"] == 2.625 / 127  # 2.5 * 33 / 32, rounded up to eighths.


def test_inputs_serve_without_calibration_data():
    notes = summary(DENSE, X)
    assert (notes["calibrated_on"], notes["samples"]) == ("inputs", 5)


@pytest.mark.parametrize("seed", range(4))
def test_random_inputs_are_those_of_the_run(seed):
    result = run_fixed(build_model([node("Abs", "x")], {"x": X[:1]}), "int8", seed=seed)
    notes = result.result["fixed_point"]
    assert notes["calibrated_on"] == "random inputs"
    assert 115 <= result.outputs["y"].max() / notes["scales"]["x"] <= 124


def test_every_row_counts_whatever_the_batches(monkeypatch):
    monkeypatch.setattr(calibration, "BATCH_ELEMENTS", 50)
    model = build_model([node("Softmax", "x", axis=0)], {"x": X})
    rows = np.full((23, 4), 0.5)
    rows[-1, 0] = 2.5
    notes = summary(model, X, calibrate=rows)
    assert (notes["samples"], notes["scales"]["x"]) == (5, 2.625 / 127)
    assert summary(model, X, calibrate=np.stack([X, X, X]))["samples"] == 3


@pytest.mark.parametrize("largest", [1, 6, 0.1, 255])
def test_last_bits_do_not_move_scales(largest):
    near = np.float32(largest) * np.float32([1 - 1e-6, 1, 1 + 1e-6])
    scales = [summary(DENSE, calibrate=np.float32([[v, v / 7, 0, 0]]))["scales"] for v in near]
    assert scales[0] == scales[1] == scales[2]


def test_zeros_are_taken_to_reach_one():
    result = run_fixed(DENSE, "int16", X / 10, calibrate=np.zeros((1, 4)))
    np.testing.assert_allclose(result.outputs["y"], X / 10 @ reals(4, 3), atol=1e-3)


@pytest.mark.parametrize(
    ("model", "data", "message"),
    [
        (DENSE, np.ones((3, 5)), r"calibration.*'x' has shape \(3, 5\), but needs \(1, 4\)"),
        (DENSE, np.ones((0, 4)), r"calibration.*shape \(0, 4\)"),
        (DENSE, np.where(np.arange(5)[:, None] == 3, np.nan, X), "'x' holds nan in row 3"),
        (DENSE, X * np.inf, "inf in row 0"),
        (DENSE, {"q": X}, "unknown input 'q'; choose from: x"),
        (PAIR, X, "name each input.*x, z"),
        (PAIR, {"x": X}, "missing: z"),
        (PAIR, {"x": X, "z": X[:2]}, "x has 5, z has 2"),
    ],
)
def test_bad_calibration_data_is_refused(model, data, message):
    with pytest.raises(InputError, match=message):
        summary(model, calibrate=data)


@pytest.mark.parametrize(
    ("op_type", "value", "message"),
    [("MatMul", np.nan, "y: the weights 'w' hold NaN"), ("Div", 0, "y: .* cannot divide by 0")],
)
def test_constants_without_an_integer_form_are_refused(op_type, value, message):
    model = build_model([node(op_type, "x w")], {"x": X}, {"w": np.full(4, value, np.float32)})
    with pytest.raises(InputError, match=message):
        summary(model, X)
