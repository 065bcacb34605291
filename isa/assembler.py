"""The assembler: text to an image. `docs/assembly.md` describes the language."""

import ast
import json
import math
from collections import ChainMap
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import PurePath
from typing import Any

import numpy as np

from .errors import InputError, unknown
from .expressions import Evaluator
from .forms import check_extents, expand, full_mnemonic
from .image import Array, Image, Port, Section
from .limits import check_memory
from .operands import ELEMENT_BYTES, Label, View
from .source import AssemblyError, Line, description, read_lines
from .table import HOST, LABEL, MNEMONICS
from .values import (
    MAX_DATA_ELEMENTS,
    NAMES,
    Shares,
    TensorType,
    block,
    bounded,
    expect,
    integers,
    number,
    streamed_rows,
)
from .writer import SectionWriter

__all__ = ["assemble", "description", "parameters"]


def assemble(text: str, filename: str = "<text>", params: Mapping[str, object] = {}) -> Image:
    """Assemble a program. `params` replace the defaults of its `.param` lines, and may be text."""
    lines = list(read_lines(text, filename))
    assembler = _Assembler(_parameters(lines, params))
    for line in lines:
        _run(assembler.read, line)
    return assembler.image()


def parameters(text: str, filename: str = "<text>") -> dict[str, int | float]:
    """The parameters that a program declares, and their defaults."""
    return _parameters(list(read_lines(text, filename)), {})


def _run(action: Callable[[Line], None], line: Line) -> None:
    try:
        action(line)
    except AssemblyError:
        raise
    except ValueError as error:
        raise line.error(error) from None


def _parameters(lines: list[Line], given: Mapping[str, object]) -> dict[str, int | float]:
    values: dict[str, int | float] = {}

    def declare(line: Line) -> None:
        name, value = _assignment(line, values)
        _check_unused(name, values)
        default = number(value)
        values[name] = _parameter(name, given[name], default) if name in given else default

    for line in lines:
        if line.word == ".param":
            _run(declare, line)
    for name in given:
        if name not in values:
            raise unknown("parameter", name, values)
    return values


def _parameter(name: str, value: object, default: int | float) -> int | float:
    convert, wanted = (int, "an integer") if isinstance(default, int) else (float, "a number")
    try:
        return number(convert(str(value)))
    except ValueError:
        raise InputError(f"parameter {name} must be {wanted}, not {value!r}") from None


def _assignment(line: Line, names: Mapping[str, Any]) -> tuple[str, Any]:
    match line.definition():
        case ast.Assign([ast.Name(name)], value):
            return name, Evaluator(line, names)(value)
    raise InputError(f"expected {line.word} NAME = VALUE")


def _check_unused(name: str, *scopes: Mapping[str, Any]) -> None:
    if name in NAMES:
        raise InputError(f"the name {name!r} is built in; choose another")
    if any(name in scope for scope in scopes):
        raise InputError(f"{name!r} is already defined")


