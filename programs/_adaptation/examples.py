"""The book's experiments: for each, generated data and the choices that it makes."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import product
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike, NDArray

import neuromachine as nm

Data = dict[str, Any]
Mode = tuple[int, float, float, int]  # Its class, mean, spread and number of samples.


class Example(NamedTuple):
    data: Callable[[Generator], Data]
    choices: dict[str, Any]


def clouds(random: Generator, centres: ArrayLike, spread: float = 1, samples: int = 2000) -> Data:
    """Normal clouds of alternating class."""
    cloud = np.arange(samples) % len(np.array(centres))
    x = np.array(centres)[cloud]
    return {"x": random.normal(x, spread), "y": cloud % 2}


def modes(random: Generator, parts: Sequence[Mode]) -> Data:
    """Normal modes on a line. Evenly spaced quantiles keep sampling noise out of the checks."""
    x = [
        NormalDist(mean, spread).inv_cdf((k + 0.5) / count)
        for _, mean, spread, count in parts
        for k in range(count)
    ]
    y = np.repeat([part[0] for part in parts], [part[-1] for part in parts])
    order = random.permutation(len(x))
    return {"x": np.array(x)[order], "y": y[order]}


def alternating(means: Sequence[float], count: int, first: int = 0) -> list[Mode]:
    return [((first + k) % 2, mean, 0.5, count) for k, mean in enumerate(means)]


def corners(bits: int) -> NDArray[np.float64]:
    """The rows of a truth table of ±1, in counting order."""
    return np.array(list(product((-1.0, 1.0), repeat=bits)))


def table(x: ArrayLike, y: ArrayLike | None = None, weights: ArrayLike | None = None) -> Any:
    arrays = {"x": x, "y": y, "start": weights}
    return lambda random: {name: each for name, each in arrays.items() if each is not None}


def starting_at(weights: ArrayLike, data: Callable[[Generator], Data]) -> Any:
    return lambda random: data(random) | {"start": weights}


def bit_chain(random: Generator) -> Data:
    """A converter by successive approximation: each neuron halves what is left of [-1, 1)."""
    rows = [[1, *-(0.5 ** np.arange(1, bit + 1)), 0] for bit in range(8)]
    return {"x": np.arange(-1, 1, 1 / 512), "start": np.concatenate(rows)}


def lines(random: Generator, count: int = 5) -> Data:
    """Lines that touch a circle, so that every two cross and no three meet."""
    angles = 2 * np.pi * np.arange(count) / count
    rows = np.stack([np.cos(angles), np.sin(angles), np.zeros(count)], axis=1)
    return {"x": list(product(np.linspace(-4, 4, 81), repeat=2)), "start": rows.ravel()}


def echo(random: Generator) -> Data:
    """A neuron's answers to noise, with the weights 1 on its input and 0.6 on its last answer."""
    x, y = random.normal(size=400), [0.0]
    for each in x:
        y.append(2 / np.pi * np.arctan(each + 0.6 * y[-1]))
    return {"x": x, "y": y[1:]}


def midpoints(random: Generator, count: int = 100) -> Data:
    m = (np.arange(count) + 0.5) / count
    return {"x": m[None], "start": np.append(m, 0)}


def drift(random: Generator) -> Data:
    """Two classes 1 below and above the threshold `2t + 3`."""
    y = random.choice([-1, 1], 4000)
    return {"x": 2 * np.arange(1, 4001) + 3 + random.normal(y, 3), "y": y}


def disc(random: Generator) -> Data:
    x = random.uniform(-1, 1, (2000, 2))
    return {"x": x, "y": np.hypot(*x.T) < 0.8}


def matrices(random: Generator) -> Data:
    """2x2 matrices, scaled so that their inverses lie within [-1, 1]."""
    a = random.uniform(-1, 1, (8000, 2, 2))
    a /= np.abs(a).max(axis=(1, 2), keepdims=True)
    a = a[np.abs(np.linalg.det(a)) > 0.3]
    x = a / np.linalg.det(a)[:, None, None]
    return {"x": x.reshape(-1, 4), "y": np.linalg.inv(x).reshape(-1, 4).clip(-1, 1)}


def _example(data: Callable[[Generator], Data], *bases: dict[str, Any], **choices: Any) -> Example:
    """The book's rules work on the inputs as they are."""
    merged = {name: value for base in bases for name, value in base.items()}
    return Example(data, {"standardise": False} | merged | choices)


_DIAGONAL = partial(clouds, centres=[(-1, -1), (1, 1)])
_PAIR = partial(modes, parts=[(0, -1, 1, 2000), (1, 1, 1, 2000)])
_XOR = np.array([-1, 1, 1, -1])
_BANDS = partial(clouds, centres=[(3, 3), (9, 9), (15, 15), (21, 21)])
_BAND_WEIGHTS = [1, 1, -8, -1, -1, 20, 1, 1, -32, *[1, 1, 1, 0] * 2, 1, 1, 0]
_CELLS = [(-1, 1, 1), (1, 1, 1), (1, -1, 1), (1, -1, -1), (-1, -1, -1), (-1, -1, 1)]

_FIXED = {"activation": "sign", "steps": 0}
_THRESHOLD = {"activation": "sign", "learn": "thresholds"}
_SETTLING = {"steps": 1000, "batch": 200, "decay": 0.01}

