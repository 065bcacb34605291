import json
import shlex
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support.commands import run_python
from support.small_models import SCORES, save_classifier

from neuromachine.cli.status import exit_status

SMALL = "--topology ring:2"


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Runs a command line in this process, checks its status, and returns what it printed."""
    save_classifier(tmp_path)
    monkeypatch.chdir(tmp_path)

    def run(line, status=0):
        found = exit_status(shlex.split(line))
        printed = capsys.readouterr()
        assert found == status, printed.err
        return printed

    return run


def test_run_writes_outputs_json_and_a_summary(command):
    files = "--input x=x.npy --labels labels.npy --output y.npz --json r.json"
    assert "3 of 4 right" in command(f"run model.onnx {SMALL} {files} --check").out
    assert_array_equal(np.load("y.npz")["scores"], SCORES)
    assert json.loads(Path("r.json").read_text())["result"]["max_difference"] == 0


def test_options_reach_the_machine_and_the_program(command):
    Path("m.toml").write_text('topology = "grid:3x2"\n[link]\nlatency_ns = 7\nheader_bytes = 1')
    line = "run ring --machine m.toml --set link.latency_ns=9 --param steps=5 --param bytes=10"
    found = json.loads(command(f"{line} --seed 4 --timing-only --json -").out)
    link = found["machine"]["link"]
    assert (link["latency_ns"], link["header_bytes"], found["seed"]) == (9, 1, 4)
    assert (found["traffic"]["payload_bytes"], found["timing_only"]) == (6 * 5 * 10, True)


def test_what_a_program_prints_stays_out_of_the_json(command):
    Path("p.py").write_text("def main(node):\n    print('hello')\n    yield node.work(1)")
    out, err = command(f"run p.py {SMALL} --json -")
    assert (json.loads(out)["returns"], err) == ([None, None], "hello\nhello\n")


def test_traffic_has_defaults(command):
    found = json.loads(command(f"traffic {SMALL} --json -").out)
    assert (found["traffic"]["messages"], found["result"]["mean_hops"]) == (2000, 1)
    assert "tornado traffic at load 0.3" in command("traffic --pattern tornado --load 0.3").out


def test_replay_writes_deliveries(command):
    Path("in.csv").write_text("time_ns,source,target,bytes,id\n1.5,0,1,96,b\n0,0,1,96,a\n")
    command("traffic --replay in.csv --deliveries out.csv")
    assert Path("out.csv").read_text().splitlines() == [
        "time_ns,source,target,bytes,id,delivered_ps",
        "1.5,0,1,96,b,300000",
        "0,0,1,96,a,200000",
    ]


def test_compile_prints_the_plan_and_writes_an_image_that_runs(command):
    plan = command(f"compile model.onnx {SMALL} --mapping tensor -o m.nmx --json plan.json").out
    assert "tensor: 1 replica of 1 stage of 2 nodes" in plan
    assert "\ndense " in plan
    assert json.loads(Path("plan.json").read_text())["result"]["plan"][0]["layer"] == "dense"
    command(f"run m.nmx {SMALL} --input x.npy --output y.npz")
    assert_array_equal(np.load("y.npz")["scores"], SCORES)


def test_disasm_prints_what_asm_reads(command):
    Path("again.asm").write_text(command("disasm ring --param steps=3").out)
    command("asm again.asm -o again.nmx")
    first, again = (
        json.loads(command(f"run {program} --json -").out)
        for program in ("ring --param steps=3", "again.nmx")
    )
    assert (first["time_ps"], first["links"]) == (again["time_ps"], again["links"])


def test_list_names_every_kind_of_choice(command):
    text = command("list").out
    for name in ("ring", "layers=784,256,10", "reference", "hypercube:D", "tornado", "pipeline"):
        assert name in text.split()
    assert {"method=tank|boltzmann", "[hot]", "[capped=0|1]"} <= set(text.split())


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fly", "No such command 'fly'"),
        ("run", "Missing argument"),
        ("run ring --param steps", "write KEY=VALUE"),
        ("run ring --param steps=many", "steps must be a whole number, not 'many'"),
        ("run ring --set link.speed=1", "choose from: link.bandwidth_mb_s"),
        ("run ring --json absent/r.json", "cannot write absent/r.json"),
        ("run model.onnx --input x.npy --json x.npy", "uses that file"),
        ("run model.onnx --output y.npz --json y.npz", "uses that file"),
        ("run model.onnx --input x.npy --input x.npy", "two files have no name"),
        ("run model.onnx --input y=x.npy", "unknown input 'y'; choose from: x"),
        ("run '\x1b[2J.asm'", r"cannot read \x1b[2J.asm"),
        ("traffic --pattern spiral", "choose from: uniform"),
        ("traffic --replay in.csv --load 0.1", "--load does not go with --replay"),
        ("traffic --deliveries out.csv", "--replay, which is missing"),
        ("asm model.onnx", "asm takes an .asm file"),
        ("compile ring -o ring.asm", "must end in .nmx"),
    ],
)
def test_bad_input_exits_with_2(command, line, message):
    out, err = command(line, status=2)
    assert out == ""
    assert message in err


def test_a_failed_machine_exits_with_1_and_writes_nothing(command):
    Path("p.py").write_text("def main(node):\n    yield node.receive(node.next)")
    assert "p.py:2" in command(f"run p.py {SMALL} --json r.json", status=1).err
    assert not Path("r.json").exists()


def test_a_small_run_imports_nothing_heavy_and_starts_one_blas_thread():
    script = """
import os, sys
os.environ.pop("OPENBLAS_NUM_THREADS")
sys.argv[1:] = ["run", "ring"]
from neuromachine.cli import main
status = main()
libraries = "onnx onnxruntime mpi4py pandas hashlib multiprocessing numpy.ma numpy.random"
ours = "compiler debugger isa.disassembler isa.image_file api.training api.sweeps.grid"
ours += " api.campaigns.conduct report.comparison report.html report.trace simulation.dataflow"
heavy = {*libraries.split(), *(f"neuromachine.{name}" for name in ours.split())} & set(sys.modules)
from threadpoolctl import threadpool_info
print(status, sorted(heavy), max([1] + [pool["num_threads"] for pool in threadpool_info()]))
"""
    assert run_python("-c", script).stdout.splitlines()[-1] == "0 [] 1"