class _Assembler:
    """Reads a program line by line. The method for a directive `.name` is `_name`."""

    DIRECTIVES = (
        *(".param", ".require", ".let", ".data", ".tensor", ".const", ".input", ".output"),
        *(".nodes", ".host", ".layer", ".layers", ".topology", ".samples", ".note"),
    )

    def __init__(self, params: dict[str, int | float]) -> None:
        self.params = params
        # This section's names, those that earlier sections left, and the parameters.
        self.names: ChainMap[str, Any] = ChainMap({}, {}, params)
        self.open_writer: SectionWriter | None = None
        self.labels: dict[str, Label] = {}
        self.first_jumps: dict[str, AssemblyError] = {}
        self.sections: list[Section] = []
        self.claimed: set[int | None] = set()
        self.inputs: list[Port] = []
        self.outputs: list[Port] = []
        self.layers: list[str] = []
        self.topology: str | None = None
        self.samples = 0
        self.data_bytes = 0
        self.notes: dict[str, Any] = {}

    @property
    def writer(self) -> SectionWriter:
        """The current section. What comes before any heading is for all nodes."""
        return self.open_writer or self.begin(None)

    def read(self, line: Line) -> None:
        if line.label:
            self.writer.mark(self.labels.setdefault(line.label, Label(line.label)))
        if line.word in self.DIRECTIVES:
            getattr(self, f"_{line.word[1:]}")(line)
        elif line.word.startswith("."):
            raise unknown("directive", line.word, self.DIRECTIVES)
        elif line.word:
            self.instruction(line)
        elif line.rest:
            raise InputError("expected a label, an instruction or a directive")

    def image(self) -> Image:
        if self.open_writer is None:
            self.begin(None)
        self.end()
        used = (name for section in self.sections for name in dict.fromkeys(section.layers))
        return Image(
            tuple(section for section in self.sections if section.nodes != (HOST,)),
            next((section for section in self.sections if section.nodes == (HOST,)), None),
            tuple(self.inputs),
            tuple(self.outputs),
            self.topology,
            self.samples,
            tuple(name for name in dict.fromkeys([*self.layers, *used]) if name),
            self.notes,
        )

    def instruction(self, line: Line) -> None:
        row, _ = MNEMONICS[full_mnemonic(line.word)]
        call, evaluate = line.arguments(), Evaluator(line, self.names)
        kinds = dict(enumerate(row.operands.values()))
        values = [
            self.label(line, node) if kinds.get(position) == LABEL else evaluate(node)
            for position, node in enumerate(call.args)
        ]
        options = {keyword.arg: evaluate(keyword.value) for keyword in call.keywords}
        if options.keys() - {"axis"}:
            raise InputError("operands are given by position; only reduce's axis is named")
        statement = expand(line.word, values, options.get("axis"))
        check_extents(statement)
        self.writer.place = f"{PurePath(line.filename).name}:{line.number}"
        self.writer.emit(statement.mnemonic, *statement.operands)

    def label(self, line: Line, node: ast.expr) -> Label:
        if not isinstance(node, ast.Name):
            raise line.error("expected a label", node)
        if node.id not in self.labels:
            self.first_jumps[node.id] = line.error(f"this section has no label {node.id!r}", node)
        return self.labels.setdefault(node.id, Label(node.id))

    def begin(self, nodes: list[int] | None) -> SectionWriter:
        if self.open_writer is not None:
            self.end()
        for node in [None] if nodes is None else nodes:
            if node in self.claimed:
                owner = {None: "the other nodes", HOST: "the host"}.get(node, f"node {node}")
                raise InputError(f"there is already a section for {owner}")
            self.claimed.add(node)
        self.open_writer = SectionWriter(nodes)
        return self.open_writer

    def end(self) -> None:
        positions = {}
        for name, label in self.labels.items():
            if label.position is None:
                raise self.first_jumps[name]
            positions[name] = label.position
        self.sections.append(replace(self.writer.finish(), labels=positions))
        own, earlier, _ = self.names.maps
        earlier.update({name: value for name, value in own.items() if not _holds_view(value)})
        own.clear()
        self.labels, self.first_jumps = {}, {}

    def define(self, name: str, value: Any) -> None:
        _check_unused(name, self.names.maps[0], self.params)
        self.names[name] = value

    def values(self, line: Line, usage: str | None = None) -> list[Any]:
        """A directive's values. `usage` names each, if their number is fixed."""
        call = line.arguments()
        if call.keywords or (usage is not None and len(call.args) != len(usage.split())):
            raise InputError(f"expected {line.word} {usage or ''}".strip())
        return bounded(list(map(Evaluator(line, self.names), call.args)))

    def declaration(self, line: Line) -> tuple[str, TensorType, Any]:
        """The name, the type and the data, which may be `None`."""
        match line.definition():
            case ast.AnnAssign(ast.Name(name), annotation, value):
                evaluate = Evaluator(line, self.names)
                tensor = expect(evaluate(annotation), TensorType)
            case _:
                raise InputError(f"expected {line.word} NAME: TYPE, as in x: float32[4]")
        is_port = line.word in (".input", ".output")
        if not is_port and (tensor.streamed or tensor.shown_as or tensor.scale is not None):
            raise InputError(
                "only an input or an output can be streamed, scaled or shown as a type"
            )
        if value is not None and (size := math.prod(tensor.shape)) <= MAX_DATA_ELEMENTS:
            self.data_bytes += size * ELEMENT_BYTES[tensor.dtype]
            check_memory(self.data_bytes, "the program's data")
        return name, tensor, value and evaluate(value)

    def declare(self, name: str, tensor: TensorType, data: list[Array], writable: bool) -> View:
        full_name = name if tensor.name is None else tensor.name
        return self.writer.declare(full_name, tensor.dtype, tensor.shape, data, writable)

    def port(self, name: str, tensor: TensorType, example: Array | None) -> Port:
        if self.writer.nodes != (HOST,):
            raise InputError(
                "inputs and outputs are in the host's memory; declare them after .host"
            )
        view = self.declare(name, tensor, [], writable=True)
        self.define(name, streamed_rows(view) if tensor.streamed else view)
        full_name = self.writer.segments[-1].name
        return Port(full_name, tensor.streamed, example, tensor.shown_as, tensor.scale)

    def _param(self, line: Line) -> None:
        """Parameters were read beforehand."""

    def _require(self, line: Line) -> None:
        condition, message = self.values(line, 'CONDITION, "MESSAGE"')
        if not number(condition):
            raise InputError(expect(message, str))

    def _let(self, line: Line) -> None:
        self.define(*_assignment(line, self.names))

    def _data(self, line: Line) -> None:
        name, tensor, value = self.declaration(line)
        self.define(name, block(value, tensor))

    def _tensor(self, line: Line, writable: bool = True) -> None:
        name, tensor, value = self.declaration(line)
        self.define(name, self.declare(name, tensor, _segment_data(value, tensor), writable))

    def _const(self, line: Line) -> None:
        self._tensor(line, writable=False)

    def _input(self, line: Line) -> None:
        name, tensor, value = self.declaration(line)
        if value is not None and not isinstance(value, np.ndarray):
            seen = tensor if tensor.scale is None else TensorType("float32", tensor.shape)
            value = block(value, seen, any_length=tensor.streamed)
        self.inputs.append(self.port(name, tensor, value))

    def _output(self, line: Line) -> None:
        name, tensor, value = self.declaration(line)
        if value is not None:
            raise InputError("an output cannot have data")
        self.outputs.append(self.port(name, tensor, None))

    def _nodes(self, line: Line) -> None:
        values = self.values(line)
        nodes = integers(*values)
        if min(nodes, default=0) < 0:
            raise InputError("nodes are numbered from 0; the host's section starts with .host")
        self.begin(nodes if values else None)

    def _host(self, line: Line) -> None:
        self.values(line, "")
        self.begin([HOST])

    def _layer(self, line: Line) -> None:
        self.writer.layer = expect(self.values(line, '"NAME"')[0], str)

    def _layers(self, line: Line) -> None:
        self.layers += [expect(name, str) for name in self.values(line)]

    def _topology(self, line: Line) -> None:
        self.topology = expect(self.values(line, '"TOPOLOGY"')[0], str)

    def _samples(self, line: Line) -> None:
        self.samples = expect(self.values(line, "COUNT")[0], int)
        if self.samples < 0:
            raise InputError("the number of samples cannot be negative")

    def _note(self, line: Line) -> None:
        key, value = self.values(line, '"KEY", VALUE')
        try:
            self.notes[expect(key, str)] = json.loads(json.dumps(value))
        except TypeError:
            raise InputError("a note holds numbers, text, lists and dictionaries") from None


def _holds_view(value: object) -> bool:
    if isinstance(value, list | tuple):
        return any(map(_holds_view, value))
    return isinstance(value, View)


def _segment_data(value: Any, tensor: TensorType) -> list[Array]:
    """The blocks of a segment. One that `.data` named stays the same object, and so is shared."""
    if value is None:
        return []
    uneven = isinstance(value, Shares)
    blocks = [
        each if isinstance(each, np.ndarray) else block(each, tensor, any_length=uneven)
        for each in (value.values if uneven else [value])
    ]
    for each in blocks:
        if each.dtype != tensor.dtype or each.size > math.prod(tensor.shape):
            given = f"{each.dtype}{list(each.shape)}"
            raise InputError(f"{given} does not fit {tensor.dtype}{list(tensor.shape)}")
    return blocks
