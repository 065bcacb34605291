"""Moves small arrays, such as a scale for each channel, between tensors' axes and loops."""

from math import prod

import numpy as np

from neuromachine.compiler.evaluate import read
from neuromachine.compiler.primitives import Access, Index, Tensor
from neuromachine.isa.image import Array


def whole(tensor: Tensor) -> tuple[tuple[int, ...], Access]:
    """Loops over all of a tensor, and their access to it."""
    axes = [axis for axis, length in enumerate(tensor.shape) if length != 1]
    terms = (((axes.index(a), 1),) if a in axes else () for a in range(len(tensor.shape)))
    return tuple(tensor.shape[axis] for axis in axes), Access(tensor, tuple(map(Index, terms)))


def by_loop(values: Array, access: Access, extents: tuple[int, ...]) -> Array:
    """Numbers that broadcast over a tensor, with an axis for each loop that reads it."""
    if values.size == 1:
        return values.reshape(())
    return read(access, extents, np.broadcast_to(values, access.tensor.shape))


def by_element(values: Array, result: Access, extents: tuple[int, ...]) -> Array:
    """Numbers with an axis for each loop, made to broadcast over the tensor that these fill."""
    if values.size == 1:
        return values.reshape(())
    lengths, order, shape = list(values.shape), [], []
    for index in result.indices:
        loops = [loop for loop, _ in sorted(index.terms, key=lambda term: -term[1])]
        if any(lengths[loop] > 1 for loop in loops):
            for loop in loops:
                lengths[loop] = extents[loop]
        order += loops
        shape.append(prod(lengths[loop] for loop in loops))
    order += [loop for loop in range(len(extents)) if loop not in order]
    return np.broadcast_to(values, lengths).transpose(order).reshape(shape)
