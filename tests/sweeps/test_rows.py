"""What a sweep varies, what its rows hold, and what it refuses."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest

import neuromachine as nm
from neuromachine.cli.status import exit_status

SMALL = {"layers": [8, 4], "samples": 2}


def test_each_row_is_the_run_of_its_point():
    vary = {"topology": "ring:2,grid:2x2", "layers": "[8,4],[8,6,4]", "mapping": ["data", "tensor"]}
    options = {"settings": {"link.latency_ns": 7}, "params": {"samples": 3}, "seed": 5}
    found = nm.sweep("mlp", vary, "rows.csv", jobs=1, **options)
    with open("rows.csv", newline="") as file:
        written = list(csv.DictReader(file))
    assert [(row["topology"], row["layers"], row["mapping"]) for row in written][1:3] == [
        ("ring:2", "[8,4]", "tensor"),
        ("ring:2", "[8,6,4]", "data"),
    ]
    assert len(written) == 8
    for row, text in zip(found.rows, written, strict=True):
        settings = {key: text[key] for key in text if "." in key and not key.startswith("result")}
        machine = nm.Machine("t800", text["topology"], settings)  # No setting of its own remains.
        params = {"layers": text["layers"], "samples": text["samples"]}
        result = machine.run("mlp", params=params, mapping=text["mapping"], seed=text["seed"])
        assert (
            machine.settings
            == nm.Machine("reference", row["topology"], {"link.latency_ns": 7}).settings
        )
        assert row["time_ps"] == int(text["time_ps"]) == result.time_ps
        assert row["energy_j"] == float(text["energy_j"]) == result.energy.total_j
        assert (row["price"], row["macs"]) == (result.price.total, result.throughput.macs)
        assert row["payload_bytes"] == result.traffic.payload_bytes
        assert row["result.mapping.width"] == result.result["mapping"]["width"]


def test_machines_seeds_faults_and_lists_vary():
    Path("edges.csv").write_text("source,target\n0,1\n1,2\n2,0\n")
    vary = {
        "machine": "reference,noc",
        "seed": np.arange(2),
        "topology": "edges.csv,[edges:0-1,1-2,0-2]",
        "faults": "[],[link:0-2,link:1-2]",
        "link.overrides": "[{source=0,target=1,latency_ns=3}]",
    }
    found = nm.sweep("noted.py", vary, jobs=1, settings={"link.switching": "cut-through"})
    last = found.rows[-1]
    assert [last[key] for key in vary] == [
        *("noc", 1, "edges:0-1,1-2,0-2", "[link:0-2,link:1-2]"),
        "[{source=0,target=1,latency_ns=3.0}]",
    ]
    assert (last["price"], last["node.clock_mhz"]) == (None, 1000)
    assert (found.rows[0]["topology"], found.rows[0]["status"]) == ("edges.csv", "ok")
    assert found.objectives == {"solve_ps": "min", "nodes": "min"}


def test_a_parameter_keeps_clear_of_other_columns():
    def main(node, *, seed=0, price=1):
        yield node.post(node.id, [0] * (seed + price))
        yield node.receive(node.id)

    (row,) = nm.sweep(main, {"param.seed": [3], "seed": [4], "price": [5]}).rows
    assert (row["param.seed"], row["seed"], row["param.price"]) == (3, 4, 5)
    assert row["price"] == 4480


def test_values_that_json_cannot_tell_apart_are_points_of_their_own():
    def main(node, *, limit=None):
        yield node.post(node.id, [0])

    rows = nm.sweep(main, {"limit": [None, np.inf, -np.inf, {1: 2}]}, "rows.csv", jobs=1).rows
    assert [row["limit"] for row in rows] == [None, "inf", "-inf", "{1=2}"]


def test_points_that_fail_stay_with_their_reasons():
    def main(node, *, size=1):
        yield node.send(node.next, np.zeros(size, np.int8))
        yield node.receive(node.previous)
        assert size != 2

    vary = {"host.node": [0, 9], "link.channels": "buffered,rendezvous", "size": [1, 2, 900, 5000]}
    limits = {"settings": {"node.memory_kib": 4}, "max_time": "1us"}
    rows = nm.sweep(main, vary, "rows.csv", jobs=1, topology="ring:2", **limits).rows
    statuses = ["ok", "failed", "time limit", "trap", "deadlock"]
    assert [row["status"] for row in rows[:5]] == statuses
    assert all(row["reason"] and row["time_ps"] is None and not row["pareto"] for row in rows[1:])
    assert {(row["status"], row["reason"], row["node.memory_kib"]) for row in rows[8:]} == {
        ("infeasible", "host.node is 9, but ring:2 has nodes 0 to 1", 4)
    }
    assert len(Path("rows.csv").read_text().splitlines()) == 17


def test_only_fixed_point_takes_the_calibration():
    x = np.random.default_rng(0).normal(size=(20, 8)).astype(np.float32)
    labels = nm.Machine().run("mlp", x, SMALL).outputs["y"].argmax(axis=1)
    options = {"inputs": x, "calibrate": x / 50, "labels": labels, "params": SMALL, "jobs": 1}
    vary = {"coprocessor.format": "float32,int8"}
    found = nm.sweep("mlp", vary, pareto="result.accuracy", **options)
    exact, coarse = found.rows
    assert exact["result.accuracy"] == 1 > coarse["result.accuracy"]
    assert coarse["result.fixed_point.calibrated_on"] == "calibration"
    assert found.front == [exact]


def test_users_text_stays_text():
    words = ["=1+1", "@x", "-a", "'b", "a\nb", " c ", '<script>,"é"']
    arguments = ("noted.py", {"word": words}, "rows.csv")
    first = nm.sweep(*arguments, html="page.html", jobs=1)
    with open("rows.csv", encoding="utf-8", newline="") as file:
        cells = [row["word"] for row in csv.DictReader(file)]
    assert cells == ["'=1+1", "'@x", "'-a", "''b", "a\\nb", *words[-2:]]
    page = Path("page.html").read_text("utf-8")
    assert "<script>" not in page
    assert "&lt;script&gt;" in page
    assert nm.sweep(*arguments, resume=True).rows == first.rows


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--vary coprocessor.lane=1,2", "unknown setting 'coprocessor.lane'"),
        ("--vary sise=1,2", "unknown key to vary 'sise'; choose from: size, word, machine"),
        ("--vary size=1,two", "size must be a whole number, not 'two'"),
        ("--vary coprocessor.lanes=1,0", "coprocessor.lanes must be a whole number from 1"),
        ("--vary topology=ring:2,torus4", "unknown topology 'torus4'"),
        ("--vary topology=ring:2,none.csv", "cannot read none.csv"),
        ("--vary mapping=auto,tensr", "unknown mapping 'tensr'"),
        ("--vary machine=noc,t9000", "unknown machine 't9000'"),
        ("--vary seed=0,-1", "seed must be"),
        ("--vary faults=[],[lnk:0-1]", "unknown fault 'lnk:0-1'"),
        ("--vary faults=[],[weights:a=none.npy]", "cannot read none.npy"),
        ("--vary size=1,,2", "has an empty value"),
        ("--vary size=[1,2", "do not pair up"),
        ("--vary size", "write KEY=A,B,C"),
        ("--vary link.latency_ns=5,5.0", "--vary link.latency_ns has 5.0 twice"),
        ("--vary size=1 --vary size=2", "size is given twice"),
        ("--vary size=1 --vary param.size=2", "--vary has param.size twice"),
        ("--vary size=1 --set link.latncy_ns=1", "unknown setting"),
        ("--vary size=1 --param wrd=1", "unknown parameter"),
        ("--vary size=1 --fault nod:1", "unknown fault"),
        ("--vary size=1 --input none.npy", "cannot read none.npy"),
        ("--vary size=1 --max-time 5", "--max-time must be a time"),
        ("--vary size=1 --timing-only --check", "computes no values for --check"),
        ("--vary size=1 --jobs 0", "--jobs must be a whole number from 1"),
        ("--vary size=1 --pareto solve", "unknown objective 'solve'; choose from: nodes"),
        ("--vary size=1 --pareto best:price", "min:COLUMN or max:COLUMN"),
        ("--vary size=1 --pareto price --machine noc", "no cost.* setting gives it"),
        ("--vary size=1 --html rows.csv", "uses that file for something else"),
        ("--vary size=1 --html noted.py", "uses that file for something else"),
        ("--vary size=1 --json rows.csv", "uses that file for something else"),
        ("--vary size=1 --html none/page.html", "cannot write none/page.html"),
    ],
)
def test_bad_input_is_refused_before_any_work(arguments, message, capsys):
    assert exit_status(["sweep", "noted.py", "--csv", "rows.csv", *arguments.split()]) == 2
    assert message in capsys.readouterr().err
    assert [path.name for path in Path().iterdir()] == ["noted.py"]


def test_an_endless_grid_and_a_damaged_model_are_refused():
    with pytest.raises(nm.InputError, match="may have 50,000 points"):
        nm.sweep("noted.py", {"size": range(10**15)})
    Path("bad.onnx").write_text("no model")
    with pytest.raises(nm.InputError, match="as an ONNX model"):
        nm.sweep("bad.onnx", {"seed": [0]})


def test_the_command_prints_the_points_and_the_front(capsys):
    vary = ["--vary", "link.bandwidth_mb_s=100,1000", "--vary", "host.node=0,1,99"]
    assert exit_status(["sweep", "noted.py", *vary, "--jobs", "1", "--json", "out.json"]) == 0
    text = capsys.readouterr().out
    assert text.startswith("noted.py: 6 points, of which 4 ran to the end")
    assert "Pareto front (least solve_ps, least price): 4 points." in text
    assert "host.node=99, and 1 more: host.node is" in text
    rows = json.loads(Path("out.json").read_text())["rows"]
    assert [row["price"] for row in rows] == [4192, 4192, None, 4480, 4480, None]


def test_the_command_fails_if_no_point_runs(capsys):
    assert exit_status(["sweep", "noted.py", "--vary", "host.node=99", "--html", "page.html"]) == 1
    assert "no point ran" in capsys.readouterr().err
    assert "has nodes 0 to 15" in Path("page.html").read_text("utf-8")


def test_the_json_does_not_replace_the_edge_list_of_a_machine_file():
    Path("edges.csv").write_text("0,1\n")
    Path("pair.toml").write_text('topology = "edges.csv"\n')
    command = ["sweep", "ring", "--vary", "steps=1", "--machine", "pair.toml", "--json"]
    assert exit_status([*command, "edges.csv"]) == 2
    assert exit_status([*command, "rows.json"]) == 0
    assert Path("edges.csv").read_text() == "0,1\n"
    assert '"rows"' in Path("rows.json").read_text()


def test_a_reason_of_several_lines_reads_as_one():
    (row,) = nm.sweep("mlp", {"node.memory_kib": [1]}, params={"layers": [64, 64]}).rows
    assert "It would fit with: --" in row["reason"]


def test_inputs_are_read_once_and_no_point_sees_what_another_wrote_to_them(monkeypatch):
    seen, read, load = [], [], np.load

    def build(job):
        seen.append((job.inputs["x"].tolist(), job.inputs["t"].tolist(), job.titles["t"]))
        job.inputs["x"][:] = 0
        return nm.Machine.of(job.settings).compile("ring")

    np.save("x.npy", [1, 2])
    Path("t.csv").write_text("a,b\n3,4\n")
    monkeypatch.setattr(np, "load", lambda file, **how: read.append(file.name) or load(file, **how))
    for x in ("x.npy", np.array([1, 2])):
        nm.sweep(build, {"seed": [0, 1]}, inputs={"x": x, "t": "t.csv"}, jobs=1)
    assert seen == [([1, 2], [[3, 4]], ["a", "b"])] * 4
    assert read == ["x.npy"]
