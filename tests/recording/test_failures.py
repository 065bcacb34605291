"""The timeline of a run that fails."""

import pytest
from support.commands import run_command
from support.traces import Timeline

import neuromachine as nm

SMALL_MLP = {"params": {"layers": [40, 24, 10], "samples": 6}, "mapping": "tensor"}
DEADLOCK = """
.tensor mine: float32[2, 3]
round:  post mine, next
        receive mine, previous
        loop r0, id, round
"""


def spans(timeline, track):
    return [(each.name, each.start_ns, each.end_ns) for each in timeline.on(track)]


@pytest.mark.parametrize(
    ("channels", "sender"),
    [
        ("buffered", [("send", 0, 200), ("receive", 200, 400), ("wait", 400, 900)]),
        ("rendezvous", [("send", 0, 200), ("wait", 200, 900)]),
    ],
)
def test_nodes_in_a_deadlock_wait_to_the_end(channels, sender, tmp_path):
    def program(node):
        if node.id == 0:
            yield node.send(1, bytes(96), tag=1)
        else:
            yield node.sleep(700)
        yield node.receive(1 - node.id)

    machine = nm.Machine(topology="grid:2", settings={"link.channels": channels})
    with pytest.raises(nm.DeadlockError):
        machine.run(program, trace=tmp_path / "trace", messages_csv=tmp_path / "rows.csv")
    timeline = Timeline(tmp_path / "trace")
    assert spans(timeline, "node 0") == sender
    assert spans(timeline, "link 0 → 1") == [("packets", 200, 300)]
    assert spans(timeline, "node 1") == [("sleep", 0, 700), ("receive", 700, 900)]
    assert not timeline.arrows
    assert b"failed: deadlock: 2 nodes cannot go on" in (tmp_path / "trace").read_bytes()
    assert not (tmp_path / "rows.csv").exists()


def test_an_exception_ends_the_timeline(tmp_path):
    def program(node):
        yield node.sleep(50 if node.id else 1000)
        raise ValueError

    with pytest.raises(nm.ProgramError):
        nm.Machine(topology="grid:2").run(program, trace=tmp_path / "trace")
    timeline = Timeline(tmp_path / "trace")
    assert spans(timeline, "node 0") == spans(timeline, "node 1") == [("sleep", 0, 50)]


@pytest.mark.parametrize("switching", ["store-and-forward", "wormhole"])
@pytest.mark.parametrize("share", [0.1, 0.8, 0.9, 0.99])
def test_a_time_limit_gives_the_start_of_the_whole_timeline(switching, share, tmp_path):
    machine = nm.Machine(topology="ring:3", settings={"link.switching": switching})
    limit = f"{int(machine.run('mlp', **SMALL_MLP).time_ps * share)}ps"
    machine.run("mlp", **SMALL_MLP, trace=tmp_path / "window", trace_window=f":{limit}")
    with pytest.raises(nm.TimeLimitError):
        machine.run("mlp", **SMALL_MLP, trace=tmp_path / "cut", max_time=limit)
    expected = Timeline(tmp_path / "window").sums()
    del expected["critical path", "path"]
    assert Timeline(tmp_path / "cut").sums() == expected != {}


def test_a_fatal_fault_ends_the_timeline(tmp_path):
    machine = nm.Machine(topology="grid:2", faults=["link:0-1@1us"])
    with pytest.raises(nm.FaultError):
        machine.replay([(0, 0, 1, 96), (2000, 0, 1, 96)], trace=tmp_path / "trace")
    assert spans(Timeline(tmp_path / "trace"), "link 0 → 1") == [("packets", 0, 100)]


def test_ranks_change_no_byte_of_a_deadlock(tmp_path):
    (tmp_path / "a.asm").write_text(DEADLOCK)
    for ranks in (None, 2):
        options = ("--topology", "ring:4", "--trace", tmp_path / f"{ranks}")
        finished = run_command("run", tmp_path / "a.asm", *options, ranks=ranks)
        assert (finished.returncode, finished.stderr[:15]) == (1, "error: deadlock")
    assert (tmp_path / "None").read_bytes() == (tmp_path / "2").read_bytes()
    assert Timeline(tmp_path / "2").on("node 3")[-1].name == "receive"
