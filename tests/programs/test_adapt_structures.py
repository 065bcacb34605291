"""The book's experiments on structures and criteria. Random ones use medians over fixed seeds."""

from itertools import product

import numpy as np
import pytest
from support.adaptation import adapt, data_of, median, plain_network, threshold
from support.machines import ONE_NODE

import neuromachine as nm
from neuromachine.programs._adaptation.examples import midpoints, modes

RANDOM = np.random.default_rng


def test_threshold_logic():
    assert adapt("majority")["decisions"].tolist() == [0, 0, 0, 1, 0, 1, 1, 1]
    assert adapt("threshold-logic")["decisions"].tolist() == [0, 1, 1, 0]
    tie = adapt("majority", {"x": [[1, -1]], "start": [1, 1, 0]})
    assert (tie["sums"], tie["responses"]) == (0, 1)


def test_cross_net():
    result = ONE_NODE.run("adapt", params={"example": "cross-net"})
    x, y = result.inputs["x"].ravel(), result.outputs["responses"]
    assert x[1:][np.diff(y) != 0].tolist() == [-2, -1, 0, 1, 2]
    assert result.outputs["regions"] == 6
    features, layers = 1, np.array([2, 1])
    gamma = features * layers.sum() + (layers.sum() ** 2 - (layers**2).sum()) / 2
    assert result.throughput.macs == gamma * len(x)


def test_bit_chain():
    assert adapt("bit-chain")["regions"] == 256


def test_region_count():
    assert adapt("region-count")["regions"] == 16
    x, start = list(product(np.linspace(-6, 6, 121), repeat=2)), [1, 0, 0, 0, 1, 0, 1, 1.3, 3]
    assert adapt("region-count", {"x": x, "start": start}, channels=3, classes=3)["regions"] == 19


@pytest.mark.parametrize(("hidden", "weights"), [((), 21), ((4,), 4 * 11 + 3 * 8)])
def test_feedback_net(hidden, weights):
    x, start = RANDOM(0).normal(size=(50, 3)), RANDOM(1).normal(size=weights) / 2
    outputs = adapt("feedback-net", {"x": x, "start": start}, hidden=hidden, channels=3, steps=0)
    sums, _ = plain_network(x, start, (*hidden, 3), "feedback", "arctan")
    assert outputs["sums"] == pytest.approx(sums, abs=1e-5)


def test_feedback_net_recovers_a_reference_neuron():
    assert adapt("feedback-net")["weights"] == pytest.approx([1, 0.6, 0], abs=5e-4)


@pytest.mark.parametrize("points", [2, 10, 100])
def test_continuum_of_features(points):
    integral = adapt("integral", midpoints(RANDOM(), points))["sums"]
    assert integral == pytest.approx(1 / 3 - 1 / (12 * points**2), abs=2e-7)


def test_bayes_risk():
    query = np.linspace(-2, 2, 4001)
    outputs = adapt("bayes-risk", data_of("bayes-risk", query=query))
    rejected = query[outputs["prediction"] == 2]
    assert [rejected.min(), rejected.max()] == pytest.approx([-0.6931, 0.6931], abs=0.002)
    figures = [outputs[name] for name in ("risk", "error", "rejected")]
    assert figures == pytest.approx([0.1121, 0.0452, 0.3343], abs=0.001)


def test_bayes_risk_rejects_all_or_nothing_at_the_extremes():
    assert [adapt("bayes-risk", reject=loss)["rejected"] for loss in (0, 0.501)] == [1, 0]


def test_bayes_risk_with_unequal_losses():
    outputs = adapt(inputs=data_of("bayes-risk"), losses=(0, 1, 4, 0), search="second-order")
    assert [threshold(outputs), outputs["risk"]] == pytest.approx([-0.6931, 0.2802], abs=0.002)


