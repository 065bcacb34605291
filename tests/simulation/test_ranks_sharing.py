"""How ranks divide a machine, an image and the work, and what they report of it."""

import json
from pathlib import Path

import numpy as np
import pytest
from support import sharing
from support.commands import run_command, run_json, run_python

import neuromachine as nm
from neuromachine.report.ranks import describe_ranks
from neuromachine.simulation.effort import after, after_abandoning
from neuromachine.simulation.partition import by_work, cut_links, partition
from neuromachine.simulation.result import Parallel, Simulator
from neuromachine.simulation.sections import Assignment

SHUFFLED_RING = "edges:" + ",".join(f"{7 * n % 24}-{7 * (n + 1) % 24}" for n in range(24))
FLOOD = """
import neuromachine as nm

def build(job):
    builder = nm.Builder(job.settings)
    host, code = builder.host, builder.code(0)
    data, inbox = host.tensor(2**18), code.tensor(2**18)
    code.matmul(code.tensor((2, 2)), code.tensor((2, 2)), code.tensor((2, 2)))
    with host.repeat(300):
        host.post(data, 0)
    with code.repeat(300):
        code.receive(inbox, nm.HOST)
    return builder.image()
"""
BACKLOGS = """
import neuromachine as nm

def build(job):
    builder = nm.Builder(job.settings)
    for node in range(1, 6):
        code = builder.code(node)
        value, one = code.tensor((1, 1)), code.constant([[1.0]])
        with code.repeat(50_000):
            code.matmul(value, one, one, add=True)
            code.post(value, 0)
    code = builder.code(0)
    value, mix = code.tensor((1, 1)), code.tensor((1, 1))
    with code.repeat(50_000):
        for node in range(1, 6):
            code.receive(value, node)
            code.muladd(mix, mix, -1.0, value)
    code.send(mix, nm.HOST)
    builder.host.receive(builder.output("mix", (1, 1)), 0)
    return builder.image()
"""
# Each loop is made to count for 1,000 s more than it took.
ABANDONED = """
from support import sharing
from neuromachine.simulation import driver, ranks

run = driver.Driver.run

def slow_run(self, script):
    run(self, script)
    self.simulate_s += 1000

driver.Driver.run = slow_run
simulator = sharing.products(0, sharing.read_clock).simulator
seconds = ranks.world().gather([simulator.simulate_s, simulator.parallel.waiting_s])
if ranks.world().is_first:
    print(seconds)
"""


def fabric(topology, **settings):
    return nm.Machine(topology=topology, settings=settings).topology


@pytest.mark.parametrize(
    ("topology", "ranks", "cut"),
    [
        ("torus:256x256", 1024, 1024 * 4 * 8),  # Squares of side 8.
        ("torus:256x4", 4, 4 * 2 * 4),
        ("grid:16x16x16", 8, 3 * 2 * 16 * 16),
        ("hypercube:6", 4, 2 * 64),
        ("ring:10", 3, 6),
        (SHUFFLED_RING, 4, 8),
    ],
)
def test_shares_are_compact(topology, ranks, cut):
    assert cut_links(fabric(topology), partition(fabric(topology), ranks)) == cut


@pytest.mark.parametrize("directions", ["both", "one-way"])
@pytest.mark.parametrize("topology", ["torus:30x7", "torus:2x9x5", "hypercube:5", SHUFFLED_RING])
@pytest.mark.parametrize("ranks", [1, 2, 3, 7, 12, 64, 300])
def test_shares_are_even_and_their_cut_is_counted_right(topology, directions, ranks):
    topology = fabric(topology, **{"link.directions": directions})
    owners = partition(topology, ranks)
    even = topology.count / ranks
    assert len(owners) == topology.count
    assert owners.max() < ranks
    assert np.bincount(owners).max() <= max(1.1 * even, np.ceil(even))
    links = enumerate(topology.neighbours(np.arange(topology.count)))
    cut = sum(owners[node] != owners[other] for node, row in links for other in row if other >= 0)
    assert cut_links(topology, owners) == cut


def test_work_is_divided_evenly_even_if_most_nodes_have_none():
    assert by_work(np.array([6, 2, 2, 2, 0, 0, 0]), 2).tolist() == [0, 1, 1, 1, 1, 1, 1]
    assert by_work(np.zeros(3, np.int64), 2).tolist() == [0, 0, 0]


