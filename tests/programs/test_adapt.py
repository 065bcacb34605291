"""The update loop against NumPy, on any machine, with the user's data, and what it refuses."""

import re
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from support.adaptation import adapt, data_of, plain_network
from support.machines import ONE_NODE, on_any_machine

import neuromachine as nm
from neuromachine.programs._adaptation.examples import EXAMPLES

RANDOM = np.random.default_rng(0)
X, Y = RANDOM.normal(size=(11, 2)), RANDOM.uniform(-1, 1, (11, 2))
LABELS = np.arange(11) % 3
NOISE = RANDOM.normal(size=100) / 2
GRID = nm.Machine(topology="grid:3x5")
CONTINUOUS = {"outputs": "continuous", "criterion": "r4", "order": "given"}


def differences(function, at):
    steps = 1e-6 * np.eye(len(at))
    return np.array([function(at + step) - function(at - step) for step in steps]) / 2e-6


def plain_functional(weights, rows, criterion, network, past=None):
    """On a block of `X` and `Y`."""
    _, outputs = plain_network(X, weights, past=past, **network)
    errors = (Y - [each[-1] for each in outputs[1:]])[rows]
    if criterion in ("r1", "r3"):
        return np.abs(errors.mean(axis=0)).sum()
    return (errors**2).sum(axis=1).mean()


@pytest.mark.parametrize("criterion", ["r1", "r2", "r3", "r4"])
@pytest.mark.parametrize(
    ("structure", "activation", "size"),
    [("layered", "arctan", 23), ("cross", "tanh", 37), ("feedback", "ramp", 50)],
)
def test_a_step_is_minus_the_gradient(structure, activation, size, criterion):
    network = {"structure": structure, "activation": activation, "slope": 1.5}
    params = CONTINUOUS | network | {"criterion": criterion, "hidden": (3, 2), "steps": 1}
    start = NOISE[:size]
    network |= {"widths": (3, 2, 2), "linear": criterion in ("r1", "r2")}
    past = plain_network(X, start, **network)[1]
    gradient = differences(lambda w: plain_functional(w, ..., criterion, network, past), start)
    weights = adapt(inputs={"x": X, "y": Y, "start": start}, rate=1, machine=GRID, **params)
    assert weights["weights"] == pytest.approx(start - gradient, abs=1e-5)


@pytest.mark.parametrize("structure", ["layered", "cross", "integral", "continuum"])
@pytest.mark.parametrize("criterion", ["r1", "r4", "risk"])
def test_probing_agrees_with_the_gradient(structure, criterion):
    params = {"structure": structure, "criterion": criterion, "hidden": 3, "steps": 1, "rate": 1}
    probed = adapt(inputs={"x": X, "y": LABELS}, search="probing", probe=0.01, **params)
    assert probed["weights"] == pytest.approx(
        adapt(inputs={"x": X, "y": LABELS}, **params)["weights"], abs=2e-3
    )


@on_any_machine
@pytest.mark.parametrize("batch", [1, 4])
def test_blocks_in_order_match_numpy(machine, batch):
    """Blocks of 4 leave a short one, and the steps go round the samples again."""
    weights = start = NOISE[:17]
    for step, first in zip(range(7), list(range(0, 11, batch)) * 3, strict=False):
        rows = slice(first, first + batch)
        gradient = differences(
            lambda w, rows=rows: plain_functional(w, rows, "r4", {"widths": (3, 2)}), weights
        )
        weights = weights - np.repeat([0.3, 0.1], [9, 8]) * gradient / (1 + 0.5 * step)
    params = CONTINUOUS | {"hidden": 3, "steps": 7, "batch": batch, "rate": (0.3, 0.1)}
    data = {"x": X, "y": Y, "start": start, "query": X[:2]}
    outputs = adapt(inputs=data, machine=machine, decay=0.5, **params)
    assert outputs["weights"] == pytest.approx(weights, abs=1e-5)
    assert outputs["sums"] == pytest.approx(plain_network(X, weights, (3, 2))[0], abs=1e-5)
    assert outputs["prediction"] == pytest.approx(outputs["responses"][:2], abs=1e-6)


@on_any_machine
def test_random_blocks_favour_no_sample(machine):
    """A lone bias, at a rate that falls as 1/step, is the mean of the targets drawn."""
    data = {"x": np.zeros(20), "y": np.arange(20.0)}
    params = {"outputs": "continuous", "rate": 0.5, "decay": 1, "batch": 3, "steps": 2000}
    assert adapt(inputs=data, machine=machine, **params)["weights"][1] == pytest.approx(
        9.5, abs=0.2
    )


@on_any_machine
@pytest.mark.parametrize(
    "example",
    ["bit-chain", "bayes-risk", "drift-tracker", "multistart", "feedback-net", "backprop"],
)
def test_examples_that_draw_no_samples_agree_on_all_machines(machine, example):
    alone, shared = adapt(example), adapt(example, machine=machine)
    assert shared.keys() == alone.keys()
    for name in alone.keys() & {"weights", "sums", "error", "regions", "ends"}:
        assert shared[name] == pytest.approx(alone[name], rel=1e-4, abs=5e-3)


