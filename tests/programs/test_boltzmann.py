from itertools import product

import numpy as np
import pytest
from support.machines import ONE_NODE, on_any_machine

import neuromachine as nm


def random_net(neurons, scale=1.0):
    random = np.random.default_rng(neurons)
    w = np.triu(random.normal(size=(neurons, neurons)), 1)
    return {"weights": (w + w.T) * scale, "bias": random.normal(size=neurons) * scale}


def all_states(neurons):
    return np.array(list(product((0, 1), repeat=neurons)))


def energy(net, states):
    return -0.5 * np.einsum("ci,ij,cj->c", states, net["weights"], states) - states @ net["bias"]


@pytest.mark.parametrize("temperature", [0.7, 2.0])
def test_state_frequencies_follow_the_boltzmann_law(temperature):
    net, chains = random_net(4), 20_000
    params = {"chains": chains, "sweeps": 30, "hot": temperature, "cold": temperature}
    samples = nm.Machine(topology="grid:3x2").run("boltzmann", net, params).outputs["samples"]
    counts = np.bincount(samples @ [8, 4, 2, 1], minlength=16)
    law = np.exp(-energy(net, all_states(4)) / temperature)
    expected = chains * law / law.sum()
    # Chi-squared with 15 degrees of freedom exceeds this once in 10,000 times.
    assert ((counts - expected) ** 2 / expected).sum() < 44.3


@on_any_machine
@pytest.mark.parametrize("scale", [1e-4, 1e4])
def test_annealing_finds_the_ground_state_at_any_scale(machine, scale):
    net, states = random_net(13, scale), all_states(13)
    result = machine.run("boltzmann", net, {"chains": 11})
    assert result.outputs["state"].tolist() == states[energy(net, states).argmin()].tolist()
    energies = energy(net, result.outputs["samples"])
    assert result.outputs["energies"] == pytest.approx(energies, rel=1e-5)
    assert result.result["energy"] == pytest.approx(energies.min(), rel=1e-5)


def test_slow_cooling_beats_a_quench():
    slow, quenched = (
        ONE_NODE.run("boltzmann", params={"neurons": 60, "hot": hot}).result["mean_energy"]
        for hot in (10, 0.1)
    )
    assert slow < quenched - 3


def test_a_net_without_weights_runs():
    result = ONE_NODE.run("boltzmann", {"weights": np.zeros((2, 2)), "bias": [0, 0]})
    assert len(np.unique(result.outputs["samples"], axis=0)) == 4


@pytest.mark.parametrize(
    ("weights", "params", "message"),
    [
        ([[0, 1], [2, 0]], {}, r"symmetric, but weights\[0, 1\] is 1 and weights\[1, 0\] is 2"),
        ([[0, 1e38], [1e38, 0]], {}, "must be at most"),
        ([[0, 1], [1, 3]], {}, r"weights\[1, 1\] is 3"),
        ([[0, 1], [1, 0]], {"hot": 1, "cold": 2}, "cold is 2, which is above hot"),
        ([[0, 1], [1, 0]], {"cold": 0}, "cold"),
    ],
)
def test_bad_inputs_are_refused(weights, params, message):
    with pytest.raises(nm.InputError, match=message):
        ONE_NODE.run("boltzmann", {"weights": weights, "bias": [0, 0]}, params)
