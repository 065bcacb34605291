"""The debugger as Python sees it: breakpoints, and going from stop to stop."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from itertools import count
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from neuromachine.errors import InputError, unknown
from neuromachine.ext.engine import NEVER
from neuromachine.isa.image import Array
from neuromachine.isa.table import ANY, HOST
from neuromachine.machine.values import parse_time_ps
from neuromachine.simulation.driver import Driver
from neuromachine.simulation.part import Part
from neuromachine.simulation.sections import Assignment

from .code import Code, is_line
from .control import Stop, Watch
from .state import Inspector

if TYPE_CHECKING:
    from neuromachine.compiler.anatomy import Anatomy

    from .activations import Activation, Collectors


class Breakpoint(NamedTuple):
    """A time; or a place, a layer or every instruction, on one node or on all."""

    place: str | None = None
    layer: str | None = None
    node: int | None = None
    time_ps: int | None = None

    def instructions(self, code: Code) -> list[int]:
        if self.place is not None:
            return code.find_place(self.place)
        if self.layer is None:
            return list(range(code.length))
        # The host takes up a layer's outputs long before they come.
        return [] if code.is_hosts and self.node != HOST else code.find_layer(self.layer)

    def holds_python(self, node: int, line: str) -> bool:
        is_here = self.layer is None and (self.place is None or is_line(line, self.place))
        return is_here and self.node in (None, node)


class Debugger(Inspector):
    """A run that stands still until it is told to go on."""

    def __init__(self, part: Part, driver: Driver, assignment: Assignment) -> None:
        super().__init__(part, driver, assignment)
        self.breakpoints: dict[int, Breakpoint] = {}
        self._numbers = count(1)

    @classmethod
    def attach(
        cls, script: Callable[[Self], object], part: Part, driver: Driver, assignment: Assignment
    ) -> None:
        """Hand a run that has booted to a script, and then let it run to its end."""
        debugger = cls(part, driver, assignment)
        script(debugger)
        debugger._control.finish()

    def break_at(
        self, place: str | None = None, *, layer: str | None = None, node: int | None = None
    ) -> int:
        """Stop before a label, a `file:line` or a layer. Returns the breakpoint's number.

        `node` limits it to one node. Alone, it stops before each of that node's instructions.
        """
        if (place is None) == (layer is None) and (place is not None or node is None):
            raise InputError("a breakpoint needs either a place or a layer, or else a node")
        point = Breakpoint(place, layer, None if node is None else self.checked(node))
        self._check_reachable(point)
        return self._add(point)

    def break_at_time(self, time: str) -> int:
        """Stop at a simulated time such as `"20us"`, or `"+20us"` from now."""
        now = self.stop.time_ps
        time_ps = parse_time_ps("the time", time.removeprefix("+")) + now * time.startswith("+")
        if time_ps <= now:
            raise InputError(f"it is {now:,} ps already; +TIME counts from now")
        return self._add(Breakpoint(time_ps=time_ps))

    def delete(self, number: int) -> None:
        if number not in self.breakpoints:
            raise unknown("breakpoint", number, self.breakpoints)
        if self.breakpoints.pop(number).time_ps is None:
            self._mark()

    def resume(self) -> Stop:
        """Run to the next breakpoint, or to the end."""
        return self._run(NEVER, ANY)

    def step(self, node: int) -> Stop:
        """Run until a node has done one instruction or operation, unless something else stops."""
        state, code = self.state(node), self.code(node)
        if self.stop.is_final:
            return self.stop
        if state.activity in ("idle", "halted", "dead"):
            raise InputError(f"there is nothing to step: the node is {state.activity}")
        is_halting = code and code.text(state.instruction or 0) == "halt"
        end_ps = self._halt_ps(node) if is_halting else NEVER
        stop = self._run(end_ps, node)
        if stop.reason == "breakpoint":
            stop = stop._replace(nodes=tuple(filter(self._is_at_breakpoint, stop.nodes)))
        if not stop.nodes and (stop.reason == "breakpoint" or stop[:2] == ("time", end_ps)):
            stop = Stop("step", stop.time_ps, (node,))
        self._control.stop = stop
        return stop

    def activation(self, layer: str) -> "Activation":
        """Run on, past any breakpoints, until a compiled model's layer has all of an output."""
        anatomy, collectors = self._activations
        wanted, *later = collectors.from_layer(layer)
        takers = {place: each for each in (wanted, *later) for place in each.sites}
        found = None
        with self._only_after(takers):
            while not found and not self._control.run(NEVER, ANY, None).is_final:
                for node in self.stop.nodes:
                    number = (self.state(node).instruction or 0) - 1
                    step = self.registers(node).get(anatomy.step_registers.get(node, ""), 0)
                    taker = takers[node, number]
                    whole = taker.add(step, taker.sites[node, number], self._result(node, number))
                    if whole and taker is wanted and not found:
                        found = whole, Stop("step", self.stop.time_ps, (node,))
        if not found:
            raise InputError(
                f"the run is over, and had no whole output of {layer!r} left to compute; "
                "ask for it before any node has computed its part"
            )
        whole, self._control.stop = found
        return whole

    @cached_property
    def _activations(self) -> tuple["Anatomy", "Collectors"]:
        from neuromachine.compiler.anatomy import Anatomy

        from .activations import Collectors

        anatomy = getattr(self._assignment.image, "anatomy", None)
        if not isinstance(anatomy, Anatomy) or self._part.timing_only or self._lives.nodes:
            raise InputError(
                "activations need an ONNX model or mlp, and cannot be had from a stored image, "
                "with --timing-only or with Python nodes"
            )
        return anatomy, Collectors(anatomy)

    @contextmanager
    def _only_after(self, places: Iterable[tuple[int, int]]) -> Iterator[None]:
        """Hold nodes after these of their instructions, in place of the breakpoints."""
        marks = {node: _no_marks(code) for code, nodes in self._members.items() for node in nodes}
        for node, number in places:
            marks[node][number + 1] = 1
        for node, own in marks.items():
            self._control.stepper.mark(node, own)
        try:
            yield
        finally:
            self._mark()

    def _is_at_breakpoint(self, node: int) -> bool:
        if self.code(node):
            return self._control.stepper.is_marked(node)
        return any(each.holds_python(node, self.state(node).source) for each in self._places)

    def _halt_ps(self, node: int) -> int:
        """When the `halt` that a node is at will have ended."""
        if self.stop.reason == "start":  # It has yet to take its first instruction in hand.
            self._control.run(self.stop.time_ps)
        return self._control.stepper.place(node)[1]

    def _run(self, until_ps: int, stepped: int) -> Stop:
        times = [each.time_ps for each in self.breakpoints.values() if each.time_ps is not None]
        due = [time for time in times if time > self.stop.time_ps]
        return self._control.run(min([until_ps, *due]), stepped, self._python_watch(stepped))

    def _add(self, point: Breakpoint) -> int:
        number = next(self._numbers)
        self.breakpoints[number] = point
        if point.time_ps is None:
            self._mark()
        return number

    @cached_property
    def _members(self) -> dict[Code, list[int]]:
        members: dict[Code, list[int]] = {}
        for node in self.nodes:
            if code := self.code(node):
                members.setdefault(code, []).append(node)
        return members

    @property
    def _places(self) -> list[Breakpoint]:
        return [each for each in self.breakpoints.values() if each.time_ps is None]

    def _check_reachable(self, point: Breakpoint) -> None:
        codes = [code for code, nodes in self._members.items() if point.node in (None, *nodes)]
        in_python = any(point.node in (None, node) for node in self._lives.nodes)
        is_source_line = point.place is None or point.place.rpartition(":")[2].isdigit()
        if any(map(point.instructions, codes)):
            return
        if point.layer is not None:
            layers = dict.fromkeys(name for code in codes for name in code.section.layers if name)
            raise unknown("layer", point.layer, layers)
        if in_python and is_source_line:
            return
        if not codes and not in_python:
            raise InputError("there is no program to stop")
        if is_source_line:
            raise InputError(f"no instruction comes from line {point.place}; see `list`")
        labels = sorted({name for code in codes for name in code.section.labels})
        numbered = [f"L0 to L{max(code.length for code in codes) - 1}"] if codes else []
        raise unknown("label", point.place, [*labels, *numbered])

    def _mark(self) -> None:
        """Tell the engine where to hold each node. Nodes that are alike share their marks."""
        singled_out = {each.node for each in self._places}
        for code, nodes in self._members.items():
            shared = self._marks(code, None)
            for node in nodes:
                marks = self._marks(code, node) if node in singled_out else shared
                self._control.stepper.mark(node, marks)

    def _marks(self, code: Code, node: int | None) -> Array:
        marks = _no_marks(code)
        for point in self._places:
            if point.node in (None, node):
                marks[point.instructions(code)] = 1
        return marks

    def _python_watch(self, stepped: int) -> Watch | None:
        """Python nodes are not held. They are seen to have begun an operation, or ended."""
        points, nodes = [*self._places, Breakpoint(node=stepped)], self._lives.nodes
        watched = [node for node in nodes if any(each.node in (None, node) for each in points)]
        # Their first operations, which they have begun at the start, are still to be seen.
        seen = [stepped] if self.stop.reason == "start" else watched
        operations = {node: nodes[node].pending for node in seen if node in nodes}

        def has_stopped(node: int) -> bool:
            if node not in self._lives.unfinished:
                return node == stepped
            if nodes[node].pending is operations.get(node):
                return False
            operations[node] = nodes[node].pending
            return any(each.holds_python(node, nodes[node].place) for each in points)

        return (lambda: list(filter(has_stopped, watched))) if watched else None


def _no_marks(code: Code) -> Array:
    return np.zeros(code.length + 1, np.uint8)
