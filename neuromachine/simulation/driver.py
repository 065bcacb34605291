"""The SimPy process that drives a part's engine, in step with the other ranks."""

import time
from collections.abc import Callable
from math import ceil
from typing import TypeAlias

from neuromachine.errors import USERS_FAILURES
from neuromachine.ext.coprocessor import single_blas_thread
from neuromachine.ext.engine import NEVER, Windows
from neuromachine.machine import Settings

from .clock import LAST, Completion, Environment
from .lives import Failure, Lives
from .part import Part
from .python_node import Process

# Called with the work done, the whole of it if that is known, and the simulated time.
Progress: TypeAlias = Callable[[int, int | None, int], None]
Report: TypeAlias = Callable[[int], None]  # Called with the simulated time.

_INSTANTS_AT_A_STRETCH = 10_000
_SECONDS_BETWEEN_REPORTS = 0.1


class Driver:
    """Runs a part. `report` is called with the simulated time, a few times a second.

    If no packet has less payload than `least_bytes`, ranks can meet less often.
    """

    def __init__(
        self,
        part: Part,
        report: Report | None,
        start_ps: int = 0,
        least_bytes: int = 0,
    ) -> None:
        self.start_ps, self.env = start_ps, Environment(start_ps)
        self.lives = Lives(part, self.env)
        self.simulate_s = 0.0
        self.windows = Windows(part.engine, part.ranks, _crossing_ps(part.settings, least_bytes))
        self._engine = part.engine
        part.engine.fabric.activity.start_ps = start_ps
        self._report = throttled(report if part.ranks.is_first else None)

    def run(self, script: Process) -> None:
        """Run SimPy until a process ends, which starts the work and then calls `until_quiet`."""
        started = time.perf_counter()
        process = self.env.process(script)
        with single_blas_thread():
            while process.callbacks is not None:
                try:
                    self.env.step()
                except USERS_FAILURES as error:
                    # SimPy raises a copy of what ended a process that nobody waits for.
                    cause = (
                        error.__cause__ if isinstance(error.__cause__, USERS_FAILURES) else error
                    )
                    if process.callbacks is None:
                        raise cause from None
                    self.lives.fail(cause)
        self.simulate_s += time.perf_counter() - started

    def until_quiet(self) -> Process:
        """Run until no rank has an event left in time, or the earliest failure is certain."""
        windows, lives = self.windows, self.lives
        while not windows.are_over:
            failure_ps = lives.failure.time_ps if lives.failure else NEVER
            try:
                if self._engine.in_order:
                    end = windows.meet(int(min(self.env.peek(), NEVER)), failure_ps)
                    yield from () if windows.are_over else self._advance(end)
                else:
                    windows.run(failure_ps)
            except Exception as error:  # The simulator's own, such as a lack of memory.
                lives.record(Failure(-1, 0, error))
            self._report(windows.start)

    def until_told(self, next_end: Callable[[], int | None]) -> Process:
        """Run one rank for a debugger, which sets the end of each window, and stops with `None`."""
        while (end := next_end()) is not None:
            try:
                yield from self._advance(end)
            except Exception as error:
                self.lives.record(Failure(-1, 0, error))

    def _reach(self, time_ps: int) -> Completion:
        """An event after all others of an instant, since links come after programs."""
        return Completion(self.env).at(time_ps, priority=LAST)

    def _advance(self, end: int) -> Process:
        engine, env = self._engine, self.env
        for _ in range(_INSTANTS_AT_A_STRETCH):
            until = int(min(env.peek(), end))
            if woken := engine.advance(until):
                self.lives.wake(woken, engine.now)
                yield self._reach(engine.now)
            elif until < end and engine.earliest() >= until:
                yield self._reach(until)
            else:
                return
            if self.lives.failure or engine.nodes.trap:
                return


def throttled(report: Report | None) -> Report:
    """Passes on a few calls a second."""
    next_report = 0.0

    def call(now_ps: int) -> None:
        nonlocal next_report
        if report and time.monotonic() >= next_report:
            next_report = time.monotonic() + _SECONDS_BETWEEN_REPORTS
            report(now_ps)

    return call


def _crossing_ps(settings: Settings, least_bytes: int) -> int:
    link = settings.link
    if link.switching != "store-and-forward":
        return link.lookahead_ps
    return link.latency_ps + ceil((least_bytes + link.header_bytes) * link.byte_ps)
