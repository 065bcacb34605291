import re
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.machines import ONE_NODE, on_any_machine

import neuromachine as nm
from neuromachine.cli.status import exit_status

CHAINED = """# A rule may use a conclusion that comes later.
wet & cold -> icy
rain | (sprinkler
        & !broken) -> wet
snow -> icy
"""
conditions = st.recursive(
    st.sampled_from("abcd"),
    lambda inner: (
        inner.map("not {}".format)
        | inner.map("({})".format)
        | st.builds("{} {} {}".format, inner, st.sampled_from(["and", "or"]), inner)
    ),
    max_leaves=12,
)


def run(rules, machine=ONE_NODE, **inputs):
    return machine.run("trace-logic", {"rules": nm.Text(rules, "r.txt"), **inputs})


@on_any_machine
def test_the_worked_example(machine):
    result = machine.run("trace-logic")
    assert (result.result["hidden_neurons"], result.result["links"]) == (7, 19)
    assert result.result["neurons"] == [
        *("#1 = X1 & X7", "#2 = X3 & X5", "#3 = X10 & X13", "#4 = #1 & #2", "#5 = X4 & X6"),
        *("#6 = X2 & X12 & X14", "#7 = #1 & #5", "R1 = #3 & #4", "R2 = #6 & #7"),
    ]
    conclusions = result.outputs["conclusions"]
    assert len(np.unique(result.inputs["facts"], axis=0)) == len(conclusions) == 2048
    assert conclusions.sum(axis=0).tolist() == [32, 16]
    assert conclusions.all(axis=1).sum() == 1


@on_any_machine
def test_the_trace_shows_what_fired(machine):
    result = run(CHAINED, machine, facts=[[0, 1, 0, 0, 1], [1, 1, 0, 0, 1], [0, 0, 1, 0, 0]])
    assert result.result["facts"] == ["broken", "cold", "rain", "snow", "sprinkler"]
    assert result.result["neurons"] == [
        *("#1 = cold & wet", "#2 = !broken & sprinkler", "icy = #1 | snow", "wet = #2 | rain")
    ]
    assert result.outputs["fired"].tolist() == [[1, 1, 1, 1], [0, 0, 0, 0], [0, 0, 0, 1]]
    assert result.outputs["conclusions"].tolist() == [[1, 1], [0, 0], [0, 1]]
    assert result.result["trace"]["case 2"] == ["wet"]


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.lists(conditions, min_size=1, max_size=3))
def test_conclusions_are_those_of_pythons_logic(texts):
    result = run("\n".join(f"{text} -> r{k}" for k, text in enumerate(texts)))
    names = sorted(set(re.findall(r"\b[a-d]\b", " ".join(texts))))
    cases = [dict(zip(names, row, strict=True)) for row in product((0, 1), repeat=len(names))]
    expected = [[eval(text, case) for text in texts] for case in cases]
    assert result.outputs["conclusions"].tolist() == expected


def test_a_neuron_is_reused_only_for_the_same_operator():
    result = run("(a & b) | c -> p\n(b & a) | d -> q\n(a | b) & c -> r")
    assert result.result["neurons"][:2] == ["#1 = a & b", "#2 = a | b"]
    assert result.result["hidden_neurons"] == 2


@pytest.mark.parametrize(
    "rules",
    [
        "a&&~b||c=>r",
        "a AND NOT b Or c -> r # note",
        "a \u2227 ¬b \u2228 c → r",
        "a\xa0& !b | c -> r",
    ],
)
def test_other_spellings(rules):
    assert run(rules).result["neurons"] == ["#1 = a & !b", "r = #1 | c"]


def test_the_deepest_rule_and_a_wide_one():
    assert run("(a | b & " * 100 + "a" + ")" * 100 + " -> r").result["times_true"] == {"r": 2}
    wide = " & ".join(f"x{k}" for k in range(300)) + " -> r"
    facts = np.arange(300) < np.array([[299], [300]])
    assert run(wide, facts=facts).outputs["conclusions"].tolist() == [[0], [1]]


def test_files_from_the_command_line(tmp_path, monkeypatch):
    """The rules are as Notepad saves them, and the header orders the facts."""
    monkeypatch.chdir(tmp_path)
    Path("дождь.rules").write_bytes("дождь & !зонт -> лужи\r\n".encode("utf-8-sig"))
    Path("facts.csv").write_text("Зонт,spare,дождь\n0,0,1\n1,1,0\n", encoding="utf-8")
    inputs = ["--input", "rules=дождь.rules", "--input", "facts=facts.csv"]
    assert exit_status(["run", "trace-logic", *inputs, "--output", "out.npz"]) == 0
    assert np.load("out.npz")["conclusions"].tolist() == [[1], [0]]

    Path("facts.csv").write_text("зонт,rain\n0,1\n", encoding="utf-8")
    with pytest.raises(nm.InputError, match="one column titled 'дождь', and has: зонт, rain"):
        ONE_NODE.run("trace-logic", {"rules": "дождь.rules", "facts": "facts.csv"})


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ("# nothing\n", "r.txt:1:1: expected a name, '!' or '(', but found the end of the rules"),
        ("a -> r\n a & -> s", "r.txt:2:6: expected a name, '!' or '(', but found '->'"),
        ("a -> r\nb & (c | d -> s", "r.txt:2:5: this bracket is not closed"),
        ("(a b) -> r", "r.txt:1:4: expected '&', '|' or ')', but found 'b'"),
        ("a) -> r", "r.txt:1:2: expected '&', '|' or '->', but found ')'"),
        ("a & b\n\n", "r.txt:1:6: expected '&', '|' or '->', but found the end"),
        ("a -> r & s", "r.txt:1:8: expected the end of the line"),
        ("a -> not", "r.txt:1:6: expected the name of a conclusion"),
        ("a -> b\nc ->\nd -> e", "r.txt:3:3: expected the end of the line"),
        ("a & 1 -> r", "r.txt:1:5: expected a name"),
        ("(a & q) | b -> p\np -> q", "depends on itself: "),
        ("a -> a", "r.txt:1:6: a depends on itself: a -> a"),
        ("(" * 5000, "r.txt:1:101: brackets may be nested 100 deep at most"),
        (" & ".join(f"x{k}" for k in range(17)) + " -> r", "add --input facts=FILE"),
        ("\n".join(f"a -> r{k}" for k in range(10_000)), "10,001 facts and neurons are over"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_rules_are_refused(rules, message):
    with pytest.raises(nm.InputError, match=re.escape(message)):
        run(rules)


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"facts": [1, 0]}, "missing: rules"),
        ({"rules": nm.Text("b & a -> r"), "facts": [1, 0, 1]}, "or else 2, for: a, b"),
        ({"rules": nm.Text("a -> r"), "facts": [2]}, "must be 0 or 1"),
        ({"rules": [1, 2]}, "input 'rules' is text"),
        ({"rules": "absent.txt"}, "cannot read absent.txt"),
        ("rules.txt", "name each text input, as NAME=FILE; they are: rules"),
    ],
)
def test_bad_inputs_are_refused(inputs, message):
    with pytest.raises(nm.InputError, match=message):
        ONE_NODE.run("trace-logic", inputs)
