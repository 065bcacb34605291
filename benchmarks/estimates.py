"""What long runs announce after their first second, beside what they then take."""

import re
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from harness import print_table, whole_command

COMMANDS = (
    "traffic --topology torus:256x256 --messages 10",
    "traffic --topology hypercube:16 --messages 100",
    "run ring --topology ring:65536 --param steps=700",
    "run mlp --param layers=64,2048,2048,10 --param samples=70000",
    "train mlp --input x.npy --labels y.npy --batch 500 --epochs 50",
)
_ESTIMATE = re.compile(r"Estimate: .* takes (?:about )?(.*), and memory peaks at about (.*)\.")


def main() -> None:
    header = ["`neuromachine`", "Announced", "Whole command", "Announced", "Peak memory"]
    with TemporaryDirectory() as folder:
        print_table("Estimates of long runs", header, _rows(Path(folder)))


def _rows(folder: Path) -> Iterator[list[str]]:
    random = np.random.default_rng(0)
    np.save(folder / "x.npy", random.random((4000, 784), np.float32))
    np.save(folder / "y.npy", random.integers(10, size=4000))
    for command in COMMANDS:
        words = (folder / word if word.endswith(".npy") else word for word in command.split())
        seconds, peak_mb, errors = whole_command(*words)
        time, memory = (_ESTIMATE.findall(errors) or [("nothing", "nothing")])[-1]
        yield [f"`{command}`", time, f"{seconds:.1f} s", memory, f"{peak_mb:,.0f} MB"]
