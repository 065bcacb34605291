"""Splits primitives that have more loops than the machine's views can hold."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from neuromachine.compiler.primitives import MAX_LOOPS, Access, Index, Lookup, Primitive


def within_loop_limit(primitives: Iterable[Primitive]) -> Iterator[Primitive]:
    """Unroll short loops. Only the outer loop of a result's axis leaves a box for each turn."""
    for primitive in primitives:
        if len(primitive.extents) <= MAX_LOOPS - isinstance(primitive, Lookup):
            yield primitive
            continue
        terms = [index.terms for index in primitive.result.indices if index.terms]
        outer = [max(each, key=lambda term: term[1])[0] for each in terms]
        loop = min(outer, key=primitive.extents.__getitem__)
        turns = range(primitive.extents[loop])
        yield from within_loop_limit(_turn(primitive, loop, counter) for counter in turns)


def _turn(primitive: Primitive, fixed: int, counter: int) -> Primitive:
    """The primitive for one turn of a loop."""

    def pinned(access: Access) -> Access:
        indices = (
            Index(
                tuple((loop - (loop > fixed), step) for loop, step in terms if loop != fixed),
                offset + counter * sum(step for loop, step in terms if loop == fixed),
            )
            for terms, offset in access.indices
        )
        return replace(access, indices=tuple(indices))

    arguments = [pinned(each) if isinstance(each, Access) else each for each in primitive.arguments]
    extents = primitive.extents[:fixed] + primitive.extents[fixed + 1 :]
    result = pinned(primitive.result)
    return replace(primitive, extents=extents, result=result, arguments=tuple(arguments))
