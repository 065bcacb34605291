"""Accesses, and the ways between tensors' axes and loops for arrays such as channels' scales."""

from collections.abc import Sequence
from dataclasses import replace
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


def along(tensor: Tensor, loops: Sequence[int]) -> Access:
    """The access in which each axis follows one of these loops."""
    return Access(tensor, tuple(Index(((loop, 1),)) for loop in loops))


def renumbered(access: Access, loops: list[int]) -> Access:
    """The same access in a nest that has only these loops."""
    indices = (
        Index(tuple((loops.index(loop), step) for loop, step in terms), offset)
        for terms, offset in access.indices
    )
    return replace(access, indices=tuple(indices))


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
