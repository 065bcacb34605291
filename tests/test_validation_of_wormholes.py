"""The validation page's comparison with BookSim2 is run again."""

import json
import re
from pathlib import Path

import pytest

from neuromachine.cli.status import exit_status

PAGE = (Path(__file__).parent.parent / "docs" / "validation.md").read_text(encoding="utf-8")
SECTION = PAGE.partition("\n## Wormhole switching\n")[2].partition("\n## ")[0]
ROW = r"^\| `(.+)` \| ([\d.]+) \| ([\d.]+) \| ([-+][\d.]+)% \|"
ROWS = [
    (part.partition("\n")[0].replace("OPTIONS", options), float(theirs), ours, error)
    for part in SECTION.split("```sh\nneuromachine ")[1:]
    for options, theirs, ours, error in re.findall(ROW, part, re.MULTILINE)
]


def figures(command, capsys):
    assert exit_status([*command.split(), "--json", "-"]) == 0
    return json.loads(capsys.readouterr().out)["result"]


def test_no_row_is_overlooked():
    assert len(ROWS) == SECTION.count("% |") >= 20


@pytest.mark.parametrize(("command", "theirs"), [row[:2] for row in ROWS[:4]])
def test_short_runs_saturate_within_a_tenth_of_booksim(command, theirs, capsys):
    idle, below, above = (
        figures(f"{command} --load {load} --messages {count}", capsys)["mean_latency_ps"]
        for load, count in ((1e-6, 50), (0.9 * theirs, 250), (1.1 * theirs, 250))
    )
    assert below < 3 * idle < above


@pytest.mark.slow
@pytest.mark.parametrize(("command", "theirs", "ours", "error"), ROWS)
def test_the_page_has_our_figure_and_its_error(command, theirs, ours, error, capsys):
    found = figures(command, capsys)
    figure = found["saturation_load"] if "curve" in found else found["mean_latency_ps"] / 1000
    assert f"{figure:.{len(ours.partition('.')[2])}f}" == ours
    assert f"{figure / theirs * 100 - 100:+.1f}" == error
