"""The machine's gradients, against differences of ONNX's own arithmetic in float64."""

import numpy as np
import onnx
import pytest
from onnx.reference import ReferenceEvaluator
from support.models import reals

import neuromachine as nm

SAMPLES = 3

# Each case is the shape of `u`, the nodes that make `y` of it, and the shapes of their weights.
# `u` is the input times a weight, whose gradient shows that of `u`.
CONTRACT = {
    "dense": ((7,), "y = Gemm<transB=1, alpha=0.5>(u, w, b)", {"w": (5, 7), "b": (5,)}),
    "transposed weights": ((6,), "t = Transpose(w) y = MatMul(u, t)", {"w": (4, 6)}),
    "reshaped weights": (
        (6,),
        "s = Constant<value_ints=[6, 4]>() t = Reshape(w, s) y = MatMul(u, t)",
        {"w": (4, 2, 3)},
    ),
    "tied weights": ((5,), "a = MatMul(u, w) b = Tanh(a) y = Gemm<transB=1>(b, w)", {"w": (5, 3)}),
    "attention": ((4, 3), "t = Transpose<perm=[0,2,1]>(u) a = MatMul(u, t) y = MatMul(a, u)", {}),
    "convolution": ((2, 6, 5), "y = Conv<pads=[1,2,0,1]>(u, w, b)", {"w": (3, 2, 3, 3), "b": (3,)}),
    "strided": ((2, 8, 7), "y = Conv<strides=[2,3], pads=[1,1,1,1]>(u, w)", {"w": (3, 2, 3, 2)}),
    "dilated": ((2, 9, 9), "y = Conv<dilations=[2,2], strides=[1,2]>(u, w)", {"w": (2, 2, 3, 3)}),
    "strided point": ((3, 6, 6), "y = Conv<strides=[2,2]>(u, w)", {"w": (4, 3, 1, 1)}),
    "grouped": ((4, 5, 5), "y = Conv<group=2>(u, w)", {"w": (6, 2, 2, 3)}),
    "depthwise": ((3, 5, 5), "y = Conv<group=3, pads=[1,1,1,1]>(u, w)", {"w": (3, 1, 3, 3)}),
    "volume": ((2, 3, 4, 4), "y = Conv(u, w)", {"w": (2, 2, 2, 2, 2)}),
    "transposed": ((2, 3, 3), "y = ConvTranspose<strides=[2,2]>(u, w)", {"w": (2, 3, 3, 3)}),
    "residual": (
        (2, 4, 4),
        "a = Conv<pads=[1,1,1,1]>(u, w) b = Relu(a) c = Conv<pads=[1,1,1,1]>(b, v) y = Add(c, u)",
        {"w": (3, 2, 3, 3), "v": (2, 3, 3, 3)},
    ),
    "lstm": (
        (3, 2),
        """t = Transpose<perm=[1,0,2]>(u) all, h = LSTM<hidden_size=3>(t, w, r, b)
        y = Transpose<perm=[1,0,2]>(h)""",
        {"w": (1, 12, 2), "r": (1, 12, 3), "b": (1, 24)},
    ),
}
UNARY = "Relu Sigmoid Tanh Exp Neg Abs Softplus Elu Selu LeakyRelu HardSigmoid HardSwish Softmax"
MAP = {
    **{name: ((9,), f"y = {name}(u)", {}) for name in [*UNARY.split(), "LogSoftmax"]},
    **{name: ((9,), f"a = Exp(u) y = {name}(a)", {}) for name in ("Log", "Sqrt", "Reciprocal")},
    **{
        name: ((9,), f"a = Sigmoid(u) b = Add(u, w) y = {name}(b, a)", {"w": (9,)})
        for name in ("Sub", "Mul", "Div", "Min", "Max", "Mod<fmod=1>")
    },
    "power": ((9,), "a = Sigmoid(u) b = Add(u, w) y = Pow(a, b)", {"w": (9,)}),
    "clip": (
        (9,),
        """a = ReduceMean<keepdims=0>(u) b = Abs(a) c = Neg(b) y = Clip(u, c, b)""",
        {},
    ),
    "where": ((9,), "a = Add(u, w) m = Less(a, u) y = Where(m, a, u)", {"w": (9,)}),
    "broadcasts": ((3, 4), "a = Add(u, b) y = Mul(a, w)", {"b": (3, 1), "w": (1,)}),
    "twice the same": ((4,), "a = Add(u, b) c = Add(a, w) y = Mul(c, c)", {"b": (4,), "w": (4,)}),
    "prelu": ((3, 4), "y = PRelu(u, w)", {"w": (3, 1)}),
    "layer norm": ((2, 6), "y = LayerNormalization(u, w, b)", {"w": (6,), "b": (6,)}),
    "batch norm": (
        (2, 3, 3),
        """m = Constant<value_floats=[0.5, -1.0]>() v = Constant<value_floats=[2.0, 0.5]>()
        a = Conv(u, w) y = BatchNormalization(a, scale, b, m, v)""",
        {"w": (2, 2, 2, 2), "scale": (2,), "b": (2,)},
    ),
    "flat": ((5,), "a = Mul(u, w) b = Floor(a) y = Add(b, u)", {"w": (5,)}),
}
REDUCE = {
    "max pool": ((2, 7, 7), "y = MaxPool<kernel_shape=[3,3], strides=[3,3]>(u)", {}),
    "overlapping": (
        (2, 6, 6),
        "y = MaxPool<kernel_shape=[3,3], strides=[2,2], pads=[1,1,1,1]>(u)",
        {},
    ),
    "average": ((2, 5, 5), "y = AveragePool<kernel_shape=[3,2], pads=[1,1,1,0]>(u)", {}),
    "global": ((3, 4, 4), "y = GlobalAveragePool(u)", {}),
    "minimum": ((3, 4, 2), "y = ReduceMin<axes=[1,3]>(u)", {}),
    "running sum": ((6,), "a = Constant<value_int=1>() y = CumSum(u, a)", {}),
}
COPY = {
    "joined": ((3, 2), "a = Tanh(u) y = Concat<axis=1>(a, u, a)", {}),
    "joined weights": (
        (3,),
        "a = Concat<axis=1>(u, b) y = MatMul(a, w)",
        {"b": (1, 2), "w": (5, 2)},
    ),
    "split": ((6,), "a, b = Split<axis=1>(u) y = Mul(a, b)", {}),
    "backwards": (
        (9,),
        """a = Constant<value_ints=[7]>() b = Constant<value_ints=[0]>()
        c = Constant<value_ints=[1]>() d = Constant<value_ints=[-2]>() y = Slice(u, a, b, c, d)""",
        {},
    ),
    "padded": ((4,), "p = Constant<value_ints=[0,2,0,1]>() a = Pad(u, p) y = Exp(a)", {}),
    "shuffled": ((2, 3, 4), "a = Transpose<perm=[0,3,1,2]>(u) b = Flatten(a) y = Tanh(b)", {}),
    "tiled": ((2, 3), "r = Constant<value_ints=[1,2,3]>() y = Tile(u, r)", {}),
}
LOOKUP = {
    "gather": ((5, 2), "i = Constant<value_ints=[4,0,0,3]>() y = Gather<axis=1>(u, i)", {}),
    "embedding": (
        (2, 4),
        "i = ArgMax<axis=2, keepdims=0>(u) a = Gather(w, i) y = Mul(a, u)",
        {"w": (4, 4)},
    ),
    **{
        f"scatter {update}": (
            (4, 2),
            f"""i = Constant<value=int64[1,2,2] {{0,3,0,1}}>() a = MatMul(w, u)
            y = ScatterND<reduction="{update}">(u, i, a)""",
            {"w": (2, 4)},
        )
        for update in ("none", "add")
    },
}
CASES = CONTRACT | MAP | REDUCE | COPY | LOOKUP


