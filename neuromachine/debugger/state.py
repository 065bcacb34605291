"""Reading a machine that has stopped. All that is handed out is a copy."""

from collections.abc import Generator
from copy import copy
from math import prod
from numbers import Real
from operator import index
from typing import Any, NamedTuple

import numpy as np

from neuromachine.errors import InputError
from neuromachine.ext.engine import Probe
from neuromachine.isa.image import Array, Section
from neuromachine.isa.operands import View
from neuromachine.isa.table import HOST, SPECIAL_REGISTERS
from neuromachine.simulation.driver import Driver
from neuromachine.simulation.lives import waiting_place
from neuromachine.simulation.part import Part
from neuromachine.simulation.payloads import unpack
from neuromachine.simulation.sections import Assignment

from .code import Code
from .control import Control, Stop
from .views import parse_view, read_view


class NodeState(NamedTuple):
    """What a node is doing.

    `activity` is `idle` without a program; `ready` before an instruction, and `running` in one,
    which lasts `until_ps`; `receiving` from `peer` with `tag`; `sending`, until `peer` takes the
    message; `halted`, `trapped` or `dead`. A Python node has no `instruction` or `until_ps`.
    """

    node: int
    activity: str
    instruction: int | None = None
    source: str = ""
    until_ps: int | None = None
    peer: int | None = None
    tag: int | None = None


class Message(NamedTuple):
    """`time_ps` is when it was sent or, in an inbox, delivered.

    The acknowledgement of a rendezvous has no `tag`. It has no `values`, and nor has any message
    of a timing-only run.
    """

    source: int
    target: int
    tag: int | None
    time_ps: int
    size_bytes: int
    values: Array | None


class _Memento(NamedTuple):
    instruction: int
    registers: list[int]
    segments: dict[int, bytearray | None]


