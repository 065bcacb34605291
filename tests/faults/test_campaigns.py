"""Campaigns, against the same faults in NumPy and against single runs."""

import csv
import json
import re
from functools import cache
from itertools import combinations
from pathlib import Path

import numpy as np
import onnx
import pytest
from support.commands import run_json
from support.faulty_networks import MODEL, SAMPLES, by_hand

import neuromachine as nm
from neuromachine.api.campaigns.intervals import interval
from neuromachine.cli.status import exit_status

IRIS = Path(__file__).parents[3] / "shared" / "models" / "iris_mlp.onnx"
LABELS = by_hand().argmax(axis=1)
NEURONS = [(layer, n) for layer, count in ((1, 5), (2, 12), (3, 4)) for n in range(count)]
SQUARE = {"topology": "torus:2x2", "settings": {"coprocessor.lanes": 2}}


def campaign(faults=(), program=MODEL, **options):
    options = {"mapping": "tensor", "rank": "none", "jobs": 1} | options
    return nm.Machine(**SQUARE, faults=faults).faults(program, SAMPLES, LABELS, **options)


def run(*faults):
    return nm.Machine(**SQUARE, faults=faults).run(compiled(), SAMPLES, labels=LABELS)


@cache
def compiled():
    return nm.Machine(**SQUARE).compile(MODEL, SAMPLES, mapping="tensor")


def accuracy_by_hand(**faults):
    return np.mean(by_hand(**faults).argmax(axis=1) == LABELS)


def with_stuck(neurons, value):
    return accuracy_by_hand(outputs=[(*neuron, value) for neuron in neurons])


