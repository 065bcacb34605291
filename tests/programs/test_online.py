"""On-line back-propagation in fixed point, against the same equations in floating point."""

import numpy as np
import pytest

import neuromachine as nm
from neuromachine.programs.online import example, first_weights

PARAMS = {"layers": (8, 12, 3), "halvings": 3}


def answers_in_floating_point(data):
    w, v = (each / 4096 for each in first_weights(nm.Job(nm.Machine().settings), (8, 12, 3)))
    for pattern, target in zip(data["x"], data["targets"], strict=True):
        x = np.append(pattern, 1)
        h = np.append(1 / (1 + np.exp(-x @ w)), 1)
        y = 1 / (1 + np.exp(-h @ v))
        w += np.outer(x, (h * (1 - h) * (v @ (target - y)))[:-1]) / 8
        v += np.outer(h, target - y) / 8
        yield y


@pytest.mark.parametrize("machine", ["reference", "cnaps", "spert2", "t800"])
def test_it_learns_as_floating_point_does(machine):
    data = example(np.random.default_rng(0), 400, 8, 3)
    result = nm.Machine(machine).run("online", data, params=PARAMS)
    expected = np.array(list(answers_in_floating_point(data)))
    assert np.abs(result.outputs["y"] - expected).max() < 0.05
    assert result.result["last_error"] < result.result["first_error"] / 2


def test_a_transposed_copy_costs_time_and_changes_no_answer():
    machine = nm.Machine(topology="ring:3", settings={"host.node": 2})
    plain, copied = (
        machine.run("online", params=PARAMS | {"transposed": t}) for t in (False, True)
    )
    assert np.array_equal(plain.outputs["y"], copied.outputs["y"])
    assert plain.phases.solve_ps < copied.phases.solve_ps


def test_patterns_and_targets_must_pair_up():
    with pytest.raises(nm.InputError, match="samples"):
        nm.Machine().run("online", {"x": np.zeros((4, 2)), "targets": np.zeros((3, 2))})
