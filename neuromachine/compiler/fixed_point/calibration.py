"""Runs samples through a network of reals, in NumPy, to find the range of each tensor."""

from collections import defaultdict
from dataclasses import replace
from math import prod

import numpy as np

from neuromachine.compiler.evaluate import execute
from neuromachine.compiler.primitives import Access, Index, Network, Primitive, Tensor

from .samples import Samples
from .scales import Range, range_of

# Samples go through together until a tensor has this many elements, which still fit a cache.
BATCH_ELEMENTS = 2**19


def calibrate(network: Network, samples: Samples) -> dict[Tensor, Range]:
    """The range of every input and result."""
    tensors = [*samples.arrays, *(each.result.tensor for each in network.primitives)]
    largest = max(prod(tensor.shape) for tensor in tensors)
    step = max(BATCH_ELEMENTS // max(largest, 1), 1)
    ranges: dict[Tensor, Range] = defaultdict(Range)
    for start in range(0, samples.count, step):
        batch = _Batch(start, min(start + step, samples.count))
        for tensor, found in batch.ranges(network, samples).items():
            ranges[tensor] |= found
    return dict(ranges)


class _Batch:
    """Some samples at once: each tensor gains a last axis for them, and each primitive a loop."""

    def __init__(self, start: int, stop: int) -> None:
        self._rows, self._count = slice(start, stop), stop - start
        self._twins: dict[Tensor, Tensor] = {}

    def ranges(self, network: Network, samples: Samples) -> dict[Tensor, Range]:
        values = {
            self._twin(tensor): np.moveaxis(array[self._rows], 0, -1).copy()
            for tensor, array in samples.arrays.items()
        }
        last_reader = {read.tensor: each for each in network.primitives for read in each.reads}
        ranges = {}
        for primitive in network.primitives:
            execute(self._batched(primitive), values)
            for tensor in {read.tensor for read in primitive.reads if read.tensor.value is None}:
                if last_reader[tensor] is primitive:
                    ranges[tensor] = range_of(values.pop(self._twins[tensor]))
        left = {tensor: values[twin] for tensor, twin in self._twins.items() if twin in values}
        return ranges | {tensor: range_of(array) for tensor, array in left.items()}

    def _batched(self, primitive: Primitive) -> Primitive:
        sample = Index(((len(primitive.extents), 1),))

        def batched(access: Access) -> Access:
            return Access(self._twin(access.tensor), (*access.indices, sample), access.fill)

        arguments = (batched(a) if isinstance(a, Access) else a for a in primitive.arguments)
        return replace(
            primitive,
            extents=(*primitive.extents, self._count),
            result=batched(primitive.result),
            arguments=tuple(arguments),
        )

    def _twin(self, tensor: Tensor) -> Tensor:
        if tensor not in self._twins:
            shape, value = (*tensor.shape, self._count), tensor.value
            repeated = None if value is None else np.broadcast_to(value[..., None], shape)
            self._twins[tensor] = replace(tensor, shape=shape, value=repeated)
        return self._twins[tensor]
