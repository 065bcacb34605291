"""The inputs that the programs on reliability and diagnosis have in common."""

import numpy as np
import pytest
from support.commands import run_json
from support.machines import ONE_NODE
from support.threshold import DIAGNOSED, by_fault, random_network, with_faults

import neuromachine as nm

PROGRAMS = ["vote", "drift", "stuck-at", "localise", "short-test", "watchdog"]
AND = [[1, 1, 1.5]]


def test_layers_come_from_csv_files(tmp_path):
    (tmp_path / "a.csv").write_text("x1;x2;x3;t\n1;-1;-1;0,5\n-1;1;-1;0,5\n-1;-1;1;0,5\n")
    (tmp_path / "b.csv").write_text("-1,0,-1,-0.5\n0,1,0,0.5\n")
    (tmp_path / "c.csv").write_text("-1,1,-0.5\n")
    inputs = [f"--input=layer{k}={name}.csv" for k, name in enumerate("abc", 1)]
    result = run_json("run", "short-test", *inputs, cwd=tmp_path)["result"]
    assert result == ONE_NODE.run("short-test").result


def test_a_single_neuron_may_be_a_vector():
    assert ONE_NODE.run("vote", {"layer1": AND[0]}).outputs["y"].ravel().tolist() == [0, 0, 0, 1]
    y = ONE_NODE.run("vote", {"layer1": [-1, -0.5], "x": [[1], [0], [1]]}).outputs["y"]
    assert y.ravel().tolist() == [0, 1, 0]


def test_sums_that_meet_their_thresholds_fire_alike_on_any_machine():
    weights = np.random.default_rng(0).integers(-9, 10, (6, 13)) / 10
    network = {"layer1": weights, "layer2": [[0.1, 0.2, 0.3, -0.1, 0.2, -0.4, 0.3]]}
    alone, shared = (
        nm.Machine(topology=t).run("stuck-at", network) for t in ("ring:1", "grid:5x7")
    )
    assert (by_fault(alone, "reliability") == by_fault(shared, "reliability")).all()
    few = network | {"x": np.random.default_rng(1).integers(0, 2, (300, 12))}
    critical = by_fault(ONE_NODE.run("stuck-at", few), "reliability") < 1
    assert (critical == (by_fault(nm.Machine().run("localise", few), "named") >= 0)).all()


def test_an_image_takes_other_weights_unless_faults_went_into_it():
    image = ONE_NODE.compile("stuck-at")
    assert by_fault(ONE_NODE.run(image, DIAGNOSED), "reliability").tolist() == (
        by_fault(ONE_NODE.run("stuck-at", DIAGNOSED), "reliability").tolist()
    )
    image = with_faults(ONE_NODE, "neuron:1:0").compile("stuck-at")
    with pytest.raises(nm.InputError, match="made for the values of the input 'layer2'"):
        ONE_NODE.run(image, DIAGNOSED)


@pytest.mark.parametrize("program", PROGRAMS)
def test_cases_are_not_mixed_with_the_example(program):
    with pytest.raises(nm.InputError, match="missing: layer1"):
        ONE_NODE.run(program, {"x": [[0, 1, 1]]})


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"layer1": [[1]]}, "at least one weight and then a threshold"),
        ({"layer1": [[1, np.nan]]}, r"must be finite, but layer1\[0, 1\] is nan"),
        ({"layer1": [[1, 1e31]]}, "'layer1' must be at most 1e"),
        ({"layer1": np.ones((2, 2, 3))}, r"'layer1' has shape \(2, 2, 3\)"),
        ({"layer1": AND, "layer2": AND}, "'layer2' has 3 columns, but needs 2"),
        ({"layer1": AND, "layer3": [[1, 0]]}, "unknown input 'layer3'.*layer2"),
        ({"layer1": AND, "x": [[0, 1, 1]]}, "'x' has 3 columns, but needs 2"),
        ({"layer1": AND, "x": [[0, -1]]}, r"'x' must be 0 or 1, but x\[0, 1\] is -1"),
        ({"layer1": AND, "y": [0, 1]}, r"'y' has shape \(2, 1\), but needs \(4, 1\)"),
        (random_network(0, (17, 1)), "up to 16 inputs, and this network has 17"),
    ],
)
def test_bad_inputs_are_refused(inputs, message):
    with pytest.raises(nm.InputError, match=message):
        ONE_NODE.run("stuck-at", inputs)


@pytest.mark.parametrize(
    ("program", "fault", "message"),
    [
        ("localise", "neuron:1:0=0.5", "stick at 0 or 1, but a fault of layer1:0 has 0.5"),
        ("localise", "neuron:4:0", "unknown layer '4'"),
        ("vote", "input:2:0:3", "inputs 0 to 2"),
        ("vote", "weights:3:0=1e30,1 drift:1e30:0", "a weight beyond"),
        ("stuck-at", "lane:0:0", "'lane:0:0' spoils the measurement"),
        ("localise", "bits:5", "'bits:5' spoils the measurement"),
        ("drift", "neuron:1:0", "makes its own faults"),
    ],
)
def test_faults_that_do_not_fit_are_refused(program, fault, message):
    with pytest.raises(nm.InputError, match=message):
        with_faults(ONE_NODE, *fault.split()).run(program)


@pytest.mark.parametrize("program", ["drift", "stuck-at", "localise", "short-test"])
def test_a_silent_node_fails_a_measurement_that_it_would_spoil(program):
    with pytest.raises(nm.MachineError, match=r"spoils the measurement.*node 1"):
        nm.Machine(topology="ring:3", faults=["node:1:silent"]).run(program)
