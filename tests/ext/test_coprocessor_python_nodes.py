"""`node.coprocessor`: NumPy's values, at the cost of one instruction each."""

import numpy as np
import pytest

import neuromachine as nm

RNG = np.random.default_rng(0)
VECTOR, ROWS, WEIGHTS = (RNG.standard_normal(shape) for shape in (70, (3, 70), (70, 65)))
COUNTS = np.int8([[100, -7, 3], [90, 2, -128]])
WIDE = COUNTS.astype(np.int64)
CYCLE_PS, STARTUP_CYCLES = 10_000, 4


def run(method, *arguments):
    def program(node):
        return (yield getattr(node.coprocessor, method)(*arguments))

    return nm.Machine("reference", topology="grid:1").run(program)


@pytest.mark.parametrize(
    ("call", "expected", "dtype", "cycles"),
    [
        (("dot", VECTOR, VECTOR), VECTOR @ VECTOR, "float32", 70),
        (("dot", VECTOR, WEIGHTS), VECTOR @ WEIGHTS, "float32", 2 * 70),
        (("dot", ROWS, VECTOR), ROWS @ VECTOR, "float32", 3 * 70),
        (("dot", ROWS, WEIGHTS), ROWS @ WEIGHTS, "float32", 3 * 2 * 70),
        (("dot", COUNTS, COUNTS.T), WIDE @ WIDE.T, "int64", 2 * 3),
        (("dot", np.ones((2, 0)), np.ones((0, 3))), np.zeros((2, 3)), "float32", 0),
        (("contract", "bk,bk->b", ROWS, ROWS), (ROWS**2).sum(1), "float32", 70),
        (("outer", [1, 2], VECTOR), np.outer([1, 2], VECTOR), "float32", 2 * 2),
        (("activate", "tanh", COUNTS), np.tanh(WIDE), "float32", 1),
        (("activate", "abs", COUNTS), abs(WIDE), "int64", 1),
        (("add", ROWS, VECTOR), ROWS + VECTOR, "float32", 4),
        (("sub", 1, VECTOR), 1 - VECTOR, "float32", 2),
        (("mul", COUNTS, COUNTS), WIDE**2, "int64", 1),
        (("div", 1.0, 8), 0.125, "float32", 1),
        (("minimum", ROWS, 0), np.minimum(ROWS, 0), "float32", 4),
        (("maximum", COUNTS, [[0], [5]]), np.maximum(COUNTS, [[0], [5]]), "int64", 1),
        (("compare", VECTOR, "<=", 0), VECTOR <= 0, "int8", 2),
        (("select", [0.1, 0, 1], COUNTS, 4), np.where([1, 0, 1], COUNTS, 4), "int64", 1),
        (("reduce", "sum", COUNTS), 60, "int64", 1 + 6),
        (("reduce", "max", ROWS, 0), ROWS.max(0), "float32", 4 + 6),
        (("reduce", "argmin", ROWS, -1), ROWS.argmin(1), "int64", 4 + 6),
        (("reduce", "max", np.ones((2, 0)), 1), [-np.inf] * 2, "float32", 6),
        (("gather", COUNTS, [[1], [0]]), COUNTS[[[1], [0]]], "int8", 1),
    ],
)
def test_values_and_time(call, expected, dtype, cycles):
    result = run(*call)
    value = result.returns[0]
    assert (value.dtype, value.shape) == (dtype, np.shape(expected))
    assert np.isscalar(value) == (np.ndim(expected) == 0)
    np.testing.assert_allclose(value, expected, rtol=1e-5, atol=1e-5)
    assert result.nodes.compute_ps[0] == (STARTUP_CYCLES + cycles) * CYCLE_PS


def test_random_numbers_depend_on_seed_node_and_turn():
    def program(node):
        return [(yield node.coprocessor.random(3)), (yield node.coprocessor.random(3))]

    machine = nm.Machine("reference", topology="grid:2")
    runs = [machine.run(program, seed=seed).returns for seed in (0, 0, 1)]
    first, again, other = ([returns[0], returns[1]] for returns in runs)
    np.testing.assert_array_equal(first, again)
    assert np.unique([first, other]).size == 24


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (("activate", "gelu", VECTOR), "'gelu'; choose from: sign, step"),
        (("reduce", "mean", VECTOR), "'mean'; choose from: sum, max"),
        (("random", 3, "poisson"), "'poisson'; choose from: uniform, normal"),
        (("reduce", "sum", VECTOR, 1), "axis 1 is out of bounds"),
        (("dot", ROWS, ROWS), "both 70 and 3 long"),
        (("add", ROWS, WEIGHTS), "cannot be broadcast"),
        (("gather", ROWS, [3]), "outside the table"),
        (("gather", 1.0, [0]), "at least one axis"),
        (("div", COUNTS, 0), "divided by zero"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(nm.MachineError, match=message):
        run(*call)
