"""One node of a model, as its operator sees it, and the table of operators."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar

import numpy as np

from .graph import Graph, ObstacleError
from .values import Value

# An operator takes its node and the node's inputs, with None for those left out.
Operator: TypeAlias = Callable[..., Value | Sequence[Value]]
OPERATORS: dict[str, Operator] = {}

_Function = TypeVar("_Function", bound=Operator)
_Choice = TypeVar("_Choice")


def operator(*op_types: str) -> Callable[[_Function], _Function]:
    """Enter a function as the meaning of these ONNX operators."""

    def enter(function: _Function) -> _Function:
        OPERATORS.update(dict.fromkeys(op_types, function))
        return function

    return enter


class NotConstantError(Exception):
    """An operand that must be known when compiling depends on the model's inputs."""

    def __init__(self, operand: str, value: Value) -> None:
        self.operand = operand
        self.value = value


@dataclass(frozen=True)
class Node:
    """`attributes` include ONNX's defaults, and `operands` go by ONNX's names for the inputs."""

    graph: Graph
    op_type: str
    opset: int
    attributes: Mapping[str, Any]
    operands: Mapping[str, Value]
    output_count: int

    def __getitem__(self, name: str) -> Any:
        """An attribute, or None if this opset has none of that name."""
        return self.attributes.get(name)

    def numbers(self, name: str) -> list[Any]:
        """Numbers needed when compiling. Later opsets made inputs of many such attributes."""
        value = self.operands.get(name)
        if value and not value.is_constant:
            raise NotConstantError(name, value)
        return list(np.ravel(value.array if value else self.attributes.get(name, [])).tolist())

    def integers(self, name: str, default: Sequence[int] = ()) -> list[int]:
        return self.numbers(name) or list(default)

    def axes(self, rank: int, default: Sequence[int] = (), name: str = "axes") -> list[int]:
        """Known axes, counted from the first."""
        axes = self.integers(name, default)
        if any(not -rank <= axis < rank for axis in axes):
            raise ObstacleError(f"{name} {axes} does not suit {rank} axes")
        if len({axis % rank for axis in axes}) < len(axes):
            raise ObstacleError(f"{name} {axes} names an axis twice")
        return [axis % rank for axis in axes]

    def axis(self, rank: int) -> int:
        return self.axes(rank, [1], "axis")[0]

    def choice(self, name: str, choices: Mapping[str, _Choice], default: str = "") -> _Choice:
        """What an attribute that is one of several words stands for."""
        word = self[name] or default
        if word not in choices:
            raise ObstacleError(f"{name} is {word!r}; choose from: {', '.join(choices)}")
        return choices[word]