def test_each_step_all_reduces_the_gradient_once():
    short, long = (GRID.run("adapt", params={"steps": steps}).traffic for steps in (5, 15))
    assert long.payload_bytes - short.payload_bytes == 10 * 2 * (15 - 1) * 3 * 4


def test_restarts_keep_the_best_and_spread_over_the_nodes():
    result = GRID.run("adapt", params={"example": "mode-search", "restarts": 28})
    ends, values = result.outputs["ends"], result.outputs["end_values"]
    spreads = [((result.inputs["x"] - end) ** 2).min(axis=1).mean() for end in ends]
    assert values == pytest.approx(spreads, rel=1e-4)
    assert np.array_equal(result.outputs["weights"], ends[np.argmin(spreads)])
    assert min(result.nodes.macs) > 0


def test_second_order_recovers_a_neuron_in_seven_steps():
    data = {"x": X, "y": 2 / np.pi * np.arctan(X @ [1, -2] + 0.5)}
    params = CONTINUOUS | {"activation": "arctan", "initial": "zero", "steps": 7}
    outputs = adapt(inputs=data, search="second-order", machine=GRID, **params)
    assert outputs["weights"] == pytest.approx([1, -2, 0.5], abs=1e-3)


def test_second_order_trains_hidden_layers_and_leaves_fixed_weights():
    assert adapt("backprop", search="second-order", steps=15, rate=1)["error"] < 1e-3
    fixed = adapt("bayes-risk", data_of("bayes-risk", start=[2, 1]), learn="thresholds")
    assert fixed["weights"] == pytest.approx([2, 0], abs=1e-3)


def test_second_order_moves_centres_to_their_means():
    data = {"x": [0, 1, 2, 10, 14], "start": [4, 9], "query": [3, 8]}
    outputs = adapt(inputs=data, structure="centres", search="second-order", machine=GRID)
    assert outputs["weights"] == pytest.approx([1, 12], abs=1e-3)
    assert outputs["prediction"].tolist() == [0, 1]


@on_any_machine
def test_initial_conditions_from_the_samples(machine):
    centres = adapt(inputs={"x": X}, structure="centres", classes=11, steps=0, machine=machine)
    assert centres["weights"] == pytest.approx(X.ravel())
    planes = adapt(inputs={"x": X, "y": LABELS}, initial="samples", steps=0, machine=machine)
    assert np.abs(planes["sums"]).min(axis=0) == pytest.approx(0, abs=1e-6)
    for y in (LABELS, LABELS % 2):
        params = {"initial": "means", "steps": 0, "standardise": False, "machine": machine}
        means = np.array([X[y == k].mean(axis=0) for k in np.unique(y)])
        nearest = ((X[:, None] - means) ** 2).sum(axis=2).argmin(axis=1)
        assert adapt(inputs={"x": X, "y": y}, **params)["decisions"].tolist() == nearest.tolist()


@pytest.mark.parametrize("structure", ["layered", "cross", "integral"])
def test_defaults_do_not_depend_on_the_scale_of_the_data(structure):
    data = data_of("clouds")
    data["x"] = np.c_[data["x"], np.zeros(2000)]
    moved = data | {"x": data["x"] * [1000, 0.001, 1] + [5000, 0, 0.1]}
    plain, scaled = (adapt(inputs=each, structure=structure, hidden=2) for each in (data, moved))
    assert scaled["sums"] == pytest.approx(plain["sums"], abs=1e-3)
    assert scaled["error"] < 0.095


def test_defaults_fit_many_correlated_features():
    x = RANDOM.normal(size=(200, 1)) + 0.1 * RANDOM.normal(size=(200, 60))
    assert adapt(inputs={"x": x, "y": 100 * x.mean(axis=1) + 7}, outputs="continuous")["error"] < 1


def test_neurons_learn_two_distant_clouds_without_a_teacher():
    data = data_of("noisy-teacher")
    decisions = adapt(inputs={"x": 50 * data["x"] + 900}, teacher="absent")["decisions"]
    assert abs(np.mean(decisions == data["y"]) - 0.5) > 0.49


def test_an_unreliable_teacher_of_three_classes_spreads_his_errors_evenly():
    """With no inputs to go by, each output tends to twice its label's frequency, less 1."""
    data, params = {"x": np.zeros(500), "y": np.ones(500)}, {"batch": 500, "decay": 1, "rate": 0.5}
    outputs = adapt(inputs=data, classes=3, criterion="r2", teacher="unreliable", **params)
    assert (outputs["sums"][0] + 1) / 2 == pytest.approx([1 / 6, 2 / 3, 1 / 6], abs=0.005)


