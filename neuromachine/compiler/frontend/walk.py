"""Lowers a model's nodes in order, and notes every one that cannot run."""

from collections.abc import Iterable, Iterator, Mapping, MutableMapping, Sequence
from contextlib import contextmanager
from typing import NamedTuple, TypeAlias

import onnx

from neuromachine.compiler.primitives import Network, Per, Tensor, needed
from neuromachine.isa.image import ECHO, Array

from . import standard
from .graph import Graph, ObstacleError, Shape, require_machine_type
from .node import Node, NotConstantError
from .operators import OPERATORS
from .values import HELD_AS, Value, constant, full

# The values by their names. None stands for what an obstacle keeps from being known.
Scope: TypeAlias = MutableMapping[str, Value | None]

_UNSUPPORTED = "the machine has no such operator"


class Step(NamedTuple):
    """A node that was lowered to work for the machine."""

    op_type: str
    operands: Sequence[Value | None]
    results: Sequence[Value | None]


class Walk:
    """One pass over a model, for inputs of given shapes.

    `wanted` maps each input that turns out to determine a shape to the first node that needs it.
    """

    def __init__(self, opset: int, constants: Mapping[str, Array]) -> None:
        self.graph = Graph()
        self.scope: Scope = {
            name: constant(self.graph, array, name) for name, array in constants.items()
        }
        self.graph.initializers = {value.tensor for value in self.scope.values() if value}
        self.inputs: dict[str, Tensor] = {}
        self.outputs: dict[str, Tensor] = {}
        self.steps: list[Step] = []
        self.obstacles: list[str] = []
        self.wanted: dict[str, str] = {}
        self._opset = opset
        self._layers: dict[str, str] = {}  # The layer that makes each value.

    def add_input(self, name: str, shape: Shape, dtype: str) -> None:
        self.scope[name] = None
        with self._noting(f"input {name!r}"):
            require_machine_type(HELD_AS.get(dtype, dtype))
            self.inputs[name] = self.graph.tensor(shape, HELD_AS.get(dtype, dtype), name=name)
            value = Value.of(self.graph, self.inputs[name], dtype)
            self.scope[name] = value if value.size else full(self.graph, shape, 0, dtype)

    def add_weight(self, name: str) -> Tensor:
        """Let an initializer change from batch to batch, so that nothing is folded into it."""
        fixed = self.scope[name]
        assert fixed is not None
        tensor = Tensor(name, fixed.shape, fixed.dtype, per=Per.BATCH)
        self.scope[name] = Value.of(self.graph, tensor, fixed.dtype)
        return tensor

    def add_nodes(self, nodes: Iterable[onnx.NodeProto]) -> None:
        for proto in nodes:
            self.graph.layer = layer = proto.name or next(filter(None, proto.output), proto.op_type)
            self._layers.update(dict.fromkeys(proto.output, layer))
            self.scope.update(dict.fromkeys(proto.output))
            with self._noting(f"{layer} ({proto.op_type})"):
                self._lower(proto, self.scope, self._opset)

    def add_outputs(self, names: Iterable[str]) -> None:
        """Give each output a tensor of its own, which a primitive produces."""
        for name in names:
            self.graph.layer = self._layers.get(name, name)
            with self._noting(f"output {name!r}"):
                if value := self.scope.get(name):
                    port = name + ECHO if name in self.inputs else name
                    self.scope[port], self.outputs[port] = value, self._own_tensor(value)
                elif name not in self.scope or not (self.obstacles or self.wanted):
                    raise ObstacleError("nothing produces it")

    def network(self) -> Network:
        values = {name: self.scope[name] for name in (*self.inputs, *self.outputs)}
        shown_as = {name: v.dtype for name, v in values.items() if v and v.dtype in HELD_AS}
        primitives = needed(self.graph.primitives, self.outputs.values())
        return Network(self.inputs, self.outputs, primitives, False, shown_as)

    def _own_tensor(self, value: Value) -> Tensor:
        value, taken = value.stored(), (*self.inputs.values(), *self.outputs.values())
        return value.copied().tensor if value.is_constant or value.tensor in taken else value.tensor

    @contextmanager
    def _noting(self, place: str) -> Iterator[None]:
        try:
            yield
        except ObstacleError as obstacle:
            self.obstacles.append(f"{place}: {obstacle}")
        except NotConstantError as error:
            self._want(error, place)

    def _want(self, error: NotConstantError, node: str) -> None:
        """Ask for the inputs behind a shape. Those that hold data stay on the machine."""
        tensor = error.value.tensor
        primitives = needed(self.graph.primitives, [tensor])
        sources = {tensor, *(read.tensor for each in primitives for read in each.reads)}
        for name, source in self.inputs.items():
            if source in sources and len(source.shape) <= 1:
                self.wanted.setdefault(name, node)
            elif source in sources:
                self.obstacles.append(
                    f"{node}: its {error.operand!r} must be known when compiling, "
                    f"but is computed from the values of {name!r}"
                )

    def _lower(self, proto: onnx.NodeProto, scope: Scope, opset: int) -> None:
        schema = standard.schema(proto.domain, proto.op_type, opset)
        if missing := [name for name in proto.input if name and name not in scope]:
            raise ObstacleError(f"nothing before it produces {missing[0]!r}")
        known = {name: value for name in proto.input if name and (value := scope[name])}
        if any(name and name not in known for name in proto.input):
            if not (proto.op_type in (*OPERATORS, "If") or standard.is_function(schema)):
                raise ObstacleError(_UNSUPPORTED)
            return
        operands = [known.get(name) for name in proto.input]
        node = standard.node(self.graph, schema, proto, operands, opset)
        if proto.op_type == "If":
            results = self._branch(node, scope)
        else:
            results = self._results(node, schema, proto, operands, scope)
        scope.update(zip(proto.output, results, strict=False))
        if proto.op_type == "If" or not all(value.is_constant for value in known.values()):
            self.steps.append(Step(proto.op_type, operands, results))

    def _results(
        self,
        node: Node,
        schema: onnx.defs.OpSchema,
        proto: onnx.NodeProto,
        operands: Sequence[Value | None],
        scope: Scope,
    ) -> Sequence[Value | None]:
        """By the node's operator, else by its definition, else by ONNX's own arithmetic."""
        types = standard.output_types(schema, proto, operands, node.opset)
        try:
            if proto.op_type in OPERATORS:
                results = OPERATORS[proto.op_type](node, *operands)
                return [results] if isinstance(results, Value) else results
            if standard.is_function(schema):
                return self._expand(*standard.function(schema, proto, operands, node), operands)
            raise ObstacleError(_UNSUPPORTED)
        except ObstacleError:
            if (arrays := standard.evaluate(proto, operands, node.opset)) is not None:
                return [constant(self.graph, array) for array in arrays]
            # Stand-ins let the nodes that follow show their own obstacles.
            for name, (shape, dtype) in types.items():
                tensor = self.graph.tensor(shape, HELD_AS.get(dtype, dtype))
                scope[name] = Value.of(self.graph, tensor, dtype)
            raise

    def _expand(
        self, function: onnx.FunctionProto, opset: int, operands: Sequence[Value | None]
    ) -> list[Value | None]:
        scope: Scope = dict(zip(function.input, operands, strict=False))
        for proto in function.node:
            try:
                self._lower(proto, scope, opset)
            except ObstacleError as obstacle:
                raise ObstacleError(f"it is defined with {proto.op_type}: {obstacle}") from None
        return [scope.get(name) for name in function.output]

    def _branch(self, node: Node, outer: Scope) -> Sequence[Value | None]:
        """An `If` is decided when compiling. Exporters use it to test shapes."""
        branch = node["then_branch" if node.integers("cond")[0] else "else_branch"]
        scope = dict(outer)
        for name, array in standard.initializers(branch).items():
            scope[name] = constant(self.graph, array, name)
        for proto in branch.node:
            self._lower(proto, scope, node.opset)
        return [scope.get(output.name) for output in branch.output]
