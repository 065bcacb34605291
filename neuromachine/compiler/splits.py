"""The ways to share a primitive's loops among slots, written once for all five primitives."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from math import isqrt

import numpy as np

from neuromachine.isa.operands import ELEMENT_BYTES

from .layout import Ints, Layout, ceil_div
from .loops import moving_loops, nests, neuron_loops, reach, step_matrix
from .primitives import Access, Contract, Index, Primitive, Reduce, Tensor


@dataclass(frozen=True, eq=False)
class Split:
    """A primitive and its tasks: the ranges of its loops that each slot runs.

    If `sums_in_part`, the primitive is a product whose last loop numbers partial sums.
    """

    primitive: Primitive
    tasks: Layout
    sums_in_part: bool = False

    @property
    def produced(self) -> Layout:
        return reach(self.primitive, self.primitive.result, self.tasks)


def summed_loop(primitive: Primitive) -> int | None:
    """The loop that may be cut into partial sums: a product's longest reduced one."""
    if not isinstance(primitive, Contract) or 0 in primitive.extents:
        return None
    return max(primitive.reduced, key=primitive.extents.__getitem__, default=None)


def grids(primitive: Primitive, width: int) -> Ints:
    """Each row is a way to use at most `width` slots: a number of parts for each loop."""
    nested = tuple(map(tuple, nests(primitive)))
    return _grids(primitive.extents, nested, summed_loop(primitive), width)


@lru_cache(maxsize=256)
def _grids(
    extents: tuple[int, ...], nested: tuple[tuple[int, ...], ...], summed: int | None, width: int
) -> Ints:
    rows = np.ones((1, len(extents)), np.int64)

    def extended(rows: Ints, loop: int, counts: list[int]) -> Ints:
        row, count = np.nonzero(rows.prod(axis=1)[:, None] * np.array(counts) <= width)
        rows = rows[row]
        rows[:, loop] = np.array(counts)[count]
        return rows

    for nest in nested:
        for depth, loop in enumerate(nest):
            rows = extended(rows, loop, _part_counts(extents[loop], width))
            if depth:
                outer = nest[depth - 1]
                rows = rows[(rows[:, loop] == 1) | (rows[:, outer] == extents[outer])]
    return rows if summed is None else extended(rows, summed, _divisors(extents[summed]))


def _part_counts(extent: int, width: int) -> list[int]:
    """The counts that shorten the longest part, and those that can fill the width."""
    counts = np.arange(1, min(extent, width) + 1)
    shortens = np.diff(ceil_div(extent, counts), prepend=0) != 0
    chosen: list[int] = counts[shortens | (width % counts == 0)].tolist()
    return chosen


