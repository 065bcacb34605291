"""Turns each kind of primitive into integer ones, and stores each result at its width."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from math import prod

import numpy as np

from neuromachine.compiler.evaluate import read
from neuromachine.compiler.primitives import (
    Access,
    Argument,
    Contract,
    Copy,
    Held,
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
from .scales import REAL, WIDE, Form, Format, Range, accumulator, integers, range_of, wide_scale
from .simplify import constant_value, is_real
from .storage import Storage, Width
from .tables import Table
from .weights import Weights


class Lowering:
    """One pass over a simplified network, whose curves have been fused."""

    def __init__(self, number_format: Format, storage: Storage) -> None:
        self._format, self._storage = number_format, storage
        self._program, self._weights = Program(), Weights(number_format)
        self._zeros = defaultdict[str, set[int]](set)

    @property
    def zero_points(self) -> dict[str, int]:
        """That of each product's input, by the name of its weights, if it has one throughout."""
        agreed = {name: min(zeros) for name, zeros in self._zeros.items() if len(zeros) == 1}
        return {name: zero for name, zero in agreed.items() if zero}

    def lower(self, network: Network) -> Network:
        storage = self._storage
        for tensor in network.inputs.values():
            storage.hold(tensor, storage.form_of_input(tensor))
        for primitive in network.primitives:
            self._lower(primitive)
        ports = [*network.inputs.items(), *network.outputs.items()]
        return replace(
            network,
            inputs={name: storage[each].tensor for name, each in network.inputs.items()},
            outputs={name: storage[each].tensor for name, each in network.outputs.items()},
            primitives=tuple(self._program.primitives),
            scales={name: self._form(each).scale for name, each in ports if each.dtype == REAL},
            held=dict([*storage.held.items(), *self._weights.by_neuron.items()]),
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
        factors, scale, zero = [], np.ones(()), 0.0
        for access in primitive.reads:
            if access.tensor.value is None:
                _, own, offset = self._storage[access.tensor]
                factor, zero = self._integers(access), zero - float(offset / own)
            else:
                factor, own = self._weights.of_product(access, primitive)
            factors.append(factor)
            scale = scale * own
        for weights in (each.tensor for each in factors if each.tensor.value is not None):
            self._zeros[weights.name].add(round(zero))
        dtype = accumulator(_terms(primitive), *(factor.tensor.dtype for factor in factors))
        offset = -round(zero) * _weight_sums(factors, primitive) * scale if zero else np.zeros(())
        self._produce(primitive, factors, dtype, scale, offset)

    def _reduce(self, primitive: Reduce) -> None:
        (x,) = primitive.reads
        dtype, scale, _ = self._form(x.tensor)
        if primitive.function == "sum":
            dtype = accumulator(_terms(primitive), dtype)
        elif primitive.function.startswith("arg"):
            dtype, scale = "int64", 1
        self._produce(primitive, [self._integers(x)], dtype, scale)

    def _gather(self, primitive: Lookup) -> None:
        table, position = primitive.reads
        is_constant = table.tensor.value is not None
        form = self._format.form(self._range(table)) if is_constant else self._form(table.tensor)
        arguments = [self._rescaled(table, form, primitive), position]
        self._produce(primitive, arguments, form.dtype, form.scale)

    def _scatter(self, primitive: Lookup) -> None:
        table, position, x = primitive.arguments
        values = self._range(table) | self._range(x) | self._range(primitive.result)
        adds = primitive.update == "add"
        form = Form(WIDE, wide_scale(values.reach)) if adds else self._format.form(values)
        table, x = (self._rescaled(each, form, primitive) for each in (table, x))
        self._produce(primitive, [table, position, x], form.dtype, form.scale)

    def _copy(self, primitive: Copy) -> None:
        """A copy keeps its scale, unless it joins parts, which then take that of the whole."""
        (x,), tensor, storage = primitive.arguments, primitive.result.tensor, self._storage
        operand = self._operand(x, primitive)
        source = operand if isinstance(operand, Term) else None
        if tensor not in storage.held:
            alone = prod(primitive.extents) == prod(tensor.shape)
            storage.hold(tensor, storage.form_of_copy(tensor, source if alone else None))
        form, result = self._form(tensor), replace(primitive.result, tensor=storage[tensor].tensor)
        # Padding may be beyond the source's scale, so then the source is rescaled beforehand.
        if source and Form(source.dtype, source.step) != form and not primitive.reads[0].fill:
            nest = self._nest(primitive)
            nest.finish(nest.rounded(source, form), result.tensor)
        else:
            arguments = (self._rescaled(x, form, primitive),)
            self._program.primitives.append(replace(primitive, result=result, arguments=arguments))

    def _map(self, primitive: Map | Curve) -> None:
        nest, reach = self._nest(primitive), self._range(primitive.result).reach
        operands = [self._operand(argument, primitive) for argument in primitive.arguments]
        if isinstance(primitive, Curve):
            assert isinstance(operands[0], Term)
            table = Table(nest, primitive, self._format, reach)
            term = table.apply(operands[0], self._range(primitive.arguments[0]))
        else:
            term = apply(nest, primitive.mnemonic, operands, reach)
        self._store(nest, term)

    def _produce(
        self,
        primitive: Primitive,
        arguments: Sequence[Argument],
        dtype: str,
        scale: Array | float,
        offset: Array | float = 0.0,
    ) -> None:
        """Emit a primitive on integers. Scale and offset are its result's, as in a `Term`."""
        extents, access = whole(primitive.result.tensor)
        nest = Nest(self._program, primitive.layer, extents, access)
        result = replace(primitive.result, tensor=nest.temporary(dtype).tensor)
        self._program.primitives.append(replace(primitive, result=result, arguments=(*arguments,)))
        scale, offset = (
            by_loop(by_element(np.asarray(each), result, primitive.extents), access, extents)
            for each in (scale, offset)
        )
        term = Term(replace(access, tensor=result.tensor), self._range(access).reach, scale, offset)
        self._store(nest, term)

    def _store(self, nest: Nest, term: Term) -> None:
        """Give a result its width."""
        tensor, source, storage = nest.result.tensor, term.source, self._storage
        in_place = (source.indices, source.tensor.shape) == (nest.result.indices, tensor.shape)
        if tensor.dtype == REAL and storage.width(tensor) is Width.RAW and in_place:
            numbers = (by_element(x, nest.result, nest.extents) for x in (term.scale, term.offset))
            storage.held[tensor] = Held(source.tensor, *numbers)
            return
        form = storage.form_of_result(tensor, term)
        nest.finish(nest.rounded(term, form), storage.hold(tensor, form))

    def _nest(self, primitive: Primitive) -> Nest:
        return Nest(self._program, primitive.layer, primitive.extents, primitive.result)

    def _form(self, tensor: Tensor) -> Form:
        """Of a tensor that is neither raw nor has a zero point."""
        held = self._storage[tensor]
        return Form(held.tensor.dtype, float(held.scale))

    def _range(self, argument: Argument) -> Range:
        if not isinstance(argument, Access):
            return range_of(float(argument))
        value = argument.tensor.value
        return self._storage.ranges[argument.tensor] if value is None else range_of(value)

    def _integers(self, access: Access) -> Access:
        tensor, scale, offset = self._storage[access.tensor]
        is_one = scale.size == offset.size == 1  # What is raw is never read outside.
        fill = integers(access.fill - offset, scale, tensor.dtype).item() if is_one else 0
        return Access(tensor, access.indices, fill)

    def _operand(self, argument: Argument, primitive: Primitive) -> Operand:
        if (value := constant_value(argument, primitive)) is not None:
            return value
        assert isinstance(argument, Access)
        _, *numbers = self._storage[argument.tensor]
        scale, offset = (by_loop(each, argument, primitive.extents) for each in numbers)
        return Term(self._integers(argument), self._range(argument).reach, scale, offset)

    def _rescaled(self, x: Argument, form: Form, reader: Primitive) -> Argument:
        """An argument whose whole tensor is in this form."""
        if not isinstance(x, Access):
            return int(integers(x, form.scale, form.dtype))
        if x.tensor.value is not None:
            tensor = self._weights.in_form(x.tensor, form)
        else:
            extents, access = whole(x.tensor)
            term = Term.of(self._integers(access), self._range(x).reach, self._form(x.tensor).scale)
            nest = Nest(self._program, reader.layer, extents, access)
            tensor = nest.rounded(term, form).tensor
        return Access(tensor, x.indices, int(integers(x.fill, form.scale, form.dtype)))


def _terms(primitive: Primitive) -> int:
    return prod(primitive.extents[loop] for loop in primitive.reduced)


def _weight_sums(factors: Sequence[Access], product: Contract) -> Array:
    """What a product gives where its other factor is 1 throughout."""
    (weights,) = (
        read(each, product.extents, each.tensor.value)
        for each in factors
        if each.tensor.value is not None
    )
    sums = weights.sum(tuple(product.reduced), np.int64, keepdims=True)
    repeats = _terms(product) * sums.size // weights.size
    return np.asarray(sums * repeats)
