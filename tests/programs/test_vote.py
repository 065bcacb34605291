import numpy as np
import pytest
from support.machines import ONE_NODE, on_any_machine
from support.threshold import Stuck, answers, random_network, spec, with_faults, wrong

import neuromachine as nm

TORUS = nm.Machine()
EXACTLY_ONE = [[z.bit_count() == 1] for z in range(8)]
ONCE = {"trials": 1}


@on_any_machine
@pytest.mark.parametrize(("replicas", "expected"), [(1, 0.9), (3, 0.972), (5, 0.99144)])
def test_reliability_follows_the_binomial_law(machine, replicas, expected):
    result = machine.run("vote", params={"replicas": replicas}).result
    error = (expected * (1 - expected) / result["votes"]) ** 0.5
    assert result["votes"] == 100_000
    assert result["reliability"] == pytest.approx(expected, abs=4 * error)
    assert result["reliability_of_replicas"] == pytest.approx([0.9] * replicas, abs=0.004)


@on_any_machine
@pytest.mark.parametrize("replica", range(3))
def test_one_bad_replica_is_masked(machine, replica):
    params = ONCE | {"faulty": [replica]}
    result = with_faults(machine, "neuron:3:0=1").run("vote", params=params)
    assert result.outputs["y"].tolist() == EXACTLY_ONE
    assert result.outputs["wrong"].tolist() == [5 * (r == replica) for r in range(4)]


@pytest.mark.parametrize(("replicas", "masked"), [(3, False), (5, True)])
def test_two_bad_replicas_need_five(replicas, masked):
    network, faults = random_network(6, (30, 5, 3), 21), [Stuck("layer2", 1, 5, 1)]
    params = {"replicas": replicas, "faulty": [0, 2], "p": 1}
    result = with_faults(TORUS, spec(network, faults[0])).run("vote", network, params)
    errors = wrong(network, faults).sum()
    assert errors
    assert (result.outputs["y"] == answers(network, [] if masked else faults)).all()
    assert result.result["wrong_after_vote"] == (0 if masked else errors)
    assert result.result["reliability"] == pytest.approx(1 if masked else 1 - errors / 21)


def test_replicas_run_on_separate_nodes_and_send_to_a_fourth():
    result = nm.Machine(topology="ring:5").run("vote", params=ONCE)
    assert result.nodes.macs.tolist() == [8 * (9 + 6 + 2)] * 4 + [0]


def test_a_cut_link_changes_no_answer():
    assert with_faults(TORUS, "link:1-2").run("vote").outputs["reliability"].tolist() == (
        TORUS.run("vote").outputs["reliability"].tolist()
    )


@pytest.mark.parametrize(("node", "wrong_cases"), [(0, [1, 0, 0]), (1, [0, 1, 0]), (6, [0, 0, 1])])
def test_a_silent_replica_is_masked(node, wrong_cases):
    result = with_faults(TORUS, f"node:{node}:silent").run("vote", params=ONCE)
    assert result.outputs["y"].tolist() == EXACTLY_ONE
    assert result.outputs["wrong"].tolist() == [*wrong_cases, 0]


def test_a_silent_voter_is_named():
    with pytest.raises(nm.MachineError, match=r"holds a voter.*node 7"):
        with_faults(TORUS, "node:7:silent").run("vote", params=ONCE)


def test_a_dead_lane_in_a_replica_is_masked():
    network = random_network(7, (8, 4, 2))
    result = with_faults(TORUS, *(f"lane:1:{lane}" for lane in range(8))).run("vote", network, ONCE)
    assert (result.outputs["y"] == answers(network)).all()
    assert np.flatnonzero(result.outputs["wrong"]).tolist() == [1]


@pytest.mark.parametrize(
    ("params", "message"),
    [({"replicas": 4}, "must be odd"), ({"faulty": [3]}, "from 0 to 2, not 3"), ({"p": 2}, "p ")],
)
def test_bad_parameters_are_refused(params, message):
    with pytest.raises(nm.InputError, match=message):
        ONE_NODE.run("vote", params=params)