def test_bayes_risk_of_three_classes():
    means, losses = np.array([-2, 0, 2]), np.array([[0, 1, 5, 0.4], [2, 0, 1, 0.4], [3, 1, 0, 0.4]])
    data = modes(RANDOM(0), [(k, mean, 1, 500) for k, mean in enumerate(means)])
    best = np.argmin(np.exp(-((data["x"][:, None] - means) ** 2) / 2) @ losses, axis=1)
    outputs = adapt(inputs=data, losses=losses[:, :3].ravel().tolist(), reject=0.4, steps=2000)
    assert outputs["risk"] == pytest.approx(losses[data["y"], best].mean(), abs=0.005)
    assert np.mean(outputs["decisions"] == best) > 0.95


@pytest.mark.parametrize("b", [1, 0.5, 0, -1])
def test_error_moments(b):
    def moments(seed):
        outputs = adapt("error-moments", qualification=b, seed=seed)
        return [outputs[name] for name in ("error", "r1", "r2", "r3", "r4")]

    error, r1, r2, r3, r4 = median(moments)
    assert error == pytest.approx(0.158655, abs=5e-4)
    assert r4 == pytest.approx(2 * (1 - b) + 4 * b * 0.158655, abs=0.03)
    assert [r1, r2, r3] == pytest.approx([0, 3 - 2 * b, 0], abs=0.04)


def test_adaline_gap():
    squares = median(lambda seed: adapt("adaline-gap", seed=seed)["error"], 5)
    assert squares == pytest.approx(0.40, abs=0.005)
    errors = median(
        lambda seed: adapt("adaline-gap", seed=seed, criterion="r4", rate=1)["error"], 5
    )
    assert errors == pytest.approx(0.0004, abs=0.0001)


@pytest.mark.parametrize("activation", ["sign", "tanh"])
def test_constrained_risk(activation):
    """The hard rule evens the risks by itself. The soft one needs the multiplier."""
    equal = adapt("constrained-risk", activation=activation)
    assert [threshold(equal), equal["risk"]] == pytest.approx([0.3596, 2 * 0.0652], abs=0.003)
    assert (abs(equal["costs"][0] - 1) > 0.1) == (activation == "tanh")
    capped = adapt("constrained-risk", activation=activation, cap=0.05)
    figures = [threshold(capped), capped["risk_0"], capped["risk_1"]]
    assert figures == pytest.approx([0.6449, 0.05, 0.3613], abs=0.003)


def test_constrained_risk_on_the_other_class():
    outputs = adapt("constrained-risk", cap=0.05, capped=1)
    assert threshold(outputs) == pytest.approx(-0.6449, abs=0.01)


@pytest.mark.parametrize("cap", [0.01, 0.2])
def test_constrained_risk_meets_its_cap_with_default_settings(cap):
    assert median(lambda seed: adapt(cap=cap, seed=seed)["risk_0"], 5) == pytest.approx(
        cap, rel=0.25
    )


def test_self_learn():
    def measure(seed):
        outputs = adapt("self-learn", seed=seed)
        return [*np.sort(outputs["weights"]), outputs["spread"]]

    low, high, spread = median(measure, 5)
    assert [low, high] == pytest.approx([-0.7979, 0.7979], abs=0.01)
    assert spread == pytest.approx(0.3634, abs=0.001)


def starts_to_find_all(basins, count=10):
    """Cuts a long series of restarts into searches that each find every basin."""
    lengths, found, length = [], set(), 0
    for basin in basins:
        found, length = found | {basin}, length + 1
        if len(found) == count:
            lengths, found, length = [*lengths, length], set(), 0
    return lengths


def test_multistart():
    """A seed gives about 100 searches, whose mean has a standard error of 1.1."""
    machine = nm.Machine(topology="grid:2x2")

    def measure(seed):
        outputs = adapt("multistart", restarts=3000, seed=seed, machine=machine)
        assert outputs["extrema"] == 10
        assert np.unique(outputs["ends"][:, 1].round()).tolist() == list(range(-39, 0, 4))
        return np.mean(starts_to_find_all(outputs["first_found_by"]))

    assert median(measure, 5) == pytest.approx(29.29, abs=2)
