from itertools import combinations

import numpy as np
import pytest
from support.machines import ONE_NODE, on_any_machine
from support.threshold import (
    DIAGNOSED,
    bits,
    by_fault,
    cases_of,
    random_network,
    single_faults,
    with_faults,
    wrong,
)

import neuromachine as nm


def stuck_outputs(result, name):
    return np.concatenate([x[:, -1] for key, x in result.outputs.items() if key[:-1] == name])


def detected_outputs(network, tests):
    """How many stuck outputs these cases of a complete table expose."""
    result = ONE_NODE.run("short-test", network | {"x": cases_of(network)[list(tests)]})
    return np.count_nonzero(stuck_outputs(result, "exposing"))


@on_any_machine
def test_four_cases_detect_all_stuck_outputs_but_not_all_stuck_inputs(machine):
    result = machine.run("short-test")
    assert sorted(result.result["test_inputs"]) == ["000", "001", "010", "100"]
    assert np.count_nonzero(stuck_outputs(result, "detecting")) == 12
    assert (result.result["detected"], result.result["critical_faults"]) == (34, 40)
    assert len(result.result["missed"]) == 6


@pytest.mark.slow
def test_no_three_cases_detect_all_stuck_outputs_of_the_example():
    assert max(detected_outputs(DIAGNOSED, tests) for tests in combinations(range(8), 3)) == 11


def test_the_set_is_not_always_the_smallest():
    either = {"layer1": [[1, 0, 0.5], [0, 1, 0.5]], "layer2": [[1, 1, 0.5]]}
    assert ONE_NODE.run("short-test", either).result["tests"] == 4
    assert detected_outputs(either, [0, 1, 2]) == 6


@on_any_machine
@pytest.mark.parametrize(("widths", "cases"), [((6, 4, 3, 2), None), ((3, 70), 13)])
def test_random_networks_keep_the_first_case_of_each_group(machine, widths, cases):
    network = random_network(3, widths, cases)
    result = machine.run("short-test", network)
    _, firsts = np.unique(bits(network)[:, : widths[1]], axis=0, return_index=True)
    assert np.flatnonzero(result.outputs["kept"]).tolist() == sorted(firsts)
    exposed = np.array([wrong(network, [fault]) for fault in single_faults(network)])
    assert (by_fault(result, "exposing") == exposed.sum(1)).all()
    assert (by_fault(result, "detecting") == exposed[:, firsts].sum(1)).all()
    assert not [name for name in result.result["missed"] if name.startswith("neuron")]


@pytest.mark.parametrize(("fault", "failed"), [("neuron:1:1=0", ["010"]), ("input:1:0:1=0", [])])
def test_the_set_is_applied_to_a_faulty_network(fault, failed):
    assert with_faults(nm.Machine(), fault).run("short-test").result["failed_tests"] == failed
