"""Random views for the coprocessor's tests, and what the machine makes of a stored value."""

from functools import cache

import numpy as np

from neuromachine.ext.coprocessor import Unit
from neuromachine.isa.table import ELEMENT_TYPES, MAX_RANK, MNEMONICS
from neuromachine.machine import load_settings

INTEGER_TYPES = ELEMENT_TYPES[1:]


@cache
def unit(**settings):
    """A coprocessor without start-up cycles, unless they are given."""
    return Unit(load_settings(overrides={"coprocessor": {"startup_cycles": 0} | settings}))


def run(mnemonic, *operands, key=0, **settings):
    """Returns the cycles, MACs and overflows."""
    row, function = MNEMONICS[mnemonic]
    return unit(**settings).apply(row.opcode, function, operands, key, set())


def random_shape(rng, limit=4000):
    """Up to eight axes, mostly short. Some shapes span several of the kernels' tiles."""
    shape = []
    for _ in range(rng.integers(MAX_RANK + 1)):
        extent = int(rng.choice([1, 2, 2, 3, 3, 5, 7, 17, 40, 150, 1100]))
        shape.append(extent if np.prod(shape) * extent <= limit else 1)
    return tuple(rng.permutation(shape).astype(int).tolist())


def random_values(rng, shape, dtype):
    if dtype == "float32":
        return (rng.standard_normal(shape) * rng.choice([1, 100])).astype(dtype)
    highest = rng.choice([3, 100, np.iinfo(dtype).max])
    return rng.integers(-highest - 1, highest, shape, dtype, endpoint=True)


def scattered(rng, values):
    """The same values, often with their axes reordered, reversed and spaced out in memory."""
    values = np.array(values)
    if rng.random() < 0.3 or values.ndim == 0:
        return values
    order = rng.permutation(values.ndim) if rng.random() < 0.5 else np.arange(values.ndim)
    steps = rng.choice([1, 1, 1, 1, -1, 2, -3], values.ndim)
    extents = np.array(values.shape)[order]
    memory = np.zeros(extents * abs(steps) + (rng.random(values.ndim) < 0.2), values.dtype)
    view = memory[tuple(slice(None, None, step) for step in steps)][tuple(map(slice, extents))]
    view = view.transpose(np.argsort(order))
    view[...] = values
    return view


def repeated(view, shape):
    """A writable broadcast: stride 0 wherever the view has extent 1."""
    strides = [0 if n == 1 else stride for n, stride in zip(view.shape, view.strides, strict=True)]
    return np.lib.stride_tricks.as_strided(view, shape, strides)


def random_result(rng, shape, dtype=None):
    return scattered(rng, random_values(rng, shape, dtype or rng.choice(ELEMENT_TYPES)))


def random_view(rng, shape, dtype=None):
    """A source, which may repeat along some axes."""
    own_shape = [1 if rng.random() < 0.15 else extent for extent in shape]
    return repeated(random_result(rng, own_shape, dtype), shape)


def random_source(rng, shape, dtype=None):
    """A view, or sometimes one element."""
    return random_view(rng, () if rng.random() < 0.15 else shape, dtype)


def stored(values, dtype):
    """Values as a result of this type holds them, and the number that overflow."""
    values = np.asarray(values)
    if np.dtype(dtype).kind == "f":
        return values.astype(dtype), 0
    limits, missing = np.iinfo(dtype), values != values
    if values.dtype.kind == "f":
        values = np.rint(np.where(missing, 0, values))
    high, low = values >= limits.max + 1, values < limits.min
    result = np.where(high | low, 0, values).astype(dtype)
    result[high], result[low] = limits.max, limits.min
    return result, int(np.sum(high | low | missing))


def assert_stores(mnemonic, operands, exact):
    """Run an instruction, whose result and overflows must be those of storing `exact`."""
    y = operands[0]
    expected, overflows = stored(np.broadcast_to(exact, y.shape), y.dtype)
    counted = run(mnemonic, *operands)[2]
    np.testing.assert_array_equal(y, expected)
    assert counted == overflows
