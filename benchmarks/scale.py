"""Everything round the event loop: start-up, the largest machines, and growth with the job."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import growth
from harness import print_table, whole_command

STARTS = 7
RING = "run ring --topology torus:256x256"
ALL_REDUCE = "run collective --param bytes=8 --topology torus:1024x1024 --timing-only"


def main() -> None:
    header = ["`neuromachine run ring`, ms", '`python -c "import numpy"`, ms', "Ratio", "Target"]
    print_table("Start-up, with one BLAS thread", header, [_start_up()])
    header = ["`neuromachine`", "Whole command, s", "Peak memory, MB", "Target"]
    with TemporaryDirectory() as folder:
        print_table("Large machines", header, _large(Path(folder)))
    growth.main()


def _start_up() -> list[str]:
    commands = ["-m", "neuromachine", "run", "ring"], ["-c", "import numpy"]
    turns = [[_seconds(command) for command in commands] for _ in range(STARTS)]
    ours, numpy = map(min, zip(*turns, strict=True))
    return [f"{ours * 1e3:.0f}", f"{numpy * 1e3:.0f}", f"{ours / numpy:.2f}", "3"]


def _seconds(arguments: list[str]) -> float:
    started, env = time.perf_counter(), os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    subprocess.run([sys.executable, *arguments], env=env, stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - started


def _large(folder: Path) -> Iterator[list[str]]:
    """Reports only add to a command, so the largest is run just with both."""
    for command, target in (
        (RING, "200 MB"),
        (f"{RING} --json result.json", "200 MB"),
        (f"{ALL_REDUCE} --json result.json --html result.html", "60 s, 4,000 MB"),
    ):
        words = (folder / word if word.startswith("result.") else word for word in command.split())
        seconds, peak_mb, _ = whole_command(*words)
        yield [f"`{command}`", f"{seconds:.1f}", f"{peak_mb:,.0f}", target]
