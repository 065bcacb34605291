"""The processor's side of the builder: variables, loops, conditions and messages."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache

from neuromachine.errors import InputError, unknown
from neuromachine.isa.operands import REGISTER_NAMES, Label, Operand, Register, Scalar, View
from neuromachine.isa.table import GENERAL_REGISTERS, SPECIAL_REGISTERS
from neuromachine.isa.writer import SectionWriter

USER_TAGS = 2**30  # Tags from here on belong to the collectives.
CONDITIONS = {"==": "eq", "!=": "ne", "<": "lt", "<=": "le", ">": "gt", ">=": "ge"}
_OPPOSITES = {"eq": "ne", "ne": "eq", "lt": "ge", "ge": "lt", "gt": "le", "le": "gt"}
_PLUMBING = (os.path.dirname(__file__), contextmanager.__code__.co_filename)
# These compare extents, which may be variables, with numbers.
_SHAPE_HANDLERS = tuple(f"neuromachine.{name}" for name in ("isa", "builder", "compiler"))
_NO_VALUE = "a variable has no value until the program runs; use code.when(...)"


def condition(sign: str) -> str:
    """The instruction set's name for a comparison such as `<=`."""
    if sign not in CONDITIONS:
        raise unknown("comparison", sign, CONDITIONS)
    return CONDITIONS[sign]


def _operator(mnemonic: str, reflected: bool = False) -> Callable[["Variable", Scalar], "Variable"]:
    def method(self: "Variable", other: Scalar) -> "Variable":
        return self.code.calculate(mnemonic, *((other, self) if reflected else (self, other)))

    return method


def _in_place(mnemonic: str) -> Callable[["Variable", Scalar], "Variable"]:
    def method(self: "Variable", other: Scalar) -> "Variable":
        self.code.emit(mnemonic, self, self, other)
        return self

    return method


class Variable(Register):
    """An integer that the node holds. Arithmetic on it emits an instruction and gives a new one.

    `+=` and its kin change the variable itself, as a loop's state needs.
    """

    __slots__ = ("code",)

    def __init__(self, code: "ProcessorCode", number: int) -> None:
        super().__init__(number)
        self.code = code

    def __del__(self) -> None:
        self.code.release(self.number)

    def __bool__(self) -> bool:
        raise InputError(_NO_VALUE)

    def __eq__(self, other: object) -> bool:
        # Python would take `if code.id == 0` as false, and silently build the wrong program.
        caller = sys._getframe(1).f_globals.get("__name__", "")
        if isinstance(other, int) and not caller.startswith(_SHAPE_HANDLERS):
            raise InputError(_NO_VALUE)
        return super().__eq__(other)

    def __lt__(self, other: object) -> bool:
        raise InputError(_NO_VALUE)

    __le__ = __gt__ = __ge__ = __lt__
    __hash__ = Register.__hash__

    def __neg__(self) -> "Variable":
        return 0 - self

    def set(self, value: Scalar) -> None:
        self.code.emit("set", self, value)

    __add__, __radd__ = _operator("add"), _operator("add", reflected=True)
    __sub__, __rsub__ = _operator("sub"), _operator("sub", reflected=True)
    __mul__, __rmul__ = _operator("mul"), _operator("mul", reflected=True)
    __floordiv__, __rfloordiv__ = _operator("div"), _operator("div", reflected=True)
    __mod__, __rmod__ = _operator("mod"), _operator("mod", reflected=True)
    __lshift__, __rlshift__ = _operator("shl"), _operator("shl", reflected=True)
    __rshift__, __rrshift__ = _operator("shr"), _operator("shr", reflected=True)
    __and__, __or__, __xor__ = _operator("and"), _operator("or"), _operator("xor")
    __rand__, __ror__, __rxor__ = __and__, __or__, __xor__
    __iadd__, __isub__, __imul__ = _in_place("add"), _in_place("sub"), _in_place("mul")
    __ifloordiv__, __imod__ = _in_place("div"), _in_place("mod")
    __ilshift__, __irshift__ = _in_place("shl"), _in_place("shr")
    __iand__, __ior__, __ixor__ = _in_place("and"), _in_place("or"), _in_place("xor")


