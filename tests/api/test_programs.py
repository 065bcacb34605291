import pytest

import neuromachine as nm

BUILT = """
from __future__ import annotations
from dataclasses import dataclass
import neuromachine as nm
from beside_the_program import SIZE

@dataclass
class Unused:
    size: int

def build(job: nm.Job, *, value: float = 1.0) -> nm.Image:
    program = nm.Builder(job.settings)
    code = program.code(0)
    code.send(code.constant([value] * SIZE), nm.HOST)
    program.host.receive(program.output("y", [SIZE]), 0)
    return program.image()

def report(job, outputs):
    return {"total": outputs["y"].sum() * job.topology.count}
"""


def run(folder, text, **options):
    (folder / "mine.py").write_text(text)
    return nm.Machine(topology="ring:2").run(folder / "mine.py", **options)


def test_a_file_builds_an_image_and_reports_its_own_figures(tmp_path):
    (tmp_path / "beside_the_program.py").write_text("SIZE = 3")
    assert run(tmp_path, BUILT, params={"value": "2.5"}).result == {"total": 15}
    assert run(tmp_path, BUILT, timing_only=True).result == {}


def test_a_file_of_python_nodes_takes_parameters(tmp_path):
    text = "def main(node, *, step=1):\n    yield node.work(1)\n    return node.id + step"
    assert run(tmp_path, text, params={"step": "10"}).returns == [10, 11]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\ndef build(job:\n", r"mine\.py:2: SyntaxError"),
        ("import absent_module", r"mine\.py:1: ModuleNotFoundError"),
        ("def half():\n    1 / 0\ndef build(job):\n    half()", r"mine\.py:2: ZeroDivisionError"),
        ("def build(job):\n    raise SystemExit(0)", r"mine\.py:2: SystemExit"),
        (
            "import neuromachine as nm\ndef build(job):\n    raise nm.InputError('too big')",
            r"mine\.py:3: too big",
        ),
        ("def build(job):\n    pass", r"mine\.py: build must return an Image"),
        ("x = 1", r"mine\.py: a program defines build"),
    ],
)
def test_a_mistake_is_reported_with_its_file_and_line(tmp_path, text, message):
    with pytest.raises(nm.InputError, match=message):
        run(tmp_path, text)


def test_an_empty_file_of_assembly_is_refused(tmp_path):
    (tmp_path / "lost.asm").write_text("\n")
    with pytest.raises(nm.InputError, match=r"lost\.asm is empty"):
        nm.Machine().run(tmp_path / "lost.asm")
