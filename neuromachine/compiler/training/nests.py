"""From a tensor to the turns of a primitive's loops, and back.

Reading through an `Access` is a linear map. `unfolded` is that map and `folded` its transpose,
which carries gradients: it adds up all the turns that read one element.
"""

from collections.abc import Sequence
from math import gcd

import numpy as np

from neuromachine.errors import InputError

from ..frontend.functions import pad, where
from ..frontend.graph import Graph
from ..frontend.operators.windows import Window, overlap
from ..frontend.values import Axis, Digit, Value, constant
from ..loops import step_matrix
from ..primitives import Access, Index


def unfolded(graph: Graph, access: Access, extents: Sequence[int]) -> Value:
    """A view with an axis for each loop: of length 1 if the loop does not move in the tensor."""
    axes: list[Axis] = []
    for extent, steps in zip(extents, step_matrix(access, len(extents)).T, strict=True):
        if np.count_nonzero(steps) > 1:
            raise InputError(f"{graph.layer}: a product with a diagonal has no gradient here")
        moved = np.flatnonzero(steps).tolist() if extent != 1 else []
        axes.append(tuple(Digit(extent, axis, int(steps[axis])) for axis in moved))
    origin = tuple(index.offset for index in access.indices)
    return Value(graph, access.tensor, access.tensor.dtype, tuple(axes), origin)


def loops_in(access: Access) -> list[int]:
    """The loops that move in a tensor, in the order of its axes."""
    return list(dict.fromkeys(_loops_by_term(access)))


def folded(turns: Value, access: Access) -> Value:
    """A value shaped like the tensor, from one with an axis for each of `loops_in(access)`.

    Turns that read outside the tensor are dropped, and elements that none reads get 0.
    """
    turns, margins = _by_term(turns, _loops_by_term(access)), []
    for axis, (index, length) in enumerate(zip(access.indices, access.tensor.shape, strict=True)):
        steps, start = [step for _, step in _outermost_first(index)], index.offset
        for own, step in enumerate(steps, axis):
            if step < 0:
                start += step * (turns.shape[own] - 1)
                turns = turns.slice(own, range(turns.shape[own])[::-1])
        turns = _merged(turns, axis, [abs(step) for step in steps])
        margins.append((start, length - start - turns.shape[axis]))
    return pad(turns, margins)


def _loops_by_term(access: Access) -> list[int]:
    return [loop for index in access.indices for loop, _ in _outermost_first(index)]


def _by_term(turns: Value, loops: Sequence[int]) -> Value:
    """A loop that moves along a further axis gets a further one, with zeros off the diagonal."""
    for axis, loop in enumerate(loops):
        if (first := loops.index(loop)) < axis:
            turns = turns.reshape(*turns.shape[:axis], 1, *turns.shape[axis:])
            length = turns.shape[first]
            shape = [length if each in (first, axis) else 1 for each in range(turns.rank)]
            diagonal = constant(turns.graph, np.eye(length, dtype=bool).reshape(shape))
            turns = where(diagonal, turns, 0.0)
    return turns


def _outermost_first(index: Index) -> list[tuple[int, int]]:
    return sorted(index.terms, key=lambda term: -abs(term[1]))


def _merged(turns: Value, axis: int, steps: list[int]) -> Value:
    """Make one axis with steps of 1 from those that start at `axis` and have these steps."""
    if not steps or steps[-1] > 1:
        end = axis + len(steps)
        turns, steps = turns.reshape(*turns.shape[:end], 1, *turns.shape[end:]), [*steps, 1]
    inner = steps.pop()
    while steps:
        outer, at = steps.pop(), axis + len(steps)
        places, taps = turns.shape[at : at + 2]
        if places < taps and outer < taps * inner:  # Overlaps cost least along the shorter axis.
            turns = turns.transpose(*range(at), at + 1, at, *range(at + 2, turns.rank))
            places, taps, outer, inner = taps, places, inner, outer
        unit = gcd(outer, inner)
        turns, inner = overlap(turns, at, Window(places, taps, outer // unit, inner // unit)), unit
    return turns
