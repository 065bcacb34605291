"""`neuromachine debug`, from a pipe and at a terminal."""

import io
import os
import pty
import re
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from support.commands import TIMEOUT_S, python, run_command

import neuromachine as nm
from neuromachine.cli.status import exit_status
from neuromachine.debugger import prompt

PAGE = Path(__file__).parents[2] / "docs" / "debugger.md"
RING = "ring --topology ring:2 --param steps=2"


@pytest.fixture
def session(tmp_path, monkeypatch):
    """Returns the status, and both outputs as a terminal would mix them."""
    monkeypatch.chdir(tmp_path)

    def session(arguments, commands):
        with monkeypatch.context() as patch:
            patch.setattr(sys, "stdin", io.StringIO("".join(f"{line}\n" for line in commands)))
            patch.setattr(sys, "stdout", output := io.StringIO())
            patch.setattr(sys, "stderr", output)
            return exit_status(["debug", *shlex.split(arguments)]), output.getvalue()

    return session


def test_the_transcript_in_the_manual(session):
    page = PAGE.read_text(encoding="utf-8")
    name, program = re.search(r"```asm file=(\S+)\n(.*?)```", page, re.DOTALL).groups()
    Path(name).write_text(program)
    arguments, transcript = re.search(r"\$ neuromachine debug (.*?)\n(.*?)```", page, re.S).groups()
    commands = re.findall(r"^\(nm\) (.*)", transcript, re.MULTILINE)
    assert session(arguments, commands) == (1, transcript)


@pytest.mark.parametrize("commands", [["break again", "c", "s 3", "delete", "c"], ["s", "detach"]])
def test_a_session_that_reaches_the_end_writes_the_result_of_run(session, commands):
    status, output = session(f"{RING} --json debugged.json", commands)
    assert exit_status(["run", *RING.split(), "--json", "plain.json"]) == status == 0
    assert "ring on ring:2" in output
    assert nm.diff("debugged.json", "plain.json").identical


def test_leaving_early_writes_nothing_and_says_so(session):
    status, output = session(f"{RING} --json debugged.json", ["step"])
    assert (status, list(Path().iterdir())) == (0, [])
    assert "The run was dropped" in output


MISTAKES = {
    "brake again": "choose from: break, delete",
    "break agian": "choose from: again, done, L0 to L6",
    "break ring.asm:1": "no instruction comes from line ring.asm:1",
    "break layer conv": "unknown layer 'conv'",
    "break 1ps": "ps already",
    "break 5 minutes": "a time such as 20us",
    "break +1us node 0": "a time stops all nodes",
    "break again node 2": "the nodes are 0 to 1",
    "delete 7": "unknown breakpoint 7; choose from: 1",
    "step 0": "at least 1",
    "step on": "a whole number",
    "continue 5": "takes nothing",
    "node host": "no host program",
    "nodes 0-x": "a whole number",
    "list nowhere": "no instruction at 'nowhere'",
    "print massage": "choose from: message",
    "print message[": "never closed",
    "print message[256]": "256",
    "print message[0, 0]": "too many indices",
    "print __import__('os')": "__import__",
    "help me": "unknown command 'me'",
}


def test_a_mistake_gets_a_message_and_loses_nothing(session):
    before, after = ["break again", "continue"], ["break", "continue", "r", "messages", "nodes"]
    _, output = session(RING, [*before, *MISTAKES, "", "# A comment", *after])
    answers = output.split("(nm) ")
    for answer, message in zip(answers[3:], MISTAKES.values(), strict=False):
        assert re.fullmatch(rf".*\nerror: .*{re.escape(message)}.*\n", answer)
    assert answers[-6:] == session(RING, [*before, *after])[1].split("(nm) ")[-6:]


def test_a_large_machine_is_summed_up(session):
    commands = ["break +350ns", "continue", "nodes", "messages", "messages 70"]
    _, output = session("ring --topology torus:64x64", commands)
    assert "and 4,076 more\n4,096 running\n" in output
    assert "4,096 messages in flight" in output
    assert "2 messages in flight" in output
    assert len(output.splitlines()) < 70


def test_the_operands_of_a_compiled_layer_show_as_tensors(session):
    np.save("x.npy", np.array([[1, 2, 3, 4]], np.float32))
    arguments = "mlp --topology grid:1 --param layers=4,3,2 --input x.npy"
    _, output = session(arguments, ["break layer dense1", "continue", "step", "operands"])
    assert "float32[4] = [1. 2. 3. 4.]" in output
    assert "dense1_w: float32[4,3]" in output


def test_an_activation_is_shown_whole_and_the_machine_stands_after_it(session):
    arguments = "mlp --topology ring:2 --mapping tensor --param layers=4,6,2 --param samples=1"
    _, output = session(arguments, ["activation relu1", "a relu1", "a relu"])
    assert re.search(r"relu1, step 0: float32\[1,6\] = .*\nStepped at", output)
    assert re.search(r"The run has ended(.*\n)+error: the run is over", output)
    assert "choose from: dense1, relu1, dense2" in output


def test_a_second_ctrl_c_ends_a_run_that_does_not_come_to_a_stop(monkeypatch):
    def stuck(node):
        yield node.work(1)
        while True:
            signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(sys, "stdin", io.StringIO("continue\n"))
    with pytest.raises(KeyboardInterrupt):
        nm.Machine(topology="ring:2").run(stuck, debug=prompt)


def test_at_a_terminal_ctrl_c_returns_to_the_prompt(tmp_path):
    (tmp_path / "spin.py").write_text(
        "def main(node):\n"
        "    yield node.work(1)\n"
        "    print('spinning', flush=True)\n"
        "    while True:\n"
        "        yield node.work(1)\n"
    )
    ours, theirs = pty.openpty()
    command = python("-m", "neuromachine", "debug", "spin.py", "--topology", "grid:1")

    def read_until(text):
        seen = b""
        while text not in seen:
            seen += os.read(ours, 1)
        return seen

    with subprocess.Popen(command, cwd=tmp_path, stdin=theirs, stdout=theirs) as process:
        os.close(theirs)
        try:
            read_until(b"(nm) ")
            os.write(ours, b"continue\n")
            read_until(b"spinning")
            process.send_signal(signal.SIGINT)
            assert b"Interrupted at" in read_until(b"(nm) ")
            os.write(ours, b"step\n")
            assert b"Stepped at" in read_until(b"(nm) ")
            os.write(ours, b"quit\n")
            assert process.wait(TIMEOUT_S) == 0
        finally:
            process.kill()
            os.close(ours)


def test_a_script_as_windows_saves_it():
    script = "\ufeffstep\r\n".encode() + "# Schritt für Schritt\r\nstep\r\n".encode("cp1252")
    command = python("-m", "neuromachine", "debug", "ring")
    finished = subprocess.run(command, input=script, capture_output=True, timeout=TIMEOUT_S)
    assert (finished.returncode, finished.stdout.count(b"Stepped")) == (0, 2)


def test_under_mpirun_it_says_what_to_do():
    finished = run_command("debug", "ring", ranks=2)
    assert finished.returncode == 2
    assert finished.stderr.count("Start it without mpirun") == 1
