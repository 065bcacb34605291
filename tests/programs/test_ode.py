import numpy as np
import pytest
from scipy.integrate import solve_ivp
from scipy.special import erf, expit
from support.machines import ONE_NODE, on_any_machine

import neuromachine as nm

ACTIVATIONS = {
    "tanh": np.tanh,
    "linear": lambda x: x,
    "sigmoid": expit,
    "arctan": lambda x: 2 / np.pi * np.arctan(x),
    "erf": erf,
    "relu": lambda x: np.maximum(x, 0),
    "ramp": lambda x: np.clip(x, -1, 1),
    "abs": np.abs,
    "exp": np.exp,
}


def network(n):
    random = np.random.default_rng(n)
    a = random.normal(size=(n, n)) / n**0.5 - 2 * np.eye(n)
    return {"a": a, "b": random.normal(size=n), "start": random.normal(size=n)}


def check(machine, inputs, activation="tanh", time=1.0, steps=10):
    params = {"activation": activation, "time": time, "steps": steps}
    trajectory = machine.run("ode", inputs, params).outputs["trajectory"]
    a, b, start = (np.array(x, float) for x in inputs.values())
    f, times = ACTIVATIONS[activation], np.linspace(0, time, steps + 1)
    options = {"method": "LSODA", "t_eval": times, "rtol": 1e-10, "atol": 1e-14}
    expected = solve_ivp(lambda t, x: a @ f(x) + b, (0, time), start, **options).y.T
    assert trajectory.shape == expected.shape
    assert (np.abs(trajectory - expected) <= 2e-4 * np.abs(expected).max(axis=0)).all()


@on_any_machine
@pytest.mark.parametrize("n", [1, 22])
def test_it_agrees_with_scipy(machine, n):
    check(machine, network(n), time=3.0)


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_each_activation(activation):
    check(ONE_NODE, network(6), activation)


@pytest.mark.parametrize(
    ("a", "b", "start"),
    [
        pytest.param([[0, 1], [-2500, 0]], [0, 0], [1, 0], id="fast"),
        pytest.param([[-5000, 0], [1, -1]], [5000, 0], [0, 0], id="stiff"),
        pytest.param([[-1, 0], [0, -30]], [0, 0], [1e9, 1e5], id="unequal"),
        pytest.param(np.eye(4, k=-1), [1, 0, 0, 0], [0, 0, 0, 0], id="from zero"),
        pytest.param([[1]], [0], [0], id="at rest"),
    ],
)
def test_the_step_adapts_however_few_rows_are_asked_for(a, b, start):
    check(ONE_NODE, {"a": a, "b": b, "start": start}, "linear", steps=2)


@pytest.mark.parametrize(("activation", "a"), [("exp", 5), ("linear", 200), ("linear", -1e9)])
def test_blowing_up_and_stiffness_fail(activation, a):
    inputs, params = {"a": [[a]], "b": [0], "start": [1]}, {"activation": activation}
    with pytest.raises(nm.MachineError, match="did not converge in 10,000 extra steps"):
        ONE_NODE.run("ode", inputs, params)
