"""The SimPy processes of a run: Python nodes, users' own processes, and stepped machine code."""

import pickle
import traceback
from collections.abc import Callable, Generator, Mapping, Sequence
from os.path import basename, dirname
from typing import Any, NamedTuple

import numpy as np
import simpy

from neuromachine.errors import USERS_FAILURES, NeuromachineError, ProgramError, exit_called

from .clock import Completion, Environment
from .part import Part
from .payloads import unpack
from .python_node import Node, NodeHandle, Process
from .result import Column

_LIBRARY_FOLDERS = (dirname(dirname(__file__)), dirname(simpy.__file__), dirname(np.__file__))
_NO_NODE = -3


class Failure(NamedTuple):
    """Of several failures, the earliest is reported, and of those the lowest node's."""

    time_ps: int
    node: int
    error: Exception


class Lives:
    """Starts the processes of one part, wakes them for the engine, and keeps how they ended."""

    def __init__(self, part: Part, env: Environment) -> None:
        self._part, self._env = part, env
        self._alarms: dict[int, Completion] = {}
        self.nodes: dict[int, Node] = {}
        self.unfinished: dict[int, Process] = {}
        self.returns: dict[int, Any] = {}
        self.failure: Failure | None = None

    def start(
        self,
        machine_code: Column,
        generators: Mapping[int, Callable[[Node], Any]],
        processes: Mapping[int, Callable[[NodeHandle], Any]],
        direct: bool,
    ) -> None:
        """Boot the nodes. The engine itself continues machine code if `direct`."""
        part, env = self._part, self._env
        part.engine.boot(machine_code, env.now, driven_by_simpy=not direct)
        for number in () if direct else machine_code.tolist():
            self._alarms[number] = Completion(env)
            env.process(self._step_machine_code(number))
        for number in filter(part.owns, sorted(generators)):
            self.nodes[number] = Node(part, env, number)
            part.engine.requests.boot(number, env.now)
            env.process(self._live(self.nodes[number], generators[number]))
        for number in filter(part.owns, sorted(processes)):
            env.process(self._accompany(NodeHandle(part, env, number), processes[number]))

    @property
    def now(self) -> int:
        return int(self._env.now)

    @property
    def have_events(self) -> bool:
        return self._env.peek() < simpy.core.Infinity

    def wake(self, woken: Sequence[tuple[int, Any]], time_ps: int) -> None:
        """End nodes' operations, with their answers. One event in SimPy's queue serves them all."""

        def end_operations(_: simpy.Event) -> None:
            for number, answer in woken:
                if (node := self.nodes.get(number)) is None:
                    self._alarms[number].happen(None)
                elif answer is None:
                    node.pending.happen(None)
                else:
                    node.sender, payload, element_type, label = answer
                    node.pending.happen(unpack(payload, element_type, label))

        Completion(self._env).at(time_ps).callbacks.append(end_operations)

    def fail(self, error: Exception | SystemExit, node: int = _NO_NODE) -> None:
        """Record an exception from users' code, under the line of theirs that it came from."""
        if isinstance(error, SystemExit):
            error = NeuromachineError(exit_called(error)).with_traceback(error.__traceback__)
        if not isinstance(error, ProgramError):
            frames = traceback.extract_tb(error.__traceback__)
            own = [frame for frame in frames if _is_users(frame.filename)]
            where = [f"node {node}" if node != _NO_NODE else "a SimPy process"]
            where += [f"{basename(frame.filename)}:{frame.lineno}" for frame in own[-1:]]
            kind = "" if isinstance(error, NeuromachineError) else f"{type(error).__name__}: "
            cause, error = error, ProgramError(f"{', '.join(where)}: {kind}{error}")
            error.__cause__ = cause
        self.record(Failure(int(self._env.now), node, error))

    def record(self, failure: Failure) -> None:
        if self.failure is None or failure[:2] < self.failure[:2]:
            self.failure = failure

    def _step_machine_code(self, node: int) -> Process:
        while True:
            yield self._alarms[node]
            self._alarms[node] = Completion(self._env)
            self._part.engine.resume(node)

    def _live(self, node: Node, program: Callable[[Node], Any]) -> Process:
        try:
            outcome = program(node)
            if isinstance(outcome, Generator):
                self.unfinished[node.id] = outcome
                outcome = yield from _checked(outcome)
            node.check_yielded()
            if self._part.ranks.count > 1:
                _check_portable(outcome)
            self.returns[node.id] = outcome
        except USERS_FAILURES as error:
            # A forgotten yield is the likelier cause of whatever went wrong after it.
            self.fail(node.forgotten_yield() or error, node.id)
        self.unfinished.pop(node.id, None)
        self._part.engine.requests.halt(node.id, self._env.now)

    def _accompany(self, node: NodeHandle, process: Callable[[NodeHandle], Any]) -> Process:
        try:
            if isinstance(started := process(node), Generator):
                yield from _checked(started)
        except USERS_FAILURES as error:
            self.fail(error, node.id)


def _is_users(filename: str) -> bool:
    """Frames of Cython code have the paths that it was built from."""
    return not (filename.startswith(_LIBRARY_FOLDERS) or filename.endswith((".pyx", ".pxi")))


def _checked(process: Process) -> Process:
    """Run a generator, and answer a yield of anything but an event with an error at its line."""
    try:
        event = next(process)
        while True:
            try:
                if not isinstance(event, simpy.Event):
                    raise _not_an_event(event)
                value = yield event
            except Exception as error:
                event = process.throw(error)
            else:
                event = process.send(value)
    except StopIteration as stop:
        return stop.value


def _check_portable(value: object) -> None:
    try:
        pickle.dumps(value)
    except Exception as error:  # Any class may define how it fails to be pickled.
        raise TypeError(f"it returns a value that cannot be sent to other ranks: {error}") from None


def _not_an_event(value: object) -> TypeError:
    advice = "; use `yield from` to call a generator" if isinstance(value, Generator) else ""
    return TypeError(f"a node yields events, not {type(value).__name__}{advice}")


def waiting_place(process: Any) -> str:
    """The `file:line` at which a suspended generator, or the one that it called, waits."""
    while isinstance(process.gi_yieldfrom, Generator):
        process = process.gi_yieldfrom
    return f"{basename(process.gi_code.co_filename)}:{process.gi_frame.f_lineno}"
