"""The timeline for Perfetto."""

import json
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from support import recordings
from support.commands import run_command, run_json, run_python
from support.small_models import LABELS, SAMPLES, classifier
from support.traces import Timeline, link_sums, node_sums, query

import neuromachine as nm

TESTS = Path(__file__).parents[1]
SMALL_MLP = {"params": {"layers": [40, 24, 10], "samples": 6}, "mapping": "tensor"}
UNEVEN = {"node.clock_mhz": 33.3, "coprocessor.clock_mhz": 777, "link.bandwidth_mb_s": 333.3}


def pair(node):
    if node.id == 0:
        yield node.coprocessor.dot(np.ones(6, np.float32), np.ones(6, np.float32))
        yield node.send(1, bytes(300))
    else:
        yield node.work(3)
        yield node.receive(0)
        yield node.sleep(40)


def spans(timeline, track):
    return [(each.name, each.start_ns, each.end_ns) for each in timeline.on(track)]


def test_the_slices_and_the_arrow_of_one_message(tmp_path):
    nm.Machine(topology="grid:2").run(pair, trace=tmp_path / "trace")
    timeline = Timeline(tmp_path / "trace")
    assert spans(timeline, "node 0") == [("contract.set", 0, 100), ("send", 100, 300)]
    assert spans(timeline, "link 0 → 1") == [("packets", 300, 608)]
    assert spans(timeline, "node 1") == [
        ("control", 0, 30),
        ("receive", 30, 230),
        ("wait", 230, 708),
        ("sleep", 708, 748),
    ]
    assert spans(timeline, "critical path") == [
        ("compute", 0, 100),
        ("control", 100, 300),
        ("wire", 300, 608),
        ("latency", 608, 708),
        ("sleep", 708, 748),
    ]
    assert timeline.arrows == [
        (
            ("node 0", "message", "sent", 300, 300, {"target": 1, "number": 0, "bytes": 300}),
            ("node 1", "message", "received", 708, 708, {"source": 0, "number": 0}),
        )
    ]


def test_a_window_cuts_slices_and_leaves_the_path_whole(tmp_path):
    machine = nm.Machine(topology="grid:2")
    result = machine.run(pair, trace=tmp_path / "trace", trace_window="0.2us:400ns")
    timeline = Timeline(tmp_path / "trace")
    assert spans(timeline, "node 0") == [("send", 200, 300)]
    assert spans(timeline, "node 1") == [("receive", 200, 230), ("wait", 230, 400)]
    assert spans(timeline, "link 0 → 1") == [("packets", 300, 400)]
    assert not timeline.arrows
    assert result.critical_path.length_ps == 748_000


def test_two_windows_make_up_the_whole(tmp_path):
    machine, sums = nm.Machine(topology="ring:3", settings=UNEVEN), []
    for window in (None, ":20000.001ns", "20000.001ns:"):
        machine.run("mlp", **SMALL_MLP, trace=tmp_path / "trace", trace_window=window)
        sums.append(Timeline(tmp_path / "trace").sums())
    assert all(sums)
    assert sums[0] == sums[1] + sums[2]


def check_scenario(seed, folder):
    result = recordings.record(seed, folder)
    timeline, link = Timeline(folder / "trace"), result.machine.link
    sums = timeline.sums()
    assert {key: sums[key] for key in sums if "node" in key[0]} == node_sums(result)
    on_links = {key: sums[key] for key in sums if key[1] == "link"}
    assert on_links.keys() == link_sums(result).keys()
    # Otherwise a packet can hold a link for longer than its bytes take.
    if link.is_plain or (link.switching != "cut-through" and link.acknowledge == "none"):
        assert on_links == link_sums(result)
    for track in {each.track for each in timeline.slices}:
        assert all(a.end_ns <= b.start_ns for a, b in pairwise(timeline.on(track)))
    assert sums["critical path", "path"] == result.critical_path.length_ps == result.time_ps
    if link.is_plain:
        assert not any(each.stall_ps for each in result.critical_path.links)
    assert len(timeline.arrows) == sum(each.name == "sent" for each in timeline.slices)
    assert len(timeline.arrows) >= result.traffic.messages
    assert all(sent.end_ns <= received.start_ns for sent, received in timeline.arrows)


@pytest.mark.parametrize(
    "seeds", [range(40), pytest.param(range(40, 240), marks=pytest.mark.slow)], ids=len
)
def test_the_slices_add_up_to_the_result(seeds, tmp_path):
    for seed in seeds:
        check_scenario(seed, tmp_path)


