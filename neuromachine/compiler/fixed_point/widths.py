"""Decides how each tensor of reals is held, from what reads it."""

from collections import defaultdict
from collections.abc import Mapping
from enum import Enum
from math import prod

from neuromachine.compiler.primitives import (
    Access,
    Copy,
    Map,
    Network,
    Primitive,
    Reduce,
    Tensor,
)

from .curves import Curve
from .scales import REAL, Range, range_of

Reading = tuple[Primitive, Access]


class Width(Enum):
    NARROW = "In the format's own type: whatever is multiplied, moved, fed or collected"
    WIDE = "In 32 bits: what is only computed on where it lies"
    RAW = "As it was computed, since its only reader rescales it"


class Widths:
    """The width of each tensor, and the range that it must be able to hold."""

    def __init__(self, network: Network, ranges: Mapping[Tensor, Range], masked: set[Tensor]):
        self._inputs, self._outputs = set(network.inputs.values()), set(network.outputs.values())
        self._masked = masked
        self._readings: dict[Tensor, list[Reading]] = defaultdict(list)
        self.ranges = dict(ranges)
        for primitive in network.primitives:
            for read in primitive.reads:
                self._readings[read.tensor].append((primitive, read))
        for primitive in reversed(network.primitives):
            for read in primitive.reads:
                self._widen(primitive, read)

    def of(self, tensor: Tensor) -> Width:
        readings = self._readings[tensor]
        if tensor in self._inputs:
            # Indices that come as reals would not survive in 8 bits.
            are_casts = readings and all(_is_cast(primitive) for primitive, _ in readings)
            return Width.WIDE if are_casts else Width.NARROW
        if tensor in self._outputs or not all(self._takes_wide(*each) for each in readings):
            return Width.NARROW
        (reader, _), *others = readings
        once = not others and prod(reader.extents) == prod(tensor.shape)
        return Width.RAW if once and isinstance(reader, Map | Curve) else Width.WIDE

    def _takes_wide(self, primitive: Primitive, read: Access) -> bool:
        if read.tensor in self._masked and isinstance(primitive, Map | Curve | Copy | Reduce):
            return True
        if isinstance(primitive, Reduce):
            return all(len(index.terms) <= 1 for index in read.indices)  # It has no windows.
        return isinstance(primitive, Map | Curve)

    def _widen(self, primitive: Primitive, read: Access) -> None:
        """Make room for what lies around a tensor, or beside it in a joined one."""
        tensor, result = read.tensor, primitive.result.tensor
        if tensor.value is not None or tensor.dtype != REAL:
            return
        if not read.is_inside(primitive.extents):
            self.ranges[tensor] |= range_of(float(read.fill))
        if isinstance(primitive, Copy) and len(self._readings[tensor]) == 1:
            self.ranges[tensor] |= self.ranges[result]


def _is_cast(primitive: Primitive) -> bool:
    return isinstance(primitive, Map) and primitive.mnemonic == "activate.trunc"
