"""The backward pass: from primitives to the primitives of their gradients.

There is one rule for each primitive. It works on views with an axis for each of the primitive's
loops, so it need not know whether they came from a convolution, a broadcast or a slice.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from math import prod

import numpy as np

from ..frontend.functions import compare, reduce, where
from ..frontend.graph import Graph, Part, Position, Read, loops
from ..frontend.values import Value, constant, full, produce
from ..primitives import (
    Access,
    Argument,
    Contract,
    Copy,
    Index,
    Lookup,
    Map,
    Per,
    Primitive,
    Reduce,
    Tensor,
)
from .derivatives import DERIVATIVES
from .nests import folded, loops_in, unfolded


def backward(
    graph: Graph,
    forward: Sequence[Primitive],
    seeds: Mapping[Tensor, Value],
    of: Collection[Tensor],
) -> dict[Tensor, Value]:
    """The gradients `of` some tensors, from the `seeds`, which are those of some results.

    The gradient of a weight is summed over the batch. A tensor that no seed depends on smoothly is
    left out. The new primitives join the graph, also some that nothing needs.
    """
    varying = set(of)
    for primitive in forward:
        result = primitive.result.tensor
        if result.dtype == "float32" and any(read.tensor in varying for read in primitive.reads):
            varying.add(result)

    gradients = dict(seeds)
    for primitive in reversed(forward):
        if primitive.result.tensor in gradients:
            graph.layer = primitive.layer
            rule = _Rule(primitive, gradients[primitive.result.tensor])
            for access, part in rule.parts(varying):
                earlier = gradients.get(access.tensor)
                gradients[access.tensor] = (part if earlier is None else earlier + part).stored()
    return {tensor: gradients[tensor] for tensor in of if tensor in gradients}


class _Rule:
    """What one primitive passes back to its arguments, given the gradient of its result."""

    def __init__(self, primitive: Primitive, gradient: Value) -> None:
        self.primitive, self.graph = primitive, gradient.graph
        self.gradient = replace(primitive.result, tensor=gradient.stored().tensor)
        self.g = self._unfolded(self.gradient)
        self.counters = loops(*primitive.extents)

    def parts(self, varying: set[Tensor]) -> Iterator[tuple[Access, Value]]:
        for number, argument in enumerate(self.primitive.arguments):
            if not (isinstance(argument, Access) and argument.tensor in varying):
                continue
            if (part := self._part(number, argument)) is not None:
                yield argument, part

    def _part(self, number: int, access: Access) -> Value | None:
        primitive = self.primitive
        match primitive:
            case Contract():
                return self._product(access, self._unfolded(primitive.arguments[1 - number]))
            case Map() if primitive.mnemonic in DERIVATIVES:
                values = map(self._unfolded, (primitive.result, *primitive.arguments))
                terms = DERIVATIVES[primitive.mnemonic](self.g, *values)[number]
                return None if terms is None else self._total(access, terms)
            case Reduce(function="max" | "min"):
                return self._total(access, where(self._winners(primitive), self.g, 0.0))
            case Reduce(function="sum") | Copy():
                return self._total(access, self.g)
            case Lookup(update=None):
                return self._gathered(primitive, access)
            case Lookup():
                return self._scattered(primitive, number, access)
        return None

    def _unfolded(self, argument: Argument) -> Value:
        if isinstance(argument, Access):
            return unfolded(self.graph, argument, self.primitive.extents)
        return constant(self.graph, np.float32(argument))

    def _others(self, kept: Sequence[int]) -> list[int]:
        return [loop for loop in range(len(self.counters)) if loop not in kept]

    def _counters(self, chosen: Sequence[int]) -> list[Position]:
        return [self.counters[loop] for loop in chosen]

    def _product(self, access: Access, other: Value) -> Value:
        """A product like the forward one, in which the gradient and this factor change places."""
        kept = loops_in(access)
        # With each factor's own loops together, the result is a plain matrix.
        order = (
            kept if access.tensor.is_shared else sorted(kept, key=lambda at: self.g.shape[at] > 1)
        )
        # The lanes span the factor with more neurons.
        factors = sorted((self.g, other), key=lambda each: prod(each.shape[at] for at in kept))
        reads = [factor.over(self.counters) for factor in factors]
        part = Part(Contract, self._counters(order), reads, self._counters(self._others(kept)))
        turns = produce(self.graph, "float32", part, access.tensor.per)
        return folded(turns.transpose(*map(order.index, kept)), access)

    def _total(self, access: Access, terms: Value) -> Value:
        """The sum of each element's terms, one for every turn that reads it."""
        kept = loops_in(access)
        summed = self._others(kept)
        terms = terms.broadcast_to(self.primitive.extents).transpose(*kept, *summed)
        turns = reduce("sum", terms, range(len(kept), terms.rank), keepdims=False)
        return folded(_accumulated(turns, access.tensor.per), access)

    def _winners(self, primitive: Reduce) -> Value:
        """A mask of the turn that gave each extreme: the first, if there are several."""
        tensor = replace(primitive.result.tensor, dtype="int32")
        shape = tuple(map(len, primitive.result.box(primitive.extents)))
        indices = tuple(Index(index.terms) for index in primitive.result.indices)
        found = Access(replace(tensor, name=f"{tensor.name}/winner", shape=shape), indices)
        finder = replace(primitive, result=found, function=f"arg{primitive.function}")
        self.graph.primitives.append(finder)
        lengths = [n if at in primitive.reduced else 1 for at, n in enumerate(primitive.extents)]
        numbers = np.arange(prod(lengths), dtype=np.int32).reshape(lengths)
        return compare("eq", self._unfolded(found), constant(self.graph, numbers))

    def _gathered(self, primitive: Lookup, table: Access) -> Value:
        """Scatter the gradient into zeros, which have the table's axis and one for each loop."""
        kept = loops_in(table)
        shape = (table.tensor.shape[primitive.axis], *(primitive.extents[at] for at in kept))
        positions = [Position(), *self._counters(kept)]
        zeros = Read(full(self.graph, shape, 0, "float32").tensor, positions)
        picked = self._unfolded(primitive.arguments[1])
        reads = [zeros, picked.over(self.counters), self.g.over(self.counters)]
        kind = partial(Lookup, axis=0, update="add")
        part = Part(kind, positions, reads, self._counters(self._others(kept)))
        sums = self.graph.produce(shape, "float32", [part], table.tensor.per)
        whole = _along_table(primitive, table)
        order = [len(primitive.extents), *kept]
        turns = Value.of(self.graph, sums, "float32").transpose(*map(order.index, loops_in(whole)))
        return folded(turns, whole)

    def _scattered(self, primitive: Lookup, number: int, access: Access) -> Value:
        """The updates take their gradient out of the result's; the table gets what is left."""
        gradient, picked = self.gradient, primitive.arguments[1]
        if number == 2:
            reads = [each.over(self.counters) for each in (self.g, self._unfolded(picked))]
            part = Part(partial(Lookup, axis=primitive.axis), self.counters, reads)
            return self._total(access, produce(self.graph, "float32", part))
        left = gradient.tensor
        if primitive.update == "set":
            left = replace(primitive.result.tensor, name=f"{left.name}/left")
            result = replace(gradient, tensor=left)
            cleared = replace(primitive, result=result, arguments=(gradient, picked, 0.0))
            self.graph.primitives.append(cleared)
        return _accumulated(Value.of(self.graph, left, "float32"), access.tensor.per)


def _accumulated(x: Value, per: Per) -> Value:
    """Sum over the batch if `per` asks for it: as a product, which can add to an earlier sum."""
    if x.tensor.per >= per:
        return x
    one, positions = constant(x.graph, np.float32(1)), loops(*x.shape)
    return produce(x.graph, "float32", Part(Contract, positions, [one.at(), x.at(*positions)]), per)


def _along_table(primitive: Lookup, table: Access) -> Access:
    """The table as if a further loop went along the axis in which the positions point."""
    indices = list(table.indices)
    indices[primitive.axis] = Index(((len(primitive.extents), 1),))
    return replace(table, indices=tuple(indices))