@pytest.mark.parametrize("fault", ["link:0-1", "link:0-1@3us", "node:4", "link:all:errors=0.2"])
@pytest.mark.parametrize(
    "settings",
    [{}, {"link.switching": "wormhole"}, {"link.acknowledge": "overlapped", "link.ports": "one"}],
    ids=len,
)
def test_runs_with_faults_are_traced(fault, settings, tmp_path):
    machine = nm.Machine(topology="torus:2x3", settings=settings, faults=[fault])
    program = machine.run("mlp", **SMALL_MLP, trace=tmp_path / "program")
    traffic = machine.traffic(load=0.4, bytes=600, messages=5, trace=tmp_path / "traffic")
    for name, result in (("program", program), ("traffic", traffic)):
        timeline = Timeline(tmp_path / name)
        assert node_sums(result).items() <= timeline.sums().items()
        assert timeline.sums()["critical path", "path"] == result.time_ps
        assert len(timeline.arrows) >= result.traffic.messages


def test_slices_are_named_by_layer_and_instruction(tmp_path):
    result = nm.Machine(topology="ring:3").run("mlp", **SMALL_MLP, trace=tmp_path / "trace")
    slices = Timeline(tmp_path / "trace").slices
    names = {each.name for each in slices}
    assert {"(loading): packets", "(host): packets", "relu1: activate.relu"} <= names
    for layer in result.layers:
        own = [s for s in slices if s.category == "compute" and s.name.startswith(layer.name + ":")]
        assert sum(each.arguments["ps"] for each in own) == layer.compute_ps


def test_recording_changes_no_result(tmp_path):
    def run(**options):
        result = nm.Machine(topology="ring:3").run("mlp", **SMALL_MLP, **options)
        return json.loads(nm.to_json(result)) | {"simulator": None, "critical_path": None}

    assert run() == run(trace=tmp_path / "trace", messages_csv=tmp_path / "messages.csv")


def test_waking_through_simpy_changes_no_byte(tmp_path):
    for seed in (1, 2, 3, 5, 6, 7, 10, 11):
        assert recordings.digest(seed, tmp_path, False) == recordings.digest(seed, tmp_path)


@pytest.mark.parametrize(("ranks", "count"), [(3, 5), pytest.param(2, 60, marks=pytest.mark.slow)])
def test_ranks_change_no_byte(ranks, count, tmp_path):
    finished = run_python("-m", recordings.__name__, count, tmp_path, ranks=ranks, cwd=TESTS)
    assert finished.returncode == 0, finished.stderr
    assert json.loads(finished.stdout) == [recordings.digest(n, tmp_path) for n in range(count)]


def test_ranks_that_share_only_the_arithmetic_change_no_byte(tmp_path):
    options = ("--param", "layers=40,24,10", "--topology", "ring:4")
    run_json("run", "mlp", *options, "--trace", tmp_path / "shared", ranks=2)
    nm.Machine(topology="ring:4").run(
        "mlp", params={"layers": "40,24,10"}, trace=tmp_path / "alone"
    )
    assert (tmp_path / "shared").read_bytes() == (tmp_path / "alone").read_bytes()


@pytest.mark.slow
def test_ranks_of_the_command_join_long_tapes(tmp_path):
    def run(name, ranks):
        ring = ("run", "ring", "--topology", "torus:4x4", "--param", "steps=15000")
        files = ("--trace", tmp_path / name, "--messages-csv", tmp_path / f"{name}.csv")
        path = run_json(*ring, *files, ranks=ranks)["critical_path"]
        return path, (tmp_path / name).read_bytes(), (tmp_path / f"{name}.csv").read_bytes()

    alone, shared = run("alone", None), run("shared", 2)
    assert [a == b for a, b in zip(alone, shared, strict=True)] == [True] * 3


@pytest.mark.slow
def test_memory_does_not_grow_with_the_run():
    def peak_mb(messages):
        script = (
            "import neuromachine as nm\n"
            "files = {'trace': '/dev/null', 'messages_csv': '/dev/zero'}\n"
            f"nm.Machine().traffic(messages={messages}, **files)\n"
            "print(nm.Machine().traffic(messages=1).simulator.peak_rss_mb)"
        )
        return float(run_python("-c", script).stdout)

    assert peak_mb(150_000) < peak_mb(5_000) + 5  # The longer trace has 400 MB.


