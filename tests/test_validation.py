"""Each row of the validation page's sections on links and coprocessors is run again."""

import json
import re
import shlex
from pathlib import Path

import pytest

from neuromachine.cli.status import exit_status

PAGE = (Path(__file__).parent.parent / "docs" / "validation.md").read_text(encoding="utf-8")
# The part on matrix units runs itself.
SECTION = PAGE.partition("\n## Links\n")[2].partition("\n### Matrix units")[0]
ROW = r"^\|[^|]+\| (?:`(.+)` )?\| ([\d.,]+) (\S+) \| ([\d.,]+) \| ([-+][\d.]+)% \|"
ROWS = [
    (f"{part.partition(chr(10))[0]} {options}", *figures)
    for part in SECTION.split("```sh\nneuromachine ")[1:]
    for options, *figures in re.findall(ROW, part, re.MULTILINE)
]
FIGURES = {
    "kB/s": lambda document: document["result"]["mb_s"] * 1000,
    "B/cycle": lambda document: document["result"]["mb_s"] / 1000,
    "cycles": lambda document: document["result"]["time_ns"],
    "µs": lambda document: (
        (document["phases"]["solve_ps"] - max(document["nodes"]["compute_ps"])) / 1e6
    ),
    "MCPS": lambda document: document["throughput"]["macs_per_s"] / 1e6,
    "MCUPS": lambda document: document["throughput"]["samples_per_s"] / 1e6,
}


def connections(command):
    inputs, hidden, outputs = map(int, re.search(r"layers=(\S+)", command)[1].split(","))
    return hidden * (inputs + outputs)


def test_no_row_is_overlooked():
    assert len(ROWS) == len(re.findall(r"\| (Calibration|Prediction) \|", SECTION)) > 20


@pytest.mark.parametrize(("command", "published", "unit", "ours", "error"), ROWS)
def test_the_page_has_our_figure_and_its_error(command, published, unit, ours, error, capsys):
    assert exit_status([*shlex.split(command), "--json", "-"]) == 0
    figure = FIGURES[unit](json.loads(capsys.readouterr().out))
    figure *= connections(command) if unit == "MCUPS" else 1
    assert f"{figure:,.{len(ours.partition('.')[2])}f}" == ours
    assert f"{figure / float(published.replace(',', '')) * 100 - 100:+.1f}" == error