def model_of(shape, nodes, weights, element="float"):
    dims = ", ".join(map(str, (1, *shape)))
    model = onnx.parser.parse_model(f"""
        <ir_version: 8, opset_import: ["": 17]>
        case ({element}[{dims}] x) => (y) {{ u = Mul(x, gain) {nodes} }}""")
    model.graph.initializer.extend(map(onnx.numpy_helper.from_array, weights.values(), weights))
    return model


def check_gradients(name, machine, mapping, tolerance=2e-4):
    shape, nodes, shapes = CASES[name]
    shapes = {"gain": shape, **shapes}
    weights = {key: reals(*each, seed=ord(key[0])) / 2 for key, each in shapes.items()}
    x, exact = reals(SAMPLES, *shape), ReferenceEvaluator(model_of(shape, nodes, {}, "double"))

    def outputs(**changed):
        values = {key: np.float64(array) for key, array in (weights | changed).items()}
        return np.array([exact.run(None, {"x": np.float64(row[None]), **values})[0] for row in x])

    step = 2e-3 if name == "layer norm" else 1e-6  # ONNX normalises in float32, whatever the type.
    targets = reals(*outputs().shape, seed=1)
    options = {"loss": "squared", "epochs": 1, "rate": 1, "mapping": mapping}
    result = machine.train(model_of(shape, nodes, weights), x, targets, **options)
    assert result.result["loss"] == pytest.approx([((outputs() - targets) ** 2).mean()], tolerance)
    for key, before in weights.items():
        gradient = np.float64(before) - result.outputs[key]
        for seed in range(2):
            direction = np.float64(reals(*before.shape, seed=200 + seed))
            ends = [outputs(**{key: before + way * step * direction}) for way in (1, -1)]
            higher, lower = (((end - targets) ** 2).mean() for end in ends)
            error = np.vdot(gradient, direction) - (higher - lower) / (2 * step)
            assert abs(error) <= tolerance * np.linalg.norm(gradient) + 1e-6, key


