import numpy as np
import pytest
from scipy.linalg import hilbert
from support.machines import ONE_NODE, on_any_machine

import neuromachine as nm


def solve(a, b, machine=ONE_NODE, **params):
    return machine.run("linear-system", {"a": a, "b": b}, params).outputs["x"]


def normal(*shape):
    return np.random.default_rng(shape).normal(size=shape)


@on_any_machine
@pytest.mark.parametrize("shape", [(1, 1), (37, 37), (50, 7), (7, 22), (4, 1), (1, 4)])
def test_it_agrees_with_numpy(machine, shape):
    a, b = normal(*shape), normal(shape[0])
    expected = np.linalg.lstsq(a, b)[0]
    assert np.abs(solve(a, b, machine) - expected).max() < 1e-4 * np.abs(expected).max()


@pytest.mark.parametrize("a", [normal(30, 30), 3 * np.eye(30) - np.eye(30, k=1) - np.eye(30, k=-1)])
def test_the_units_of_rows_and_columns_do_not_matter(a):
    rows, columns = 10 ** np.random.default_rng(0).uniform(-4, 4, (2, 30))
    x = solve(a * rows[:, None] * columns, a.sum(axis=1) * rows)
    np.testing.assert_allclose(x * columns, 1, rtol=1e-3)


@pytest.mark.parametrize(
    "a",
    [
        [[0]],
        [[1, 2], [2, 4]],
        [[1, 2, 3], [4, 5, 6], [7, 8, 9]],
        normal(20, 19) @ normal(19, 20),
        normal(20, 4) @ normal(4, 5),
        normal(5, 4) @ normal(4, 20),
        hilbert(8),
    ],
)
def test_a_singular_matrix_fails(a):
    with pytest.raises(nm.MachineError, match="singular"):
        solve(a, np.ones(len(a)), nm.Machine())


def test_the_tolerance_decides_what_is_too_near_singular():
    a, b = hilbert(4), np.ones(4)
    np.testing.assert_allclose(solve(a, b), [-4, 60, -180, 140], rtol=1e-2)
    with pytest.raises(nm.MachineError, match="tolerance of 1e-06"):
        solve(a, b, tolerance=1e-6)


def test_a_solution_beyond_float32_fails():
    with pytest.raises(nm.MachineError, match="too large"):
        solve([[1e-20]], [1e30])


@on_any_machine
@pytest.mark.parametrize("shape", [(70, 6), (5, 9)])
def test_inequalities_are_met(machine, shape):
    a = normal(*shape)
    b = a @ (10 * normal(shape[1])) + 0.01
    assert (a @ solve(a, b, machine, kind="inequalities") <= b + 1e-4).all()


def test_contradictory_inequalities_fail():
    with pytest.raises(nm.MachineError, match="infeasible"):
        solve(normal(40, 3), -np.ones(40), kind="inequalities")
