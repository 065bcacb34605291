"""Running `adapt`, and the same networks written plainly in NumPy."""

import numpy as np
from support.machines import ONE_NODE

from neuromachine.programs._adaptation.examples import EXAMPLES

ACTIVATIONS = {
    "tanh": np.tanh,
    "arctan": lambda g: 2 / np.pi * np.arctan(g),
    "ramp": lambda g: np.clip(g, -1, 1),
    "sign": lambda g: np.where(g >= 0, 1.0, -1.0),
}


def adapt(example="clouds", inputs=None, *, seed=0, machine=ONE_NODE, **params):
    return machine.run("adapt", inputs, params={"example": example, **params}, seed=seed).outputs


def data_of(example, seed=0, **changed):
    return EXAMPLES[example].data(np.random.default_rng(seed)) | changed


def threshold(outputs):
    weight, bias = outputs["weights"]
    return -bias / weight


def median(measure, seeds=9):
    return np.median([measure(seed) for seed in range(seeds)], axis=0)


def plain_network(
    x, weights, widths, structure="layered", activation="tanh", slope=1, past=None, linear=False
):
    """The last layer's sums, and each layer's outputs, sample by sample.

    With `past`, feedback reads those outputs in place of its own. `linear` is of the last layer.
    """
    sums, outputs = [], [[np.zeros(width) for width in widths]]
    for sample, signal in enumerate(x):
        signals, rest = [signal], np.asarray(weights, float)
        before = (past or outputs)[sample]
        for layer, width in enumerate(widths):
            read = list(signals) if structure == "cross" else [signals[-1]]
            if (structure, layer) in (("integral", 0), ("continuum", 1)):
                read = [read[0] / len(read[0])]
            if structure == "feedback":
                read += [before[k] for k in sorted({layer, len(widths) - 1})]
            read = np.concatenate([*read, [1]])
            matrix, rest = np.split(rest, [width * len(read)])
            g = matrix.reshape(width, -1) @ read
            signals.append(ACTIVATIONS[activation](slope * g))
        assert not len(rest)
        sums.append(g)
        signals[-1] = g if linear else signals[-1]
        outputs.append(signals[1:])
    return np.array(sums), outputs
