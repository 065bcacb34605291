"""What a primitive's loops do: which boxes a range of them touches, and which may be split."""

from functools import lru_cache
from math import prod

import numpy as np
from numpy.typing import NDArray

from neuromachine.ext.boxes import reached
from neuromachine.isa.operands import ELEMENT_BYTES

from .layout import Ints, Layout
from .primitives import Access, Contract, Index, Lookup, Primitive, Tensor


def size_bytes(tensor: Tensor) -> int:
    return prod(tensor.shape) * ELEMENT_BYTES[tensor.dtype]


def macs(primitive: Primitive) -> int:
    return prod(primitive.extents) if isinstance(primitive, Contract) else 0


def activations(primitive: Primitive) -> list[Access]:
    """The arguments that other primitives produce, or that the host feeds."""
    return [access for access in primitive.reads if access.tensor.value is None]


def constants(primitive: Primitive) -> list[Access]:
    """The arguments that are the same for all samples of a step."""
    return [access for access in primitive.reads if access.tensor.is_shared]


def step_matrix(access: Access, loop_count: int) -> Ints:
    """How far each axis (a row) moves with one turn of each loop (a column)."""
    return _affine(access.indices, loop_count)[0]


def offsets(access: Access, loop_count: int) -> Ints:
    return _affine(access.indices, loop_count)[1]


def moving_loops(primitive: Primitive, access: Access) -> NDArray[np.bool_]:
    """For each loop, whether it moves through this tensor."""
    return _affine(access.indices, len(primitive.extents))[2]


@lru_cache(maxsize=1024)
def _affine(indices: tuple[Index, ...], loop_count: int) -> tuple[Ints, Ints, NDArray[np.bool_]]:
    """Steps, offsets and moving loops. A network has few kinds of indices, and asks often."""
    steps, moving = np.zeros((len(indices), loop_count), np.int64), np.zeros(loop_count, bool)
    for axis, index in enumerate(indices):
        for loop, step in index.terms:
            steps[axis, loop] += step
            moving[loop] = True
    starts = np.array([index.offset for index in indices], np.int64)
    for shared in (steps, starts, moving):
        shared.flags.writeable = False
    return steps, starts, moving


def neuron_loops(primitive: Primitive) -> NDArray[np.bool_]:
    """For each loop, whether it is one of a product's that the lanes span."""
    if not isinstance(primitive, Contract):
        return np.zeros(len(primitive.extents), bool)
    weights = primitive.reads[1]
    return moving_loops(primitive, primitive.result) & moving_loops(primitive, weights)


def summed_axes(product: Contract, factor: Access) -> tuple[int, ...]:
    """The axes of a factor along which a product sums."""
    reduced = set(product.reduced)
    return tuple(
        axis
        for axis, index in enumerate(factor.indices)
        if any(loop in reduced for loop, _ in index.terms)
    )


def nests(primitive: Primitive) -> list[list[int]]:
    """For each axis of the result, its loops of more than one turn, outermost first.

    To keep the result's boxes free of gaps, a loop is split only if those before it are split
    into single turns.
    """
    return [
        [
            loop
            for loop, _ in sorted(index.terms, key=lambda term: -term[1])
            if primitive.extents[loop] > 1
        ]
        for index in primitive.result.indices
    ]


def table_axis(primitive: Primitive, access: Access) -> int | None:
    """The axis of this tensor along which a lookup's positions point, if there is one."""
    if not isinstance(primitive, Lookup):
        return None
    updated = primitive.update is not None and access is primitive.result
    return primitive.axis if updated or access is primitive.arguments[0] else None


def reach(primitive: Primitive, access: Access, tasks: Layout) -> Layout:
    """The box of a tensor that each range of the loops touches. It may jut out of the tensor."""
    steps, starts, _ = _affine(access.indices, len(primitive.extents))
    low, high = reached(tasks.low, tasks.high, steps, starts)
    if 0 in primitive.extents:
        high = np.where((tasks.shapes < 1) @ (steps.T != 0), low, high)
    if (axis := table_axis(primitive, access)) is not None:
        low[:, axis], high[:, axis] = 0, access.tensor.shape[axis]
    return Layout(tasks.slots, low, high)
