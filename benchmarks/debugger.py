"""What the debugger costs: a run that it holds to the end, beside a plain one."""

import shlex
import sys
from collections.abc import Iterator

from harness import REPEATS, print_table, run_json

CASES = [
    "ring --topology torus:4x4 --param steps=20000",
    "ring --topology torus:64x64 --param steps=100",
    "mlp --mapping tensor --param samples=4096",
]


def main() -> None:
    header = ["Program", "Plain, s", "Debugged, s", "Ratio"]
    print_table("The event loop under the debugger", header, _rows())


def _rows() -> Iterator[list[str]]:
    for case in CASES:
        plain, debugged = _seconds(f"run {case}"), _seconds(f"debug {case}")
        yield [f"`{case}`", f"{plain:.3f}", f"{debugged:.3f}", f"{debugged / plain:.1f}"]


def _seconds(arguments: str) -> float:
    command = f"{shlex.quote(sys.executable)} -m neuromachine {arguments} --json - 2>/dev/null"
    runs = (run_json("sh", "-c", f"echo continue | {command}") for _ in range(REPEATS))
    return min(run["simulator"]["simulate_s"] for run in runs)