class ProcessorCode:
    """Emits processor instructions for a set of nodes.

    A register is reused once Python drops its variable, but not before the end of any loop that
    the variable was made outside of: the next turn would need it again.
    """

    def __init__(self, nodes: Sequence[int] | None) -> None:
        self.writer = SectionWriter(nodes)
        self.records_lines = True
        self._free = set(range(len(SPECIAL_REGISTERS), len(REGISTER_NAMES)))
        self._made_at_depth: dict[int, int] = {}
        self._held_by_loops: list[list[int]] = []
        self._loop_ends: list[Label] = []
        self.id, self.count, self.next, self.previous, self.samples, self.sender = (
            Variable(self, number) for number in range(len(SPECIAL_REGISTERS))
        )

    def emit(self, mnemonic: str, *operands: Operand) -> None:
        """Append any instruction of the table."""
        if self.records_lines:
            self.writer.place = _calling_line()
        self.writer.emit(mnemonic, *operands)

    @contextmanager
    def layer(self, name: str) -> Iterator[None]:
        """Count the time and traffic of a block towards a named layer."""
        outer, self.writer.layer = self.writer.layer, name
        yield
        self.writer.layer = outer

    def variable(self, value: Scalar = 0) -> Variable:
        return self.calculate("set", value)

    def calculate(self, mnemonic: str, *operands: Operand) -> Variable:
        """Run a processor instruction, such as `min`, whose result is a new variable."""
        if not self._free:
            raise InputError(f"a node holds at most {GENERAL_REGISTERS} variables at once")
        result = Variable(self, min(self._free))
        self._free.remove(result.number)
        self._made_at_depth[result.number] = len(self._held_by_loops)
        self.emit(mnemonic, result, *operands)
        return result

    def release(self, number: int) -> None:
        """Take back the register of a variable that Python has dropped."""
        depth = self._made_at_depth.pop(number, None)
        if depth is not None and depth < len(self._held_by_loops):
            self._held_by_loops[depth].append(number)
        elif depth is not None:
            self._free.add(number)

    def load(self, element: View) -> Variable:
        return self.calculate("load", element)

    def store(self, element: View, value: Scalar) -> None:
        self.emit("store", element, value)

    @contextmanager
    def repeat(self, stop: Scalar, start: Scalar = 0) -> Iterator[Variable]:
        """Run a block for each counter value from `start` up to, not including, `stop`."""
        counter, top = self.variable(start), Label()
        with self._loop() as end:
            if not (isinstance(start, int) and isinstance(stop, int) and start < stop):
                self.emit("branch.ge", counter, stop, end)
            self.writer.mark(top)
            yield counter
            self.emit("loop", counter, stop, top)

    @contextmanager
    def forever(self) -> Iterator[None]:
        """Run a block until `leave` or `leave_if` ends it."""
        top = Label()
        with self._loop():
            self.writer.mark(top)
            yield
            self.emit("jump", top)

    def leave(self) -> None:
        """Leave the innermost loop."""
        self.emit("jump", self._loop_end())

    def leave_if(self, a: Scalar, sign: str, b: Scalar) -> None:
        """Leave the innermost loop if the comparison holds."""
        self.emit(f"branch.{condition(sign)}", a, b, self._loop_end())

    @contextmanager
    def when(self, a: Scalar, sign: str, b: Scalar) -> Iterator[None]:
        """Run a block only if the comparison holds, as in `with code.when(code.id, "==", 0)`."""
        end = Label()
        self.emit(f"branch.{_OPPOSITES[condition(sign)]}", a, b, end)
        yield
        self.writer.mark(end)

    def send(self, x: View, target: Scalar, tag: Scalar = 0) -> None:
        self.emit("send", x, target, _user_tag(tag))

    def post(self, x: View, target: Scalar, tag: Scalar = 0) -> None:
        self.emit("post", x, target, _user_tag(tag))

    def receive(self, y: View, source: Scalar, tag: Scalar = 0) -> None:
        self.emit("receive", y, source, _user_tag(tag))

    def _loop_end(self) -> Label:
        if not self._loop_ends:
            raise InputError("there is no loop to leave")
        return self._loop_ends[-1]

    @contextmanager
    def _loop(self) -> Iterator[Label]:
        self._loop_ends.append(Label())
        self._held_by_loops.append([])
        yield self._loop_ends[-1]
        self.writer.mark(self._loop_ends.pop())
        self._free.update(self._held_by_loops.pop())
        # Variables that outlive this loop are made outside the next one.
        depth = len(self._held_by_loops)
        self._made_at_depth = {n: min(made, depth) for n, made in self._made_at_depth.items()}


def _user_tag(tag: Scalar) -> Scalar:
    if isinstance(tag, int) and not 0 <= tag < USER_TAGS:
        raise InputError(f"a tag must be from 0 to {USER_TAGS - 1}, not {tag}")
    return tag


def _calling_line() -> str:
    frame = sys._getframe(1)
    while frame.f_back and frame.f_code.co_filename.startswith(_PLUMBING):
        frame = frame.f_back
    return _place(frame.f_code.co_filename, frame.f_lineno)


@cache
def _place(path: str, line: int) -> str:
    return f"{os.path.basename(path)}:{line}"
