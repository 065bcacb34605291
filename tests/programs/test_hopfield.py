import numpy as np
import pytest
from support.machines import ONE_NODE, on_any_machine

import neuromachine as nm


def hebbian(patterns):
    w = patterns.T.astype(float) @ patterns
    np.fill_diagonal(w, 0)
    return w


def energy(w, states):
    return -0.5 * np.einsum("...i,ij,...j->...", states, w, states)


def plain_recall(patterns, probe):
    """Every state on the way, updating one neuron at a time."""
    w, states = hebbian(patterns), [probe]
    while (w @ states[-1] * states[-1] < 0).any():
        for i in range(len(probe)):
            states.append(states[-1].copy())
            states[-1][i] = np.sign(w[i] @ states[-1]) or states[-1][i]
    return np.array(states)


def recall(machine, patterns, probes):
    return machine.run("hopfield", {"patterns": patterns, "probes": probes}).outputs["recalled"]


@on_any_machine
@pytest.mark.parametrize("neurons", [2, 7, 37])
def test_recall_ends_where_a_descent_one_neuron_at_a_time_does(machine, neurons):
    """In an overloaded memory, any other order of updates or a stale sum ends elsewhere."""
    random = np.random.default_rng(neurons)
    patterns, probes = random.choice([-1, 1], (2, 12, neurons))
    for probe, recalled in zip(probes, recall(machine, patterns, probes), strict=True):
        states = plain_recall(patterns, probe)
        assert (np.diff(energy(hebbian(patterns), states)) <= 0).all()
        assert recalled.tolist() == states[-1].tolist()


@on_any_machine
def test_a_zero_sum_keeps_the_state(machine):
    probes = [[1, 1], [1, -1], [-1, 1], [-1, -1]]
    assert recall(machine, [[1, 1], [1, -1]], probes).tolist() == probes


@on_any_machine
def test_a_pair_that_would_oscillate_if_updated_together_settles(machine):
    assert recall(machine, [1, -1], [1, 1]).tolist() == [[-1, 1]]


@pytest.mark.slow
def test_recall_rates_of_30_neurons_with_4_patterns():
    machine, random = nm.Machine(topology="ring:2"), np.random.default_rng(0)
    shapes = {"patterns": np.ones((4, 30)), "probes": np.ones((2, 30))}
    image, trials, successes = machine.compile("hopfield", shapes), 2000, np.zeros(2)
    for _ in range(trials):
        patterns = random.choice([-1, 1], (4, 30))
        probes = np.where([random.permutation(30) < k for k in (5, 12)], -patterns[0], patterns[0])
        recalled = machine.run(image, {"patterns": patterns, "probes": probes}).outputs["recalled"]
        assert (energy(hebbian(patterns), recalled) <= energy(hebbian(patterns), probes)).all()
        successes += (recalled == patterns[0]).all(axis=1)
    assert successes[0] / trials == pytest.approx(0.90, abs=0.04)
    assert successes[1] / trials == pytest.approx(0.23, abs=0.05)


def test_4096_neurons_are_spread_over_64_nodes():
    machine = nm.Machine(topology="torus:8x8", settings={"node.memory_kib": 2048})
    result = machine.run("hopfield", params={"neurons": 4096, "noise": 0.3})
    assert (result.inputs["probes"] != result.inputs["patterns"][:8]).mean() > 0.29
    assert (result.outputs["recalled"] == result.inputs["patterns"][:8]).all()
    assert result.result["ended_on_a_pattern"] == 8
    assert len(set(result.nodes.macs.tolist())) == 1


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"patterns": [[0, 1]], "probes": [[1, 1]]}, r"-1 or 1, but patterns\[0, 0\] is 0"),
        ({"patterns": [[1, 1]], "probes": [[1, 1, 1]]}, "'patterns' has neurons = 2"),
        ({"patterns": [[1, 1]]}, "missing: probes"),
        ({"patterns": np.ones((2**22 + 1, 2), np.int8), "probes": [1, 1]}, "8,388,608 elements"),
    ],
)
def test_bad_inputs_are_refused(inputs, message):
    with pytest.raises(nm.InputError, match=message):
        ONE_NODE.run("hopfield", inputs)


def test_a_single_column_is_one_pattern():
    pattern, probe = np.c_[[1, -1, 1, 1, -1]], np.c_[[1, -1, 1, -1, -1]]
    result = ONE_NODE.run("hopfield", {"patterns": pattern, "probes": probe})
    assert result.outputs["recalled"].tolist() == pattern.T.tolist()
