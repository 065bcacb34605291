from statistics import NormalDist

import numpy as np
import pytest
from sklearn.datasets import load_wine
from sklearn.feature_selection import f_classif
from support.machines import ONE_NODE, on_any_machine
from support.samples import BAD_SAMPLES, blobs, xor_clusters

import neuromachine as nm

RING = nm.Machine(topology="ring:3")
GAPS = (2, 1, 0.5, 0)
METHODS = ("weight", "growth", "omission")


def rank(machine, x, y, **params):
    return machine.run("rank-features", {"x": x, "y": y}, params=params).outputs


def examples(method, seeds):
    params = {"method": method, "gaps": GAPS}
    runs = [RING.run("rank-features", params=params, seed=seed).outputs for seed in range(seeds)]
    return [run["ranking"].tolist() for run in runs], np.median([run["scores"] for run in runs], 0)


def test_weights_recover_the_gaps_and_their_order():
    rankings, scores = examples("weight", 20)
    assert rankings == [[0, 1, 2, 3]] * 20
    assert scores == pytest.approx(GAPS, abs=0.05)


def test_growth_recovers_each_features_best_accuracy():
    rankings, scores = examples("growth", 9)
    assert rankings == [[0, 1, 2, 3]] * 9
    assert scores == pytest.approx([NormalDist().cdf(gap / 2) for gap in GAPS], abs=0.03)


def test_omission_recovers_what_each_feature_adds():
    together = sum(gap**2 for gap in GAPS)
    with_all, *without = (NormalDist().cdf((together - gap**2) ** 0.5 / 2) for gap in (0, *GAPS))
    assert examples("omission", 9)[1] == pytest.approx(with_all - np.array(without), abs=0.02)


def test_only_omission_finds_features_that_work_as_a_pair():
    random = np.random.default_rng(0)
    x, y = xor_clusters(random, 600, 0.3)
    x = np.c_[random.normal(size=(600, 3)), x]
    assert rank(RING, x, y, method="omission")["scores"] == pytest.approx(
        [0, 0, 0, 0.45, 0.45], abs=0.1
    )
    assert rank(RING, x, y, method="growth")["scores"].max() < 0.65
    assert rank(RING, x, y)["scores"].max() < 0.25


@on_any_machine
def test_weights_of_several_classes_agree_with_the_analysis_of_variance(machine):
    x, y = load_wine(return_X_y=True)
    outputs, f = rank(machine, x, 2 * y), f_classif(x, y)[0]
    between_over_within = f * 2 / (len(y) - 3)
    pairs = 1 - np.sum((np.bincount(y) / len(y)) ** 2)
    assert outputs["scores"] == pytest.approx(np.sqrt(2 * between_over_within / pairs), rel=1e-4)
    assert outputs["ranking"].tolist() == np.argsort(-f).tolist()


@on_any_machine
@pytest.mark.parametrize("method", METHODS)
def test_a_perfect_feature_comes_first_and_constant_ones_last(machine, method):
    y = np.arange(12) % 3
    outputs = rank(machine, np.c_[np.full(12, 0.1), np.zeros(12), y], y, method=method)
    assert outputs["ranking"].tolist() == [2, 0, 1]
    assert np.isfinite(outputs["scores"]).all()


@pytest.mark.parametrize("method", METHODS)
def test_units_and_offsets_do_not_matter(method):
    x, y = blobs(np.random.default_rng(0), 300, 4, 4)
    x = np.round(x * 64)
    moved = x * [2.0**-60, 1, 2.0**80, 1] + [0, 2**23, 0, 0]
    expected = rank(RING, x, y, method=method)["scores"]
    assert rank(RING, moved, y, method=method)["scores"] == pytest.approx(expected, abs=0.025)


def test_a_header_names_the_features(tmp_path):
    (tmp_path / "x.csv").write_text("noise,signal\n1,0\n2,1\n2,5\n1,6\n")
    result = RING.run("rank-features", {"x": tmp_path / "x.csv", "y": [0, 0, 1, 1]})
    assert (result.result["ranking"], result.result["titles"]) == ([1, 0], ["signal", "noise"])
    assert result.outputs["scores"] == pytest.approx([0, 5 / 0.5], abs=1e-4)


@pytest.mark.parametrize(
    ("inputs", "message"),
    [*BAD_SAMPLES, ({"x": [[0], [1]], "y": [3, 3]}, "at least two classes, but all are 3")],
)
def test_bad_inputs_are_refused(inputs, message):
    with pytest.raises(nm.InputError, match=message):
        ONE_NODE.run("rank-features", inputs)
