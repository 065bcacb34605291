"""Rewrites primitives, still in reals, so that fewer kinds need a form in fixed point."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from neuromachine.compiler.evaluate import execute, read
from neuromachine.compiler.primitives import (
    Access,
    Argument,
    Copy,
    Lookup,
    Map,
    Network,
    Primitive,
    Tensor,
)
from neuromachine.isa.image import Array

from .indexing import whole
from .scales import REAL

# The lanes compute these in reals, whatever their operands are.
TRANSCENDENTAL = frozenset(
    f"activate.{name}" for name in ("sigmoid", "tanh", "arctan", "exp", "log", "sqrt", "erf")
)
_SMALLEST_BASE = 1e-12  # Keeps the logarithm of 0 finite.


def simplify(network: Network) -> Network:
    """Leave no `muladd` or `convert` of reals, and only powers that a table can hold.

    Afterwards only copies share a result, so that every other primitive has a scale of its own.
    """
    primitives = []
    for original in network.primitives:
        if not is_real(original):
            primitives.append(original)
            continue
        for primitive in _separated(original):
            primitives += _Formula(primitive).maps() if isinstance(primitive, Map) else [primitive]
    return replace(network, primitives=tuple(primitives))


def is_real(primitive: Primitive) -> bool:
    """Whether the machine would compute this in reals."""
    return (
        any(access.tensor.dtype == REAL for access in (primitive.result, *primitive.reads))
        or any(isinstance(argument, float) for argument in primitive.arguments)
        or (isinstance(primitive, Map) and primitive.mnemonic in TRANSCENDENTAL)
    )


def constant_value(argument: Argument, primitive: Primitive) -> Array | None:
    """An argument that is known when compiling, as one number or with an axis for each loop."""
    if not isinstance(argument, Access):
        return np.array(argument, np.float64)
    if argument.tensor.value is None:
        return None
    return read(argument, primitive.extents, argument.tensor.value).astype(np.float64)


def constant_number(argument: Argument, primitive: Primitive) -> float | None:
    """An argument that is the same known number for all elements."""
    value = constant_value(argument, primitive)
    return None if value is None or value.min() != value.max() else float(value.min())


def _separated(primitive: Primitive) -> Iterator[Primitive]:
    result = primitive.result
    shape = tuple(map(len, result.box(primitive.extents)))
    scatters = isinstance(primitive, Lookup) and primitive.update
    if scatters or isinstance(primitive, Copy) or shape == result.tensor.shape:
        yield primitive
        return
    corner = ",".join(str(index.offset) for index in result.indices)
    part = Tensor(f"{result.tensor.name}@{corner}", shape, result.tensor.dtype)
    indices = tuple(index._replace(offset=0) for index in result.indices)
    yield replace(primitive, result=Access(part, indices))
    extents, source = whole(part)
    placed = zip(source.indices, result.indices, strict=True)
    target = tuple(own._replace(offset=index.offset) for own, index in placed)
    yield Copy(primitive.layer, extents, Access(result.tensor, target), (source,))


class _Formula:
    """One map, as simpler ones over the same loops."""

    def __init__(self, primitive: Map) -> None:
        self._primitive = primitive
        self._maps: list[Primitive] = []

    def maps(self) -> list[Primitive]:
        match self._primitive.mnemonic, self._primitive.arguments:
            case "muladd", (a, b, c):
                self._apply("lane.add", self._apply("lane.mul", a, b), c)
            case "convert", (x, multiplier, shift, zero):
                self._convert(x, multiplier, shift, zero)
            case "lane.pow", (base, exponent):
                self._power(base, exponent)
            case _:
                return [self._primitive]
        return [*self._maps[:-1], replace(self._maps[-1], result=self._primitive.result)]

    def _convert(self, x: Argument, multiplier: Argument, shift: Argument, zero: Argument) -> None:
        factor = self._apply("lane.mul", multiplier, self._apply("lane.pow", 0.5, shift))
        scaled = self._apply("lane.mul", x, factor)
        if self._primitive.result.tensor.dtype != REAL:
            scaled = self._apply("activate.round", scaled)
        self._apply("lane.add", scaled, zero)

    def _power(self, base: Argument, exponent: Argument) -> None:
        power = constant_number(exponent, self._primitive)
        root = constant_number(base, self._primitive)
        if power == 2:
            self._apply("lane.mul", base, base)
        elif power is not None and (power > 0 or not power.is_integer()):
            self._apply("lane.pow", base, power)
        elif root is not None and root > 0:
            self._apply("lane.pow", root, exponent)
        else:
            size = self._apply("lane.max", self._apply("activate.abs", base), _SMALLEST_BASE)
            logarithm = self._apply("lane.mul", self._apply("activate.log", size), exponent)
            odd = self._apply("lane.mod", self._apply("activate.round", exponent), 2.0)
            negative = self._apply("lane.mul", self._apply("compare.lt", base, 0.0), odd)
            sign = self._apply("select", negative, -1.0, 1.0)
            self._apply("lane.mul", self._apply("activate.exp", logarithm), sign)

    def _apply(self, mnemonic: str, *arguments: Argument) -> Access:
        result = self._primitive.result
        tensor = Tensor(f"{result.tensor.name}:{len(self._maps)}", result.tensor.shape, REAL)
        result = replace(result, tensor=tensor)
        primitive = replace(self._primitive, result=result, arguments=arguments, mnemonic=mnemonic)
        if any(each.tensor.value is None for each in primitive.reads):
            self._maps.append(primitive)
            return result
        values: dict[Tensor, Array] = {}
        execute(primitive, values)
        return replace(result, tensor=replace(tensor, value=values[tensor]))