def test_drifting_patterns_are_answered_as_they_come():
    y = np.arange(2000) % 2
    x = RANDOM.normal(2 * y - 1, 0.2) + np.arange(2000) / 100
    params = {"learn": "thresholds", "criterion": "r2", "rate": 0.5, "machine": GRID}
    assert adapt(inputs={"x": x, "y": y}, teacher="drifting", **params)["error"] < 0.01


@pytest.mark.slow
@pytest.mark.parametrize(
    "structure", ["layered", "cross", "feedback", "continuum", "integral", "centres"]
)
def test_every_combination_learns_or_is_refused(structure):
    machine, learned = nm.Machine(topology="ring:3"), 0
    for criterion, search, teacher in product(
        ["r2", "r4", "risk", "constrained"],
        ["gradient", "second-order", "probing", "restarts"],
        ["exact", "unreliable", "absent", "drifting"],
    ):
        params = {"criterion": criterion, "search": search, "teacher": teacher}
        try:
            outputs = adapt(machine=machine, structure=structure, **params)
        except nm.InputError as error:
            assert " needs " in str(error)  # noqa: PT017
            continue
        assert outputs["spread"] < 2 if structure == "centres" else outputs["error"] < 0.13, params
        learned += 1
    assert learned >= 4


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"example": "bands"}, "backprop-bands"),
        ({"structure": "ring"}, "one of .*cross"),
        ({"structure": "centres", "teacher": "exact"}, "needs teacher to be absent, not exact"),
        ({"structure": "feedback", "order": "random"}, "needs order to be given"),
        ({"structure": "continuum", "hidden": "2,2"}, "one number in hidden"),
        ({"search": "second-order", "activation": "sign"}, "tanh or arctan or ramp, not sign"),
        ({"search": "second-order", "total": 1}, "needs total to be unset"),
        ({"teacher": "absent", "classes": 3}, "structure=centres"),
        ({"teacher": "drifting", "steps": 5}, "passes once"),
        ({"probe": 1}, "probe needs search to be probing, not gradient"),
        ({"reject": 0.1, "criterion": "r2"}, "reject needs criterion to be risk"),
        ({"reject": 0.1, "activation": "sign"}, "needs activation to be tanh"),
        ({"losses": "0,1,1"}, "needs 2 rows of 2 or more"),
        ({"losses": "1,0,0,1"}, "must cost more"),
        ({"hidden": 3, "initial": "zero"}, "telling hidden neurons apart"),
        ({"hidden": 3, "rate": "1,2,3"}, "each of the 2 layers"),
        ({"rate": "inf"}, "rate must be finite"),
        ({"span": "1,0"}, "LOW,HIGH"),
        ({"initial": "given"}, "--input start=FILE"),
        ({"hidden": "9999,9999"}, "16,777,216 weights"),
        ({"hidden": 999, "search": "second-order"}, "up to 1024 weights"),
        ({"hidden": 30, "activation": "sign", "regions": True}, "1,048,576 patterns"),
        ({"restarts": 10**6}, "up to 50,000"),
        ({"steps": 10**9, "history": True}, "history may have"),
        ({"example": "cross-net", "hidden": 3}, "has 8 values, but this structure has 11"),
    ],
)
def test_meaningless_choices_are_refused(params, message):
    with pytest.raises(nm.InputError, match=message):
        ONE_NODE.run("adapt", params=params)


@pytest.mark.parametrize(
    ("inputs", "params", "message"),
    [
        ({"x": X}, {}, "missing: y"),
        ({"y": LABELS}, {}, "missing: x"),
        ({"x": X, "y": LABELS[1:]}, {}, "'x' has samples = 11"),
        ({"x": [1, np.nan], "y": [0, 1]}, {}, "must be finite"),
        ({"x": [1, 2], "y": [0, 0.5]}, {}, "row 1 has 0.5; .*outputs=continuous"),
        ({"x": [1, 2], "y": [-1, 0]}, {}, "row 0 has -1"),
        ({"x": X, "y": LABELS}, {"classes": 2}, "has the class 2, but classes is 2"),
        ({"x": X, "y": 9 * Y}, CONTINUOUS, "needs criterion to be r1 or r2"),
        ({"x": X, "y": Y > 0}, {}, "needs channels to be 1, not 2"),
        ({"x": X, "y": LABELS, "query": np.ones((2, 3))}, {}, "'x' has features = 2"),
        ({"x": X}, {"structure": "centres", "classes": 12}, "12 centres need as many samples"),
    ],
)
def test_bad_data_is_refused(inputs, params, message):
    with pytest.raises(nm.InputError, match=message):
        adapt(inputs=inputs, **params)


def test_the_manual_lists_every_example_with_commands_that_build():
    page = (Path(__file__).parents[2] / "docs/programs/adapt.md").read_text(encoding="utf-8")
    commands = [
        dict(re.findall(r"--param (\w+)=(\S+)", options))
        for options in re.findall(r"`(--param example=[a-z][^`]*)`", page)
    ]
    assert {params["example"] for params in commands} == EXAMPLES.keys()
    for params in commands:
        assert ONE_NODE.compile("adapt", params=params).outputs