@pytest.fixture
def arguments(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    hostile = onnx.ModelProto.FromString(MODEL.SerializeToString())
    hostile.graph.node[0].name = "=<script>conv"
    onnx.save(hostile, "model.onnx")
    np.save("x.npy", SAMPLES)
    np.savetxt("y.csv", LABELS, "%d")
    return ["faults", "model.onnx", "--input", "x.npy", "--labels", "y.csv", "--topology", "ring:3"]


def test_neurons_are_ranked_as_numpy_ranks_them():
    found = campaign(counts=1, rank=["neurons"], stuck_at=0.5)
    lost = {"neuron:{}:{}=0.5".format(*each): 1 - with_stuck([each], 0.5) for each in NEURONS}
    assert len(set(lost.values())) > 5
    assert [loss.fault for loss in found.neurons] == sorted(lost, key=lambda spec: -lost[spec])
    assert {loss.fault: loss.accuracy_lost for loss in found.neurons} == pytest.approx(lost)
    assert found.curve[1].accuracy == pytest.approx(1 - np.mean(list(lost.values())))
    assert (found.runs, found.curve[1].exact) == (1 + len(NEURONS), True)


def test_the_exact_mean_lies_in_the_sampled_interval():
    every = [with_stuck(pair, 0.5) for pair in combinations(NEURONS, 2)]
    healthy, sampled = campaign(counts="2", stuck_at=0.5).curve
    assert (healthy.accuracy, sampled.trials, sampled.exact) == (1, 40, False)
    assert sampled.low < np.mean(every) < sampled.high < sampled.low + 0.25
    assert campaign(counts="2", stuck_at=0.5, trials=5, seed=1).curve[1] != sampled


@pytest.mark.slow
def test_an_exhaustive_campaign_tries_every_set():
    found = campaign(exhaustive=True, stuck_at=0.5)
    assert [point.faults for point in found.curve] == [0, 1, 2]
    for point in found.curve:
        every = [with_stuck(each, 0.5) for each in combinations(NEURONS, point.faults)]
        assert (point.trials, point.worst) == (len(every), min(every))
        assert point.low == point.accuracy == point.high == pytest.approx(np.mean(every))


def test_all_inputs_can_be_stuck_at_once():
    shapes = {1: (5, 18), 2: (12, 45), 3: (4, 12)}
    inputs = [(layer, *at, 1) for layer, shape in shapes.items() for at in np.ndindex(shape)]
    found = campaign(kind="input", counts=len(inputs), stuck_at=1)
    assert (found.sites, found.curve[1].trials) == (len(inputs), 1)
    assert found.curve[1].accuracy == accuracy_by_hand(inputs=inputs)


def test_nodes_lanes_and_links_lose_what_single_runs_lose():
    base = "drift:0:0.01"
    found = campaign([base], kind="lane", counts=1, rank="nodes,links")
    healthy = run(base)
    assert found.curve[0].accuracy == healthy.result["accuracy"] < 1
    lanes = [run(base, f"lane:{n // 2}:{n % 2}").result["accuracy"] for n in range(8)]
    assert found.curve[1].accuracy == pytest.approx(np.mean(lanes))
    nodes = {f"node:{n}:silent": run(base, f"node:{n}:silent").result["accuracy"] for n in range(4)}
    assert [(n.fault, n.accuracy) for n in found.nodes] == sorted(nodes.items(), key=lambda n: n[1])
    specs = ["link:0-1", "link:0-2", "link:1-3", "link:2-3"]
    lost = {spec: run(base, spec).time_ps - healthy.time_ps for spec in specs}
    ranked = [(link.fault, link.time_lost_ps) for link in found.links]
    assert ranked == sorted(lost.items(), key=lambda each: -each[1])
    assert ranked[0][1] > 0


def test_a_link_that_the_machine_needs_comes_first():
    machine = nm.Machine(topology="edges:0-1,1-2,2-0,2-3")
    found = machine.faults(MODEL, SAMPLES, LABELS, counts=0, rank="links", mapping="data", jobs=1)
    assert [link.fault for link in found.links if link.failed] == ["link:2-3"]
    assert re.search(r"In solving\nlink:2-3 +fails +fails", found.summary())


def test_a_run_that_does_not_finish_has_no_right_answers():
    def counting(job):
        builder = nm.Builder(job.settings)
        code = builder.code(0)
        with code.repeat(code.load(code.constant(np.int64([1]))[0])):
            pass
        builder.input("x", (1,))
        builder.output("classes", (1,), "int8")
        return builder.image()

    options = {"kind": "bit", "counts": 1, "exhaustive": True, "jobs": 1}
    found = nm.Machine(topology="grid:1").faults(counting, [0], [0], **options)
    point = found.curve[1]
    assert 50 < point.failed < point.trials == 64
    assert (point.accuracy, point.worst) == (1 - point.failed / 64, 0)
    assert f"{point.failed} trials did not finish" in found.summary()


def test_a_stored_image_has_lanes_but_no_neurons(tmp_path):
    nm.Machine(**SQUARE).compile(MODEL, SAMPLES, mapping="tensor", output=tmp_path / "m.nmx")
    stored = {"program": tmp_path / "m.nmx", "mapping": "auto"}
    assert campaign(**stored, counts=1).curve == campaign(kind="lane", counts=1).curve
    with pytest.raises(nm.InputError, match="this program takes --kind lane, node or bit"):
        campaign(**stored, kind="neuron")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kind": "input", "counts": 3, "exhaustive": True}, "takes 51,714,677 runs"),
        ({"kind": "bit", "counts": 900, "exhaustive": True}, "e+"),
        ({"kind": "bit", "counts": 60_000, "trials": 999}, "59,940,000 faults in all"),
        ({"counts": "1,22"}, "--counts has 22, but there are 21 neurons"),
        ({"counts": [1.5]}, "--counts must be"),
        ({"kind": "link"}, "--kind must be one of bit, input, lane, neuron, node, not"),
        ({"kind": "lane", "stuck_at": 1, "rank": "nodes"}, "--stuck-at is for neurons and inputs"),
        ({"rank": "lanes"}, "--rank must be"),
        ({"trials": 0}, "--trials must be a whole number from 1"),
        ({"faults": ["neuron:9:0"]}, "unknown layer '9'"),
    ],
)
def test_a_bad_campaign_is_refused_before_any_run(options, message):
    def progress(*counts):
        pytest.fail("a run was made")

    with pytest.raises(nm.InputError, match=re.escape(message)):
        campaign(program=compiled(), mapping="auto", progress=progress, **options)


