"""The debugger's answers, as lines of text."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from neuromachine.isa.image import Array
from neuromachine.isa.table import HOST
from neuromachine.report.text import counted, extents
from neuromachine.simulation.failures import Wait

from .session import Breakpoint, Debugger
from .state import Message

MOST_LINES = 20
_NODES_NAMED = 8
_VALUES_OF_A_MESSAGE = 6
_LINES_AROUND = 5


def name(node: int) -> str:
    return "host" if node == HOST else f"node {node}"


def time(ps: int) -> str:
    """Exact, since stops can be a cycle apart, and written as a breakpoint takes it."""
    return f"{ps // 1000}.{ps % 1000:03}".rstrip("0").rstrip(".") + "ns"


def stop_lines(debugger: Debugger, node: int) -> list[str]:
    stop = debugger.stop
    cause = {
        "start": "Solving begins",
        "breakpoint": f"Breakpoint on {_nodes(stop.nodes)}",
        "step": "Stepped",
        "time": "Stopped",
        "interrupt": "Interrupted",
        "failure": "The machine has failed",
        "end": "The run has ended",
    }[stop.reason]
    return [f"{cause} at {time(stop.time_ps)}", *stop.message.splitlines(), *where(debugger, node)]


def where(debugger: Debugger, node: int) -> list[str]:
    """A node's state, and its instruction."""
    code, number = debugger.code(node), debugger.state(node).instruction
    instruction = [f"    {code.text(number)}"] if code and number is not None else []
    return [state_line(debugger, node), *instruction]


def state_line(debugger: Debugger, node: int) -> str:
    state, code = debugger.state(node), debugger.code(node)
    label = code.label(state.instruction) if code and state.instruction is not None else ""
    doing = state.activity
    if state.peer is not None:
        doing = f"waits {Wait(node, '', state.peer, state.tag).reason}"
    elif doing == "running" and state.until_ps is not None:
        doing += f" until {time(state.until_ps)}"
    return f"{', '.join(filter(None, [name(node), label, state.source]))}: {doing}"


def census(debugger: Debugger, nodes: Sequence[int], most: int) -> list[str]:
    activities = Counter(debugger.state(node).activity for node in nodes if node != HOST)
    total = ", ".join(f"{count:,} {activity}" for activity, count in activities.most_common())
    lines = [state_line(debugger, node) for node in nodes[:most]]
    return [*lines, *_rest(len(nodes) - most), total]


def listing(debugger: Debugger, node: int, centre: int | None = None) -> list[str]:
    """The code around an instruction, by default the node's own, which has an arrow."""
    code, own = debugger.code(node), debugger.state(node).instruction
    if code is None or own is None:
        return where(debugger, node)
    centre = own if centre is None else centre
    numbers = range(code.length)[max(centre - _LINES_AROUND, 0) : centre + _LINES_AROUND + 1]
    width = max((len(code.label(number)) for number in numbers), default=0) + 1
    lines = []
    for number in numbers:
        line = f"{'->' * (number == own):2} {code.label(number) + ':':{width}} {code.text(number)}"
        lines.append(f"{line:48} ; {source}" if (source := code.source(number)) else line)
    return lines


def tensor_lines(title: str, values: Array) -> list[str]:
    """NumPy leaves out the middle of a large one."""
    text = np.array2string(values, 100, threshold=256, separator=" ")
    heading = f"{title}: {values.dtype.name}{extents(values.shape) if values.ndim else ''}"
    return [heading, *text.splitlines()] if "\n" in text else [f"{heading} = {text}"]


def message_lines(title: str, verb: str, messages: Sequence[Message], most: int) -> list[str]:
    lines = [f"  {_message(each, verb)}" for each in messages[:most]]
    return [f"{counted(len(messages), 'message')} {title}", *lines, *_rest(len(messages) - most)]


def breakpoint_line(number: int, point: Breakpoint) -> str:
    if point.time_ps is not None:
        return f"Breakpoint {number} at {time(point.time_ps)}"
    place = point.place or (f"layer {point.layer}" if point.layer else "every instruction")
    nodes = "" if point.node is None else f", on {name(point.node)}"
    return f"Breakpoint {number} at {place}{nodes}"


def _message(message: Message, verb: str) -> str:
    route = f"{name(message.source)} -> {name(message.target)}"
    when = f"{verb} at {time(message.time_ps)}"
    if message.tag is None:
        return f"{route}, {when}: an acknowledgement"
    line = f"{route}, tag {message.tag}, {when}: {counted(message.size_bytes, 'byte')}"
    if message.values is None:
        return line
    values = np.ravel(message.values)
    first = [*map(str, values[:_VALUES_OF_A_MESSAGE])]
    return (
        f"{line} of {values.dtype.name} [{' '.join(first + ['...'] * (len(first) < len(values)))}]"
    )


def _nodes(nodes: Sequence[int]) -> str:
    if len(nodes) == 1:
        return name(nodes[0])
    named = ", ".join("host" if node == HOST else str(node) for node in nodes[:_NODES_NAMED])
    return " ".join([f"nodes {named}", *_rest(len(nodes) - _NODES_NAMED)])


def _rest(count: int) -> list[str]:
    return [f"and {count:,} more"] * (count > 0)
