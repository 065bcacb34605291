"""The piecewise linear maps, products and quotients, in integers.

Each function takes operands that are terms or constants, and the reach of the result.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from neuromachine.compiler.primitives import Access, Argument
from neuromachine.errors import InputError
from neuromachine.isa.image import Array
from neuromachine.isa.operands import ELEMENT_BYTES

from .nest import Nest, Term
from .scales import WIDE, Form, exponent_above, integers, wide_scale

Operand: TypeAlias = Term | Array


def apply(nest: Nest, mnemonic: str, operands: Sequence[Operand], reach: float) -> Term:
    """The result of a map, of whose operands at least one is a term."""
    match mnemonic.split(".")[-1], operands:
        case "copy", [Term() as x]:
            return x
        case "neg", [Term() as x]:
            return _times(nest, x, np.array(-1.0), reach)
        case "add", [a, b]:
            return _add(nest, a, b, reach)
        case "sub", [a, b]:
            return _add(nest, a, _negated(b), reach)
        case "mul", [a, b]:
            return _multiply(nest, a, b, reach)
        case "div", [a, b]:
            return _divide(nest, a, b, reach)
        case "relu" | "abs", [Term() as x]:
            x = x if x.scale.min() >= 0 and not x.offset.any() else nest.wide(x)
            return Term(nest.emit(mnemonic, x.source, dtype=x.dtype), reach, x.scale)
        case "sign" | "step", [Term() as x]:
            return Term.of(nest.emit(mnemonic, nest.settled(x).source, dtype="int8"), reach, 1)
        case "round" | "floor" | "trunc" as rounding, [Term() as x]:
            return _whole_part(nest, rounding, x, reach)
        case "ramp", [x]:
            return apply(nest, "clamp", [x, np.array(-1.0), np.array(1.0)], reach)
        case "select", [mask, *choices]:
            arguments, scale = _aligned(nest, choices, reach)
            return Term.of(nest.emit("select", _mask(nest, mask), *arguments), reach, scale)
    if mnemonic.startswith("compare"):
        arguments, _ = _aligned(nest, operands, reach=0)
        return Term.of(nest.emit(mnemonic, *arguments, dtype="int8"), reach, 1)
    arguments, scale = _aligned(nest, operands, reach)
    if mnemonic == "lane.mod":
        arguments[1] = _not_zero(nest, arguments[1])
    return Term.of(nest.emit(mnemonic, *arguments), reach, scale)


def _negated(x: Operand) -> Operand:
    return replace(x, scale=-x.scale, offset=-x.offset) if isinstance(x, Term) else -x


def _times(nest: Nest, x: Term, factor: Array, reach: float) -> Term:
    if not np.isfinite(factor).all():
        raise InputError(f"{nest.layer}: fixed point cannot divide by 0 or multiply by infinity")
    return Term(x.source, reach, x.scale * factor, x.offset * factor)


def _add(nest: Nest, a: Operand, b: Operand, reach: float) -> Term:
    if not isinstance(a, Term):
        return _add(nest, b, a, reach)
    if not isinstance(b, Term):
        return Term(a.source, reach, a.scale, a.offset + b)
    if ELEMENT_BYTES[a.dtype] < ELEMENT_BYTES[b.dtype]:
        a, b = b, a  # The narrow one may come from afar, and is widened only on arrival.
    first = replace(a, offset=a.offset + b.offset)
    scale = wide_scale(max(a.room, b.room, reach))
    total = nest.convert(b, WIDE, scale, plus=nest.convert(first, WIDE, scale).source)
    return replace(total, reach=reach)


def _multiply(nest: Nest, a: Operand, b: Operand, reach: float) -> Term:
    if not isinstance(a, Term):
        return _multiply(nest, b, a, reach)
    if not isinstance(b, Term):
        return _times(nest, a, b, reach)
    a, b = nest.settled(a), nest.settled(b)
    shift = max(exponent_above(wide_scale(reach) / (a.step * b.step)), 0)
    product = nest.emit("convert", a.source, b.source, shift, 0)
    return Term.of(product, reach, a.step * b.step * 2.0**shift)


def _divide(nest: Nest, a: Operand, b: Operand, reach: float) -> Term:
    if not isinstance(b, Term):
        with np.errstate(divide="ignore"):
            return _multiply(nest, a, 1 / b, reach)
    b, scale = nest.settled(b), wide_scale(reach)
    if isinstance(a, Term):
        dividend: Argument = nest.rounded(a, Form("int64", b.step * scale))
    else:
        dividend = nest.constant(integers(a, b.step * scale, "int64"))
    return Term.of(nest.emit("lane.div", dividend, _not_zero(nest, b.source)), reach, scale)


def _not_zero(nest: Nest, divisor: Argument) -> Argument:
    """A divisor that was rounded to 0 counts as one step, where the machine would trap."""
    if not isinstance(divisor, Access):
        return divisor or 1
    return nest.emit("select", divisor, divisor, 1, dtype=divisor.tensor.dtype)


def _whole_part(nest: Nest, rounding: str, x: Term, reach: float) -> Term:
    x = nest.wide(replace(x, reach=max(x.reach, 1)))
    if x.step >= 1:
        return x
    one = round(1 / x.step)
    if rounding == "round":
        return replace(nest.convert(x, WIDE, 1), reach=reach)
    source = x.source
    if rounding == "floor":
        source = nest.emit("lane.sub", source, nest.emit("lane.mod", source, one))
    return Term.of(nest.emit("lane.div", source, one), reach, 1)


def _aligned(nest: Nest, operands: Sequence[Operand], reach: float) -> tuple[list[Argument], float]:
    """The operands at one scale. Huge constants saturate, and tiny ones stay apart from 0."""
    scale = wide_scale(max([reach, *(x.room for x in operands if isinstance(x, Term))]))

    def aligned(x: Operand) -> Argument:
        if isinstance(x, Term):
            return nest.convert(x, WIDE, scale).source
        return nest.constant(integers(np.sign(x) * np.maximum(abs(x), scale), scale, WIDE))

    return [aligned(x) for x in operands], scale


def _mask(nest: Nest, mask: Operand) -> Argument:
    if isinstance(mask, Term):
        return nest.settled(mask).source
    return nest.constant(np.asarray(mask != 0, np.int8))
