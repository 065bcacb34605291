import numpy as np
import pytest
from support.machines import ONE_NODE, on_any_machine

import neuromachine as nm

THREE = {"start": [-1, 1, -0.5], "target": [1, -1, 0.5], "delays": [20, 0, 0]}
FIVE = {
    "start": [-1, 1, -0.5, 0.2, 0.7],
    "target": [0.5, 0, 0.5, -0.2, 1],
    "delays": [3, 0, 1, 99, 0],
    "initial": np.random.default_rng(0).uniform(-1, 1, (5, 5)),
}


def plain_forward(problem, w, h=0.01, effort=0.01, penalty=10):
    """The trajectory and the cost."""
    x = [np.array(problem["start"])]
    for k, matrix in enumerate(w):
        z = np.tanh([x[max(k - delay, 0)][j] for j, delay in enumerate(problem["delays"])])
        x.append(x[k] + h * (matrix @ z - x[k]))
    return np.array(x), effort * h * np.sum(w**2) + penalty * np.sum(
        (x[-1] - problem["target"]) ** 2
    )


def test_the_cost_of_zero_weights():
    result = ONE_NODE.run("delay-control", THREE, {"iterations": 0})
    assert result.result["cost"] == pytest.approx(41.985998, rel=1e-6)


@on_any_machine
@pytest.mark.parametrize(
    ("delay", "end"), [(20, [-0.247016, 0.150860, 0.309156]), (0, [-0.197803, 0.197803, 0.260077])]
)
def test_where_constant_weights_lead(machine, delay, end):
    inputs = THREE | {"delays": [delay, 0, 0], "initial": [[0, 1, -1], [1, 0, 1], [-1, 1, 0]]}
    outputs = machine.run("delay-control", inputs, {"iterations": 0}).outputs
    assert outputs["trajectory"][-1] == pytest.approx(end, abs=1e-6)


@on_any_machine
def test_a_step_follows_the_gradient_by_central_differences(machine):
    """The penalty is so small that the first step, of length 1, is taken."""
    model, w = {"h": 0.1, "effort": 0.05, "penalty": 0.5}, np.tile(FIVE["initial"], (8, 1, 1))
    outputs = machine.run("delay-control", FIVE, model | {"steps": 8, "iterations": 1}).outputs
    gradient = [
        (plain_forward(FIVE, w + nudge, **model)[1] - plain_forward(FIVE, w - nudge, **model)[1])
        for nudge in 1e-6 * np.eye(w.size).reshape(-1, *w.shape)
    ]
    expected = w - np.reshape(gradient, w.shape) / 2e-6 / model["h"]
    assert outputs["weights"] == pytest.approx(expected, abs=1e-5)


def test_100_iterations_reach_the_target():
    result = nm.Machine(topology="ring:2").run("delay-control", THREE)
    x, cost = plain_forward(THREE, result.outputs["weights"])
    assert abs(x[-1] - THREE["target"]).max() < 0.02
    assert result.outputs["trajectory"] == pytest.approx(x, abs=1e-5)
    assert result.result["cost"] == pytest.approx(cost, rel=1e-4)
    assert abs(result.outputs["weights"]).max() <= 3


def test_a_tight_bound_holds_and_the_miss_is_reported():
    result = ONE_NODE.run("delay-control", THREE, {"bound": 1})
    x, cost = plain_forward(THREE, result.outputs["weights"])
    assert abs(result.outputs["weights"]).max() == 1
    assert result.result["cost"] == pytest.approx(cost, rel=1e-4)
    assert cost > 10
    assert result.result["terminal_error"] == pytest.approx(
        abs(x[-1] - THREE["target"]).max(), 1e-4
    )


def test_a_cost_that_overflows_fails():
    with pytest.raises(nm.MachineError, match="too large"):
        ONE_NODE.run("delay-control", THREE | {"target": [1e30, 0, 0]})


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"delays": [0.2, 0, 0]}, "cannot hold 0.2"),
        ({"delays": [-1, 0, 0]}, "at least 0"),
        ({"target": [1, 2]}, "'start' has neurons = 3"),
        ({"initial": np.full((3, 3), 4)}, "at most 3"),
    ],
)
def test_bad_inputs_are_refused(changes, message):
    with pytest.raises(nm.InputError, match=message):
        ONE_NODE.run("delay-control", THREE | changes)
