import numpy as np
import pytest
from scipy.optimize import linprog
from support.machines import ONE_NODE, on_any_machine

import neuromachine as nm

VERDICTS = {2: "is infeasible", 3: "is unbounded"}


def solvable(random, m, n, density=1.0):
    a = random.normal(size=(m, n)) * (random.random((m, n)) < density)
    return random.random(n) - random.random(m) @ a, a, a @ random.random(n) + random.random(m)


def sparse(random, m, n):
    return solvable(random, m, n, 0.2)


def arbitrary(random, m, n):
    return random.normal(1, 1, n), random.normal(size=(m, n)), random.normal(0.5, 1, m)


def degenerate(random, m, n):
    return random.integers(-3, 6, n), random.integers(-2, 3, (m, n)), random.integers(0, 2, m)


def loosely_bounded(random, m, n):
    c, a, b = solvable(random, m, n)
    return c, np.vstack([a, np.eye(n)]), np.r_[b, np.full(n, 1e9)]


def equations(random, m, n):
    a = random.normal(size=(n // 2 + 1, n))
    b = a @ random.random(n)
    return random.random(n), np.vstack([a, -a]), np.r_[b, -b]


def transport(random, m, n):
    flows = random.random((m // 5 + 1, n // 5 + 1))
    p, q = flows.shape
    a = np.vstack([np.kron(np.eye(p), np.ones(q)), -np.kron(np.ones(p), np.eye(q))])
    return random.integers(1, 20, p * q), a, a @ flows.ravel()


def minimax_fit(random, m, n):
    t = np.linspace(0, 1, m + 8)
    powers, y, ones = np.vander(t, n % 4 + 2), np.sin(5 * t), np.ones((len(t), 1))
    a = np.block([[powers, -powers, -ones], [-powers, powers, -ones]])
    return np.eye(a.shape[1])[-1], a, np.r_[y, -y]


FAMILIES = [
    *(solvable, sparse, arbitrary, degenerate),
    *(loosely_bounded, equations, transport, minimax_fit),
]


def check(machine, c, a, b, rows=1.0, columns=1.0):
    """The machine gets the problem with its rows and columns in other units."""
    expected = linprog(c, a, b, options={"presolve": False})
    inputs = {"c": c * columns, "a": (a.T * rows).T * columns, "b": b * rows}
    if expected.status:
        with pytest.raises(nm.MachineError, match=VERDICTS[expected.status]):
            machine.run("linear-program", inputs)
        return expected.status
    x = machine.run("linear-program", inputs).outputs["x"].astype(float) * columns
    assert c @ x == pytest.approx(expected.fun, rel=1e-3, abs=1e-6)
    assert (x >= 0).all()
    assert (a @ x - b <= 3e-5 * (np.abs(a) @ x + np.abs(b))).all()
    return 0


def draw(family, seed, largest):
    random = np.random.default_rng(seed)
    return family(random, *random.integers(1, largest, 2))


@on_any_machine
@pytest.mark.parametrize("shape", [(1, 1), (2, 9), (23, 17)])
def test_it_agrees_with_scipy(machine, shape):
    assert check(machine, *solvable(np.random.default_rng(0), *shape)) == 0


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize(
    ("seeds", "largest"), [(6, 40), pytest.param(50, 200, marks=pytest.mark.slow)]
)
def test_families_of_problems(family, seeds, largest):
    for seed in range(seeds):
        check(ONE_NODE, *draw(family, seed, largest))


def test_a_vertex_with_many_ties_is_left():
    assert check(ONE_NODE, *draw(degenerate, 0, 200)) == 0


@pytest.mark.parametrize("family", [solvable, sparse])
@pytest.mark.parametrize("seed", range(3))
def test_the_units_of_rows_and_columns_do_not_matter(family, seed):
    c, a, b = draw(family, seed, 40)
    rows, columns = (10 ** np.random.default_rng(n).uniform(-4, 4, n) for n in a.shape)
    assert check(ONE_NODE, c, a, b, rows, columns) == 0


@pytest.mark.parametrize(
    ("c", "a", "b", "status"),
    [
        ([1, 1], [[1, 1], [-1, -1]], [1, -1.001], 2),
        ([1], [[0]], [-1], 2),
        ([-1, -1], [[1, -1], [-1, 1]], [-1, -1], 2),
        ([-1, 0], [[1, -1]], [1], 3),
        ([-1], [[0]], [0], 3),
        ([0], [[0]], [0], 0),
        pytest.param(
            [-0.75, 150, -0.02, 6],
            [[0.25, -60, -0.04, 9], [0.5, -90, -0.02, 3], [0, 0, 1, 0]],
            [0, 0, 1],
            0,
            id="Beale's cycle",
        ),
    ],
)
def test_verdicts(c, a, b, status):
    assert check(nm.Machine(), *map(np.array, (c, a, b))) == status


def test_a_solution_beyond_float32_fails():
    with pytest.raises(nm.MachineError, match="did not converge"):
        ONE_NODE.run("linear-program", {"c": [-1], "a": [[1e-20]], "b": [1e30]})


@pytest.mark.slow
def test_a_large_dense_problem():
    assert check(ONE_NODE, *solvable(np.random.default_rng(0), 600, 400)) == 0
