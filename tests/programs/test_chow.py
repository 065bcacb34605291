from collections import Counter
from functools import cache
from itertools import product

import numpy as np
import pytest
from support.commands import run_command
from support.machines import ONE_NODE, on_any_machine

import neuromachine as nm

PAIR = nm.Machine(topology="ring:2")
NO_NEURON = "no single neuron computes this table"


def inputs_of(n):
    return (np.arange(2**n)[:, None] >> np.arange(n) & 1) * 2 - 1


@cache
def threshold_functions(n):
    """By brute force: weights up to 3 suffice for four inputs."""
    sums = np.array(list(product(range(-3, 4), repeat=n))) @ inputs_of(n).T
    return {tuple(row) for t in range(-13, 13) for row in np.where(sums > t, 1, -1).tolist()}


def computes(result, x, y):
    sums = np.asarray(x) @ result.outputs["weights"] - result.outputs["threshold"]
    return (np.sign(sums) == np.where(np.asarray(y) > 0, 1, -1)).all()


def stages(n, tables):
    """How many tables each stage solves, and under None how many have no neuron."""
    image, found = PAIR.compile("chow", {"y": np.ones(2**n)}), Counter()
    for y in tables:
        if y in threshold_functions(n):
            result = PAIR.run(image, {"y": y})
            assert computes(result, inputs_of(n), y)
            found[int(result.outputs["stage"])] += 1
        else:
            with pytest.raises(nm.MachineError, match=NO_NEURON):
                PAIR.run(image, {"y": y})
            found[None] += 1
    return found


@on_any_machine
def test_the_books_example(machine):
    result = machine.run("chow")
    sums = [-20, -8, -24, -12, 0, 12, -4, 8, -8, 4, -12, 0, 12, 24, 8, 20]
    assert result.outputs["chow"].tolist() == [-2, 6, -2, 10, 6]
    assert result.outputs["sums"].tolist() == sums
    assert result.result == {
        "weights": [6, -2, 10, 6],
        "threshold": 2,
        "found_by": "chow vector",
        "wrong_rows": 0,
    }


def test_all_functions_of_up_to_three_inputs_need_no_more_than_the_sweep():
    assert stages(1, product((-1, 1), repeat=2)) == {0: 4}
    assert stages(2, product((-1, 1), repeat=4)) == {0: 14, None: 2}
    assert stages(3, product((-1, 1), repeat=8)) == {0: 40, 1: 104 - 40, None: 256 - 104}


@pytest.mark.slow
def test_the_perceptron_completes_the_threshold_functions_of_four_inputs():
    assert stages(4, threshold_functions(4)) == {0: 1402, 1: 1818 - 1402, 2: 1882 - 1818}


@pytest.mark.slow
def test_functions_of_four_inputs_are_all_decided_up_to_negation():
    tables = ((1, *rest) for rest in product((-1, 1), repeat=15))
    assert stages(4, tables)[None] == (2**16 - 1882) // 2


@on_any_machine
def test_the_perceptron_takes_the_same_steps_on_any_machine(machine):
    x = inputs_of(9)
    y = np.sign(x @ np.random.default_rng(0).normal(size=9) + 0.3)
    result, alone = machine.run("chow", {"y": y}), ONE_NODE.run("chow", {"y": y})
    assert computes(result, x, y)
    assert result.result == alone.result
    assert result.result["found_by"] == "perceptron"
    steps = int(result.outputs["steps"])
    assert computes(machine.run("chow", {"y": y}, params={"steps": steps}), x, y)
    with pytest.raises(nm.MachineError, match="neither a neuron nor a proof"):
        machine.run("chow", {"y": y}, params={"steps": steps - 1})


@on_any_machine
@pytest.mark.parametrize("false", [0, -1])
@pytest.mark.parametrize(("rows", "bias"), [(1, 0), (3, 0), (60, 1), (20, 99), (20, -99)])
def test_incomplete_tables_get_weights_for_their_own_coding(machine, false, rows, bias):
    random = np.random.default_rng(rows)
    x = random.choice([false, 1], (rows, 12))
    y = np.where(x @ random.normal(size=12) > bias, 1, false)
    result = machine.run("chow", {"x": x, "y": y})
    assert computes(result, x, y)
    assert (result.outputs["sums"] == x @ result.outputs["weights"]).all()


@on_any_machine
def test_rows_that_contradict_each_other_have_no_neuron(machine):
    with pytest.raises(nm.MachineError, match=NO_NEURON):
        machine.run("chow", {"x": [[0, 1], [1, 1], [0, 1]], "y": [0, 1, 1]})


def test_xor_exits_with_1_and_writes_nothing(tmp_path):
    (tmp_path / "xor.csv").write_text("0\n1\n1\n0\n")
    finished = run_command("run", "chow", "--input", "y=xor.csv", "--output", "a.npz", cwd=tmp_path)
    assert finished.returncode == 1
    assert NO_NEURON in " ".join(finished.stderr.split())
    assert not (tmp_path / "a.npz").exists()


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"y": [0, 2]}, r"'y' must be -1 or 0 or 1, but y\[1\] is 2"),
        ({"y": [0, np.nan]}, r"'y' must be finite, but y\[1\] is nan"),
        ({"y": [0, 1, -1, 1]}, "'y' has both 0 and -1"),
        ({"y": [0, 1, 1]}, "a complete table of 2, 4, 8, ... rows, not 3"),
        ({"y": [1]}, "a complete table of 2, 4, 8, ... rows, not 1"),
        ({"x": [[0, 1], [-1, 1]], "y": [0, 1]}, "'x' has both 0 and -1"),
        ({"x": [[0, 1], [0.5, 1]], "y": [0, 1]}, r"x\[1, 0\] is 0.5"),
        ({"x": [[0, 1], [1, 1]], "y": [0, 1, 1]}, "'x' has rows = 2"),
        ({"x": [[0, 1], [1, 1]]}, "missing: y"),
    ],
)
def test_bad_inputs_are_refused(inputs, message):
    with pytest.raises(nm.InputError, match=message):
        ONE_NODE.run("chow", inputs)