class Inspector:
    """The state of a run at its last stop. The host is node -1."""

    def __init__(self, part: Part, driver: Driver, assignment: Assignment) -> None:
        self._part, self._lives, self._assignment = part, driver.lives, assignment
        self._probe = Probe(part.engine)
        self._control = Control(part, driver, assignment, self._remember)
        self._codes: dict[Section, Code] = {}
        self._mementos: dict[int, _Memento] = {}
        self.nodes = range(HOST if assignment.image.host else 0, part.settings.fabric.count)

    @property
    def stop(self) -> Stop:
        return self._control.stop

    def code(self, node: int) -> Code | None:
        """A node's machine code, if it has any."""
        section = self._assignment.section_of(self.checked(node))
        if section is not None and section not in self._codes:
            self._codes[section] = Code(self._assignment.image, section)
        return self._codes[section] if section else None

    def checked(self, node: int) -> int:
        if index(node) not in self.nodes:
            missing = "host program" if node == HOST else f"node {node}"
            raise InputError(f"there is no {missing}; the nodes are 0 to {self.nodes[-1]}")
        return index(node)

    def state(self, node: int) -> NodeState:
        code, now = self.code(node), self.stop.time_ps
        activity, clock, peer, tag = self._probe.state(node)
        number = until_ps = None
        if code:
            number, until_ps, is_ready = self._control.stepper.place(node)
            if node in self._mementos:
                number = self._mementos[node].instruction
            activity = "ready" if is_ready and activity == "running" else activity
            source = code.source(number)
        elif node in self._lives.nodes:
            process = self._lives.unfinished.get(node)
            source = waiting_place(process) if process else ""
        else:
            activity, source = "idle", ""
        if node != HOST and self._part.wiring.damage.death_ps[node] <= now:
            activity = "dead"
        # The engine knows from an instruction's start that it is going to end in a wait or a trap.
        trap = self._part.engine.nodes.trap
        is_foreseen = trap[0] > now if trap and activity == "trapped" else activity == "receiving"
        if is_foreseen and clock > now:
            activity = "running"
        return NodeState(
            node,
            activity,
            number,
            source,
            until_ps if activity in ("ready", "running") else None,
            peer if activity in ("receiving", "sending") else None,
            tag if activity == "receiving" else None,
        )

    def registers(self, node: int) -> dict[str, Any]:
        """The special registers, and the general ones in use; or a Python node's local numbers."""
        if not self.code(node):
            return {name: x for name, x in self._locals(node).items() if isinstance(x, Real)}
        memento = self._mementos.get(node)
        values = memento.registers if memento else self._probe.registers(node)
        general = (f"r{number}" for number in range(len(values) - len(SPECIAL_REGISTERS)))
        return dict(zip([*SPECIAL_REGISTERS, *general], values, strict=True))

    def tensors(self, node: int) -> dict[str, View]:
        """The type and shape of each of a node's tensors, or of a Python node's local arrays."""
        if not (code := self.code(node)):
            arrays = enumerate(self._local_arrays(node).items())
            return {name: View.dense(n, x.dtype.name, x.shape) for n, (name, x) in arrays}
        return {
            name: View.dense(number, view.dtype, self._shape(node, code.section, number))
            for number, (name, view) in enumerate(code.tensors)
        }

    def tensor(self, node: int, text: str) -> Array:
        """A tensor, or a part of it such as `x[r0, 2:8]`, written as assembly would have it."""
        code, tensors = self.code(node), self.tensors(node)
        names = [segment.name for segment in code.section.segments] if code else list(tensors)
        wholes = dict(zip(names, tensors.values(), strict=True)) | tensors
        view = wholes[text] if text in wholes else parse_view(text, tensors)
        if not code:
            array = self._local_arrays(node)[names[view.segment]]
            whole = array.astype(array.dtype.name, order="C")
        else:
            whole = self._contents(node, view.segment, names[view.segment])
        return read_view(view, whole, self.registers(node))

    def _result(self, node: int, number: int) -> Array:
        """The tensor that one of a node's instructions writes."""
        code = self.code(node)
        assert code is not None
        view = code.result(number)
        return read_view(view, self._contents(node, view.segment, ""), self.registers(node))

    def _contents(self, node: int, number: int, name: str) -> Array:
        size, is_computed = self._probe.segment(node, number)
        if self._part.timing_only and is_computed:
            raise InputError(f"a timing-only run does not have the values of {name!r}")
        kept = self._mementos[node].segments if node in self._mementos else {}
        data = copy(kept[number]) if number in kept else self._probe.contents(node, number)
        return np.zeros(size, np.uint8) if data is None else np.frombuffer(data, np.uint8)

    def inbox(self, node: int) -> list[Message]:
        """The messages that a node has not yet read, in order of delivery."""
        return [self._message(*each) for each in self._probe.inbox(self.checked(node))]

    def in_flight(self) -> list[Message]:
        """The messages that are sent and not yet delivered, oldest first."""
        messages = (self._message(*each) for each in self._probe.in_flight())
        return sorted(messages, key=lambda each: (each.time_ps, each.source, each.target))

    def _message(
        self,
        source: int,
        target: int,
        tag: int | None,
        time: int,
        size: int,
        kind: int,
        data: bytes,
    ) -> Message:
        has_values = tag is not None and not self._part.timing_only
        values = unpack(bytearray(data[:size]), kind, data[size:]) if has_values else None
        return Message(source, target, tag, time, size, values)

    def _shape(self, node: int, section: Section, number: int) -> tuple[int, ...]:
        """A node's share may be smaller than the segment, and a streamed port is longer."""
        segment = section.segments[number]
        count = self._probe.segment(node, number)[0] // np.dtype(segment.dtype).itemsize
        if count == prod(segment.shape):
            return segment.shape
        if segment.data:
            share = section.nodes.index(node) if section.nodes and len(segment.data) > 1 else 0
            return segment.data[share].shape
        return (count // prod(segment.shape[1:]), *segment.shape[1:])

    def _locals(self, node: int) -> dict[str, Any]:
        """Those of the generator that a Python node waits in, and of the ones that called it."""
        found: dict[str, Any] = {}
        process: Any = self._lives.unfinished.get(node)
        while isinstance(process, Generator):
            generator: Any = process
            found |= generator.gi_frame.f_locals
            process = generator.gi_yieldfrom
        return found

    def _local_arrays(self, node: int) -> dict[str, Array]:
        found = self._locals(node).items()
        return {n: x for n, x in found if isinstance(x, np.ndarray) and x.dtype.kind in "biufc"}

    def _remember(self, node: int) -> None:
        """A node whose inbox overflows is run on to name its trap, which must not show."""
        section = self._assignment.section_of(node)
        assert section is not None
        written = [number for number, each in enumerate(section.segments) if each.writable]
        self._mementos[node] = _Memento(
            self._control.stepper.place(node)[0],
            self._probe.registers(node),
            {number: self._probe.contents(node, number) for number in written},
        )
