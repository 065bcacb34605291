"""Constant expressions. They have Python's syntax, but only what is listed here is evaluated."""

import ast
import operator
from collections.abc import Callable, Mapping
from difflib import get_close_matches
from functools import partial
from typing import Any

from .errors import InputError, unknown
from .indexing import Position, subscript
from .operands import Register, View
from .source import AssemblyError, Line
from .table import ELEMENT_TYPES
from .values import (
    FUNCTIONS,
    METHODS,
    NAMES,
    PROPERTIES,
    TensorType,
    bounded,
    expect,
    kind,
    number,
    retyped,
)

MAX_INTEGER_BITS = 128

_Table = dict[type[ast.AST], Callable[..., Any]]
_ON_POSITIONS: _Table = {ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul}
_ON_INTEGERS: _Table = {
    ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_,
    ast.BitXor: operator.xor,
    ast.LShift: operator.lshift,
    ast.RShift: operator.rshift,
}
_OPERATORS: _Table = {
    **_ON_POSITIONS,
    **_ON_INTEGERS,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
}
_COMPARISONS: _Table = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}


class Evaluator:
    """Evaluates the expressions of one line. An error points at the part that caused it."""

    def __init__(self, line: Line, names: Mapping[str, Any]) -> None:
        self.line = line
        self.names = names

    def __call__(self, node: ast.expr) -> Any:
        try:
            return self._value(node)
        except AssemblyError:
            raise
        except (ValueError, ArithmeticError, IndexError, RecursionError) as error:
            raise self.line.error(error, node) from None

    def _value(self, node: ast.expr) -> Any:
        match node:
            case ast.Name(name):
                return self._named(name)
            case ast.Constant(value) if not isinstance(value, bytes | complex):
                return value
            case ast.List(items):
                return bounded([self(item) for item in items])
            case ast.Tuple(items):
                return bounded(tuple(self(item) for item in items))
            case ast.Subscript(value, key):
                return _item(self(value), self(key))
            case ast.Slice(lower, upper, step):
                return slice(*(part and self(part) for part in (lower, upper, step)))
            case ast.Attribute(value, name):
                return _property(self(value), name)
            case ast.Call(function, arguments, []):
                return self._call(function, bounded([self(each) for each in arguments]))
            case ast.UnaryOp(sign, operand):
                return _unary(sign, self(operand))
            case ast.BinOp(left, sign, right) if type(sign) in _OPERATORS:
                return _binary(type(sign), self(left), self(right))
            case ast.Compare(left, signs, rights) if {*map(type, signs)} <= _COMPARISONS.keys():
                values = [number(self(each)) for each in (left, *rights)]
                pairs = zip(signs, values, values[1:], strict=False)
                return all(_COMPARISONS[type(sign)](a, b) for sign, a, b in pairs)
            case ast.BoolOp(sign, operands):
                combine = all if isinstance(sign, ast.And) else any
                return combine(number(self(operand)) for operand in operands)
            case ast.IfExp(test, body, otherwise):
                return self(body if number(self(test)) else otherwise)
            case ast.Dict(keys, entries) if all(keys):
                names = [expect(self(key), str) for key in keys if key]
                return bounded(dict(zip(names, map(self, entries), strict=True)))
        raise InputError("assembly has no such expression")

    def _named(self, name: str) -> Any:
        if name in NAMES:
            return NAMES[name]
        if name in self.names:
            return self.names[name]
        raise unknown("name", name, get_close_matches(name, [*self.names, *NAMES]) or self.names)

    def _call(self, function: ast.expr, arguments: list[Any]) -> Any:
        match function:
            case ast.Name(name):
                choices = FUNCTIONS
            case ast.Attribute(value, name):
                owner = self(value)
                methods = METHODS.get(type(owner), {})
                choices = {each: partial(method, owner) for each, method in methods.items()}
            case _:
                raise InputError("only a function can be called")
        if name not in choices:
            raise unknown("function", name, choices)
        try:
            return choices[name](*arguments)
        except TypeError:
            raise InputError(f"{name} does not take these arguments") from None


def _item(value: Any, key: Any) -> Any:
    if isinstance(value, View):
        return subscript(value, key)
    if isinstance(value, TensorType):
        return value.shaped(key)
    if not isinstance(value, list | tuple | range):
        raise InputError(f"{kind(value)} cannot be indexed")
    return value[expect(key, int)]


def _property(value: object, name: str) -> Any:
    view = expect(value, View)
    if name not in PROPERTIES:
        raise unknown("property", name, PROPERTIES)
    return retyped(view, name) if name in ELEMENT_TYPES else getattr(view, name)


def _unary(sign: ast.unaryop, value: Any) -> Any:
    match sign:
        case ast.USub() if isinstance(value, Register | Position):
            return Position.of(0) - Position.of(value)
        case ast.USub():
            return -number(value)
        case ast.Invert():
            return ~expect(value, int)
        case ast.Not():
            return not number(value)
    return number(value)


def _binary(sign: type[ast.AST], a: Any, b: Any) -> Any:
    if any(isinstance(each, Register | Position) for each in (a, b)):
        if sign not in _ON_POSITIONS:
            raise InputError("an index can only add, subtract and scale registers")
        return _OPERATORS[sign](Position.of(a), Position.of(b))
    for value in (a, b):
        expect(value, int) if sign in _ON_INTEGERS else number(value)
    # A power or a shift that is far too large is refused before it is worked out.
    grows = (sign is ast.LShift or (sign is ast.Pow and abs(a) > 1)) and isinstance(a + b, int)
    result = _OPERATORS[sign](a, min(b, MAX_INTEGER_BITS) if grows else b)
    if isinstance(result, complex):
        raise InputError("the result is not a real number")
    if isinstance(result, int) and result.bit_length() > MAX_INTEGER_BITS:
        raise InputError(f"the result does not fit {MAX_INTEGER_BITS} bits")
    return result