@pytest.mark.parametrize("name", CASES)
def test_gradients_over_several_nodes(name):
    check_gradients(name, nm.Machine(topology="grid:2x3"), "tensor")


@pytest.mark.slow
@pytest.mark.parametrize("mapping", ["data", "pipeline"])
@pytest.mark.parametrize("name", CASES)
def test_gradients_under_the_other_mappings(name, mapping):
    check_gradients(name, nm.Machine(topology="ring:4"), mapping)


@pytest.mark.slow
@pytest.mark.parametrize("mapping", ["data", "tensor", "pipeline"])
@pytest.mark.parametrize("name", CONTRACT)
def test_gradients_in_int16(name, mapping):
    machine = nm.Machine(topology="ring:4", settings={"coprocessor.format": "int16"})
    check_gradients(name, machine, mapping, tolerance=2e-3)


def test_of_equal_elements_in_a_window_the_first_takes_the_gradient():
    gain = np.ones((1, 2, 4), np.float32)
    model = model_of((1, 2, 4), "y = MaxPool<kernel_shape=[2,2], strides=[2,2]>(u)", {"gain": gain})
    x = np.float32([[[[1, 2, 3, 3], [2, 2, 3, 3]]]])
    result = nm.Machine().train(model, x, [[1, 2]], loss="squared", epochs=1, rate=1)
    assert (gain - result.outputs["gain"]).tolist() == [[[0, 2, 3, 0], [0, 0, 0, 0]]]


def test_softplus_has_its_slope_at_the_kink_of_its_formula():
    model = model_of((1,), "a = Add(u, b) y = Softplus(a)", {"gain": reals(1), "b": reals(1) * 0})
    result = nm.Machine().train(model, [[0.0]], [0.0], loss="squared", epochs=1, rate=1)
    assert result.outputs["b"] == pytest.approx(-np.log(2))
