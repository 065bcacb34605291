"""The book's experiments on adaptation. Random ones use medians over fixed seeds."""

from statistics import NormalDist

import numpy as np
import pytest
from support.adaptation import adapt, data_of, median, threshold

import neuromachine as nm
from neuromachine.programs._adaptation.examples import modes


def accuracy(example, seeds=9, **params):
    return 1 - median(lambda seed: adapt(example, seed=seed, **params)["error"], seeds)


def test_neuron_rules_r3_equals_r4():
    params = {"order": "given", "history": True}
    r3 = adapt("neuron-rules", criterion="r3", rate=0.02, **params)["history"]
    r4 = adapt("neuron-rules", criterion="r4", rate=0.005, **params)["history"]
    assert np.array_equal(r3, r4)
    assert np.unique(np.diff(r3, axis=0).round(4)) == pytest.approx([-0.02, 0, 0.02])


def test_neuron_rules_r2():
    weights = median(lambda seed: adapt("neuron-rules", seed=seed)["weights"], 21)
    assert weights == pytest.approx([1 / 3, 1 / 3, 0], abs=0.03)


@pytest.mark.parametrize(
    ("params", "expected"),
    [
        ({"criterion": "r1", "batch": 20}, 0.92),
        ({"criterion": "r2"}, 0.92),
        ({"criterion": "r3"}, 0.89),
        ({"criterion": "r4"}, 0.91),
        ({"criterion": "r4", "activation": "arctan"}, 0.92),
    ],
)
def test_neuron_rules_accuracy(params, expected):
    assert accuracy("neuron-rules", 21, **params) == pytest.approx(expected, abs=0.025)


def test_threshold_walk():
    lattice, lower, upper = np.arange(-20, 21), NormalDist(-1), NormalDist(1)
    law = np.cumprod([(1 - lower.cdf((k - 1) / 4)) / upper.cdf(k / 4) for k in lattice])
    law /= law.sum()
    assert law[18:23] == pytest.approx([0.081, 0.236, 0.337, 0.236, 0.081], abs=5e-4)

    def distance(seed):
        places = -4 * adapt("threshold-walk", steps=50_000, seed=seed)["history"][:, 1]
        return np.abs((places[:, None] == lattice).mean(axis=0) - law).sum() / 2

    assert median(distance, 3) < 0.02


@pytest.mark.parametrize(("start", "end"), [(2, 3), (4, 3), (6, 7), (8, 7)])
def test_probe_search(start, end):
    span = (-start, -start)
    reached = median(lambda seed: threshold(adapt("probe-search", span=span, seed=seed)))
    assert reached == pytest.approx(end, abs=0.15)


def bands_start(biases=(-12, 24, -36), first=(1, 1, 1), second=(1, 1), last=1):
    """The optimum, with other biases or with some neurons negated."""
    planes = np.c_[[1, -1, 1], [1, -1, 1], biases] * np.c_[list(first)]
    return [*planes.ravel(), *np.outer(second, [1, 1, 1, 0]).ravel(), last, last, 0]


def bands_accuracy(start, **params):
    def measure(seed):
        data = data_of("backprop-bands", seed, start=start)
        return 1 - adapt("backprop-bands", data, seed=seed, **params)["error"]

    return median(measure)


@pytest.mark.parametrize(
    "change",
    [
        pytest.param({}, id="1-1"),
        pytest.param({"biases": (-8, 20, -32)}, id="1-2"),
        pytest.param({"biases": (-8, 24, -40)}, id="1-3"),
        pytest.param({"second": (-1, 1)}, id="2-1"),
        pytest.param({"second": (-1, -1)}, id="2-2"),
        pytest.param({"last": -1}, id="3-1"),
    ],
)
def test_backprop_bands(change):
    assert bands_accuracy(bands_start(**change)) >= 0.98


def test_backprop_bands_run_1_4_does_not_recover():
    assert bands_accuracy(bands_start(first=(-1, -1, 1)), steps=500) == pytest.approx(
        0.75, abs=0.02
    )


def test_constrained():
    summed = median(lambda seed: adapt("constrained", total=1, seed=seed)["weights"], 5)
    assert summed == pytest.approx([0.4, 0.4, 0.2], abs=0.01)

    def boxed(seed):  # The last step's weights, before they are clamped.
        return adapt("constrained", bounds=(-0.2, 0.2), history=True, seed=seed)["history"][-1]

    assert median(boxed, 5) == pytest.approx([0.2, 0.2, 0], abs=0.01)


def test_risk():
    """The hard rule balances the weighted errors. Only the soft one nears Bayes's -0.693."""
    assert median(lambda seed: threshold(adapt("risk", seed=seed)), 5) == pytest.approx(
        -0.453, abs=0.01
    )
    soft = median(
        lambda seed: threshold(adapt("risk", activation="arctan", slope=10, seed=seed)), 5
    )
    assert soft == pytest.approx(-0.645, abs=0.02)


