"""The one table of instructions.

The encoder, the decoders, the assembler, the interpreter's constants and the reference page all
read it. Opcodes, and the order of functions, registers and types, are part of the image format:
add to the end.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum, IntEnum, IntFlag

MAX_RANK = 8
MAX_OPERANDS = 5
MAX_TAG = 2**31 - 1
ELEMENT_TYPES = ("float32", "int8", "int16", "int32", "int64")

HOST = -1
ANY = -2

# The machine sets these and programs only read them. They precede the general registers.
SPECIAL_REGISTERS = {
    "id": "This node's number",
    "nodes": "The number of nodes",
    "next": "The following node on the snake, a closed path through all nodes",
    "previous": "The preceding node on the snake",
    "samples": "The number of samples that the host streams",
    "sender": "The source of the message last received",
}
GENERAL_REGISTERS = 64


class Mode(IntEnum):
    """How one operand of one instruction is encoded."""

    INTEGER = 0
    REGISTER = 1
    REAL = 2
    VIEW = 3


class Kind(IntFlag):
    """What an operand may be. The low bits are the modes allowed."""

    INTEGER = 1 << Mode.INTEGER
    REGISTER = 1 << Mode.REGISTER
    REAL = 1 << Mode.REAL
    VIEW = 1 << Mode.VIEW
    WRITTEN = 1 << 4
    LABEL = 1 << 5


RESULT = Kind.REGISTER | Kind.WRITTEN
VALUE = Kind.INTEGER | Kind.REGISTER
LABEL = Kind.INTEGER | Kind.LABEL
READ = Kind.VIEW
WRITE = Kind.VIEW | Kind.WRITTEN
SOURCE = Kind.VIEW | Kind.REAL | VALUE


class Cost(Enum):
    """Costs that depend on the machine, in cycles. Any other cost is a count of node cycles."""

    MESSAGE = "message_cycles"
    PRODUCT = "startup_cycles + B * ceil(N / lanes) * K"
    LANES = "startup_cycles + ceil(elements / lanes)"
    REDUCTION = "startup_cycles + ceil(elements / lanes) + ceil(log2(lanes))"


@dataclass(frozen=True)
class Instruction:
    """One row of the table. A function is chosen by a suffix, as in `activate.tanh`."""

    name: str
    opcode: int
    operands: dict[str, Kind]
    cost: int | Cost
    meaning: str
    functions: "Functions | None" = None

    @property
    def on_coprocessor(self) -> bool:
        return isinstance(self.cost, Cost) and self.cost is not Cost.MESSAGE


@dataclass(frozen=True)
class Functions:
    """The variants of an instruction and their meanings. Each is encoded by its position."""

    name: str
    meanings: dict[str, str]


CONDITIONS = Functions(
    "condition",
    {"eq": "a = b", "ne": "a ≠ b", "lt": "a < b", "le": "a ≤ b", "gt": "a > b", "ge": "a ≥ b"},
)
UPDATES = Functions("update", {"set": "Replace the old value", "add": "Add to the old value"})
ACTIVATIONS = Functions(
    "activation",
    {
        "sign": "1 where x ≥ 0, else -1",
        "step": "1 where x > 0, else 0",
        "ramp": "x limited to [-1, 1]",
        "relu": "max(x, 0)",
        "abs": "The magnitude of x",
        "neg": "-x",
        "round": "The quantiser: the nearest integer, ties to even",
        "floor": "The largest integer not above x",
        "trunc": "x without its fraction",
        "sigmoid": "1 / (1 + exp(-x))",
        "tanh": "tanh x",
        "arctan": "(2 / π) arctan x",
        "exp": "exp x",
        "log": "The natural logarithm of x",
        "sqrt": "The square root of x",
        "erf": "The error function of x",
    },
)
ARITHMETIC = Functions(
    "arithmetic",
    {
        "add": "a + b",
        "sub": "a - b",
        "mul": "a * b",
        "div": "a / b; a quotient of integers drops its fraction",
        "mod": "a - b * floor(a / b)",
        "min": "The smaller of a and b",
        "max": "The larger of a and b",
        "pow": "a to the power b",
    },
)
REDUCTIONS = Functions(
    "reduction",
    {
        "sum": "The sum",
        "max": "The largest element",
        "min": "The smallest element",
        "argmax": "The position of the first largest element",
        "argmin": "The position of the first smallest element",
    },
)
DISTRIBUTIONS = Functions(
    "distribution", {"uniform": "Uniform in [0, 1)", "normal": "Normal, with mean 0 and variance 1"}
)

_BINARY = {"d": RESULT, "a": VALUE, "b": VALUE}
_OUTGOING = {"x": READ, "target": VALUE, "tag": VALUE}
_UNARY_LANES = {"y": WRITE, "x": SOURCE}
_BINARY_LANES = {"y": WRITE, "a": SOURCE, "b": SOURCE}

# fmt: off
TABLE = (
    Instruction("halt", 0x01, {}, 1, "Stop this node"),
    Instruction("trap", 0x02, {"code": VALUE}, 1, "Stop this node with a failure"),
    Instruction("jump", 0x03, {"to": LABEL}, 1, "Go to a label"),
    Instruction("branch", 0x04, {"a": VALUE, "b": VALUE, "to": LABEL}, 1,
                "Go to a label if the condition holds", CONDITIONS),
    Instruction("loop", 0x05, {"d": RESULT, "limit": VALUE, "to": LABEL}, 1,
                "Add 1 to d, then go to a label if d < limit"),
    Instruction("load", 0x06, {"d": RESULT, "x": READ}, 2, "Read one integer element"),
    Instruction("store", 0x07, {"y": WRITE, "a": VALUE}, 2, "Write one integer element"),
    Instruction("clock", 0x08, {"d": RESULT}, 1, "Read the time in nanoseconds, rounded down"),
    Instruction("sleep", 0x09, {"ns": VALUE}, 1, "Wait for a number of nanoseconds"),
    Instruction("fail", 0x0A, {"reason": READ}, 1,
                "Stop this node with a failure, which the UTF-8 text in a view explains"),

    Instruction("set", 0x10, {"d": RESULT, "a": VALUE}, 1, "d = a"),
    Instruction("add", 0x11, _BINARY, 1, "d = a + b"),
    Instruction("sub", 0x12, _BINARY, 1, "d = a - b"),
    Instruction("mul", 0x13, _BINARY, 2, "d = a * b"),
    Instruction("div", 0x14, _BINARY, 8, "d = floor(a / b)"),
    Instruction("mod", 0x15, _BINARY, 8, "d = a - b * floor(a / b)"),
    Instruction("min", 0x16, _BINARY, 1, "d = the smaller of a and b"),
    Instruction("max", 0x17, _BINARY, 1, "d = the larger of a and b"),
    Instruction("and", 0x18, _BINARY, 1, "d = a and b, bit by bit"),
    Instruction("or", 0x19, _BINARY, 1, "d = a or b, bit by bit"),
    Instruction("xor", 0x1A, _BINARY, 1, "d = a exclusive-or b, bit by bit"),
    Instruction("shl", 0x1B, _BINARY, 1, "d = a shifted left by b mod 64 bits"),
    Instruction("shr", 0x1C, _BINARY, 1, "d = a shifted right by b mod 64 bits, keeping its sign"),

    Instruction("send", 0x20, _OUTGOING, Cost.MESSAGE,
                "Send a copy of x; on rendezvous channels, wait until it has been taken"),
    Instruction("post", 0x21, _OUTGOING, Cost.MESSAGE, "Send a copy of x and go on"),
    Instruction("receive", 0x22, {"y": WRITE, "source": VALUE, "tag": VALUE}, Cost.MESSAGE,
                "Wait for a message with this tag from a node, or from any, and put it in y"),

    Instruction("contract", 0x30, {"y": WRITE, "x": READ, "w": READ}, Cost.PRODUCT,
                "Weighted sum: add up x * w along the axes where y has stride 0", UPDATES),
    Instruction("activate", 0x31, _UNARY_LANES, Cost.LANES, "y = f(x)", ACTIVATIONS),
    Instruction("lane", 0x32, _BINARY_LANES, Cost.LANES, "y = f(a, b)", ARITHMETIC),
    Instruction("muladd", 0x33, {**_BINARY_LANES, "c": SOURCE}, Cost.LANES, "y = a * b + c"),
    Instruction("clamp", 0x34, {**_UNARY_LANES, "low": SOURCE, "high": SOURCE}, Cost.LANES,
                "y = min(max(x, low), high)"),
    Instruction("compare", 0x35, _BINARY_LANES, Cost.LANES,
                "y = 1 where the condition holds, else 0", CONDITIONS),
    Instruction("select", 0x36, {"y": WRITE, "mask": SOURCE, "a": SOURCE, "b": SOURCE}, Cost.LANES,
                "y = a where mask is not 0, else b"),
    Instruction("copy", 0x37, _UNARY_LANES, Cost.LANES, "y = x"),
    Instruction("convert", 0x38,
                {**_UNARY_LANES, "multiplier": SOURCE, "shift": SOURCE, "zero": SOURCE}, Cost.LANES,
                "y = x * multiplier / 2^shift, rounded if y is an integer, plus zero"),
    Instruction("reduce", 0x39, {"y": WRITE, "x": READ}, Cost.REDUCTION,
                "Reduce x along the axes where y has stride 0", REDUCTIONS),
    Instruction("gather", 0x3A, {"y": WRITE, "table": READ, "index": READ}, Cost.LANES,
                "y[i] = table[index[i], i], for each position i"),
    Instruction("scatter", 0x3B, {"table": WRITE, "index": READ, "x": SOURCE}, Cost.LANES,
                "Put x[i] in table[index[i], i], for each position i in order", UPDATES),
    Instruction("enumerate", 0x3C, {"y": WRITE, "first": VALUE}, Cost.LANES,
                "y = first, first + 1, first + 2, ..."),
    Instruction("random", 0x3D, {"y": WRITE}, Cost.LANES,
                "Fill y from this node's seeded stream", DISTRIBUTIONS),
)
# fmt: on


def index_by_opcode(rows: Iterable[Instruction]) -> dict[int, Instruction]:
    """Index the rows, refusing any that could not be told apart or encoded."""
    indexed: dict[int, Instruction] = {}
    for row in rows:
        if row.opcode in indexed or any(row.name == other.name for other in indexed.values()):
            raise ValueError(f"{row.name} repeats a name or an opcode")
        if not 0 < row.opcode < 256 or len(row.operands) > MAX_OPERANDS:
            raise ValueError(f"{row.name} does not fit the instruction header")
        indexed[row.opcode] = row
    return indexed


def spellings(row: Instruction) -> list[str]:
    """The mnemonics of a row, in the order of their function numbers."""
    if row.functions is None:
        return [row.name]
    return [f"{row.name}.{function}" for function in row.functions.meanings]


BY_OPCODE = index_by_opcode(TABLE)
MNEMONICS = {
    mnemonic: (row, function) for row in TABLE for function, mnemonic in enumerate(spellings(row))
}
