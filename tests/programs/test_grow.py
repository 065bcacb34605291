import numpy as np
import pytest
from sklearn.datasets import load_digits, load_wine
from support.commands import run_json
from support.machines import ONE_NODE, on_any_machine
from support.samples import BAD_SAMPLES, blobs, xor_clusters

import neuromachine as nm
from neuromachine.programs._samples import held_out

RING = nm.Machine(topology="ring:3")


def grow(machine, x, y, query=None, **params):
    inputs = {"x": x, "y": y} | ({} if query is None else {"query": query})
    return machine.run("grow", inputs, params=params)


def mistakes(labels):
    return len(labels) - np.bincount(labels).max()


def plain_growth(x, y):
    """Each row's samples, and the row that each neuron divides."""
    z = x.astype(float) / np.ptp(x, axis=0)
    regions, parents = [np.arange(len(y))], []
    while any(errors := [mistakes(y[r]) * (i not in parents) for i, r in enumerate(regions)]):
        parents.append(int(np.argmax(errors)))
        inside = regions[parents[-1]]
        pair = np.argsort(-np.bincount(y[inside]), kind="stable")[:2]
        m1, m2 = (z[inside][y[inside] == k].mean(axis=0) for k in pair)
        fired = (z[inside] - (m1 + m2) / 2) @ (m2 - m1) > 0
        regions += [inside[~fired], inside[fired]]
    return regions, parents


def plain_pruning(x, y):
    """The training errors as the best neuron whose parent is in is admitted, again and again."""
    regions, parents = plain_growth(x, y)
    errors = [mistakes(y[region]) for region in regions]
    gains = {
        h: errors[row] - errors[2 * h + 1] - errors[2 * h + 2] for h, row in enumerate(parents)
    }
    rows, curve = {0}, [errors[0]]
    while gains:
        best = max((h for h in gains if parents[h] in rows), key=gains.get)
        rows |= {2 * best + 1, 2 * best + 2}
        curve.append(curve[-1] - gains.pop(best))
    return curve


