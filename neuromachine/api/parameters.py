"""A program's parameters: those that follow the first in the signature of `build` or `main`."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from neuromachine.errors import InputError, unknown
from neuromachine.machine.values import convert

REQUIRED = inspect.Parameter.empty


@dataclass(frozen=True)
class Parameter:
    annotation: Any
    default: Any = REQUIRED


def parameters_of(function: Callable[..., Any]) -> dict[str, Parameter]:
    declared = list(inspect.signature(function).parameters.values())[1:]
    namespace = getattr(inspect.unwrap(getattr(function, "func", function)), "__globals__", {})
    return {
        each.name: Parameter(_annotation(each, namespace), each.default)
        for each in declared
        if each.kind in (each.KEYWORD_ONLY, each.POSITIONAL_OR_KEYWORD)
    }


def bind(parameters: Mapping[str, Parameter], given: Mapping[str, Any]) -> dict[str, Any]:
    """A value for every parameter: the given one, converted, or else the default."""
    values = {name: parameter.default for name, parameter in parameters.items()}
    for name, value in given.items():
        if name not in parameters:
            raise unknown("parameter", name, parameters)
        values[name] = convert(name, value, parameters[name].annotation)
    for name, value in values.items():
        if value is REQUIRED:
            raise InputError(f"the parameter {name} has no default; give --param {name}=VALUE")
    return values


def _annotation(parameter: inspect.Parameter, namespace: dict[str, Any]) -> Any:
    """Where there is no annotation, the default shows the type."""
    if isinstance(parameter.annotation, str):
        # `signature` would evaluate the job's and the result's too, which need not be importable.
        return eval(parameter.annotation, namespace)
    if parameter.annotation is not parameter.empty:
        return parameter.annotation
    return _type_of(parameter.default)


def _type_of(value: Any) -> Any:
    if type(value) in (tuple, list) and len(set(map(type, value))) == 1:
        item = _type_of(value[0])
        return tuple[item, ...] if isinstance(value, tuple) else list[item]  # type: ignore[valid-type]
    return type(value) if type(value) in (bool, int, float, str) else Any
