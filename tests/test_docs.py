"""The README and the manual run as they are written."""

import re
import shlex
from pathlib import Path

import pytest

from neuromachine.cli.status import exit_status

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"^```(\w+)(?: file=(\S+))?\n(.*?)^```", re.MULTILINE | re.DOTALL)
FILE = re.compile(r"\.(onnx|asm|py|nmx|np[yz]|csv|toml)$")
WRITING_OPTIONS = {"-o", "--csv", "--output", "--json", "--deliveries", "--messages-csv"}


def commands(block):
    """The arguments of each `neuromachine` line, unless it is a synopsis or needs a shell."""
    for line in block.replace("\\\n", " ").splitlines():
        if line.startswith("neuromachine "):
            words = shlex.split(line, comments=True)[1:]
            if not any(re.search(r"^[\[|<>]|\.\.\.|^[A-Z]{3,}$", word) for word in words):
                yield words


def needs_outside_files(words):
    return any(
        FILE.search(word)
        and option not in WRITING_OPTIONS
        and not Path(word.split("=")[-1]).exists()
        for option, word in zip(["", *words], words, strict=False)
    )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch):
    """A page runs from top to bottom, so its commands may use files that its Python wrote.

    A block that opens with `file=NAME` after its language is saved under that name, and not run.
    """
    monkeypatch.chdir(tmp_path)
    text, namespace = page.read_text(encoding="utf-8"), {"__name__": "__main__"}
    for match in BLOCK.finditer(text):
        language, name, block = match.groups()
        if name:
            Path(name).write_text(block, encoding="utf-8")
        elif language == "python":
            padding = "\n" * text.count("\n", 0, match.start(3))
            exec(compile(padding + block, page, "exec"), namespace)
        for words in commands(block) if language == "sh" else ():
            if page.name == "tutorial.md" or not needs_outside_files(words):
                assert exit_status(words) == 0, shlex.join(words)


def anchors(page):
    """As GitHub derives them from the headings."""
    prose = re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    headings = re.findall(r"^#+ (.*)", prose, re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    prose = re.sub(r"```.*?```|`[^`]*`", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    for name, anchor in re.findall(r"\]\(([^):#]*)(?:#([^)]*))?\)", prose):
        target = page.parent / name if name else page
        assert target.exists()
        assert not anchor or anchor in anchors(target)
