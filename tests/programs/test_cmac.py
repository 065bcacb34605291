from itertools import product

import numpy as np
import pytest
from support.machines import ONE_NODE, on_any_machine

import neuromachine as nm


def grid(*sides):
    return np.array(list(product(*(range(1, side + 1) for side in sides))))


def plain_cells(x, p, mu):
    """The cells of a grid point, numbered from 1 as in Avedyan's article."""
    cells = []
    for k in range(1, p + 1):
        first, *rest = (level + (k - level) % p for level in x)
        address = first - 1
        for m, tiles in zip(rest, mu[1:], strict=True):
            address = address * (tiles + 1) + (m - 1) // p
        cells.append(address + 1)
    return cells


def learn_one(machine, centre, query, p):
    """A sample of value `p` puts 1 in each of its cells."""
    return machine.run("cmac", {"x": [centre], "y": [p], "query": query}, {"p": p, "epochs": 1})


def cells_in_use(result):
    return (np.flatnonzero(result.outputs["table"]) + 1).tolist()


@on_any_machine
@pytest.mark.parametrize(("x", "cells"), [((6, 8), [27, 18, 21, 23]), ((7, 6), [27, 29, 20, 23])])
def test_the_addresses_of_the_worked_example(machine, x, cells):
    result = learn_one(machine, x, grid(9, 9), p=4)
    assert plain_cells(x, 4, (2, 2)) == cells
    assert cells_in_use(result) == sorted(cells)
    assert result.result["cells"] == len(result.outputs["table"]) == 36


def test_addresses_in_one_and_three_dimensions():
    assert cells_in_use(learn_one(ONE_NODE, [22], grid(33), p=8)) == list(range(22, 30))
    for x in grid(9, 13, 5)[::47]:
        result = learn_one(ONE_NODE, x, grid(9, 13, 5), p=4)
        assert cells_in_use(result) == sorted(plain_cells(x, 4, (2, 3, 1)))
        assert result.result["cells"] == 96


def test_a_sum_is_learned_in_50_epochs():
    x, machine = grid(9, 9), nm.Machine(topology="ring:5")
    result = machine.run("cmac", {"x": x, "y": x.sum(axis=1), "query": x}, {"p": 4, "epochs": 50})
    assert np.sqrt(np.mean((result.outputs["prediction"] - x.sum(axis=1)) ** 2)) < 1e-3
    assert cells_in_use(result) == list(range(1, 37))


@on_any_machine
def test_the_remaining_error_is_reported_where_no_table_fits(machine):
    x = grid(9, 9)
    result = machine.run("cmac", {"x": x, "y": x.prod(axis=1), "query": x}, {"p": 4, "epochs": 10})
    error = np.sqrt(np.mean((result.outputs["prediction"] - x.prod(axis=1)) ** 2))
    assert result.result["rms_error"] == pytest.approx(error, rel=1e-4)
    assert 0.7133 < error < 1.3  # Least squares reaches the lower figure.


def test_the_response_in_one_dimension_is_a_triangle():
    query = np.arange(-20, 20)
    prediction = learn_one(ONE_NODE, [-3], query, p=8).outputs["prediction"]
    assert prediction.tolist() == np.maximum(0, 8 - abs(query + 3)).tolist()


def test_two_dimensions_have_p_response_shapes_by_the_difference_of_the_arguments():
    shapes = {}
    for centre in grid(8, 8) + 8:
        query = grid(17, 17) - 9 + centre
        response = learn_one(ONE_NODE, centre, query, p=8).outputs["prediction"].tolist()
        own = set(plain_cells(centre, 8, (3, 3)))
        assert response == [len(own & set(plain_cells(x, 8, (3, 3)))) for x in query]
        shapes.setdefault(tuple(response), set()).add((centre[0] - centre[1]) % 8)
    assert sorted(map(sorted, shapes.values())) == [[k] for k in range(8)]


@pytest.mark.parametrize(("arguments", "limit"), [(1, 0.03), (2, 0.06), (4, 0.18)])
def test_the_default_grid_generalises_in_any_units(arguments, limit):
    x = np.random.default_rng(0).random((700, arguments))
    y, x = np.sin(3 * x).sum(axis=1), (x - 0.3) * np.logspace(-3, 3, arguments)
    result = ONE_NODE.run("cmac", {"x": x[:600], "y": y[:600], "query": x[600:]})
    assert np.sqrt(np.mean((result.outputs["prediction"] - y[600:]) ** 2)) < limit * y.std()


@on_any_machine
def test_an_offset_of_y_only_shifts_the_prediction(machine):
    x = np.random.default_rng(0).random((60, 3))
    plain, shifted = (
        machine.run("cmac", {"x": x[:40], "y": y[:40], "query": x[40:]}, {"epochs": 2}).outputs
        for y in (x.sum(axis=1), x.sum(axis=1) + 100)
    )
    assert shifted["prediction"] - 100 == pytest.approx(plain["prediction"], abs=1e-3)


def test_a_table_too_large_to_hold_is_hashed():
    random = np.random.default_rng(0)
    x, y = random.random((30, 100)), random.normal(size=30)
    result = ONE_NODE.run("cmac", {"x": x, "y": y, "query": x}, {"step": [0.01]})
    assert result.result["hashed"]
    assert result.outputs["prediction"] == pytest.approx(y, abs=1e-4)


def test_the_nodes_hold_a_table_that_one_cannot():
    inputs, params = {"x": [1, 90_000], "y": [5, 7], "query": [90_000, 1]}, {"step": [1]}
    one, eight = (nm.Machine(topology=f"ring:{n}", settings={"node.memory_kib": 128}) for n in "18")
    with pytest.raises(nm.TrapError, match="memory"):
        one.run("cmac", inputs, params)
    assert eight.run("cmac", inputs, params).outputs["prediction"].tolist() == [7, 5]


@pytest.mark.parametrize(
    ("changes", "params", "message"),
    [
        ({"query": [[1, 2, 3]]}, {}, "'x' has arguments = 2"),
        ({"y": [1, 2, 3]}, {}, "'x' has samples = 2"),
        ({}, {"step": [1, 2, 3]}, "step needs 1 or 2 numbers, not 3"),
        ({"query": [[1, 1e30]]}, {}, "argument 1 is more than 16,777,216 steps"),
    ],
)
def test_bad_inputs_are_refused(changes, params, message):
    inputs = {"x": [[1, 2], [3, 4]], "y": [1, 2], "query": [[1, 2]]} | changes
    with pytest.raises(nm.InputError, match=message):
        ONE_NODE.run("cmac", inputs, params)
