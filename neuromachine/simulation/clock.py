"""SimPy's time, in whole picoseconds, and the events by which the engine joins in."""

from math import ceil
from operator import attrgetter
from typing import Any

import simpy
from simpy.events import NORMAL, EventPriority

LAST = EventPriority(NORMAL + 1)


class Environment(simpy.Environment):
    """Rounds delays up, so that `timeout(1.5e6)` keeps the time an integer."""

    _now: int
    now = property(attrgetter("_now"))

    def schedule(
        self, event: simpy.Event, priority: EventPriority = NORMAL, delay: float = 0
    ) -> None:
        super().schedule(event, priority, ceil(delay))


class Completion(simpy.Event):
    """An event that is told, some time before it happens, when that will be."""

    def at(self, time_ps: int, value: Any = None, priority: EventPriority = NORMAL) -> "Completion":
        self._ok, self._value = True, value
        simpy.Environment.schedule(self.env, self, priority, time_ps - self.env.now)
        return self

    def happen(self, value: Any) -> None:
        """Happen at once, as a part of the event that SimPy has in hand."""
        self._ok, self._value = True, value
        callbacks, self.callbacks = self.callbacks, None  # type: ignore[assignment]
        for callback in callbacks:
            callback(self)
