"""An estimate and a progress bar on standard error, for long runs only."""

import sys
import time
from collections import deque
from collections.abc import Callable
from typing import NamedTuple, Self

from neuromachine.report.text import bar, duration, size
from neuromachine.simulation.ranks import world

QUIET_S = 1.0
LONG_S = 5.0
LARGE_BYTES = 10**9
LONGEST_GAP_S = 60.0


class _Mark(NamedTuple):
    time_s: float
    share: float


class Pace:
    """Foretells the time left from the later half of a stage so far, since a start is slow."""

    def __init__(self, started_s: float) -> None:
        self.started_s = started_s
        self._marks = deque([_Mark(started_s, 0)])

    def left_s(self, now_s: float, share: float) -> float | None:
        marks = self._marks
        if share < marks[-1].share:  # The earlier shares were of something else.
            marks = self._marks = deque([_Mark(self.started_s, 0)])
        if share > marks[-1].share:  # Work may end in waves, which only their own times measure.
            marks.append(_Mark(now_s, share))
            while len(marks) > 2 and marks[1].time_s <= (self.started_s + now_s) / 2:
                marks.popleft()
        first, last = marks[0], marks[-1]
        if not first.share < last.share < 1:
            return None
        return (1 - last.share) * (last.time_s - first.time_s) / (last.share - first.share)


class ProgressBar:
    """Redraws one line on a terminal, under the estimate of each stage that is long.

    Elsewhere, as in a log or under `mpirun`, it adds a line each time the run's length doubles,
    and at least once a minute.
    """

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._due_s = QUIET_S
        self._started_s = 0.0
        self._pace: Pace | None = None  # From the first call, once compiling is over.
        self._unannounced: str | None = None
        self._expected_bytes: Callable[[], int] | None = None
        self._drawn = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._erase()

    def begin(self, stage: str, expected_bytes: Callable[[], int] | None) -> None:
        now_s = self._clock()
        self._started_s = self._started_s if self._pace else now_s
        self._pace, self._unannounced, self._expected_bytes = Pace(now_s), stage, expected_bytes

    def __call__(self, done: int, total: int | None, now_ps: int) -> None:
        if self._pace is None:
            self.begin("this", None)
        assert self._pace is not None
        now_s, share = self._clock(), min(done / total, 1) if total else None
        left_s = None if share is None else self._pace.left_s(now_s, share)
        if (stage_s := now_s - self._pace.started_s) >= QUIET_S and self._unannounced:
            self._announce(stage_s, left_s)
        if (elapsed_s := now_s - self._started_s) < self._due_s:
            return
        line = f"{duration(now_ps)} simulated in {elapsed_s:.0f} s"
        if share is not None:
            line = f"{bar(share, 24)} {share:4.0%}  {line}"
        if left_s is not None:
            line += f", about {_span(left_s)} left"
        if sys.stderr.isatty():
            print(f"\r{line}\x1b[K", end="", file=sys.stderr, flush=True)
            self._drawn = True
        else:
            print(line, file=sys.stderr, flush=True)
            self._due_s = elapsed_s + min(elapsed_s, LONGEST_GAP_S)

    def _announce(self, stage_s: float, left_s: float | None) -> None:
        """Once, as soon as the stage proves long or large."""
        expected_bytes = self._expected_bytes() if self._expected_bytes else 0
        whole_s = stage_s + (left_s or 0)
        if whole_s < LONG_S and expected_bytes < LARGE_BYTES:
            return
        length = "an unknown time" if left_s is None else f"about {_span(whole_s)}"
        line = f"Estimate: {self._unannounced} takes {length}"
        if expected_bytes:
            where = " on the first rank" if world().count > 1 else ""
            line += f", and memory peaks at about {size(_roughly(expected_bytes))}{where}"
        self._erase()
        print(f"{line}.", file=sys.stderr, flush=True)
        self._unannounced = None

    def _erase(self) -> None:
        if self._drawn:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)


def _roughly(number: float) -> float:
    return float(f"{number:.2g}")


def _span(seconds: float) -> str:
    if seconds < 100:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{_roughly(seconds / 3600):,g} h"
