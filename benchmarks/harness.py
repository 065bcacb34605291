"""What the benchmarks share: running a measurement in a fresh process, and printing a table."""

import json
import os
import subprocess
import sys
import time
import timeit
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

FOLDER = Path(__file__).parent
BUILD = FOLDER.parent / "build" / "benchmarks"
REPEATS = 3
_MEASURED = """
from neuromachine.cli import main
status = main()
from neuromachine.simulation.effort import peak_rss_mb
print(peak_rss_mb())
raise SystemExit(status)
"""


def run_json(*command: object) -> dict[str, Any]:
    """The JSON that a command prints, with the whole command's time added as `command_s`."""
    started = time.perf_counter()
    finished = subprocess.run(
        [str(word) for word in command],
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
        capture_output=True,  # Progress lines would break up the tables.
        timeout=900,
    )
    if finished.returncode:
        sys.exit(finished.stderr.decode())
    return {"command_s": time.perf_counter() - started} | json.loads(finished.stdout)


def neuromachine(*arguments: object) -> dict[str, Any]:
    return run_json(sys.executable, "-m", "neuromachine", *arguments, "--json", "-")


def best_time(work: Callable[[], object]) -> float:
    return min(timeit.repeat(work, repeat=REPEATS, number=1))


class Whole(NamedTuple):
    seconds: float
    peak_mb: float
    errors: str


def whole_command(*arguments: object) -> Whole:
    """What the command takes with its reports, which its own JSON cannot count."""
    started = time.perf_counter()
    finished = subprocess.run(
        [sys.executable, "-c", _MEASURED, *map(str, arguments)],
        capture_output=True,
        text=True,
        check=True,
        timeout=900,
    )
    peak_mb = float(finished.stdout.split()[-1])
    return Whole(time.perf_counter() - started, peak_mb, finished.stderr)


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Markdown, a row at a time, as docs/performance.md holds it."""
    print(f"\n{title}\n\n| {' | '.join(header)} |\n{'|---' * len(header)}|", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
