import numpy as np
import pytest
from support.machines import ONE_NODE, on_any_machine
from support.threshold import (
    Stuck,
    bits,
    neurons_of,
    random_network,
    single_faults,
    spec,
    with_faults,
)

import neuromachine as nm

XNOR = {"layer1": [[1, -1, -0.5], [-1, 1, -0.5]], "layer2": [[1, 1, 1.5]]}
CLASSES = [
    ["00111", "01010", "10100", "11111"],
    ["00010", "11010", "01111"],
    ["00100", "11100", "10111"],
    ["00110", "11110", "01011", "10101"],
]
PAIR = nm.Machine(topology="ring:2")


def verdicts(network, fault):
    """The faulty neuron's class wherever the fault changes a path."""
    changed = (bits(network, [fault]) != bits(network)).any(1)
    return (changed * (neurons_of(network).index(fault[:2]) + 1)).tolist()


@on_any_machine
def test_the_books_14_paths_and_the_two_that_it_omits_are_classified(machine):
    result = machine.run("watchdog")
    paths = ["".join(map(str, path)) for path in result.outputs["paths"]]
    books = {path: label for label, members in enumerate(CLASSES) for path in members}
    assert len(books) == 14
    assert dict(zip(paths, result.outputs["learnt"], strict=True)) == books | {
        "01000": 2,
        "10000": 1,
    }
    assert (result.result["alarms"], result.result["faulty"]) == (0, [])


def test_each_of_the_18_faults_raises_the_alarm_where_it_shows():
    assert len(single_faults(XNOR)) == 18
    for fault in single_faults(XNOR):
        result = with_faults(PAIR, spec(XNOR, fault)).run("watchdog")
        assert result.outputs["verdicts"].tolist() == verdicts(XNOR, fault)
        assert result.result["faulty"] == [f"{fault.layer}:{fault.neuron}"]


@on_any_machine
@pytest.mark.parametrize(("widths", "cases"), [((5, 3, 2, 2), None), ((24, 3, 2), 11)])
def test_random_networks_are_watched_in_batches(machine, widths, cases):
    network, fault = random_network(8, widths, cases), Stuck("layer2", 1, 3, 1)
    result = with_faults(machine, spec(network, fault)).run("watchdog", network, {"batch": 3})
    assert result.result["learnt"] == result.result["paths"]
    assert result.result["alarms"]
    assert result.outputs["verdicts"].tolist() == verdicts(network, fault)


def test_a_parametric_fault_is_named_too():
    network = random_network(9, (5, 4, 1))
    changed = network | {"layer1": np.r_[network["layer1"][:3], [[1, 2, -3, 0, 1, 0.5]]]}
    result = with_faults(PAIR, "weights:1:3=1,2,-3,0,1,0.5").run("watchdog", network)
    assert result.result["faulty"] == ["layer1:3"]
    assert (result.outputs["verdicts"] == 4 * (bits(changed) != bits(network)).any(1)).all()


def test_paths_travel_from_the_network_to_its_watchdog():
    layers = {layer.name: layer for layer in PAIR.run("watchdog").layers}
    assert (layers["run"].macs, layers["run"].traffic.payload_bytes) == (4 * (4 + 2), 4 * 5)


def test_silence_after_the_learning_raises_the_alarm_unless_it_is_the_watchdogs():
    arguments = ("watchdog", random_network(9, (5, 4, 1)), {"batch": 1})
    healthy = PAIR.run(*arguments)
    done = healthy.time_ps - (healthy.nodes.idle_ps[0] - healthy.nodes.idle_ps[1])
    late = done - 5_000_000  # Node 0 then has a few of its 32 cases left.
    verdicts = with_faults(PAIR, f"node:0:silent@{late}ps").run(*arguments).outputs["verdicts"]
    assert verdicts[-3:].any()
    assert not verdicts[:20].any()
    with pytest.raises(nm.MachineError, match="holds a watchdog"):
        with_faults(PAIR, f"node:1:silent@{late}ps").run(*arguments)


def test_silence_before_the_learning_is_named():
    with pytest.raises(nm.MachineError, match="learns on all nodes"):
        with_faults(PAIR, "node:0:silent").run("watchdog")


def test_too_many_paths_are_refused():
    with pytest.raises(nm.InputError, match="65,536 cases of 3 neurons make 262,144"):
        ONE_NODE.run("watchdog", random_network(0, (16, 2, 1)))
