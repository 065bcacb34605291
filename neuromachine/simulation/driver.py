"""The SimPy process that drives a part's engine, in step with the other ranks."""

import time
from collections.abc import Callable
from typing import TypeAlias

from neuromachine.ext.coprocessor import single_blas_thread
from neuromachine.ext.engine import NEVER

from .clock import LAST, Completion, Environment
from .lives import Failure, Lives
from .part import Part
from .python_node import Process

# Called with the work done, the whole of it if that is known, and the simulated time.
Progress: TypeAlias = Callable[[int, int | None, int], None]

_INSTANTS_AT_A_STRETCH = 10_000
_SECONDS_BETWEEN_REPORTS = 0.1


class Driver:
    """Runs a part. `report` is called with the simulated time, a few times a second."""

    def __init__(self, part: Part, report: Callable[[int], None] | None, start_ps: int = 0) -> None:
        self.env = Environment(start_ps)
        self.lives = Lives(part, self.env)
        self.simulate_s = 0.0
        self._engine, self._ranks = part.engine, part.ranks
        self._report = report if part.ranks.is_first else None
        self._next_report = 0.0
        # Buckets are run whole, so this is the first time at which all rank counts can stop.
        self._horizon = self._engine.window_end(self._engine.interpreter.max_time_ps)

    def run(self, script: Process) -> None:
        """Run SimPy until a process ends, which starts the work and then calls `until_quiet`."""
        started = time.perf_counter()
        process = self.env.process(script)
        with single_blas_thread():
            while process.callbacks is not None:
                try:
                    self.env.step()
                except Exception as error:
                    # SimPy raises a copy of what ended a process that nobody waits for.
                    cause = error.__cause__ if isinstance(error.__cause__, Exception) else error
                    if process.callbacks is None:
                        raise cause from None
                    self.lives.fail(cause)
        self.simulate_s += time.perf_counter() - started

    def until_quiet(self, next_end: Callable[[], int | None] | None = None) -> Process:
        """Run until no rank has an event left in time, or the earliest failure is certain.

        A debugger's `next_end` sets the end of each window instead, and stops with `None`.
        """
        while (end := (next_end or self._agree_on_window)()) is not None:
            try:
                yield from self._advance(end)
            except Exception as error:  # The simulator's own, such as a lack of memory.
                self.lives.record(Failure(-1, 0, error))

    def _reach(self, time_ps: int) -> Completion:
        """An event after all others of an instant, since links come after programs."""
        return Completion(self.env).at(time_ps, priority=LAST)

    def _advance(self, end: int) -> Process:
        engine, env = self._engine, self.env
        for _ in range(_INSTANTS_AT_A_STRETCH):
            until = int(min(env.peek(), end))
            if woken := engine.advance(until):
                for node, answer in woken:
                    self.lives.wake(node, engine.now, answer)
                yield self._reach(engine.now)
            elif until < end and engine.earliest() >= until:
                yield self._reach(until)
            else:
                return
            if self.lives.failure or engine.nodes.trap:
                return

    def _agree_on_window(self) -> int | None:
        """Exchange packets with the other ranks. Returns the time that this may run to, if any."""
        engine, failure, trap = self._engine, self.lives.failure, self._engine.nodes.trap
        parcels, earliest_outgoing = engine.border.take_outgoing()
        times = (
            int(min(engine.earliest(), earliest_outgoing, self.env.peek())),
            min(failure.time_ps if failure else NEVER, trap[0] if trap else NEVER),
            engine.interpreter.earliest_deferred(),
        )
        received, (starts, failures, deferred_ends) = self._ranks.exchange(parcels, times)
        start = min(starts)
        for parcel in received:
            engine.border.admit(parcel)
        if start >= self._horizon or min(failures) < start:
            return None
        if self._report and time.monotonic() >= self._next_report:
            self._next_report = time.monotonic() + _SECONDS_BETWEEN_REPORTS
            self._report(start)
        if self._ranks.count == 1:
            return self._horizon
        # A rank's own events cannot bring it news until one of its packets has crossed, and then
        # the engine ends the window. SimPy's processes would run on past that.
        if not engine.in_order:
            starts[self._ranks.index] = earliest_outgoing
        end = min(engine.window_end(min(starts)), self._horizon)
        if min(deferred_ends) < end:
            engine.interpreter.catch_up()
        return end
