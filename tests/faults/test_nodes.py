"""Dead nodes: what goes round them, and what names them."""

import numpy as np
import pytest
from support.commands import run_command
from support.small_models import LABELS, SAMPLES, classifier

import neuromachine as nm
from neuromachine.simulation import PATTERNS

MLP = {"layers": (40, 32, 32, 10), "samples": 32}
MAPPINGS = ["auto", "data", "tensor", "pipeline"]
ISOLATING = ["link:2-1", "link:2-3", "link:2-6", "link:2-14"]


@pytest.mark.parametrize("mapping", MAPPINGS)
def test_the_compiler_maps_round_dead_nodes(mapping):
    result = nm.Machine(faults=["node:1", "node:5"]).run("mlp", params=MLP, mapping=mapping)
    alone = nm.Machine(topology="grid:1").run("mlp", params=MLP)
    np.testing.assert_allclose(result.outputs["y"], alone.outputs["y"], atol=1e-4)
    assert result.nodes.idle_ps[[1, 5]].tolist() == [result.time_ps] * 2
    assert not result.links.packets[np.isin(result.links.target, [1, 5])].any()


def test_and_round_those_that_they_cut_off():
    result = nm.Machine(topology="grid:5", faults=["node:3"]).run("mlp", params=MLP, mapping="data")
    assert np.flatnonzero(result.nodes.macs).tolist() == [0, 1, 2]
    assert "node 4, from the host" in nm.summary(result)


def test_no_other_fault_steers_the_compiler():
    others = [*ISOLATING, "node:1@1ns", "link:all:errors=0.9"]
    sound, damaged = (nm.Machine(faults=f).compile("mlp", params=MLP) for f in ([], others))
    assert damaged.notes == sound.notes


def test_on_one_way_links_a_node_needs_a_way_back_too():
    one_way = {"link.directions": "one-way"}
    machine = nm.Machine("reference", "edges:0-1,1-0,1-2,2-3,3-0", one_way, ["node:3"])
    assert nm.Job(machine.settings).usable_nodes.tolist() == [0, 1]


@pytest.mark.parametrize("mapping", MAPPINGS)
@pytest.mark.parametrize(("topology", "dead"), [("ring:5", 0), ("torus:3x3", 2)])
def test_training_goes_round_them(mapping, topology, dead):
    options = {"epochs": 2, "batch": 4, "rate": 0.3, "momentum": 0.5, "mapping": mapping}
    machine = nm.Machine("reference", topology, {"host.other_nodes": [3]}, [f"node:{dead}"])
    result = machine.train(classifier(), SAMPLES, LABELS, **options)
    alone = nm.Machine(topology="grid:1").train(classifier(), SAMPLES, LABELS, **options)
    np.testing.assert_allclose(result.outputs["weights"], alone.outputs["weights"], atol=1e-5)
    assert result.nodes.idle_ps[dead] == result.time_ps


def relay(node):
    """Node 0 sends to node 2 at 1,200 ns, by way of node 1. A hop takes 108 ns."""
    if node.id == 0:
        yield node.sleep(1000)
        yield node.send(2, b"news")
    elif node.id == 2:
        yield node.receive(0)
    return node.env.now


def test_a_program_for_every_node_runs_on_those_that_live():
    returns = nm.Machine(topology="ring:5", faults=["node:1"]).run(relay).returns
    assert returns == [1_200_000, None, 1_200_000 + 3 * 108_000, 0, 0]


def test_a_node_that_has_halted_may_die():
    returns = nm.Machine(topology="ring:5", faults=["node:1@1ns"]).run(relay).returns
    assert returns[1:3] == [0, 1_200_000 + 3 * 108_000]
    assert nm.Machine(topology="ring:5", faults=["node:2@1417ns"]).run(relay).time_ps == 1_416_000


def test_a_dying_node_passes_on_what_is_on_its_way_to_it():
    assert nm.Machine(faults=["node:1@50ns"]).replay([(0, 0, 2, 96)]).delivered_ps[0] == 400_000


def test_an_acknowledgement_for_a_dead_node_is_dropped():
    def program(node):
        yield node.post(1, b"") if node.id == 0 else node.sleep(5000)
        if node.id:
            yield node.receive(0)

    machine = nm.Machine("reference", "ring:2", {"link.channels": "rendezvous"}, ["node:0@1us"])
    assert machine.run(program).time_ps == 5_200_000


