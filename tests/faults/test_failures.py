"""A run with faults ends, and if it fails, its error names them."""

import numpy as np
import pytest
from support.commands import run_command

import neuromachine as nm


def searcher(job, *, laps: int = 0):
    """Repeats a product until it is not 0, or else so many times."""
    builder = nm.Builder(job.settings)
    code = builder.code()
    y, lap = code.tensor(1, "int32"), code.variable(0)
    with code.forever():
        code.matmul(y, code.constant([1]), code.constant([[1]]))
        lap += 1
        code.leave_if(code.load(y[0]), "!=", 0)
        code.leave_if(lap, "==", laps)
    return builder.image()


def machine(*faults):
    return nm.Machine(topology="ring:2", settings={"host.preloaded": True}, faults=faults)


@pytest.mark.parametrize("direct", [True, False])
@pytest.mark.parametrize("fault", ["node:1:silent", "lane:0:0"])
def test_a_program_that_is_led_astray_has_twenty_times_its_healthy_time(fault, direct):
    limit_ps = 20 * machine().run(searcher).time_ps
    message = rf"(?s)not ended at {limit_ps:,} ps.*has the fault {fault}\..*--max-time sets another"
    with pytest.raises(nm.TimeLimitError, match=message):
        machine(fault).run(searcher, direct=direct)


def test_max_time_gives_it_longer():
    result = machine("node:1:silent").run(searcher, params={"laps": 100}, max_time="1s")
    assert result.time_ps > 50 * machine().run(searcher).time_ps


def test_a_failure_that_needs_no_fault_says_so():
    with pytest.raises(nm.TrapError, match=r"(?s)no single neuron.*when its values are healthy"):
        machine("node:1:silent").run("chow", {"y": [0, 1, 1, 0]})


@pytest.mark.parametrize("ranks", [1, pytest.param(3, marks=pytest.mark.slow)])
def test_a_solver_that_would_never_end_exits_with_1(ranks):
    finished = run_command("run", "chow", "--fault", "node:5:silent", ranks=ranks)
    assert finished.returncode == 1
    assert finished.stderr.count("The machine has the fault node:5:silent.") == 1


def test_a_programs_own_message_is_followed_by_the_faults():
    with pytest.raises(nm.TrapError, match=r"singular.*\nThe machine has the fault lane:0:0\.$"):
        nm.Machine(faults=["lane:0:0"]).run("linear-system")


@pytest.mark.parametrize("program", ["fourier", "poisson"])
def test_a_program_that_needs_a_dead_node_says_what_works(program):
    with pytest.raises(nm.FaultError, match=r"(?s)node 5.*compiled round.*node:N:silent"):
        nm.Machine(faults=["node:5"]).run(program)


def test_a_replay_names_the_faults_and_gives_no_advice_on_programs():
    with pytest.raises(nm.FaultError, match=r"for it\nThe machine has the faults node:5, link:0-1"):
        nm.Machine(faults=["node:5", "link:0-1"]).replay([(0, 6, 5, 8)])


def test_hopfield_recalls_the_neurons_that_a_silent_node_leaves():
    pattern = np.random.default_rng(0).choice([-1, 1], 50)
    probe = np.where(np.arange(50) % 9, pattern, -pattern)
    faulty = nm.Machine(topology="ring:4", faults=["node:0:silent"])
    recalled = faulty.run("hopfield", {"patterns": [pattern], "probes": [probe]}).outputs[
        "recalled"
    ]
    assert recalled[0].tolist() == [0] * 13 + pattern[13:].tolist()


def test_outputs_that_a_report_cannot_read_are_blamed_on_the_faults():
    with pytest.raises(nm.FaultError, match=r"cannot read its outputs: .*\n.* bit:0:t7:0:6"):
        nm.Machine(faults=["bit:0:t7:0:6"]).run("chow")  # It becomes a stage that there is not.


def test_the_debugger_has_no_such_limit():
    result = machine("node:1:silent").run(searcher, params={"laps": 100}, debug=lambda _: None)
    assert result.time_ps > 50 * machine().run(searcher).time_ps
