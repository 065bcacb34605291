"""Settings and parameters, converted by their type annotations. They often arrive as text."""

import re
from decimal import Decimal
from fractions import Fraction
from math import ceil
from typing import Any

import msgspec
import numpy as np
from msgspec import inspect

from neuromachine.errors import InputError

_UNITS_PS = {"ps": 1, "ns": 10**3, "us": 10**6, "ms": 10**9, "s": 10**12}
_NUMERAL = re.compile(r"[-+]?(\d+(\.\d*)?|\.\d+)([eE][-+]?\d{1,3})?")
_TIME = re.compile(r"((?:\d{1,20}\.?\d{0,20}|\.\d{1,20})(?:e[-+]?\d\d?)?) *([a-z]+)")


def parse_time_ps(name: str, text: object) -> int:
    """A time with its unit, such as `20us`, rounded up to whole picoseconds."""
    match = _TIME.fullmatch(str(text).strip().casefold().replace("\u03bc", "u"))
    if match is None or match[2] not in _UNITS_PS:
        units = ", ".join(_UNITS_PS)
        raise InputError(f"{name} must be a time such as 20us, in {units}; not {text!r}")
    return ceil(Fraction(match[1]) * _UNITS_PS[match[2]])


def convert(name: str, value: Any, annotation: Any) -> Any:
    """`value` as the annotated type. In text, a sequence is written `1,2,3` or `[1,2,3]`."""
    kind = inspect.type_info(annotation)
    plain = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, str) and _is_sequence(kind) and value not in _words(kind):
        items = value.strip("[]() ").rstrip(", ")
        plain = [item.strip() for item in items.split(",")] if items else []
    if _is_numeric(kind):
        plain = list(map(_as_json, plain)) if isinstance(plain, list) else _as_json(plain)
    try:
        return msgspec.convert(plain, annotation, strict=False, dec_hook=lambda made, x: made(x))
    except msgspec.ValidationError:
        raise InputError(f"{name} must be {_describe(kind)}, not {value!r}") from None


def _as_json(value: Any) -> Any:
    """People write `.5`, `+1` and `05`, and msgspec reads numbers only as JSON spells them."""
    return str(Decimal(value)) if isinstance(value, str) and _NUMERAL.fullmatch(value) else value


def _is_numeric(kind: inspect.Type) -> bool:
    match kind:
        case inspect.UnionType(types=choices):
            is_text = any(isinstance(each, inspect.StrType) for each in choices)
            return not is_text and any(map(_is_numeric, choices))
        case inspect.CollectionType(item_type=item):
            return _is_numeric(item)
    return isinstance(kind, inspect.IntType | inspect.FloatType)


def _is_sequence(kind: inspect.Type) -> bool:
    if isinstance(kind, inspect.UnionType):
        return any(map(_is_sequence, kind.types))
    return isinstance(kind, inspect.CollectionType | inspect.TupleType)


def _words(kind: inspect.Type) -> list[Any]:
    """What may stand in place of a sequence."""
    choices = kind.types if isinstance(kind, inspect.UnionType) else ()
    return [
        word for each in choices if isinstance(each, inspect.LiteralType) for word in each.values
    ]


def _describe(kind: inspect.Type) -> str:
    match kind:
        case inspect.LiteralType(values=choices):
            return "one of " + ", ".join(map(str, choices))
        case inspect.IntType():
            return "a whole number" + _limits(kind, ",")
        case inspect.FloatType():
            return "a number" + _limits(kind, "g")
        case inspect.BoolType():
            return "true or false"
        case inspect.CollectionType(item_type=item, min_length=least):
            count = f"{least} or more values" if least else "values"
            return f"{count} with commas between them, each {_describe(item)}"
        case inspect.TupleType(item_types=items):
            return f"{len(items)} values with commas between them"
        case inspect.UnionType(types=choices):
            given = (each for each in choices if not isinstance(each, inspect.NoneType))
            return " or ".join(map(_describe, given))
        case inspect.CustomType(cls=made):
            return f"of type {made.__name__}"
    return "text"


def _limits(kind: inspect.IntType | inspect.FloatType, spelling: str) -> str:
    limits = {"from": kind.ge, "above": kind.gt, "up to": kind.le, "below": kind.lt}
    words = "".join(f" {word} {at:{spelling}}" for word, at in limits.items() if at is not None)
    return words + (f", a multiple of {kind.multiple_of}" if kind.multiple_of else "")