def _divisors(number: int) -> list[int]:
    small = [each for each in range(1, isqrt(number) + 1) if number % each == 0]
    return sorted({*small, *(number // each for each in small)})


def on_grid(primitive: Primitive, parts: Ints, slots: range) -> list[tuple[Split, ...]]:
    """The ways to run a primitive on a grid: one, or two if there are partial sums to add.

    Slots that share a region of the input are neighbours, and those that share a sum are closest.
    """
    summed = summed_loop(primitive)
    tasks = Layout.whole(0, primitive.extents)
    for loop in np.argsort(neuron_loops(primitive), kind="stable").tolist():
        if parts[loop] > 1 and loop != summed:
            tasks = tasks.divided(loop, parts[loop])
    if summed is None or parts[summed] == 1:
        return [(Split(primitive, tasks.moved(tasks.slots + slots.start)),)]
    return _in_partial_sums(Split(primitive, tasks), summed, int(parts[summed]), slots)


def _in_partial_sums(split: Split, loop: int, count: int, slots: range) -> list[tuple[Split, ...]]:
    """Each task goes to `count` slots. Either the first adds up their sums, or each a part."""
    product, total = _cut_sum(split.primitive, loop, count)

    def with_terms(boxes: Layout) -> Layout:
        low, high = np.zeros((2, len(boxes), boxes.low.shape[1] + 1), np.int64)
        low[:, :-1], high[:, :-1], high[:, -1] = boxes.low, boxes.high, count
        return Layout(boxes.slots, low, high)

    def placed(primitive: Primitive, tasks: Layout) -> Split:
        return Split(primitive, tasks.moved(tasks.slots + slots.start))

    tasks = with_terms(split.tasks)
    tasks.high[:, loop] = product.extents[loop]
    produced = split.produced
    origin = produced.low.min(axis=0)
    sums = with_terms(Layout(produced.slots, produced.low - origin, produced.high - origin))
    adders = [sums.moved(sums.slots * count)]
    if produced.volumes[0] > 1:
        adders.append(sums.divided(int(produced.shapes[0].argmax()), count))
    first = replace(
        placed(product, tasks.divided(len(product.extents) - 1, count)), sums_in_part=True
    )
    return [(first, placed(total, each)) for each in adders]


def repeated(way: Sequence[Split], primitive: Primitive) -> list[Split]:
    """The same way to run another primitive of the same form."""
    primitives: Sequence[Primitive] = [primitive]
    if way[0].sums_in_part:
        loop = summed_loop(primitive)
        assert loop is not None
        primitives = _cut_sum(primitive, loop, way[0].primitive.extents[-1])
    return [
        Split(p, each.tasks, each.sums_in_part) for p, each in zip(primitives, way, strict=True)
    ]


def _cut_sum(primitive: Primitive, loop: int, count: int) -> tuple[Contract, Reduce]:
    """A product that leaves `count` partial sums, and their total. Each gains a last loop."""
    result, term = primitive.result, len(primitive.extents)
    length = primitive.extents[loop] // count

    def cut(index: Index) -> Index:
        outer = tuple((term, step * length) for each, step in index.terms if each == loop)
        return Index(index.terms + outer, index.offset)

    shape = tuple(map(len, result.box(primitive.extents)))
    name, dtype = f"{result.tensor.name}/partial", _sum_type(primitive, length)
    partial = Tensor(name, (count, *shape), dtype, per=result.tensor.per)
    written = Access(partial, (Index(((term, 1),)), *(Index(i.terms) for i in result.indices)))
    extents = (*primitive.extents[:loop], length, *primitive.extents[loop + 1 :], count)
    factors = tuple(replace(a, indices=tuple(map(cut, a.indices))) for a in primitive.reads)

    axes = [Index(((axis, 1),)) for axis in range(len(shape) + 1)]
    shifted = (Index(a.terms, i.offset) for a, i in zip(axes, result.indices, strict=False))
    terms = Access(partial, (axes[-1], *axes[:-1]))
    total = Access(result.tensor, tuple(shifted))
    return (
        Contract(primitive.layer, extents, written, factors),
        Reduce(primitive.layer, (*shape, count), total, (terms,), "sum"),
    )


def _sum_type(primitive: Primitive, length: int) -> str:
    """A type in which no partial sum saturates, so that integer results ignore the split."""
    types = [access.tensor.dtype for access in primitive.reads]
    if "float32" in types:
        return "float32"
    largest = length << sum(8 * ELEMENT_BYTES[each] - 1 for each in types)
    return "int32" if largest < 2**31 else "int64"


def following(primitive: Primitive, access: Access, held: Layout, slots: range) -> Split:
    """Each turn of the loops runs where an argument's element for it is held.

    Where a turn reads a window, its middle counts. Slots of another stage are folded into these.
    """
    extents = primitive.extents
    splittable = sorted(nest[0] for nest in nests(primitive) if nest)
    moving = moving_loops(primitive, primitive.result).tolist()
    low, high = np.zeros((2, len(held), len(extents)), np.int64)
    high[:] = extents
    kept = np.ones(len(held), bool)

    is_cut = ((held.low != 0) | (held.high != access.tensor.shape)).any(axis=0).tolist()
    for axis, steps in enumerate(step_matrix(access, len(extents)).tolist()):
        size, index = access.tensor.shape[axis], access.indices[axis]
        if size and not is_cut[axis]:
            continue
        middles = (step * (extents[loop] // 2) for loop, step in index.terms if not moving[loop])
        start, ends = index.offset + sum(middles), np.array([held.low[:, axis], held.high[:, axis]])
        paces = {loop: abs(steps[loop]) for loop in splittable if steps[loop]}
        if not paces:
            position = min(max(start, 0), size - 1)
            kept &= (ends[0] <= position) & (position < ends[1])
            continue
        loop = max(paces, key=paces.__getitem__)
        if steps[loop] < 0:
            start, ends = size - 1 - start, size - ends[::-1]
        # Turns that fall outside the tensor go to the boxes at its edges.
        turns = ceil_div(ends - start, paces[loop])
        turns[ends == 0], turns[ends == size] = 0, extents[loop]
        low[:, loop] = np.maximum(low[:, loop], turns[0])
        high[:, loop] = np.minimum(high[:, loop], turns[1])

    kept &= (low < high).take(splittable, axis=1).all(axis=1)
    tasks = Layout(slots.start + held.slots % len(slots), low, high)
    return Split(primitive, tasks if kept.all() else tasks[kept])