@pytest.mark.slow
@pytest.mark.parametrize("switching", ["store-and-forward", "wormhole"])
def test_perfetto_s_trace_processor_finds_the_result_s_sums(switching, tmp_path):
    settings = UNEVEN | {"link.switching": switching, "link.channels": "rendezvous"}
    machine = nm.Machine(topology="torus:2x3", settings=settings)
    result = machine.run("mlp", **SMALL_MLP, trace=tmp_path / "trace")
    errors, sums, arrows = query(
        tmp_path / "trace",
        "select name from stats where value and severity != 'info'",
        "select track.name, category, sum(extract_arg(arg_set_id, 'debug.ps')) as ps from slice"
        " join track on track.id = track_id where category != 'message' group by 1, 2",
        "select a.name as tail, b.name as head, count(*) as count from flow"
        " join slice a on a.id = slice_out join slice b on b.id = slice_in group by 1, 2",
    )
    assert not errors
    path = {("critical path", "path"): result.time_ps}
    found = {(track, kind): time_ps for track, kind, time_ps in sums if track != "host"}
    assert found == node_sums(result) | link_sums(result) | path
    assert arrows == [("sent", "received", len(Timeline(tmp_path / "trace").arrows))]


@pytest.mark.slow
def test_perfetto_keeps_every_arrow_of_a_burst(tmp_path):
    nm.Machine().replay([(0, 0, n % 16, 8) for n in range(2000)], trace=tmp_path / "trace")
    assert query(
        tmp_path / "trace",
        "select name from stats where value and severity != 'info'",
        "select count(*) as count from flow",
    ) == [[], [(2000,)]]


def test_training_and_patterns_are_traced(tmp_path):
    machine = nm.Machine(topology="ring:2")
    result = machine.train(classifier("n"), SAMPLES, LABELS, epochs=2, trace=tmp_path / "trace")
    assert node_sums(result).items() <= Timeline(tmp_path / "trace").sums().items()
    finished = run_command("traffic", "--messages", 5, "--trace", tmp_path / "trace")
    assert "Critical path" in finished.stdout
    assert len(Timeline(tmp_path / "trace").arrows) == 16 * 5


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"trace_window": "1us:2us"}, "--trace, which is missing"),
        ({"trace": "t", "trace_window": "1us"}, "FROM:TO"),
        ({"trace": "t", "trace_window": "1:2"}, "a time such as 20us"),
        ({"trace": "t", "trace_window": "2us:2us"}, "must end after it begins"),
        ({"trace": "rows.csv"}, "uses that file"),
        ({"messages_csv": "rows.csv"}, "uses that file"),
        ({"trace": "t", "messages_csv": "t"}, "uses that file"),
        ({"trace": "t", "deliveries": "t"}, "uses that file"),
        ({"trace": "nowhere/t"}, "cannot write"),
    ],
)
def test_bad_options_are_refused_before_anything_is_written(
    options, message, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    Path("rows.csv").write_text(rows := "time_ns,source,target,bytes\n0,0,1,8\n")
    with pytest.raises(nm.InputError, match=message):
        nm.Machine().replay("rows.csv", **options)
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {"rows.csv": rows}


def test_a_curve_is_not_recorded():
    with pytest.raises(nm.InputError, match="give one load"):
        nm.Machine().traffic(load=[0.1, 0.2], critical_path=True)


@pytest.mark.parametrize("option", ["--messages-csv", "--html", "--json", "--deliveries"])
def test_the_edges_that_a_machine_file_names_are_not_replaced(option, tmp_path):
    (tmp_path / "mine.toml").write_text('topology = "edges.csv"')
    (tmp_path / "edges.csv").write_text("0,1\n")
    (tmp_path / "rows.csv").write_text("0,0,1,8\n")
    replay = ("traffic", "--replay", tmp_path / "rows.csv", "--machine", tmp_path / "mine.toml")
    assert "uses that file" in run_command(*replay, option, tmp_path / "edges.csv").stderr
    assert (tmp_path / "edges.csv").read_text() == "0,1\n"


def test_a_file_that_a_parameter_names_is_not_replaced(tmp_path):
    def program(node, *, table: Path):
        yield node.work(len(table.read_text()))

    (table := tmp_path / "table.csv").write_text("1,2\n")
    with pytest.raises(nm.InputError, match="uses that file"):
        nm.Machine().run(program, params={"table": str(table)}, messages_csv=table)
