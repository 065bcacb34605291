"""Running the machine from one stop to the next."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Literal, NamedTuple, TypeAlias

from neuromachine.errors import NeuromachineError
from neuromachine.ext.engine import NEVER, Stepper
from neuromachine.isa.table import ANY
from neuromachine.simulation.driver import Driver
from neuromachine.simulation.failures import raise_if_failed
from neuromachine.simulation.part import Part
from neuromachine.simulation.sections import Assignment

Reason: TypeAlias = Literal["start", "breakpoint", "step", "time", "interrupt", "failure", "end"]
# Called after every instant. It returns the Python nodes that have come to a stop.
Watch: TypeAlias = Callable[[], list[int]]


class Stop(NamedTuple):
    """Why the machine stands still. A failure has the `message` of the error that ends the run."""

    reason: Reason
    time_ps: int
    nodes: tuple[int, ...] = ()
    message: str = ""

    @property
    def is_final(self) -> bool:
        return self.reason in ("failure", "end")


class Abandoned(KeyboardInterrupt):
    """A second Ctrl-C has broken into an instant, so the run cannot go on."""


class Control:
    """Holds a run that has booted. At a stop, all that ends by its time has happened."""

    def __init__(
        self, part: Part, driver: Driver, assignment: Assignment, remember: Callable[[int], None]
    ) -> None:
        self._part, self._driver, self._assignment = part, driver, assignment
        self.stepper = Stepper(part.engine, remember)
        self.stop = Stop("start", int(driver.env.now))
        self._interrupted = False

    def run(self, until_ps: int, stepped: int = ANY, watch: Watch | None = None) -> Stop:
        """Run to a time at the latest. Ctrl-C is raised once the machine has come to a stop."""
        if self.stop.is_final:
            return self.stop
        goal, instant = Stop("time", until_ps), self.stop.time_ps

        def next_end() -> int | None:
            nonlocal goal, instant
            start = self._next_event_ps()
            if watch and start > instant and (seen := watch()):
                goal = Stop("breakpoint", instant, tuple(seen))
            elif self._interrupted and start < goal.time_ps:
                goal = Stop("interrupt", start)
            pause = self._heed_deaths(start, goal.time_ps)
            last = min(goal.time_ps, self._last_ps())
            if self.stepper.has_stopped or start > last:
                return None
            instant = start
            return (start if watch else min(last, pause)) + 1

        with self._deferring_ctrl_c():
            self.stepper.release()
            self.stepper.stepped = stepped
            self._driver.run(self._driver.until_told(next_end))
            self.stop = self._outcome(goal, watch)
        if self._interrupted:
            raise KeyboardInterrupt
        return self.stop

    def finish(self) -> None:
        """Run to the end, as if nobody had looked."""
        self.stepper.detach()
        self._driver.run(self._driver.until_quiet())

    def _next_event_ps(self) -> int:
        return int(min(self._part.engine.earliest(), self._driver.env.peek()))

    def _heed_deaths(self, start: int, until_ps: int) -> int:
        """A node's death is no event, so the run pauses to see it. Returns when it next must."""
        damage = self._part.engine.damage
        if damage is None or start == NEVER:
            return NEVER
        damage.check_deaths(min(start, until_ps + 1, self._last_ps() + 1))
        times = self._part.wiring.damage.times
        return int(times[times >= start].min(initial=NEVER))

    def _last_ps(self) -> int:
        """When the run fails, if it is still going."""
        engine, failure = self._part.engine, self._driver.lives.failure
        times = [first[0] for first in (engine.nodes.trap, failure) if first]
        return min([engine.interpreter.max_time_ps, *times])

    def _outcome(self, goal: Stop, watch: Watch | None) -> Stop:
        engine, last = self._part.engine, self._last_ps()
        if held := self.stepper.held:
            nodes = sorted([*held, *(watch() if watch else [])])
            return Stop("breakpoint", engine.now, tuple(nodes))
        is_quiet = self._next_event_ps() == NEVER
        if is_quiet:
            _, clocks, *_ = engine.nodes.counts().T
            ends = (clocks.max(), engine.fabric.last_delivery_ps, self._driver.env.now)
            last = min(last, int(max(ends)))
        if goal.time_ps < last:
            return goal
        return self._ending(max(last, self.stop.time_ps))

    def _ending(self, time_ps: int) -> Stop:
        engine, lives = self._part.engine, self._driver.lives
        try:
            raise_if_failed(self._part, lives, self._assignment.section_of)
        except NeuromachineError as error:
            nodes = [node for node, *_ in engine.nodes.blocked()]
            if lives.failure:
                time_ps, nodes = max(lives.failure.time_ps, self.stop.time_ps), [lives.failure.node]
            return Stop("failure", time_ps, tuple(filter(self._part.owns, nodes)), str(error))
        return Stop("end", time_ps)

    @contextmanager
    def _deferring_ctrl_c(self) -> Iterator[None]:
        def note(*_: object) -> None:
            if self._interrupted:
                raise Abandoned
            self._interrupted = True

        self._interrupted = False
        with handling_ctrl_c(note):
            yield


@contextmanager
def handling_ctrl_c(handler: Callable[..., object]) -> Iterator[None]:
    """Only the main thread gets signals."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    previous = signal.signal(signal.SIGINT, handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)