EXAMPLES = {
    "clouds": Example(_DIAGONAL, {}),
    "majority": _example(table(corners(3), corners(3).sum(axis=1) > 0, [1, 1, 1, 0]), _FIXED),
    "threshold-logic": _example(
        table(corners(2), _XOR, [1, 1, -2, 1, 1, -2, -2]), _FIXED, structure="cross", hidden=(1,)
    ),
    "cross-net": _example(
        table(np.arange(-3, 3, 1 / 16), weights=[1, 1, 1, -1, 1, -1, -1, 0]),
        _FIXED,
        structure="cross",
        hidden=(2,),
        regions=True,
    ),
    "bit-chain": _example(bit_chain, _FIXED, structure="cross", hidden=(1,) * 7, regions=True),
    "region-count": _example(lines, _FIXED, outputs="levels", channels=5, regions=True),
    "feedback-net": _example(
        echo, structure="feedback", activation="arctan", outputs="continuous", criterion="r4",
        batch=10, rate=(0.5,),
    ),
    "integral": _example(midpoints, _FIXED, structure="integral"),
    "bayes-risk": _example(_PAIR, criterion="risk", reject=0.2, search="second-order"),
    "error-moments": _example(starting_at([1, 0], _PAIR), _FIXED, teacher="unreliable"),
    "adaline-gap": _example(
        partial(modes, parts=[(0, -1, 0.3, 2500), (1, 1, 0.3, 2000), (1, 21, 0.3, 500)]),
        _SETTLING,
        criterion="r2",
        rate=(0.01,),
    ),
    "constrained-risk": _example(
        partial(modes, parts=[(0, -1, 1, 3000), (1, 1, 1, 1000)]),
        _THRESHOLD,
        criterion="constrained",
        steps=600,
        batch=4000,
        rate=(0.5,),
        dual_rate=0.5,
    ),
    "self-learn": _example(partial(modes, parts=[(0, 0, 1, 4000)]), _SETTLING, structure="centres"),
    "multistart": _example(
        partial(modes, parts=alternating(range(0, 43, 2), 2, first=1)),
        _THRESHOLD,
        activation="tanh",
        search="restarts",
        restarts=100,
        span=(-41, -1),
        steps=40,
        batch=44,
        rate=(4.0,),
    ),
    "neuron-rules": _example(
        _DIAGONAL, activation="sign", criterion="r2", steps=3000, batch=1, rate=(0.005,)
    ),
    "threshold-walk": _example(
        _PAIR, _THRESHOLD, criterion="r3", initial="zero", steps=20_000, batch=1, rate=(0.25,),
        history=True,
    ),
    "probe-search": _example(
        partial(modes, parts=alternating((2, 4, 6, 8), 500)),
        _THRESHOLD,
        search="probing",
        span=(-2, -2),
        batch=20,
        rate=(0.25,),
    ),
    "backprop-bands": _example(
        starting_at(_BAND_WEIGHTS, _BANDS),
        hidden=(3, 2),
        activation="arctan",
        steps=30,
        batch=50,
        rate=(0.01, 0.1, 0.1),
    ),
    "constrained": _example(partial(_DIAGONAL, samples=20_000), _SETTLING, criterion="r2"),
    "risk": _example(_PAIR, _THRESHOLD, _SETTLING, criterion="risk", losses=(0, 1, 4, 0)),
    "drift-tracker": _example(
        drift, _THRESHOLD, criterion="r2", teacher="drifting", batch=20, rate=(0.25,), history=True
    ),
    "cross-xor": _example(
        table(corners(2), _XOR), structure="cross", hidden=(1,), activation="arctan", rate=(0.5,)
    ),
    "mode-search": _example(
        partial(modes, parts=[(0, mean, 0.5, 200) for mean in range(2, 13, 2)]),
        structure="centres",
        classes=6,
        search="restarts",
        initial="random",
        span=(0, 14),
        steps=100,
        batch=1,
        rate=(0.005,),
    ),
    "noisy-teacher": _example(
        starting_at([1, 1, 0], partial(clouds, centres=[(-2, -2), (2, 2)])),
        activation="arctan",
        slope=5.0,
        teacher="unreliable",
        trust=0.5,
        steps=3000,
        batch=1,
        rate=(0.02,),
    ),
    "continuum": _example(
        disc, structure="continuum", hidden=(4,), doublings=3, activation="sign", span=(-1, 1),
        steps=5000, batch=1, rate=(0.002,),
    ),
    "cell-logic": _example(
        table(_CELLS, [1, -1, 1, 1, -1, 1], [1, 1, 1, -2, -1, -1, -1, -2, -1, -1, -1]),
        _FIXED,
        hidden=(2,),
    ),
    "invert2x2": _example(
        matrices, hidden=(32, 32), activation="arctan", outputs="continuous", criterion="r4",
        steps=15_000, rate=(0.2,),
    ),
    "bin2dec": _example(
        table(corners(4)[:10], range(10)), hidden=(4, 4), activation="arctan", outputs="levels",
        steps=2000, batch=1, rate=(0.01,),
    ),
    "backprop": _example(
        table(corners(2), 0.9 * _XOR), hidden=(4,), outputs="continuous", criterion="r4",
        steps=300, rate=(0.2,),
    ),
}  # fmt: skip


def find_example(name: str) -> Example:
    if name not in EXAMPLES:
        raise nm.unknown("example", name, EXAMPLES)
    return EXAMPLES[name]
