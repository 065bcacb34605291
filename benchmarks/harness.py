"""What the benchmarks share: running a measurement in a fresh process, and printing a table."""

import json
import os
import subprocess
import sys
import time
import timeit
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

FOLDER = Path(__file__).parent
BUILD = FOLDER.parent / "build" / "benchmarks"
REPEATS = 3


def run_json(*command: object) -> dict[str, Any]:
    """The JSON that a command prints, with the whole command's time added as `command_s`."""
    started = time.perf_counter()
    finished = subprocess.run(
        [str(word) for word in command],
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
        stdout=subprocess.PIPE,
        check=True,
        timeout=900,
    )
    return {"command_s": time.perf_counter() - started} | json.loads(finished.stdout)


def neuromachine(*arguments: object) -> dict[str, Any]:
    return run_json(sys.executable, "-m", "neuromachine", *arguments, "--json", "-")


def best_time(work: Callable[[], object]) -> float:
    return min(timeit.repeat(work, repeat=REPEATS, number=1))


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Markdown, a row at a time, as docs/performance.md holds it."""
    print(f"\n{title}\n\n| {' | '.join(header)} |\n{'|---' * len(header)}|", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
