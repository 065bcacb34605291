"""A small convolutional network, as an ONNX model and in NumPy, where faults are put in by hand."""

import numpy as np
import onnx
from numpy.lib.stride_tricks import sliding_window_view
from support.small_models import parsed

_random = np.random.default_rng(5)
SHAPES = {"w1": (5, 2, 3, 3), "b1": (5,), "w2": (12, 45), "b2": (12,), "w3": (12, 4), "b3": (4,)}
WEIGHTS = {name: _random.normal(0, 0.25, shape).astype("f") for name, shape in SHAPES.items()}
SAMPLES = _random.normal(size=(24, 2, 6, 6)).astype("f")


def with_weights(graph, **weights):
    model = parsed(graph)
    model.graph.initializer.extend(onnx.numpy_helper.from_array(w, n) for n, w in weights.items())
    return model


MODEL = with_weights(
    """net (float[1, 2, 6, 6] x) => (float[1, 4] y) {
        [conv] c = Conv<pads = [1, 1, 1, 1]>(x, w1, b1)
        [rectify] r = Relu(c)
        p = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(r)
        f = Flatten(p)
        [hidden] h = Gemm<transB = 1>(f, w2, b2)
        t = Tanh(h)
        [last] s = MatMul(t, w3)
        y = Add(s, b3)
    }""",
    **WEIGHTS,
)


def healthy_layers():
    """For each layer, a row for each neuron: its weights, and then its bias."""
    rows = WEIGHTS["w1"].reshape(5, -1), WEIGHTS["w2"], WEIGHTS["w3"].T
    return [np.column_stack([w, WEIGHTS[f"b{n}"]]).astype(float) for n, w in enumerate(rows, 1)]


def by_hand(layers=None, outputs=(), inputs=(), x=SAMPLES):
    """Stuck `outputs` are (layer, neuron, value), and `inputs` (layer, neuron, input, value)."""
    layers = layers or healthy_layers()

    def layer(number, x, activation):
        rows = layers[number - 1]
        seen = np.repeat(x[..., None, :], len(rows), axis=-2).astype(float)
        for _, neuron, place, value in (each for each in inputs if each[0] == number):
            seen[..., neuron, place] = value
        y = activation((seen * rows[:, :-1]).sum(axis=-1) + rows[:, -1])
        for _, neuron, value in (each for each in outputs if each[0] == number):
            y[..., neuron] = value
        return y

    windows = sliding_window_view(np.pad(x, [(0, 0), (0, 0), (1, 1), (1, 1)]), (3, 3), (2, 3))
    windows = windows.transpose(0, 2, 3, 1, 4, 5).reshape(-1, 6, 6, 18)
    maps = layer(1, windows, lambda sums: np.maximum(sums, 0))
    pooled = maps.reshape(-1, 3, 2, 3, 2, 5).max(axis=(2, 4)).transpose(0, 3, 1, 2)
    return layer(3, layer(2, pooled.reshape(-1, 45), np.tanh), lambda sums: sums)