def test_a_rank_is_given_only_its_own_nodes_blocks():
    machine = nm.Machine(topology="ring:4")
    builder = nm.Builder(machine.settings)
    shared, own = np.ones(3, np.float32), [np.full(2, node, np.float32) for node in range(4)]
    code = builder.code(range(4))
    code.copy(code.tensor(3), code.constant(shared))
    code.copy(code.tensor(2), code.shares(own))
    image = Assignment(builder.image(), machine.topology, [2]).image_for(np.array([1, 2, 3]))
    (section,) = image.sections
    assert section.nodes == (1, 3)
    blocks = [[block.tolist() for block in each.data] for each in section.segments if each.data]
    assert sorted(blocks) == [[[1, 1], [3, 3]], [[1, 1, 1]]]


@pytest.mark.parametrize(
    ("ranks", "count"),
    [
        (4, 3),
        pytest.param(2, 16, marks=pytest.mark.slow),
        pytest.param(3, 3, marks=pytest.mark.slow),
    ],
)
def test_every_way_of_sharing_gives_the_result_of_a_lone_process(ranks, count):
    tests = Path(__file__).parents[1]
    finished = run_python("-m", sharing.__name__, count, ranks=ranks, cwd=tests, timeout=600)
    assert finished.returncode == 0, finished.stderr
    ways = {"products": "dataflow", "gather_outside": "TrapError", "wait_for_ever": "DeadlockError"}
    expected = {
        name: [digest, ways.get(name.split()[0], "windows")]
        for name, (digest, _) in sharing.outcomes(count).items()
    }
    assert json.loads(finished.stdout) == [expected] * ranks


def test_messages_that_pile_up_in_a_dataflow_send_the_run_to_windows(tmp_path):
    # Only the host's link keeps its 300 MB from reaching the node all at once.
    (tmp_path / "flood.py").write_text(FLOOD)
    options = ("--topology", "grid:1", "--set", "link.packet_bytes=1048576")
    result = run_json("run", "flood.py", *options, ranks=2, cwd=tmp_path)
    assert result["simulator"]["parallel"]["method"] == "windows"
    assert result["nodes"]["peak_memory_bytes"][0] < 2**22


def test_a_dataflow_keeps_long_backlogs_of_several_senders_in_order(tmp_path):
    # If each receive searched them, these would outlast the command's time limit.
    (tmp_path / "backlogs.py").write_text(BACKLOGS)
    options = ("--topology", "ring:6", "--set", "node.memory_kib=65536", "--output", "mix.npz")
    result = run_json("run", "backlogs.py", *options, ranks=2, cwd=tmp_path)
    assert result["simulator"]["parallel"]["method"] == "dataflow"
    # Each turn takes its number less the last turn's result, which gives 1, 1, 2, 2 and so on.
    assert np.load(tmp_path / "mix.npz")["mix"].item() == 25_000


def test_an_abandoned_dataflow_counts_in_the_event_loop():
    finished = run_python("-c", ABANDONED, ranks=2, cwd=Path(__file__).parents[1])
    assert finished.returncode == 0, finished.stderr
    # Loading, the attempt and the windows. One of two ranks waits during loading.
    assert json.loads(finished.stdout) == [pytest.approx([3000, 1500], abs=200)] * 2


def test_an_abandoned_dataflow_can_make_ranks_slower_than_one():
    parallel = Parallel("windows", 16, 1000, 4.5, 2000, 0.5, 3.0, False)
    simulator = after_abandoning(1.5, Simulator("1", 2, 9.0, 2.0, 100.0, parallel))
    assert simulator.simulate_s == 3.5
    assert simulator.parallel == Parallel("windows", 16, 1000, 4.5, 2000, 2.0, 3.0, True)


def test_the_command_counts_windows_and_bytes():
    # Each of 10 steps has a window in which nodes send, and one in which they receive. The first
    # window boots them, and in each step one message crosses each way.
    options = ("--topology", "ring:8", "--set", "host.preloaded=true", "--param", "steps=10")
    parallel = run_json("run", "ring", *options, ranks=2)["simulator"]["parallel"]
    assert (parallel["cut_links"], parallel["windows"]) == (4, 21)
    assert parallel["events_per_window"] == 2 * 80 / 21
    assert 20 * 256 < parallel["exchanged_bytes"] < 20 * 256 * 2.5
    assert "The ranks ran 21 windows" in run_command("run", "ring", *options, ranks=2).stdout


@pytest.mark.parametrize("slower", [False, True])
def test_the_summary_says_when_ranks_were_slower(slower):
    parallel = Parallel("windows", 16, 1000, 4.5, 2000, 0.5, 1.0, slower)
    text = " ".join(describe_ranks(after(2.0, Simulator("1", 2, 9.0, 2.0, 100.0, parallel))))
    assert text == (
        "The ranks ran 1,000 windows of 4.5 events each, exchanged 2 kB across 16 cut links, and "
        "waited 37.5% of the event loop's 4 s. One rank would take an estimated 3 s"
        + (", so MPI made this run slower." if slower else ".")
    )
