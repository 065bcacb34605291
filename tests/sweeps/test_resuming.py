"""A sweep that was stopped goes on, and never takes a wrong row for a right one."""

import csv
import signal
from pathlib import Path

import numpy as np
import onnx
import pytest
from support.commands import run_command
from support.sweeps import NOTED, rows_of, sizes_run

import neuromachine as nm
from neuromachine.programs.mlp import perceptron

COMMAND = ("sweep", "noted.py", "--vary", "size=1,2,3,4,5,6", "--csv", "rows.csv", "--resume")
FILE = Path("rows.csv")


def sweep(sizes=(1, 2, 3), path=FILE, **options):
    options = {"resume": True, "jobs": 1, "topology": "ring:2"} | options
    return nm.sweep("noted.py", {"size": sizes}, path, **options)


@pytest.mark.parametrize(
    ("jobs", "victim", "status"),
    [(1, "self", -signal.SIGKILL), (2, "parent", -signal.SIGKILL), (2, "self", 2)],
)
def test_a_killed_sweep_neither_repeats_nor_loses_a_point(jobs, victim, status):
    # This returns only when the workers have ended too, since they hold its pipes.
    killed = run_command(*COMMAND, "--jobs", jobs, KILL_AT="4", KILL=victim)
    assert killed.returncode == status
    assert ("a worker process was killed" in killed.stderr) == (status == 2)
    done = {int(dict(row)["size"]) for row in rows_of(FILE)}
    assert len(done) >= 4 - jobs
    Path("runs.log").unlink()
    assert sweep(range(1, 7), topology=None).resumed == len(done)
    assert sizes_run() == sorted(set(range(1, 7)) - done)
    sweep(range(1, 7), "whole.csv", topology=None)
    assert rows_of(FILE) == rows_of("whole.csv")


def test_a_row_that_was_cut_short_is_run_again():
    sweep(params={"word": "é"})
    whole, rows = FILE.read_bytes(), rows_of(FILE)
    last = whole.rindex(b"\n", 0, -1) + 1
    within_a_letter = whole.rindex("é".encode()) + 1
    for end in (last - 1, last, last + 1, last + 30, within_a_letter, -20, -10, -2, -1):
        FILE.write_bytes(whole[:end])
        assert sweep(params={"word": "é"}).resumed == (3 if end == -1 else 2)
        assert rows_of(FILE) == rows


def test_more_values_may_be_added_and_the_objectives_changed():
    sweep([2, 3])
    found = sweep([1, 2, 3, 4], pareto="max:size")
    assert sizes_run() == [1, 2, 3, 4]
    assert [row["pareto"] for row in found.rows] == [False, False, False, True]


def test_figures_that_only_later_points_have_get_their_columns():
    def stop(done, total, now_ps):
        if done == 2:
            raise KeyboardInterrupt

    arguments = ("noted.py", {"topology": "ring:2,ring:3,ring:4"}, FILE)
    with pytest.raises(KeyboardInterrupt):
        nm.sweep(*arguments, jobs=1, progress=stop)
    rows = nm.sweep(*arguments, resume=True).rows
    assert [row["result.on_3"] for row in rows] == [None, 1.5, None]
    assert sizes_run() == [1, 1, 1]


def test_a_misspelt_figure_costs_no_run():
    with pytest.raises(nm.InputError, match=r"result\.on_2; rows\.csv has all rows"):
        sweep(pareto="result.on2")
    assert sweep(pareto="result.on_2").resumed == 3


def assert_refused(message, attempt=sweep, **options):
    before = FILE.read_bytes()
    with pytest.raises(nm.InputError, match=message):
        attempt(**options)
    assert FILE.read_bytes() == before


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"resume": False}, "rows.csv exists; add --resume"),
        ({"sizes": [1, 3]}, "rows.csv:3: .* a value that --vary now leaves out"),
        ({"seed": 1}, "other settings"),
        ({"params": {"word": "other"}}, "other settings"),
        ({"settings": {"cost.mac_pj": 3}}, "other settings"),
        ({"max_time": "1s"}, "other settings"),
        ({"inputs": np.ones(3)}, "other inputs"),
    ],
)
def test_other_arguments_are_refused(options, message):
    sweep()
    assert_refused(message, **options)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("noted.py", NOTED, "another program"),
        ("beside.py", "SIZE = 2", "another program"),
        ("machine.toml", "[link]\nlatency_ns = 6", "other settings"),
        ("edges.csv", "source,target\n0,1\n1,2", "other settings"),
    ],
)
def test_changed_files_are_refused(name, text, message):
    Path("noted.py").write_text(f"{NOTED}\nimport beside")
    Path("beside.py").write_text("SIZE = 1")
    Path("machine.toml").write_text("[link]\nlatency_ns = 5")
    Path("edges.csv").write_text("source,target\n0,1")
    sweep(machine="machine.toml", topology="edges.csv")
    Path(name).write_text(text)
    assert_refused(message, machine="machine.toml", topology="edges.csv")


