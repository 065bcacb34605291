"""The commands of docs/study.md print the figures that it shows."""

import re
import shlex
from pathlib import Path

import pytest

from neuromachine.cli.status import exit_status

ROOT = Path(__file__).parent.parent
PAGE = (ROOT / "docs/study.md").read_text(encoding="utf-8")
EXAMPLES = re.findall(r"^```sh\nneuromachine (.*?)```\n\n```text\n(.*?)```", PAGE, re.M | re.S)


def figures(text):
    """The table's cells, less the last column, which is a judgement."""
    return [re.split(r"  +", line)[:-1] for line in text.splitlines()]


def test_every_command_shows_its_output():
    assert len(EXAMPLES) == PAGE.count("```sh") > 0


@pytest.mark.slow
@pytest.mark.parametrize("number", range(len(EXAMPLES)))
def test_the_figures_repeat(number, monkeypatch, capsys):
    command, shown = EXAMPLES[number]
    monkeypatch.chdir(ROOT)
    assert exit_status([*shlex.split(command.replace("\\\n", " ")), "--jobs=1"]) == 0
    assert figures(capsys.readouterr().out) == figures(shown)
