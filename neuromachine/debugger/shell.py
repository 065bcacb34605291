"""The debugger's prompt. The docstring of each command is its help."""

import cmd
import re
import signal
import sys
from collections.abc import Iterable

from neuromachine.errors import InputError, NeuromachineError, unknown
from neuromachine.isa.table import HOST
from neuromachine.report.text import entry, extents, printable

from . import display
from .control import Abandoned, handling_ctrl_c
from .session import Debugger

_SHORT = {
    **{name[0]: name for name in ("break", "continue", "step", "list", "print", "quit")},
    **{name[0]: name for name in ("registers", "operands", "activation", "messages")},
    **{"?": "help", "exit": "quit"},
}


class QuitError(NeuromachineError):
    """The user has left the debugger before the run's end, so there is no result."""


def prompt(debugger: Debugger) -> None:
    """Take commands from standard input. Leaving before the run has ended raises `QuitError`."""
    shell = _Shell(debugger)
    with handling_ctrl_c(signal.default_int_handler):
        shell.show_stop()
        while True:
            try:
                return shell.cmdloop()
            except Abandoned:
                raise
            except KeyboardInterrupt:
                print()
                shell.show_stop()


class _Shell(cmd.Cmd):
    prompt = "(nm) "

    def __init__(self, debugger: Debugger) -> None:
        super().__init__()
        self._debugger = debugger
        self._node = next((n for n in debugger.nodes if n != HOST and debugger.code(n)), 0)
        self._commands = [name[3:] for name in vars(_Shell) if name.startswith("do_")]

    def show_stop(self, *, follows: bool = True) -> None:
        """Say why the machine stands still, and choose a node that is the cause if it `follows`."""
        nodes = self._debugger.stop.nodes
        if follows and nodes and self._node not in nodes:
            self._node = nodes[0]
        _say(display.stop_lines(self._debugger, self._node))

    def onecmd(self, line: str) -> bool:
        if line == "EOF":
            line = "quit"
            print(line)
        elif not sys.stdin.isatty():  # So that a script's output reads as a session would.
            _say([line])
        word, _, rest = " ".join(line.split()).partition(" ")
        command = _SHORT.get(word, word)
        try:
            if not word or word.startswith("#"):
                return False
            if command not in self._commands:
                raise unknown("command", word, self._commands)
            method = getattr(self, f"do_{command}")
            if rest and method.__doc__.startswith(":"):
                raise InputError(f"{command} takes nothing after it")
            return bool(method(rest))
        except (InputError, MemoryError) as error:
            sys.stdout.flush()
            print(f"error: {printable(str(error))}", file=sys.stderr)
        return False

    def do_break(self, text: str) -> None:
        """[WHERE] [node N]: Stop at a LABEL, a FILE:LINE, a layer NAME, a TIME such as 20us, or
        +TIME from now. node N alone stops at each of its instructions. Alone, list them."""
        debugger = self._debugger
        match = re.fullmatch(r"(.*?) ?\bnode (\S+)", text)
        place, node = (match[1], self._number_of(match[2])) if match else (text, None)
        if not text:
            numbers = list(debugger.breakpoints)
        elif place.startswith("layer "):
            numbers = [debugger.break_at(layer=place.removeprefix("layer "), node=node)]
        elif not re.match(r"[+\d][^:]*$", place) or place.isdigit():
            numbers = [debugger.break_at(place or None, node=node)]
        elif node is None:
            numbers = [debugger.break_at_time(place)]
        else:
            raise InputError("a time stops all nodes; leave the node out")
        lines = [display.breakpoint_line(each, debugger.breakpoints[each]) for each in numbers]
        _say(lines or ["There are no breakpoints"])

    def do_delete(self, text: str) -> None:
        """[NUMBER]: Remove a breakpoint, or all."""
        for number in [_integer(text)] if text else list(self._debugger.breakpoints):
            self._debugger.delete(number)

    def do_continue(self, text: str) -> None:
        """: Run to a breakpoint, a failure or the end. Ctrl-C stops it sooner."""
        self._debugger.resume()
        self.show_stop()

    def do_step(self, text: str) -> None:
        """[COUNT]: Run until the chosen node has done one instruction, or so many."""
        debugger, count = self._debugger, _integer(text or "1")
        if count < 1:
            raise InputError("the number of steps must be at least 1")
        for _ in range(count):
            stop = debugger.step(self._node)
            if stop.reason != "step" or debugger.state(self._node).activity == "halted":
                break
        self.show_stop(follows=debugger.stop.is_final)

    def do_node(self, text: str) -> None:
        """[N]: Choose a node, or the host, for the commands that follow."""
        self._node = self._number_of(text) if text else self._node
        _say(display.where(self._debugger, self._node))

    def do_nodes(self, text: str) -> None:
        """[FIRST-LAST|all]: Show what each node is doing."""
        nodes, most = self._debugger.nodes, display.MOST_LINES
        if text and text != "all":
            ends = [self._number_of(end) for end in text.split("-", 1)]
            nodes = range(min(ends), max(ends) + 1)
        _say(display.census(self._debugger, nodes, len(nodes) if text else most))

    def do_list(self, text: str) -> None:
        """[LABEL|FILE:LINE]: Show the code around the chosen node's instruction, or a place."""
        code = self._debugger.code(self._node)
        found = code.find_place(text) if code and text else []
        if text and not found:
            raise InputError(f"{display.name(self._node)} has no instruction at {text!r}")
        _say(display.listing(self._debugger, self._node, *found[:1]))

    def do_registers(self, text: str) -> None:
        """: Show the chosen node's registers."""
        registers = self._debugger.registers(self._node)
        pairs = "  ".join(f"{name}={value}" for name, value in registers.items())
        _say(entry("", pairs or "There are none", indent=2))

    def do_print(self, text: str) -> None:
        """[TENSOR]: Show a tensor, a part as in x[r0, 2:8], or a register. Alone, list tensors."""
        debugger, node = self._debugger, self._node
        registers, tensors = debugger.registers(node), debugger.tensors(node)
        if not text:
            lines = [f"{name}: {x.dtype}{extents(x.fixed_shape)}" for name, x in tensors.items()]
            _say(lines or ["There are no tensors"])
        elif text in registers:
            _say([f"{text} = {registers[text]}"])
        else:
            _say(display.tensor_lines(text, debugger.tensor(node, text)))

    def do_operands(self, text: str) -> None:
        """: Show the tensors that the chosen node's instruction works on."""
        debugger, node = self._debugger, self._node
        code, number = debugger.code(node), debugger.state(node).instruction
        operands = code.operands(number) if code and number is not None else []
        _say([] if operands else ["There are none"])
        for operand in dict.fromkeys(operands):
            self.do_print(operand)

    def do_activation(self, text: str) -> None:
        """LAYER: Run until a compiled model's layer has computed its next output, and show it."""
        before = self._debugger.stop
        try:
            step, values = self._debugger.activation(text)
            _say(display.tensor_lines(f"{text}, step {step}", values))
        finally:
            if self._debugger.stop != before:
                self.show_stop()

    def do_messages(self, text: str) -> None:
        """[N|all]: Show the messages in flight and in inboxes: some, a node's, or all."""
        debugger = self._debugger
        nodes = debugger.nodes if text in ("", "all") else [self._number_of(text)]
        flying = [x for x in debugger.in_flight() if x.source in nodes or x.target in nodes]
        unread = [message for node in nodes for message in debugger.inbox(node)]
        most = len(flying) + len(unread) if text else display.MOST_LINES
        _say(display.message_lines("in flight", "sent", flying, most))
        _say(display.message_lines("in inboxes", "delivered", unread, most))

    def do_detach(self, text: str) -> bool:
        """: Leave the debugger, and let the run go on to its result."""
        return True

    def do_quit(self, text: str) -> bool:
        """: Leave. A run that has not ended is dropped, and writes nothing."""
        stop = self._debugger.stop
        if not stop.is_final:
            raise QuitError(
                f"The run was dropped at {display.time(stop.time_ps)}, without a result."
            )
        return True

    def do_help(self, text: str) -> None:
        """[COMMAND]: Show this."""
        if text and _SHORT.get(text, text) not in self._commands:
            raise unknown("command", text, self._commands)
        for command in [_SHORT.get(text, text)] if text else self._commands:
            about = " ".join(getattr(self, f"do_{command}").__doc__.split())
            arguments, _, meaning = about.partition(": ")
            _say(entry(f"{command} {arguments}", meaning, indent=26))

    def _number_of(self, text: str) -> int:
        return self._debugger.checked(HOST if text == "host" else _integer(text))


def _say(lines: Iterable[str]) -> None:
    for line in lines:
        print(printable(line))


def _integer(text: str) -> int:
    try:
        return int(text)
    except ValueError:
        raise InputError(f"expected a whole number, not {text!r}") from None
