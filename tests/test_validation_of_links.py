"""Each row of the validation page's section on links is run again, with its table's command."""

import json
import re
import shlex
from pathlib import Path

import pytest

from neuromachine.cli.status import exit_status

PAGE = (Path(__file__).parent.parent / "docs" / "validation.md").read_text(encoding="utf-8")
SECTION = PAGE.partition("\n## Links\n")[2].partition("\n## ")[0]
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
    "µs": lambda document: document["phases"]["solve_ps"] / 1e6,
}


def test_no_row_is_overlooked():
    assert len(ROWS) == len(re.findall(r"\| (Calibration|Prediction) \|", SECTION)) > 20


@pytest.mark.parametrize(("command", "published", "unit", "ours", "error"), ROWS)
def test_the_page_has_our_figure_and_its_error(command, published, unit, ours, error, capsys):
    assert exit_status([*shlex.split(command), "--json", "-"]) == 0
    figure = FIGURES[unit](json.loads(capsys.readouterr().out))
    assert f"{figure:,.{len(ours.partition('.')[2])}f}" == ours
    assert f"{figure / float(published.replace(',', '')) * 100 - 100:+.1f}" == error
