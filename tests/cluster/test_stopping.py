"""Ctrl-C and killed ranks. Each test ends only the processes that it started."""

import os
import signal
import time
from pathlib import Path

import pytest
from support.commands import TIMEOUT_S, python, started

# Once every rank has announced itself, one node computes for hours and the rest wait for it.
SCRIPT = """
import os, sys
import neuromachine as nm
from neuromachine.simulation.driver import Driver

def announce(self, script, run=Driver.run):
    os.write(1, b"%d\\n" % os.getpid())
    run(self, script)

Driver.run = announce
if sys.argv[1] == "command":
    from neuromachine.cli import main
    sys.argv[1:] = "run long.asm --set host.preloaded=true --json out.json".split()
    sys.exit(main())
nm.Machine(settings={"host.preloaded": True}).run("long.asm")
"""
LONG = (
    ".nodes 15\n.tensor x: float32\nagain: reduce.sum x, x.broadcast_to(2**40), axis=0\njump again"
)
WRITER = """
import sys, time
from neuromachine.files.access import write_whole

with write_whole("kept.txt") as file:
    file.write(b"half")
    print(flush=True)
    time.sleep(100)
"""


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


def stopped(folder, how, ranks, stop):
    """Start a run and call `stop(process, pids)`. Returns the status and the error output."""
    (folder / "long.asm").write_text(LONG)
    with started(python("-c", SCRIPT, how, ranks=ranks), folder) as process:
        pids = [int(process.stdout.readline()) for _ in range(ranks or 1)]
        stop(process, pids)
        _, errors = process.communicate(timeout=TIMEOUT_S)
    deadline = time.monotonic() + TIMEOUT_S
    while any(map(is_alive, pids)):
        assert time.monotonic() < deadline, "a rank has outlived its launcher"
        time.sleep(0.01)
    assert [path.name for path in folder.iterdir()] == ["long.asm"]
    return process.returncode, errors


def interrupt(process, pids):
    process.send_signal(signal.SIGINT)


def test_ctrl_c_ends_the_command_silently(tmp_path):
    assert stopped(tmp_path, "command", None, interrupt) == (-signal.SIGINT, "")


def test_ctrl_c_reaches_a_script_in_the_midst_of_an_instruction(tmp_path):
    _, errors = stopped(tmp_path, "script", None, interrupt)
    assert errors.endswith("KeyboardInterrupt\n")


@pytest.mark.parametrize("how", ["command", "script"])
def test_ctrl_c_ends_every_rank(tmp_path, how):
    status, errors = stopped(tmp_path, how, 2, interrupt)
    assert status != 0
    assert "Traceback" not in errors


@pytest.mark.parametrize("victim", [min, max])
def test_a_killed_rank_ends_the_job(tmp_path, victim):
    status, _ = stopped(
        tmp_path, "command", 2, lambda _, pids: os.kill(victim(pids), signal.SIGKILL)
    )
    assert status != 0


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_the_old_file_and_no_draft(tmp_path, number):
    (tmp_path / "kept.txt").write_text("old")
    as_the_command = "import signal; signal.signal(signal.SIGINT, signal.SIG_DFL)"
    with started(python("-c", as_the_command + WRITER), tmp_path) as process:
        process.stdout.readline()
        process.send_signal(number)
        assert process.wait(TIMEOUT_S) == -number
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"kept.txt": "old"}
