"""What a Python generator sees of the node that it runs on."""

import sys
from collections.abc import Callable, Generator, Sequence
from fractions import Fraction
from functools import cached_property
from math import ceil
from operator import index
from os.path import basename, dirname
from types import CodeType, FrameType
from typing import Any, TypeAlias

import numpy as np
import simpy
from numpy.typing import ArrayLike

from neuromachine.builder.job import seeded_generator
from neuromachine.errors import ProgramError
from neuromachine.isa.table import ANY, MNEMONICS

from .clock import Completion, Environment
from .coprocessor import Coprocessor
from .part import Part
from .payloads import pack

Process: TypeAlias = Generator[simpy.Event, Any, Any]

_OWN_FOLDER = dirname(__file__)


class NodeHandle:
    """A node, for a SimPy process that runs beside its program. `env.now` is in picoseconds."""

    def __init__(self, part: Part, env: Environment, node: int) -> None:
        self.id, self.env = node, env
        self.settings = part.settings
        self.topology = part.settings.fabric
        self.count = self.topology.count
        self._seed = part.seed
        self._requests = part.engine.requests

    @cached_property
    def random(self) -> "np.random.Generator":
        """Random numbers that depend only on the run's seed and on this node."""
        return seeded_generator(self._seed, type(self).__name__, self.id)

    def sleep(self, time_ns: float) -> simpy.Event:
        return self.env.timeout(_picoseconds(time_ns))

    def signal(self, data: ArrayLike | bytes, tag: int = 0, target: int | None = None) -> None:
        """Send a message at once and at no cost in cycles, by default to this node itself."""
        target = self.id if target is None else target
        self._requests.signal(self.id, self.env.now, target, tag, pack(data))


class Node(NodeHandle):
    """The node that a generator runs on. Whatever takes time returns an event, to be yielded.

    `sender` is the source of the message last received.
    """

    def __init__(self, part: Part, env: Environment, node: int) -> None:
        super().__init__(part, env, node)
        self.sender = node
        self.pending = Completion(env)
        self.pending.happen(None)
        self._code: CodeType | None = None
        self._offset = 0
        self._faulty = part.faulty_coprocessors.get(node)

    @property
    def next(self) -> int:
        """The following node on the snake, a closed path through all nodes."""
        return int(self.topology.snake_neighbours[0][self.id])

    @property
    def previous(self) -> int:
        return int(self.topology.snake_neighbours[1][self.id])

    @property
    def place(self) -> str:
        """The `file:line` of the last operation."""
        if self._code is None:
            return "before its first operation"
        line = next(line for _, end, line in self._code.co_lines() if self._offset < end)
        return f"{basename(self._code.co_filename)}:{line}"

    @cached_property
    def coprocessor(self) -> Coprocessor:
        return Coprocessor(self._issue)

    def send(self, target: int, data: ArrayLike | bytes, tag: int = 0) -> simpy.Event:
        """Send a copy of the data. On rendezvous channels, wait until it has been taken."""
        if self.pending.callbacks is not None:
            self.check_yielded()
        self._requests.send(self.id, self.env.now, target, tag, pack(data), True)
        return self._begin(sys._getframe(1))

    def post(self, target: int, data: ArrayLike | bytes, tag: int = 0) -> simpy.Event:
        """Send a copy of the data and go on."""
        if self.pending.callbacks is not None:
            self.check_yielded()
        self._requests.send(self.id, self.env.now, target, tag, pack(data), False)
        return self._begin(sys._getframe(1))

    def receive(self, source: int = ANY, tag: int = 0) -> simpy.Event:
        """Wait for a message, by default from any node. The event's value is its array."""
        if self.pending.callbacks is not None:
            self.check_yielded()
        self._requests.receive(self.id, self.env.now, source, tag)
        return self._begin(sys._getframe(1))

    def work(self, cycles: int) -> simpy.Event:
        """Keep the processor busy. Python's own statements take no simulated time."""
        if index(cycles) < 0:
            raise ValueError(f"cannot work for {cycles} cycles")
        event, time_ps = self._begin(sys._getframe(1)), ceil(cycles * self.settings.node.cycle_ps)
        self._requests.work(self.id, self.env.now, time_ps)
        return event.at(self.env.now + time_ps)

    def sleep(self, time_ns: float) -> simpy.Event:
        end_ps = self.env.now + _picoseconds(time_ns)
        return self._begin(sys._getframe(1)).at(end_ps)

    def forgotten_yield(self) -> ProgramError | None:
        """The error for an operation that the program has gone on from before it ended."""
        if self.pending.callbacks is None:
            return None
        advice = "this operation was not waited for; put `yield` before it"
        return ProgramError(f"node {self.id}, {self.place}: {advice}")

    def check_yielded(self) -> None:
        if error := self.forgotten_yield():
            raise error

    def _issue(
        self, mnemonic: str, operands: Sequence[Any], value: Callable[[], Any]
    ) -> simpy.Event:
        row, function = MNEMONICS[mnemonic]
        key = self._requests.random_key(self.id)
        counts = self._requests.unit.apply(row.opcode, function, operands, key, self._held_weights)
        caller = sys._getframe()
        while caller.f_back and caller.f_code.co_filename.startswith(_OWN_FOLDER):
            caller = caller.f_back
        event = self._begin(caller)
        now = self.env.now
        end_ps = now + self._requests.compute(self.id, now, row.opcode, function, *counts)
        if self._faulty and self._faulty.affects(-1, row.opcode, function, end_ps):
            self._faulty.execute(-1, row.opcode, function, operands, key, end_ps)
        return event.at(end_ps, value())

    @cached_property
    def _held_weights(self) -> set[object]:
        return set()

    def _begin(self, caller: FrameType) -> Completion:
        if self.pending.callbacks is not None:
            self.check_yielded()
        self._code, self._offset = caller.f_code, caller.f_lasti  # A line number is slow to find.
        event = self.pending = object.__new__(Completion)  # As is a call of `__init__`.
        event.env, event.callbacks = self.env, []
        return event


def _picoseconds(time_ns: float) -> int:
    if time_ns < 0:
        raise ValueError(f"cannot sleep for {time_ns} ns")
    return ceil(Fraction(str(time_ns)) * 1000)
