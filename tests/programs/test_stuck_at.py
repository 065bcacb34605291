from collections import Counter

import numpy as np
import pytest
from support.machines import ONE_NODE, on_any_machine
from support.threshold import (
    Stuck,
    by_fault,
    random_network,
    single_faults,
    spec,
    with_faults,
    wrong,
)

import neuromachine as nm

# In eighths, for each neuron and site: stuck at 0, and at 1.
TABLE = {
    "reliability1": [[[7, 7], [7, 7], [7, 7], [7, 3]]] * 3,
    "reliability2": [[[7, 3], [8, 8], [7, 3], [6, 3]], [[8, 8], [7, 3], [8, 8], [7, 3]]],
    "reliability3": [[[6, 3], [7, 3], [5, 3]]],
}


@on_any_machine
def test_the_books_table(machine):
    result = machine.run("stuck-at")
    assert {name: (result.outputs[name] * 8).tolist() for name in TABLE} == TABLE
    split = {1: 6, 0.875: 26, 0.75: 2, 0.625: 1, 0.375: 11}
    assert Counter(by_fault(result, "reliability").tolist()) == split
    assert [result.result[key] for key in ("single_faults", "harmless", "dangerous")] == [46, 6, 12]


def test_the_floor_decides_what_is_dangerous():
    assert ONE_NODE.run("stuck-at", params={"floor": 0.625}).result["dangerous"] == 11


@on_any_machine
@pytest.mark.parametrize(
    ("widths", "cases"), [((1, 1), None), ((5, 4, 3, 2), None), ((40, 3, 1), 7), ((3, 2), 1)]
)
def test_random_networks_agree_with_injecting_each_fault(machine, widths, cases):
    network = random_network(1, widths, cases)
    expected = [1 - wrong(network, [fault]).mean() for fault in single_faults(network)]
    assert by_fault(machine.run("stuck-at", network), "reliability") == pytest.approx(expected)


def test_given_answers_judge_a_network_that_is_itself_imperfect():
    network, y = random_network(2, (4, 3, 2)), np.random.default_rng(0).integers(0, 2, (16, 2))
    expected = [1 - wrong(network, [fault], y).mean() for fault in single_faults(network)]
    result = nm.Machine().run("stuck-at", network | {"y": y})
    assert by_fault(result, "reliability").tolist() == expected


def test_a_fault_that_is_given_is_there_besides_each_one_tried():
    network, given = random_network(2, (4, 3, 2)), Stuck("layer1", 1, 2, 1)
    faults = single_faults(network)
    expected = [1 - wrong(network, [fault, given]).mean() for fault in faults]
    result = with_faults(ONE_NODE, spec(network, given)).run("stuck-at", network)
    assert by_fault(result, "reliability").tolist() == expected


def test_the_worst_faults_are_named_as_they_can_be_given():
    worst = ONE_NODE.run("stuck-at").result["worst"]
    errors = [with_faults(ONE_NODE, each).run("vote").outputs["wrong"][0] for each in worst]
    assert errors == [5] * 5