def test_a_changed_file_that_a_parameter_names_is_refused():
    def attempt():
        return nm.sweep("reads.py", {"seed": [0]}, FILE, params={"file": "size"}, resume=True)

    Path("reads.py").write_text(
        "from pathlib import Path\n"
        "def main(node, *, file: Path):\n"
        "    yield node.post(node.id, [0] * int(file.read_text()))"
    )
    Path("size").write_text("1")
    assert (attempt().resumed, attempt().resumed) == (0, 1)
    Path("size").write_text("2")
    assert_refused("other settings, parameters", attempt)


def test_a_model_with_other_external_weights_is_refused():
    def attempt():
        return nm.sweep("model.onnx", {"seed": [0]}, FILE, resume=True, topology="grid:1")

    model = perceptron(nm.Job(nm.Machine().settings), (4, 2))
    onnx.save(model, "model.onnx", save_as_external_data=True, location="w", size_threshold=0)
    assert (attempt().resumed, attempt().resumed) == (0, 1)
    Path("w").write_bytes(bytes(Path("w").stat().st_size))
    assert_refused("another program or model", attempt)


def test_an_image_resumes_and_a_function_does_not():
    def main(node):
        yield node.post(node.id, [0])

    image = nm.Machine().compile("ring", params={"steps": 1})
    assert [nm.sweep(image, {"seed": [0]}, FILE, resume=True).resumed for _ in "ab"] == [0, 1]
    assert_refused("in a .py file", lambda: nm.sweep(main, {"seed": [0]}, FILE, resume=True))


def test_a_file_that_changes_meanwhile_stops_the_sweep():
    with pytest.raises(nm.InputError, match=r"noted\.py changed while the sweep was running"):
        sweep(progress=lambda *_: Path("noted.py").write_text(f"{NOTED}\n"))
    assert len(rows_of(FILE)) == 1


def save_again(change=lambda rows: rows, encoding="utf-8", **dialect):
    with FILE.open(newline="") as file:
        header, *rows = csv.reader(file)
    with FILE.open("w", encoding=encoding, newline="") as file:
        csv.writer(file, **dialect).writerows(change([header, *rows]))


def each_cell(change):
    return lambda rows: [list(map(change, row)) for row in rows]


@pytest.mark.parametrize(
    "form",
    [
        {"encoding": "utf-8-sig", "quoting": csv.QUOTE_ALL},
        {"delimiter": ";", "change": each_cell(lambda cell: f" {cell} ")},
        {"change": lambda rows: [rows[0], [""] * 9, *rows[:0:-1]]},
        {"change": lambda rows: [[*row[::-1], ""] for row in rows]},
        {"change": each_cell(lambda cell: cell.upper() if cell in ("true", "false") else cell)},
        {"change": each_cell(lambda cell: f"{cell}.0" if cell.isdigit() else cell)},
    ],
)
def test_a_file_saved_again_with_the_same_values_resumes(form):
    sweep()
    original = FILE.read_bytes()
    save_again(**form)
    assert sweep().resumed == 3
    assert FILE.read_bytes() == original


@pytest.mark.parametrize(
    ("form", "message"),
    [
        ({"delimiter": ";", "change": each_cell(lambda c: c.replace("0.", "0,"))}, ":2: this row"),
        ({"encoding": "utf-16"}, "rows.csv:1: no column is named fingerprint"),
        ({"change": lambda rows: [["a", "b"], [1, 2]]}, "not a sweep's header"),
        (
            {"change": each_cell(lambda c: f"{int(c):.1E}" if c.isdigit() else c)},
            ":2: this row has",
        ),
        ({"change": lambda rows: [*rows[:3], [*rows[3], "a note"]]}, ":4: this row has changed"),
        ({"change": lambda rows: [*rows[:2], rows[2][:9], rows[3]]}, ":3: this row has changed"),
    ],
)
def test_a_file_saved_again_with_other_values_is_refused(form, message):
    sweep()
    save_again(**form)
    assert_refused(message)
