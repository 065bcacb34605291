import json

import pytest
from support.commands import run_command, run_json, run_python
from support.small_models import save_classifier

import neuromachine as nm

# Only the first rank has the files, as on a cluster whose computers share no disk.
SCRIPT = """
import os
import neuromachine as nm

if not nm.world().is_first:
    os.chdir("empty")
machine = nm.Machine("m.toml")
model = machine.run("model.onnx", "x.npy", labels="labels.npy", output="y.npz")
nodes = machine.run("nodes.py", params={"step": 5})
replay = machine.replay("in.csv", deliveries="out.csv")
machine.train("model.onnx", "x.npy", "labels.npy", epochs=1, output="trained.onnx")
assert nm.Machine(topology="edges.csv").run("ring.nmx").traffic.messages == 2
image = machine.compile("model.onnx", output="m.nmx")
try:
    machine.run("model.onnx", "absent.npy")
except nm.InputError as error:
    message = str(error)
found = [model.result["correct"], nodes.returns, replay.delivered_ps.tolist(), image.topology]
assert found == [3, [5, 6, 7], [200_000], "ring:3"], found
assert "absent.npy" in message
"""
FAILS_ON_THE_SECOND_RANK = """import neuromachine as nm
assert nm.world().is_first
def main(node):
    yield node.work(1)
"""


def test_the_result_is_the_same_and_is_printed_once(tmp_path):
    save_classifier(tmp_path)
    line = ["run", "model.onnx", "--input", "x.npy", "--labels", "labels.npy", "--check"]
    alone, shared = (run_json(*line, ranks=ranks, cwd=tmp_path) for ranks in (None, 2))
    assert (alone.pop("simulator")["ranks"], shared.pop("simulator")["ranks"]) == (1, 2)
    assert json.dumps(alone) == json.dumps(shared)


def test_only_the_first_rank_touches_files(tmp_path):
    save_classifier(tmp_path)
    (tmp_path / "empty").mkdir()
    (tmp_path / "m.toml").write_text('topology = "ring:3"')
    (tmp_path / "edges.csv").write_text("source,target\n0,1\n")
    nm.Machine().compile("ring", params={"steps": 1}, output=tmp_path / "ring.nmx")
    (tmp_path / "in.csv").write_text("0,0,1,96\n")
    (tmp_path / "nodes.py").write_text(
        "def main(node, step=0):\n    yield node.work(1)\n    return node.id + step"
    )
    finished = run_python("-c", SCRIPT, ranks=2, cwd=tmp_path)
    assert finished.returncode == 0, finished.stderr
    assert not list((tmp_path / "empty").iterdir())
    assert all((tmp_path / name).exists() for name in ("y.npz", "out.csv", "m.nmx"))
    assert (tmp_path / "trained.onnx").exists()


@pytest.mark.parametrize(
    ("program", "option", "status", "message"),
    [
        ("", "--fast", 2, "No such option"),
        ("def build(job):\n    1 / 0", "--seed=0", 2, "p.py:2: ZeroDivisionError"),
        (FAILS_ON_THE_SECOND_RANK, "--seed=0", 2, "p.py:2: AssertionError"),
        ("def main(node):\n    yield node.work(1 // (15 - node.id))", "--seed=0", 1, "p.py:2"),
        ("", "--help", 0, "Usage:"),
    ],
    ids=["usage", "build", "import", "node", "help"],
)
def test_a_message_is_printed_once(tmp_path, program, option, status, message):
    (tmp_path / "p.py").write_text(program)
    finished = run_command("run", "p.py", option, ranks=2, cwd=tmp_path)
    printed = finished.stdout + finished.stderr
    assert (finished.returncode, printed.count(message)) == (status, 1), printed
    assert "Traceback" not in printed
