"""The files in format1/ were written by version 0.1.0, and must never be made again."""

import json
from pathlib import Path

import pytest

import neuromachine as nm
from neuromachine.report.stored import read_document, read_result

FOLDER = Path(__file__).parent / "format1"
RUNS = sorted(path.stem for path in FOLDER.glob("*.txt"))


def holds_all_of(new, old):
    if isinstance(old, dict):
        return all(key in new and holds_all_of(new[key], value) for key, value in old.items())
    return new == old


@pytest.mark.parametrize("name", RUNS)
def test_a_result_of_the_first_release_opens_whole(name):
    result = read_result(FOLDER / f"{name}.json")
    old = json.loads((FOLDER / f"{name}.json").read_text("utf-8"))
    assert holds_all_of(json.loads(nm.to_json(result)), old)
    printed = (FOLDER / f"{name}.txt").read_text("utf-8").splitlines()
    assert set(printed) <= set(nm.summary(result).splitlines())


def test_a_result_is_read_back_as_it_was_written(tmp_path):
    result = nm.Machine(topology="grid:1x1").run("ring", params={"steps": 2})
    (tmp_path / "r.json").write_text(nm.to_json(result), "utf-8")
    assert nm.to_json(read_result(tmp_path / "r.json")) == nm.to_json(result)


def test_what_compile_wrote_is_a_document_but_no_run():
    assert read_document(FOLDER / "compiled.json")["request"]["command"] == "compile"
    with pytest.raises(nm.InputError, match="holds no single run"):
        read_result(FOLDER / "compiled.json")


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ('"format": 1', '"format": 2', "has format 2.*reads up to 1"),
        ('"format": 1', '"version": 1', "not a result of neuromachine"),
        ("{\n", "time,source\n", "not a result of neuromachine"),
        ("\n}", "", "cut short"),
        ('"lanes":64', '"lanes":0', "machine in .*coprocessor.lanes"),
        ('"grid:2x2"', '"edges.csv"', "unknown topology"),
        ('"grid:2x2"', '"grid:2x3"', "each of the 6 nodes"),
        ('"wait_ps":[0,', '"wait_ps":["0",', r"list of counts.*nodes\.wait_ps"),
        ('"source":[0,', '"source":[', "differ in length"),
        ('"source":[0,', '"source":[4,', "a node that the machine lacks"),
        ('"time_ps": 1', '"time_ps": 2', "do not add up"),
        ('"layers": ', '"strata": ', "missing required field `layers`"),
    ],
)
def test_a_bad_file_is_refused_with_the_cause(tmp_path, old, new, complaint):
    text = (FOLDER / "model.json").read_text("utf-8")
    (tmp_path / "bad.json").write_text(text.replace(old, new, 1), "utf-8")
    with pytest.raises(nm.InputError, match=complaint):
        read_result(tmp_path / "bad.json")
