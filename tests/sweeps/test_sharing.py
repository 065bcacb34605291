"""Points are shared among processes or ranks, and the file is the same however many there are."""

from pathlib import Path

import pytest
from support.commands import run_command, run_python
from support.sweeps import rows_of, sizes_run

import neuromachine as nm

VARY = {"host.node": "0,2", "size": "1,2,3", "topology": "ring:3,ring:2"}


@pytest.mark.parametrize(("ranks", "workers"), [(None, 3), (2, 2), (3, 3)])
def test_the_file_is_the_same_for_any_number_of_jobs_or_ranks(ranks, workers):
    """A point waits until every worker has begun one, so they cannot just take turns."""
    options = [f"--vary={key}={values}" for key, values in VARY.items()]
    arguments = ("sweep", "noted.py", *options, "--csv", "many.csv", "--jobs", 3)
    finished = run_command(*arguments, ranks=ranks, MEET=str(workers))
    assert finished.returncode == 0, finished.stderr
    assert finished.stdout.count("12 points, of which 9 ran") == 1
    assert sizes_run() == [1, 1, 1, 2, 2, 2, 3, 3, 3]
    nm.sweep("noted.py", VARY, "one.csv", jobs=1)
    assert rows_of("many.csv") == rows_of("one.csv")


def test_a_function_need_not_survive_pickling():
    def main(node, *, size=1):
        yield node.post(node.next, [0.0] * size * factor)

    factor = 10
    rows = nm.sweep(main, {"size": [1, 2, 3]}, jobs=2, topology="ring:2").rows
    assert [row["payload_bytes"] for row in rows] == [160, 320, 480]


def test_every_rank_gets_the_rows_or_the_error_and_can_go_on():
    Path("script.py").write_text("""
import neuromachine as nm

def build(job, *, size=1):
    raise KeyError(size)

found = nm.sweep("noted.py", {"size": [1, 2, 3]}, "rows.csv")
assert [row["payload_bytes"] for row in found.rows] == [8, 16, 24]
assert nm.sweep("noted.py", {"size": [1, 2, 3]}, "rows.csv", resume=True).rows == found.rows
errors = 0
for program in ("noted.py", build):
    try:
        nm.sweep(program, {"size": [1, 2, 3]}, "rows.csv" if program == "noted.py" else None)
    except (nm.InputError, KeyError, RuntimeError):
        errors += 1
assert (errors, nm.Machine().run("noted.py").simulator.ranks) == (2, 2)
""")
    finished = run_python("script.py", ranks=2)
    assert finished.returncode == 0, finished.stderr


def test_a_program_that_exits_fails_its_own_point_and_no_other():
    Path("leaving.py").write_text("""
import sys

def main(node, *, size=1):
    yield node.work(size)
    if size == 1:
        sys.exit(3)
    if size == 2 and node.id == 0:
        yield node.receive(1)
""")
    arguments = ("sweep", "leaving.py", "--vary", "size=1,2,3", "--csv", "rows.csv")
    assert run_command(*arguments, ranks=2).returncode == 0
    reasons = [dict(row)["reason"] for row in rows_of("rows.csv")]
    assert reasons[0] == "node 0, leaving.py:7: the program called sys.exit(3)"
    assert reasons[1].startswith("deadlock: 1 node cannot go on; node 0")
    assert reasons[2] == ""


def test_a_builder_function_that_exits_fails_its_own_point_and_no_other():
    def build(job, *, size=0):
        if size == 1:
            raise SystemExit(0)
        builder = nm.Builder(job.settings)
        builder.code().tensor(1)
        return builder.image()

    rows = nm.sweep(build, {"size": [0, 1, 2]}, jobs=1).rows
    assert [row["status"] for row in rows] == ["ok", "failed", "ok"]
