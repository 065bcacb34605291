import numpy as np
import pytest
from support.machines import ONE_NODE, on_any_machine

import neuromachine as nm


def search(inputs=None, machine=ONE_NODE, **params):
    return machine.run("quadratic", inputs, params=params).outputs


@on_any_machine
def test_quadratic_search(machine):
    assert search(None, machine)["x"] == pytest.approx([0, 1], abs=1e-4)
    summed = search(None, machine, total=2, rate=0.1)
    assert [*summed["x"], summed["total_multiplier"]] == pytest.approx(
        [0.25, 1.75, -1.75], abs=1e-4
    )
    boxed = search(None, machine, bounds=(-0.5, 0.5))
    assert boxed["x"] == pytest.approx([0.125, 0.5], abs=1e-4)
    assert boxed["bound_multipliers"].ravel() == pytest.approx([0, 0, 0, 0.875], abs=1e-4)


def test_second_order_arrives_in_one_step():
    outputs = search(search="second-order")
    assert [*outputs["x"], outputs["value"], outputs["steps"]] == pytest.approx(
        [0, 1, -1, 1], abs=1e-6
    )


def test_rates_converge_up_to_the_bound_of_0_4531():
    assert search(rate=0.45)["x"] == pytest.approx([0, 1], abs=1e-4)
    with pytest.raises(nm.MachineError, match="diverged: lower rate"):
        search(rate=0.46)


@on_any_machine
@pytest.mark.parametrize("method", ["gradient", "second-order"])
@pytest.mark.parametrize("scale", [1e-8, 1e8])
def test_matches_numpy_for_a_matrix_that_is_not_symmetric(machine, method, scale):
    random = np.random.default_rng(0)
    a, b = random.normal(size=(7, 7)) + 5 * np.eye(7), random.normal(size=7)
    x = search({"a": a * scale, "b": b * scale}, machine, search=method)["x"]
    assert x == pytest.approx(np.linalg.solve(a + a.T, -b), abs=1e-4)


@pytest.mark.parametrize("params", [{"steps": 3}, {"rate": 1e-20, "steps": 100}])
def test_no_convergence_is_a_failure(params):
    with pytest.raises(nm.MachineError, match="no convergence in"):
        search(**params)


@pytest.mark.parametrize(
    ("inputs", "params", "message"),
    [
        ({"a": [[1, 0], [0, -1]], "b": [1, 1]}, {}, "must be positive definite"),
        ({"a": [[1]]}, {}, "missing: b"),
        (None, {"search": "second-order", "total": 1}, "need search to be gradient"),
        (None, {"bounds": "1,0"}, "LOW,HIGH"),
        (None, {"bounds": "0,1", "total": 3}, "total must be from 0 to 2"),
        (None, {"total": "nan"}, "total must be finite"),
    ],
)
def test_refusals(inputs, params, message):
    with pytest.raises(nm.InputError, match=message):
        search(inputs, **params)


def test_a_flat_valley_does_not_pass_for_the_minimum():
    valley = {"a": [[1, 0], [0, 1e-6]], "b": [1, 1e-6]}
    with pytest.raises(nm.MachineError, match="no convergence in"):
        search(valley, steps=100)
    assert search(valley, search="second-order")["x"] == pytest.approx([-0.5, -0.5])