def test_the_command_writes_one_campaign_in_every_form(arguments, capsys):
    files = ["--json", "c.json", "--csv", "c.csv", "--html", "c.html"]
    assert exit_status([*arguments, "--counts", "2", "--trials", "3", "--jobs", "1", *files]) == 0
    found = json.loads(Path("c.json").read_text())
    rows = list(csv.DictReader(Path("c.csv").read_text().splitlines()))
    for name, count in {"curve": 2, "neurons": 21, "nodes": 3}.items():
        written = [float(row["accuracy"]) for row in rows if row["table"] == name]
        assert written == [row["accuracy"] for row in found[name]]
        assert len(written) == count
    page, text = Path("c.html").read_text(), capsys.readouterr().out
    for shown in (page, text):
        assert f"{found['curve'][1]['low']:.1%} to {found['curve'][1]['high']:.1%}" in shown
        assert found["neurons"][0]["fault"] in shown
    assert "&lt;script&gt;conv" in page
    assert "<script" not in page
    assert exit_status(["report", "c.json"]) == 2
    assert "holds no single run" in capsys.readouterr().err


@pytest.mark.parametrize(
    "files",
    [
        ["--csv", "y.csv"],
        ["--csv", "out", "--html", "out"],
        ["--topology", "edges.csv", "--csv", "edges.csv"],
        ["--fault", "weights:3=w.csv", "--json", "w.csv"],
    ],
)
def test_no_output_replaces_another_file_of_the_campaign(arguments, files, capsys):
    Path("edges.csv").write_text("source,target\n0,1\n")
    assert exit_status([*arguments, *files]) == 2
    assert "uses that file for something else" in capsys.readouterr().err


@pytest.mark.slow
def test_ranks_and_processes_find_the_same(arguments):
    arguments += ["--trials", 5, "--fault", "drift:0:0.001"]
    alone = run_json(*arguments, "--jobs", 1) | {"simulator": 0}
    assert run_json(*arguments, "--jobs", 2) | {"simulator": 0} == alone
    assert run_json(*arguments, ranks=3) | {"simulator": 0} == alone


@pytest.mark.parametrize(("right", "low", "high"), [(20, 0.832, 1), (15, 0.509, 0.913)])
def test_of_zeros_and_ones_the_interval_is_clopper_and_pearsons(right, low, high):
    assert interval([1] * right + [0] * (20 - right)) == pytest.approx((low, high), abs=0.01)


@pytest.mark.slow
@pytest.mark.skipif(not IRIS.exists(), reason="the models are absent")
def test_intervals_cover_the_true_mean_of_a_real_network():
    from sklearn.datasets import load_iris

    x, labels = load_iris(return_X_y=True)
    weights = {w.name: onnx.numpy_helper.to_array(w) for w in onnx.load(IRIS).graph.initializer}

    def accuracy(dead):
        y, alive = x, np.split(~np.isin(np.arange(51), dead), [24, 48])
        for n in (1, 2, 3):
            y = y @ weights[f"layer{n}.weight"].T + weights[f"layer{n}.bias"]
            y = (np.maximum(y, 0) if n < 3 else y) * alive[n - 1]
        return np.mean(y.argmax(axis=1) == labels)

    pairs = [accuracy(pair) for pair in combinations(range(51), 2)]
    drawn = np.random.default_rng(0).choice(pairs, (200, 40))
    assert np.mean([low <= np.mean(pairs) <= high for low, high in map(interval, drawn)]) >= 0.95
    found = nm.Machine().faults(IRIS, x, labels, counts=1, rank="neurons", jobs=1)
    singles = sorted(accuracy([neuron]) for neuron in range(51))
    assert [loss.accuracy for loss in found.neurons] == singles
