"""The machine gives the very bits that docs/fixed-point.md specifies."""

import numpy as np
import pytest
from support import plain_fixed_point as plain
from support.fixed_point import each_format, run_fixed
from support.models import build_model, node, reals

CONSTANTS = {
    "w": reals(24, 24) / 4,
    "v": reals(24, 7) * np.float32([1, 1e-3, 30, 1, 1, 1, 1]),
    "u": reals(7, 5),
    "b": reals(24),
    "c": reals(7),
    "k": reals(3, 3, 3, 3) / 3,
    "gain": np.float32([1.5, -0.25, 0]).reshape(3, 1, 1),
    "lift": reals(3, 1, 1),
}
W, V, U, B, C, K, GAIN, LIFT = CONSTANTS.values()
ROW, IMAGE = (24,), (3, 6, 5)
LAYER = node("Gemm", "x w b", "h")
CONVOLUTION = node("Conv", "x k", "h", pads=[1, 1, 1, 1])


def sigmoid(x):
    with np.errstate(over="ignore"):
        return 1 / (1 + np.exp(-x))


def layer(f, x):
    return plain.plus(f.dense(x, W), B)


def residual(f, x):
    skip = f.narrow_with_zero_point(plain.relu(f.convolve(x, K)))
    return plain.add(plain.plus(f.convolve(skip, K), LIFT), skip)


def silu(f, x):
    return f.table(lambda h: h * sigmoid(h), x)


def stored_square(x):
    x = plain.widen(x)
    return plain.multiply(x, x)


CASES = {
    "dense": (
        ROW,
        [LAYER, node("Relu", "h", "r"), node("Gemm", "r v c")],
        lambda f, x: plain.plus(f.dense(f.narrow_with_zero_point(plain.relu(layer(f, x))), V), C),
    ),
    "convolution": (
        IMAGE,
        [CONVOLUTION, node("Mul", "h gain", "g"), node("Add", "g lift", "a"), node("Relu", "a")],
        lambda f, x: plain.relu(plain.plus(plain.times(f.convolve(x, K), GAIN), LIFT)),
    ),
    "residual": (
        IMAGE,
        [
            CONVOLUTION,
            node("Relu", "h", "skip"),
            node("Conv", "skip k", "g", pads=[1, 1, 1, 1]),
            node("Add", "g lift", "a"),
            node("Add", "a skip"),
        ],
        residual,
    ),
    "tanh": (ROW, [LAYER, node("Tanh", "h")], lambda f, x: f.table(np.tanh, layer(f, x))),
    "silu": (
        ROW,
        [LAYER, node("Sigmoid", "h", "s"), node("Mul", "h s")],
        lambda f, x: silu(f, layer(f, x)),
    ),
    "far-reaching silu before a layer": (
        ROW,
        [
            node("MatMul", "x v", "h"),
            node("Sigmoid", "h", "s"),
            node("Mul", "h s", "a"),
            node("MatMul", "a u"),
        ],
        lambda f, x: f.dense(f.narrow_with_zero_point(silu(f, f.dense(x, V))), U),
    ),
    "softmax": (ROW, [LAYER, node("Softmax", "h")], lambda f, x: f.softmax(layer(f, x))),
    "root of a mean square": (
        ROW,
        [LAYER, node("Mul", "h h", "s"), node("ReduceMean", "s", "m", axes=[1]), node("Sqrt", "m")],
        lambda f, x: f.square_root(
            plain.times(plain.reduced(np.sum, stored_square(layer(f, x))), 1 / 24)
        ),
    ),
}


@each_format
@pytest.mark.parametrize("case", CASES)
def test_the_machine_follows_the_specification(case, dtype):
    shape, nodes, specified = CASES[case]
    seen, x = reals(20, *shape), reals(12, *shape, seed=1)
    x[-2:] *= 3  # Beyond what was seen, so that saturation is compared too.
    model = build_model(nodes, {"x": x[:1]}, CONSTANTS)
    f = plain.Format(dtype)
    expected = f.show(specified(f, f.feed(x, seen)))

    for topology, mapping in [("grid:1", "data"), ("grid:3x2", "tensor"), ("ring:3", "pipeline")]:
        result = run_fixed(model, dtype, x, topology, mapping, calibrate=seen)
        np.testing.assert_array_equal(result.outputs["y"], expected, strict=True)
        assert result.overflows > 0


def test_ties_round_to_even_and_saturation_is_counted():
    x = np.float32([[0.5, 1.5, 2.5, -0.5, -1.5, 127.4, 128, -128, -200]])
    model = build_model([node("Identity", "x")], {"x": x})
    result = run_fixed(model, "int8", x, calibrate=np.full_like(x, 100))
    assert result.outputs["y"].tolist() == [[0, 2, 2, 0, -2, 127, 127, -128, -128]]
    assert result.overflows == 2
