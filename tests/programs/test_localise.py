import numpy as np
import pytest
from support.commands import run_json
from support.machines import ONE_NODE, on_any_machine
from support.threshold import (
    DIAGNOSED,
    bits,
    by_fault,
    cases_of,
    neurons_of,
    random_network,
    single_faults,
    spec,
    with_faults,
    wrong,
)


def expected_names(network):
    neurons = neurons_of(network)
    faults = single_faults(network)
    return [neurons.index(f[:2]) if wrong(network, [f]).any() else -1 for f in faults]


def repair_passes(network, faults):
    """The pass in which each neuron is found, or 0."""
    neurons = neurons_of(network)
    found = np.zeros(len(neurons), int)
    while (cases := wrong(network, faults)).any():
        named = (bits(network, faults) != bits(network))[cases].argmax(1)
        found[named] = found.max() + 1
        faults = [fault for fault in faults if not found[neurons.index(fault[:2])]]
    return found.tolist()


@on_any_machine
def test_all_40_critical_faults_are_traced_to_their_neurons(machine):
    result = machine.run("localise")
    assert result.result == {"single_faults": 46, "critical_faults": 40, "located": 40}
    assert by_fault(result, "named").tolist() == expected_names(DIAGNOSED)


@on_any_machine
@pytest.mark.parametrize(("widths", "cases"), [((4, 4, 3, 2), None), ((20, 1), 5)])
def test_the_faults_of_random_networks_are_traced(machine, widths, cases):
    network = random_network(5, widths, cases)
    assert by_fault(machine.run("localise", network), "named").tolist() == expected_names(network)


@pytest.mark.slow
def test_each_fault_given_as_a_spec_is_named_if_it_is_critical():
    for fault in single_faults(DIAGNOSED):
        result = with_faults(ONE_NODE, spec(DIAGNOSED, fault)).run("localise").result
        errors = wrong(DIAGNOSED, [fault]).sum()
        assert result["wrong_cases"] == errors
        assert result["faulty"] == ([f"{fault.layer}:{fault.neuron}"] if errors else [])


@pytest.mark.parametrize(
    ("threshold", "cases"), [(1.5, [[1, 1, 0]]), (2.5, [[1, 0, 0], [1, 1, 0]])]
)
def test_the_books_parametric_faults(threshold, cases):
    result = with_faults(ONE_NODE, f"weights:1:0=2,1,-3,{threshold}").run("localise")
    assert cases_of(DIAGNOSED)[result.outputs["blamed"] == 0].tolist() == cases
    assert (result.result["wrong_cases"], result.result["faulty"]) == (len(cases), ["layer1:0"])


@on_any_machine
@pytest.mark.parametrize("seed", range(3))
def test_several_faults_are_found_in_passes(machine, seed):
    network = random_network(seed, (5, 4, 3, 2))
    every = single_faults(network)
    faults = [every[k] for k in np.random.default_rng(seed).choice(len(every) // 2, 8, False) * 2]
    faults = [fault._replace(bit=k % 2) for k, fault in enumerate(faults)]
    result = with_faults(machine, *(spec(network, f) for f in faults)).run("localise", network)
    assert result.outputs["found"].tolist() == repair_passes(network, faults)
    assert result.result["repair_passes"] > 0


def test_three_layers_can_need_four_passes():
    faults = ["neuron:1:0=0", "neuron:1:1=1", "neuron:2:0=0", "neuron:3:0=1"]
    result = with_faults(ONE_NODE, *faults).run("localise").result
    assert result["faulty"] == ["layer1:0", "layer1:1", "layer2:0", "layer3:0"]
    assert result["repair_passes"] == 4


def test_drift_of_one_layer_is_blamed_on_that_layer_alone():
    faulty = with_faults(ONE_NODE, "drift:2:0:4").run("localise").result["faulty"]
    assert faulty
    assert all(name.startswith("layer2:") for name in faulty)


@pytest.mark.slow
def test_the_command_names_the_neuron_on_any_number_of_ranks():
    arguments = ("run", "localise", "--fault", "input:layer2:0:2=1")
    alone, shared = run_json(*arguments), run_json(*arguments, ranks=2)
    assert alone["result"]["faulty"] == ["layer2:0"]
    assert alone | {"simulator": None} == shared | {"simulator": None}
