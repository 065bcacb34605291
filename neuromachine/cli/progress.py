"""A progress bar on standard error, for long runs only."""

import sys
import time
from collections.abc import Callable
from typing import Self

from neuromachine.report.text import bar, duration

QUIET_S = 1.0
LONGEST_GAP_S = 60.0


class ProgressBar:
    """Redraws one line on a terminal.

    Elsewhere, as in a log or under `mpirun`, it adds a line each time the run's length doubles,
    and at least once a minute.
    """

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._due_s = QUIET_S
        self._started: float | None = None  # At the first call, once compiling is over.
        self._drawn = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        if self._drawn:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)

    def __call__(self, done: int, total: int | None, now_ps: int) -> None:
        self._started = self._clock() if self._started is None else self._started
        elapsed_s = self._clock() - self._started
        if elapsed_s < self._due_s:
            return
        line = f"{duration(now_ps)} simulated in {elapsed_s:.0f} s"
        if total:
            share = min(done / total, 1)
            line = f"{bar(share, 24)} {share:4.0%}  {line}"
            if 0 < share < 1:
                line += f", about {elapsed_s / share - elapsed_s:.0f} s left"
        if sys.stderr.isatty():
            print(f"\r{line}\x1b[K", end="", file=sys.stderr, flush=True)
            self._drawn = True
        else:
            print(line, file=sys.stderr, flush=True)
            self._due_s = elapsed_s + min(elapsed_s, LONGEST_GAP_S)
