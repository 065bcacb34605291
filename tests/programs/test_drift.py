from math import comb, sqrt
from statistics import NormalDist

import numpy as np
import pytest
from support.machines import ONE_NODE, on_any_machine
from support.threshold import answers, cases_of, layers, random_network

import neuromachine as nm

VARIANCES = (0.05, 0.2, 0.5, 1, 2)
TABLE = {
    1: (0.8107, 0.7724, 0.7152, 0.6671, 0.6245),
    1.5: (0.9417, 0.8164, 0.7360, 0.6827, 0.6370),
    2: (0.8106, 0.7747, 0.7227, 0.6812, 0.6417),
}


def closed_form(threshold, variance, shift=0, threshold_shift=0):
    """With k inputs on, the majority neuron's margin is normal, of variance (k + 1) D."""
    margins = [k * (1 + shift) - threshold - threshold_shift for k in range(4)]
    fires = [NormalDist().cdf(m / sqrt((k + 1) * variance)) for k, m in enumerate(margins)]
    return sum(comb(3, k) * (p if k >= 2 else 1 - p) for k, p in enumerate(fires)) / 8


def agrees(result, expected):
    return (
        abs(result.outputs["reliability"] - expected) < 4 * result.outputs["standard_error"]
    ).all()


@on_any_machine
def test_the_majority_neuron(machine):
    result = machine.run("drift")
    assert result.result["reliability"] == pytest.approx([0.816], abs=0.01)
    assert result.result["standard_error"] == pytest.approx([0.0014], abs=0.0001)


@pytest.mark.parametrize("threshold", TABLE)
def test_the_table_of_thresholds_and_variances(threshold):
    expected = [closed_form(threshold, variance) for variance in VARIANCES]
    assert expected == pytest.approx(TABLE[threshold], abs=1e-4)
    params = {"threshold": threshold, "variance": VARIANCES, "trials": 100_000}
    assert agrees(ONE_NODE.run("drift", params=params), expected)


@pytest.mark.parametrize(
    ("shift", "threshold_shift", "printed"),
    [
        (0.15, 0, (0.744, 0.942, 0.916)),
        (-0.15, 0, (0.868, 0.878, 0.694)),
        (0.15, 0.15, None),
        (-0.15, -0.15, None),
    ],
)
def test_the_middle_threshold_stays_best_under_a_shift(shift, threshold_shift, printed):
    params = {"variance": [0.05], "shift": shift, "threshold_shift": threshold_shift}
    results = {t: ONE_NODE.run("drift", params=params | {"threshold": t}) for t in TABLE}
    expected = {t: closed_form(t, 0.05, shift, threshold_shift) for t in TABLE}
    assert all(agrees(results[t], expected[t]) for t in TABLE)
    assert max(TABLE, key=lambda t: results[t].result["reliability"]) == 1.5
    assert not printed or list(expected.values()) == pytest.approx(printed, abs=1e-3)


def test_a_random_network_agrees_with_trials_in_numpy():
    network, random, trials = random_network(4, (9, 5, 3, 2), 30), np.random.default_rng(0), 4001
    x = cases_of(network)
    for table in layers(network).values():
        drifted = table + random.normal(0, 0.1, (trials, *table.shape))
        x = x @ drifted[..., :-1].transpose(0, 2, 1) > drifted[:, None, :, -1]
    right = (x == answers(network)).all(2).mean(1)
    result = nm.Machine().run("drift", network, params={"variance": [0.01], "trials": trials})
    error = right.std() / sqrt(trials)
    assert result.result["reliability"] == pytest.approx([right.mean()], abs=5 * error)
    assert result.result["standard_error"] == pytest.approx([error], rel=0.1)


@on_any_machine
@pytest.mark.parametrize("trials", [2, 5003])
def test_every_trial_counts_once(machine, trials):
    params = {"threshold": 2, "variance": [0], "trials": trials}
    result = machine.run("drift", params=params)
    assert result.result == {"reliability": [5 / 8], "standard_error": [0]}


@pytest.mark.parametrize("params", [{"variance": [-1]}, {"variance": []}, {"shift": np.nan}])
def test_bad_parameters_are_refused(params):
    with pytest.raises(nm.InputError, match=next(iter(params))):
        ONE_NODE.run("drift", params=params)