def follow(outputs, points):
    """Classify with the tree as its page describes it."""
    classes = []
    for point in points:
        label, left, right = outputs["tree"][0]
        while left:
            fired = (point - outputs["origins"][left // 2]) @ outputs["weights"][left // 2] > 0
            label, left, right = outputs["tree"][right if fired else left]
        classes.append(label)
    return np.array(classes)


def xor_runs(sigma, **params):
    """For 20 seeds: neurons, training errors, and the error on 2,000 unseen points."""
    runs = []
    for seed in range(20):
        random = np.random.default_rng(seed)
        (x, y), (query, truth) = xor_clusters(random, 200, sigma), xor_clusters(random, 2000, sigma)
        result = grow(RING, x, y, np.vstack([x, query]), **params)
        wrong = result.outputs["prediction"] != np.r_[y, truth]
        neurons, tree = result.result["neurons"], result.outputs["tree"]
        assert (tree[:, 0] >= 0).sum() == result.result["rows"] == 2 * neurons + 1
        assert sorted(tree[tree[:, 1] > 0, 1:].ravel()) == list(range(1, 2 * neurons + 1))
        runs.append((neurons, wrong[:200].sum(), wrong[200:].mean()))
    return np.transpose(runs)


def test_xor_clusters_are_learnt_without_error_and_generalise():
    neurons, training_errors, test_error = xor_runs(0.3)
    assert not training_errors.any()
    assert test_error.max() < 0.03
    assert np.median(neurons) == pytest.approx(5, abs=2)


def test_overlapping_clusters_are_overfitted_unless_pruned_on_held_out_samples():
    neurons, training_errors, test_error = xor_runs(0.7)
    assert not training_errors.any()
    assert np.median(neurons) == pytest.approx(61, abs=8)
    assert np.median(test_error) == pytest.approx(0.216, abs=0.02)
    neurons, _, test_error = xor_runs(0.7, holdout=0.3)
    assert np.median(neurons) < 15
    assert np.median(test_error) == pytest.approx(0.163, abs=0.02)


@on_any_machine
def test_five_classes_grow_and_prune_as_in_numpy(machine):
    x, y = blobs(np.random.default_rng(1), 130, 5, 3)
    result, curve = grow(machine, x[:100], y[:100], x), plain_pruning(x[:100], y[:100])
    assert result.result["grown"] == len(curve) - 1 > 20
    assert result.outputs["training_errors"].tolist() == curve + [-1] * (100 - len(curve))
    assert (result.outputs["prediction"] == follow(result.outputs, x)).all()
    assert (result.outputs["prediction"][:100] == y[:100]).all()


@pytest.mark.parametrize(
    ("params", "most", "tolerated"),
    [
        ({"keep": 1}, 1, 0),
        ({"keep": 9}, 9, 0),
        ({"accuracy": 0.9}, 99, 10),
        ({"accuracy": 0}, 0, 0),
    ],
)
def test_pruning_keeps_the_fewest_neurons_that_meet_its_aim(params, most, tolerated):
    x, y = blobs(np.random.default_rng(1), 100, 5, 3)
    result, curve = grow(RING, x, y, **params), plain_pruning(x, y)
    neurons = np.argmin(np.maximum(curve[: most + 1], tolerated))
    assert result.result["neurons"] == neurons < result.result["grown"]
    assert (result.outputs["prediction"] != y).sum() == curve[neurons]
    assert result.result["training_errors"] == curve[neurons]
    assert (result.outputs["prediction"] == follow(result.outputs, x)).all()
    assert not result.outputs["weights"][neurons:].any()


@on_any_machine
def test_held_out_samples_choose_the_size_and_are_not_learnt(machine):
    x, y = xor_clusters(np.random.default_rng(2), 200, 0.7)
    result, held = grow(machine, x, y, holdout=0.25), held_out(nm.Job(machine.settings), y, 0.25)
    assert np.bincount(y[held]) == pytest.approx(np.bincount(y) / 4, abs=1)
    wrong, curve = result.outputs["prediction"] != y, result.outputs["held_out_errors"]
    assert result.result["held_out_samples"] == held.sum() == 50
    assert result.result["held_out_errors"] == wrong[held].sum() == curve[curve >= 0].min()
    assert result.result["training_errors"] == wrong[~held].sum()
    assert result.outputs["training_errors"][0] == mistakes(y[~held])


def test_a_spent_budget_reports_the_errors_that_remain():
    x, y = xor_clusters(np.random.default_rng(2), 200, 0.7)
    result = grow(RING, x, y, neurons=6)
    assert result.result["grown"] == 6
    assert result.result["training_errors"] == (result.outputs["prediction"] != y).sum() > 0


BITS = np.arange(32)[:, None] >> np.arange(5) & 1
AWKWARD = {
    "xor, whose means coincide": (BITS[:4, :2], [0, 1, 1, 0]),
    "parity": (BITS, BITS.sum(axis=1) % 2),
    "neighbouring floats": (1 + np.arange(9) * 2.0**-23, np.arange(9) % 2),
    "extremes": ([-1e30, -1e-40, 0, 1e-40, 1, 1e30], [0, 1, 0, 1, 0, 1]),
    "a constant feature": (np.c_[np.full(7, 0.1), range(7)], [0, 0, 1, 1, 0, 0, 1]),
    "a class for each sample": (np.arange(300), np.arange(300) * 3),
    "one class": ([1, 2, 3], [4, 4, 4]),
    "one sample": ([[1, 2]], [1]),
}


@on_any_machine
@pytest.mark.parametrize("case", AWKWARD)
def test_distinct_points_are_always_parted(machine, case):
    x, y = AWKWARD[case]
    result = grow(machine, x, y)
    assert result.outputs["prediction"].tolist() == list(y)
    assert result.result["training_errors"] == 0


@on_any_machine
def test_equal_points_with_different_labels_take_the_commonest(machine):
    result = grow(machine, [0, 0, 0, 1, 2], [0, 1, 1, 0, 1])
    assert result.outputs["prediction"].tolist() == [1, 1, 1, 0, 1]
    assert result.result["training_errors"] == 1


@pytest.mark.parametrize("load", [load_wine, load_digits])
def test_real_data_needs_no_scaling(load):
    x, y = load(return_X_y=True)
    seen = np.arange(len(y)) % 3 > 0
    inputs = {"x": x[seen], "y": y[seen], "query": x[~seen]}
    result = nm.Machine().run("grow", inputs, labels=y[~seen])
    assert result.result["accuracy"] > 0.9
    assert result.nodes.macs.min() > 0.5 * result.nodes.macs.max()


def test_the_example_is_the_same_on_two_ranks():
    assert nm.Machine().run("grow").outputs["prediction"].tolist() == [0, 1, 1, 0]
    command = ("run", "grow", "--param", "sigma=0.7", "--param", "holdout=0.2")
    alone, together = run_json(*command), run_json(*command, ranks=2)
    assert alone | {"simulator": None} == together | {"simulator": None}


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        *BAD_SAMPLES,
        ({"x": [[0], [1]], "y": [0, 1], "query": [[1, 2]]}, "'x' has features = 1"),
        ({"x": [[0], [1]], "y": [0, 1], "query": [np.nan]}, "'query' must be finite"),
        ({"query": [[1, 2]]}, "missing: x, y"),
    ],
)
def test_bad_inputs_are_refused(inputs, message):
    with pytest.raises(nm.InputError, match=message):
        ONE_NODE.run("grow", inputs)


def test_a_holdout_of_no_samples_is_refused():
    with pytest.raises(nm.InputError, match="sets none of 2 samples aside"):
        grow(ONE_NODE, [0, 1], [0, 1], holdout=0.1)