@pytest.mark.parametrize(
    ("program", "faults", "message"),
    [
        ("ring", ["node:5"], "node 5 is dead, and node 6 has a message for it"),
        ("ring", ["node:5@3us"], "node 5 died at 3,000,000 ps with work on it"),
        ("ring", ["node:15@10ns"], "node 15 died at 10,000 ps, and the host has a message for it"),
        ("ring", ["node:0"], "the host is cut off: it is linked only to the dead node 0"),
        ("mlp", ["node:0"], "the host is cut off: .* --set host.node=N"),
        ("fourier", ["node:5"], "node 5"),
        (relay, ["node:2@1us"], "node 2 died at 1,000,000 ps with work on it"),
        (relay, ISOLATING, "node 2 cannot be reached from node 0 at 1,200,000 ps"),
        ("ring", ISOLATING, "node 2 cannot be reached from the host; .* --fault node:2"),
    ],
)
def test_a_node_that_is_needed_is_named(program, faults, message):
    with pytest.raises(nm.FaultError, match=message):
        nm.Machine(faults=faults).run(program)


def test_work_of_its_own_for_a_dead_node_is_refused():
    image = nm.Machine().compile("mlp", params=MLP, mapping="data")
    with pytest.raises(nm.FaultError, match="work for the dead nodes 5, 6"):
        nm.Machine(faults=["node:6", "node:5"]).run(image)
    with pytest.raises(nm.FaultError, match="work for the dead node 5"):
        nm.Machine(faults=["node:5"]).run(relay, nodes={5: relay})


def test_a_death_ends_a_run_that_would_never_end():
    def build(job):
        builder = nm.Builder(job.settings)
        with (code := builder.code()).forever():
            code.emit("sleep", 1)
        return builder.image()

    machine = nm.Machine(topology="ring:2", faults=["node:1@1ms"])
    with pytest.raises(nm.FaultError, match="node 1 died"):
        machine.run(build)
    with pytest.raises(nm.TimeLimitError):
        machine.run(build, max_time="999us")


def test_waiting_for_a_dead_node_is_a_deadlock_that_names_it():
    with pytest.raises(nm.DeadlockError, match=r"without the dead node 0\n.*\(which is dead\)"):
        nm.Machine(faults=["node:0"]).run(relay)


def test_a_deadlock_is_not_blamed_on_a_later_death():
    def stuck(node):
        yield node.receive()

    with pytest.raises(nm.DeadlockError):
        nm.Machine(faults=["node:3@1ms"]).run(stuck)


@pytest.mark.parametrize("switching", ["store-and-forward", "wormhole"])
@pytest.mark.parametrize(
    ("row", "message"),
    [
        ((200, 5, 5, 8), "has a message to send"),
        ((0, 5, 6, 8000), "has a message to send"),
        ((0, 6, 5, 8), "node 6 has a message for it"),
    ],
)
def test_a_replay_names_a_dead_end(switching, row, message):
    machine = nm.Machine(settings={"link.switching": switching}, faults=["node:5@100ns"])
    with pytest.raises(nm.FaultError, match=f"node 5 died at 100,000 ps, and {message}"):
        machine.replay([row])


@pytest.mark.parametrize("pattern", PATTERNS)
def test_patterns_leave_dead_nodes_out(pattern):
    result = nm.Machine(faults=["node:0", "node:6"]).traffic(pattern, messages=26)
    silent = {"transpose": 4 + 2, "bit-complement": 4, "tornado": 4, "neighbour": 4}
    assert result.traffic.messages == 26 * (16 - silent.get(pattern, 2))
    matrix = result.activity.matrix.payload_bytes
    assert not np.any([*matrix[[0, 6]], *matrix.T[[0, 6]], matrix.diagonal()])
    if pattern == "all-to-all":
        assert np.count_nonzero(matrix == 2 * 256) == 14 * 13


def test_a_pattern_needs_two_living_nodes():
    with pytest.raises(nm.FaultError, match="none that has another to send to"):
        nm.Machine(topology="ring:2", faults=["node:1"]).traffic()


def test_the_command_exits_with_1():
    finished = run_command("run", "ring", "--fault", "node:5")
    assert (finished.returncode, finished.stdout) == (1, "")
    assert "node 5 is dead" in finished.stderr
