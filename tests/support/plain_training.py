"""Plain SGD in NumPy and float64, with each network's backward pass written out by hand."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from onnx import numpy_helper


def weights_of(model):
    arrays = {each.name: numpy_helper.to_array(each) for each in model.graph.initializer}
    return {name: a.astype(np.float64) for name, a in arrays.items() if a.dtype == np.float32}


def cross_entropy(logits, labels):
    """The mean loss and its gradient. Labels are classes, or rows of probabilities."""
    targets = np.eye(logits.shape[1])[labels] if labels.ndim == 1 else labels
    shifted = logits - logits.max(axis=1, keepdims=True)
    logs = shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True))
    return -(targets * logs).sum() / len(logits), (np.exp(logs) - targets) / len(logits)


def squared(outputs, labels):
    errors = outputs - (np.eye(outputs.shape[1])[labels] if labels.ndim == 1 else labels)
    return (errors**2).mean(), 2 * errors / errors.size


def sgd(network, weights, x, labels, *, epochs, batch, rate, momentum=0.0, loss=cross_entropy):
    """The trained weights and each epoch's loss. `network` gives outputs and a backward pass."""
    weights, velocities = dict(weights), dict.fromkeys(weights, 0.0)
    losses = np.zeros(epochs)
    for epoch in range(epochs):
        for start in range(0, len(x), batch):
            outputs, backward = network(weights, x[start : start + batch].astype(np.float64))
            value, gradient = loss(outputs, labels[start : start + batch])
            losses[epoch] += value * len(outputs) / len(x)
            for name, slope in backward(gradient).items():
                velocities[name] = momentum * velocities[name] + slope.reshape(weights[name].shape)
                weights[name] = weights[name] - rate * velocities[name]
    return weights, losses


def perceptron(layers, transposed=False):
    """Dense layers with ReLU between them. Each layer is the names of its matrix and its bias."""

    def network(weights, x):
        matrices = [weights[w].T if transposed else weights[w] for w, _ in layers]
        inputs = []
        for matrix, (_, bias) in zip(matrices, layers, strict=True):
            inputs.append(np.maximum(x, 0) if inputs else x)
            x = inputs[-1] @ matrix + weights[bias]

        def backward(g):
            slopes = {}
            for (w, b), matrix, seen in reversed([*zip(layers, matrices, inputs, strict=True)]):
                slopes |= {w: g.T @ seen if transposed else seen.T @ g, b: g.sum(axis=0)}
                g = (g @ matrix.T) * (seen > 0)
            return slopes

        return x, backward

    return network


iris_mlp = perceptron([(f"layer{k}.weight", f"layer{k}.bias") for k in (1, 2, 3)], transposed=True)


def mnist_cnn(weights, x):
    first, back_first = _block(x, weights["Parameter5"], weights["Parameter6"], 2)
    second, back_second = _block(first, weights["Parameter87"], weights["Parameter88"], 3)
    flat, matrix = second.reshape(len(x), -1), weights["Parameter193"].reshape(-1, 10)

    def backward(g):
        slopes = {"Parameter193": flat.T @ g, "Parameter194": g.sum(axis=0)}
        g, slopes["Parameter87"], slopes["Parameter88"] = back_second(g @ matrix.T)
        _, slopes["Parameter5"], slopes["Parameter6"] = back_first(g)
        return slopes

    return flat @ matrix + weights["Parameter194"], backward


def _block(x, kernels, bias, side):
    """A padded 5x5 convolution, ReLU, and max pooling in which the first of equals wins."""
    seen = _windows(x)
    y = np.maximum(np.einsum("bchwij,ncij->bnhw", seen, kernels, optimize=True) + bias, 0)
    count = y.shape[2] // side
    kept = np.s_[:, :, : count * side, : count * side]
    tiles = y[kept].reshape(*y.shape[:2], count, side, count, side).swapaxes(3, 4)
    rows = tiles.reshape(*tiles.shape[:4], -1)

    def backward(g):
        winners = rows.argmax(axis=-1)[..., None] == np.arange(side * side)
        spread = (winners * g.reshape(*rows.shape[:4], 1)).reshape(tiles.shape).swapaxes(3, 4)
        g = np.zeros_like(y)
        g[kept] = spread.reshape(g[kept].shape)
        g *= y > 0
        by_x = np.einsum("bnhwij,ncij->bchw", _windows(g), kernels[..., ::-1, ::-1], optimize=True)
        return by_x, np.einsum("bchwij,bnhw->ncij", seen, g, optimize=True), g.sum(axis=(0, 2, 3))

    return rows.max(axis=-1), backward


def _windows(x):
    return sliding_window_view(np.pad(x, [(0, 0), (0, 0), (2, 2), (2, 2)]), (5, 5), (2, 3))
