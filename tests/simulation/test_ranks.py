import json
from functools import cache
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import scenarios
from support.commands import run_python

SCENARIO_COUNT = 14
TESTS = Path(__file__).parents[1]


@cache
def digests_alone(count):
    return scenarios.digests(count)


def test_the_scenarios_run_or_fail_as_they_are_meant_to():
    failed = {name for name, digest in digests_alone(SCENARIO_COUNT).items() if "Error" in digest}
    assert failed == {f"overflow_scenario {seed}" for seed in range(SCENARIO_COUNT)}


@pytest.mark.parametrize(
    ("ranks", "count"),
    [*((n, SCENARIO_COUNT) for n in (2, 3, 5)), pytest.param(2, 160, marks=pytest.mark.slow)],
)
def test_every_rank_gets_the_result_of_a_lone_process(ranks, count):
    finished = run_python("-m", scenarios.__name__, count, ranks=ranks, cwd=TESTS, timeout=600)
    assert finished.returncode == 0, finished.stderr
    assert json.loads(finished.stdout) == [digests_alone(count)] * ranks


@pytest.mark.parametrize(
    "scenario",
    [scenarios.program_scenario, scenarios.overflow_scenario, scenarios.wormhole_scenario],
)
@settings(max_examples=80, derandomize=True, deadline=None)
@given(seed=st.integers(0, 2**32))
def test_direct_continuation_changes_nothing(scenario, seed):
    assert scenarios.digest(scenario, seed, True) == scenarios.digest(scenario, seed, False)


def run_script(tmp_path, text):
    (tmp_path / "script.py").write_text("import neuromachine as nm\n" + text)
    return run_python("script.py", ranks=3, cwd=tmp_path, timeout=60)


def test_a_return_value_that_cannot_travel_names_its_node(tmp_path):
    finished = run_script(
        tmp_path,
        "def program(node):\n"
        "    yield node.work(1)\n"
        "    return node.id == 15 and (lambda: 0)\n"
        "nm.Machine().run(program)\n",
    )
    assert finished.stderr.count("node 15: TypeError: it returns a value that cannot be") == 1


def test_an_exception_in_one_ranks_node_is_reported_once(tmp_path):
    finished = run_script(
        tmp_path,
        "def program(node):\n"
        "    while 1 / (node.id - 15):\n"
        "        yield node.work(1)\n"
        "nm.Machine().run(program)\n",
    )
    assert finished.returncode != 0
    assert finished.stderr.count("node 15, script.py:3: ZeroDivisionError") == 1


def test_an_exception_on_one_rank_outside_a_run_leaves_none_waiting(tmp_path):
    finished = run_script(
        tmp_path,
        "from neuromachine.simulation.ranks import world\n"
        "assert world().index != 1, 'only here'\n"
        "nm.Machine().run('ring')\n",
    )
    assert finished.returncode != 0
    assert finished.stderr.count("AssertionError: only here") == 1


@pytest.mark.parametrize("rank", [0, 2])
def test_a_rank_that_exits_early_leaves_none_waiting(tmp_path, rank):
    finished = run_script(
        tmp_path,
        f"if nm.world().index == {rank}:\n    raise SystemExit\nnm.Machine().run('ring')\n",
    )
    assert finished.returncode != 0
    assert finished.stderr.count(f"rank {rank} has exited") == 1


@pytest.mark.parametrize(
    "ending",
    [
        "if nm.world().is_first: __import__('time').sleep(1)",
        "__import__('mpi4py').MPI.Finalize()",
        "if nm.world().index == 1: __import__('mpi4py').MPI.Finalize()",
    ],
)
def test_ranks_may_end_as_they_like_after_their_last_call(tmp_path, ending):
    finished = run_script(tmp_path, f"nm.Machine().run('ring')\n{ending}")
    assert (finished.returncode, finished.stderr) == (0, "")


def test_a_launcher_of_another_mpi_is_explained(monkeypatch):
    # A lone process that believes it is one of two, as happens when the launcher does not match.
    monkeypatch.setenv("OMPI_COMM_WORLD_SIZE", "2")
    finished = run_python("-m", "neuromachine", "run", "ring")
    assert finished.returncode == 2
    assert "another MPI" in finished.stderr
