"""Turns each kind of primitive into integer ones, and stores each result at its width."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import prod
from typing import NamedTuple

import numpy as np

from neuromachine.compiler.primitives import (
    Access,
    Argument,
    Contract,
    Copy,
    Lookup,
    Map,
    Network,
    Primitive,
    Reduce,
    Tensor,
)
from neuromachine.isa.image import Array

from .arithmetic import Operand, apply
from .curves import Curve
from .indexing import by_element, by_loop, whole
from .nest import Nest, Program, Term
from .scales import REAL, WIDE, Format, Range, accumulator, integers, range_of, wide_scale
from .simplify import constant_value, is_real
from .tables import Table
from .weights import Weights
from .widths import Width, Widths


class _Held(NamedTuple):
    """The integers of a tensor. Only a raw one has an offset, or a scale that is not one number."""

    tensor: Tensor
    scale: Array
    offset: Array = np.zeros(())


class Lowering:
    """One pass over a simplified network. `scales` fills with those of the stored tensors."""

    def __init__(
        self,
        network: Network,
        number_format: Format,
        ranges: Mapping[Tensor, Range],
        masked: set[Tensor],
    ) -> None:
        self.scales: dict[str, float] = {}
        self._network, self._format, self._masked = network, number_format, masked
        self._widths = Widths(network, ranges, masked)
        self._ranges = self._widths.ranges
        self._program = Program()
        self._weights = Weights(number_format)
        self._held: dict[Tensor, _Held] = {}

    def lower(self) -> Network:
        network = self._network
        for tensor in network.inputs.values():
            self._hold(tensor, *self._own_form(tensor, self._widths.of(tensor)))
        for primitive in network.primitives:
            self._lower(primitive)
        ports = {**network.inputs, **network.outputs}
        return replace(
            network,
            inputs={name: self._find(each).tensor for name, each in network.inputs.items()},
            outputs={name: self._find(each).tensor for name, each in network.outputs.items()},
            primitives=tuple(self._program.primitives),
            scales={name: self._step(each) for name, each in ports.items() if each.dtype == REAL},
        )

    def _lower(self, primitive: Primitive) -> None:
        match primitive:
            case _ if not is_real(primitive) and not isinstance(primitive, Curve):
                self._program.primitives.append(primitive)
            case Contract():
                self._contract(primitive)
            case Reduce():
                self._reduce(primitive)
            case Lookup(update=None):
                self._gather(primitive)
            case Lookup():
                self._scatter(primitive)
            case Copy():
                self._copy(primitive)
            case Map() | Curve():
                self._map(primitive)

    def _contract(self, primitive: Contract) -> None:
        factors, scale = [], np.ones([1] * len(primitive.extents))
        for access in primitive.reads:
            if access.tensor.value is None:
                factor, own = self._integers(access), self._find(access.tensor).scale
            else:
                factor, own = self._weights.of_product(access, primitive)
            factors.append(factor)
            scale = scale * own
        dtype = accumulator(_terms(primitive), *(factor.tensor.dtype for factor in factors))
        self._produce(
            primitive, factors, dtype, by_element(scale, primitive.result, primitive.extents)
        )

    def _reduce(self, primitive: Reduce) -> None:
        x = self._integers(primitive.reads[0])
        dtype, scale = x.tensor.dtype, self._step(primitive.reads[0].tensor)
        if primitive.function == "sum":
            dtype = accumulator(_terms(primitive), dtype)
        elif primitive.function.startswith("arg"):
            dtype, scale = "int64", 1
        self._produce(primitive, [x], dtype, np.array(scale))

    def _gather(self, primitive: Lookup) -> None:
        table, position = primitive.reads
        dtype, scale = self._format.dtype, self._scale_for(table)
        arguments = [self._rescaled(table, dtype, scale, primitive), position]
        self._produce(primitive, arguments, dtype, np.array(scale))

    def _scatter(self, primitive: Lookup) -> None:
        table, position, x = primitive.arguments
        values = self._range(table) | self._range(x) | self._ranges[primitive.result.tensor]
        dtype, scale = self._format.dtype, self._format.scale(values)
        if primitive.update == "add":
            dtype, scale = WIDE, wide_scale(values.reach)
        table, x = (self._rescaled(each, dtype, scale, primitive) for each in (table, x))
        self._produce(primitive, [table, position, x], dtype, np.array(scale))

    def _copy(self, primitive: Copy) -> None:
        """A copy keeps its scale, unless it joins parts, which then take that of the whole."""
        (x,), tensor = primitive.arguments, primitive.result.tensor
        source = self._term(x, primitive)
        if tensor not in self._held:
            width = self._widths.of(tensor) if tensor in self._masked else Width.NARROW
            alone = prod(primitive.extents) == prod(tensor.shape)
            self._hold(tensor, *self._form(tensor, width, source if alone else None))
        held, scale = self._held[tensor].tensor, self._step(tensor)
        nest = Nest(self._program, primitive.layer, primitive.extents, primitive.result)
        result = replace(primitive.result, tensor=held)
        if isinstance(source, Term) and (source.dtype, source.step) != (held.dtype, scale):
            nest.convert(source, held.dtype, scale)
            self._redirect(result)
        else:
            arguments = (self._rescaled(x, held.dtype, scale, primitive),)
            self._program.primitives.append(replace(primitive, result=result, arguments=arguments))

    def _map(self, primitive: Map | Curve) -> None:
        nest = Nest(self._program, primitive.layer, primitive.extents, primitive.result)
        operands = [self._term(argument, primitive) for argument in primitive.arguments]
        reach, first = self._ranges[primitive.result.tensor].reach, len(self._program.primitives)
        if isinstance(primitive, Curve):
            assert isinstance(operands[0], Term)
            table = Table(nest, primitive, self._format, reach)
            term = table.apply(operands[0], self._range(primitive.arguments[0]))
        else:
            term = apply(nest, primitive.mnemonic, operands, reach)
        self._store(nest, term, first)

    def _produce(
        self, primitive: Primitive, arguments: Sequence[Argument], dtype: str, scale: Array
    ) -> None:
        """Emit a primitive on integers, whose result has this type and, by element, this scale."""
        tensor, first = primitive.result.tensor, len(self._program.primitives)
        raw = self._program.tensor(tensor.name, tensor.shape, dtype)
        result = replace(primitive.result, tensor=raw)
        self._program.primitives.append(replace(primitive, result=result, arguments=(*arguments,)))
        extents, access = whole(tensor)
        source = replace(access, tensor=raw)
        term = Term(source, self._ranges[tensor].reach, by_loop(scale, access, extents))
        self._store(Nest(self._program, primitive.layer, extents, access), term, first)

    def _store(self, nest: Nest, term: Term, first: int) -> None:
        """Give a result its width. The primitives from `first` on have computed it."""
        tensor, source = nest.result.tensor, term.source
        width = self._widths.of(tensor)
        in_place = (source.indices, source.tensor.shape) == (nest.result.indices, tensor.shape)
        if tensor.dtype == REAL and width is Width.RAW and in_place:
            scale, offset = (
                by_element(x, nest.result, nest.extents) for x in (term.scale, term.offset)
            )
            self._held[tensor] = _Held(source.tensor, scale, offset)
            return
        held = self._hold(tensor, *self._form(tensor, width, term))
        source = nest.rounded(term, held.dtype, self._step(tensor)).source
        if len(self._program.primitives) == first:
            nest.emit("copy", source)
        self._redirect(replace(self._program.primitives[-1].result, tensor=held))

    def _redirect(self, result: Access) -> None:
        """Let the last primitive write to a tensor of the model's, in place of a temporary one."""
        self._program.primitives[-1] = replace(self._program.primitives[-1], result=result)

    def _form(self, tensor: Tensor, width: Width, now: Operand | None) -> tuple[str, float]:
        """The type and scale in which to store a tensor: those that it has `now`, if they serve."""
        if tensor.dtype == REAL and isinstance(now, Term) and now.step:
            fits = now.step * np.iinfo(now.dtype).max >= self._ranges[tensor].magnitude
            types = [self._format.dtype] if width is Width.NARROW else ["int8", "int16", WIDE]
            if fits and now.dtype in types:
                return now.dtype, now.step
        if width is not Width.NARROW and tensor.dtype == REAL and isinstance(now, Term):
            return WIDE, wide_scale(max(now.room, self._ranges[tensor].reach))
        return self._own_form(tensor, width)

    def _own_form(self, tensor: Tensor, width: Width) -> tuple[str, float]:
        if tensor.dtype != REAL:
            return tensor.dtype, 1
        if width is Width.NARROW:
            return self._format.dtype, self._format.scale(self._ranges[tensor])
        return WIDE, wide_scale(self._ranges[tensor].reach)

    def _hold(self, tensor: Tensor, dtype: str, scale: float) -> Tensor:
        if tensor.dtype == REAL:
            self.scales[tensor.name] = scale
            self._held[tensor] = _Held(replace(tensor, dtype=dtype), np.array(scale))
        return self._find(tensor).tensor

    def _find(self, tensor: Tensor) -> _Held:
        return self._held[tensor] if tensor.dtype == REAL else _Held(tensor, np.ones(()))

    def _step(self, tensor: Tensor) -> float:
        return float(self._find(tensor).scale)

    def _range(self, argument: Argument) -> Range:
        if not isinstance(argument, Access):
            return range_of(float(argument))
        value = argument.tensor.value
        return self._ranges[argument.tensor] if value is None else range_of(value)

    def _scale_for(self, access: Access) -> float:
        if access.tensor.value is None:
            return self._step(access.tensor)
        return self._format.scale(self._range(access))

    def _integers(self, access: Access) -> Access:
        held = self._find(access.tensor)
        fill = int(integers(access.fill, held.scale, held.tensor.dtype)) if access.fill else 0
        return Access(held.tensor, access.indices, fill)

    def _term(self, argument: Argument, primitive: Primitive) -> Operand:
        if (value := constant_value(argument, primitive)) is not None:
            return value
        assert isinstance(argument, Access)
        held = self._find(argument.tensor)
        scale, offset = (by_loop(each, argument, primitive.extents) for each in held[1:])
        return Term(self._integers(argument), self._range(argument).reach, scale, offset)

    def _rescaled(self, x: Argument, dtype: str, scale: float, reader: Primitive) -> Argument:
        """An argument whose whole tensor is in this type and scale."""
        if not isinstance(x, Access):
            return int(integers(x, scale, dtype))
        if x.tensor.value is not None:
            tensor = self._weights.at_scale(x.tensor, dtype, scale)
        else:
            extents, access = whole(x.tensor)
            term = Term.of(self._integers(access), self._range(x).reach, self._step(x.tensor))
            nest = Nest(self._program, reader.layer, extents, access)
            tensor = nest.convert(term, dtype, scale).source.tensor
        return Access(tensor, x.indices, int(integers(x.fill, scale, dtype)))


def _terms(primitive: Primitive) -> int:
    return prod(primitive.extents[loop] for loop in primitive.reduced)