def drift_bias(gain, seed, **params):
    """The threshold's distance from `2t + 3` just after each update."""
    history = adapt("drift-tracker", rate=-gain / 2, seed=seed, **params)["history"]
    return -history[:, 1:].sum(axis=1) - (2 * 20 * np.arange(1, len(history) + 1) + 3)


@pytest.mark.parametrize("gain", [-0.5, -1, -1.5])
def test_drift_tracker(gain):
    bias = median(lambda seed: drift_bias(gain, seed)[50:].mean())
    assert bias == pytest.approx((1 + gain) * 2 * 20 / gain, abs=0.2)


def test_drift_tracker_diverges_below_minus_two():
    assert np.abs(drift_bias(-1.9, 0)[-20:]).max() < 50
    assert np.abs(drift_bias(-2.1, 0)[-20:]).min() > 1e6
    with pytest.raises(nm.MachineError, match="the search diverged: lower rate"):
        drift_bias(-2.5, 0)


def test_drift_tracker_with_feedback():
    """The last answer is nearly always 1, so its weight is a second threshold."""
    bias = median(lambda seed: drift_bias(-0.5, seed, structure="feedback")[50:].mean())
    assert bias == pytest.approx(0, abs=1)


def test_cross_xor():
    assert sum(adapt("cross-xor", seed=seed)["error"] == 0 for seed in range(20)) == 20
    assert adapt("cross-xor", structure="layered")["error"] > 0


@pytest.mark.parametrize(("count", "average"), [(6, 1.2), (7, 1.5), (8, 1.85)])
def test_mode_search(count, average):
    """A mode is found if a centre ends within 0.25 of it."""
    means = 2 * np.arange(1, count + 1)
    params = {"classes": count, "span": (0, 2 * count + 2), "restarts": 200}

    def found(seed):
        x = modes(np.random.default_rng(seed), [(0, mean, 0.5, 200) for mean in means])["x"]
        ends = adapt("mode-search", {"x": x}, seed=seed, **params)["ends"]
        return (np.abs(ends[..., None] - means) <= 0.25).any(axis=1).sum(axis=1).mean()

    assert median(found, 5) == pytest.approx(average, abs=0.3)


@pytest.mark.parametrize(("b0", "bc"), [(1, 1), (0.5, 0.5), (0, 0), (1, 0)])
def test_noisy_teacher(b0, bc):
    assert accuracy("noisy-teacher", qualification=b0, trust=bc) >= 0.99


def test_noisy_teacher_trusted_too_far():
    """Under one who guesses, the plane turns at random: runs scatter too widely for a median."""
    errors = [adapt("noisy-teacher", qualification=0, trust=1, seed=k)["error"] for k in range(40)]
    assert np.mean(errors) == pytest.approx(0.5, abs=0.15)
    assert accuracy("noisy-teacher", qualification=-1, trust=1) < 0.01


def test_continuum_of_neurons():
    accuracies = [accuracy("continuum", 15, hidden=s, doublings=0) for s in (4, 8, 16, 32)]
    assert (np.diff(accuracies) > 0).all()
    assert accuracies[-1] > 0.8


def test_continuum_of_neurons_doubles_until_its_goal():
    first, later, last = (adapt("continuum", goal=goal) for goal in (1, 0.25, 0))
    assert (first["segments"], last["segments"]) == (4, 32)
    assert later["segments"] > 4
    assert later["error"] <= 0.25
    alone = adapt("continuum", doublings=0)
    assert first["sums"] == pytest.approx(alone["sums"], abs=1e-6)


def test_cell_logic():
    assert adapt("cell-logic")["responses"].tolist() == [1, -1, 1, 1, -1, 1]
    printed = data_of("cell-logic", start=[1, 1, 1, -2, -1, -1, -1, 2, -1, -1, -1])
    assert adapt("cell-logic", printed)["error"] > 0


def unseen_error_of_inverses(seed):
    unseen = data_of("invert2x2", 100 + seed)
    outputs = adapt("invert2x2", data_of("invert2x2", seed, query=unseen["x"]), seed=seed)
    return np.sqrt(np.mean((outputs["prediction"] - unseen["y"]) ** 2))


@pytest.mark.parametrize("seeds", [1, pytest.param(7, marks=pytest.mark.slow)])
def test_invert2x2(seeds):
    assert median(unseen_error_of_inverses, seeds) < 0.15


@pytest.mark.parametrize("params", [{}, {"hidden": (), "rate": 0.025}])
def test_bin2dec(params):
    digits = median(lambda seed: adapt("bin2dec", seed=seed, **params)["decisions"])
    assert digits.tolist() == list(range(10))
    assert accuracy("bin2dec", **params) == 1


def test_backprop():
    def half_sum_of_squares(seed):
        return np.sum((adapt("backprop", seed=seed)["responses"] - [-0.9, 0.9, 0.9, -0.9]) ** 2) / 2

    assert max(map(half_sum_of_squares, range(20))) < 0.01
