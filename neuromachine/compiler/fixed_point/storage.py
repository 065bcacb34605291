"""Decides how each tensor of reals is held in integers, from what reads it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from enum import Enum
from math import prod

import numpy as np

from neuromachine.compiler.primitives import (
    Access,
    Contract,
    Copy,
    Held,
    Map,
    Network,
    Primitive,
    Reduce,
    Tensor,
)

from .curves import Curve
from .nest import Term
from .scales import REAL, WIDE, Form, Format, Range, wide_scale


class Width(Enum):
    NARROW = "In the format's own type: whatever is multiplied, moved, fed or collected"
    WIDE = "In 32 bits: what is only computed on where it lies"
    RAW = "As it was computed, since its only reader rescales it"


class Storage:
    """The integers behind each tensor. `scales` has those of the tensors that are not raw."""

    def __init__(
        self,
        network: Network,
        number_format: Format,
        ranges: Mapping[Tensor, Range],
        masked: set[Tensor],
    ) -> None:
        self.ranges = dict(ranges)
        self.held: dict[Tensor, Held] = {}
        self.scales: dict[str, float] = {}
        self._format, self._masked = number_format, masked
        self._inputs, self._outputs = set(network.inputs.values()), set(network.outputs.values())
        self._skipping = _skipping(network.primitives) - masked
        self._readers: dict[Tensor, list[tuple[Primitive, Access]]] = defaultdict(list)
        for primitive in network.primitives:
            for read in primitive.reads:
                self._readers[read.tensor].append((primitive, read))
        # A part that is made at the scale of the whole is rounded only once.
        for primitive in reversed(network.primitives):
            if isinstance(primitive, Copy) and primitive.result.tensor not in masked:
                for part in (read.tensor for read in primitive.reads):
                    if part in self.ranges and len(self._readers[part]) == 1:
                        self.ranges[part] |= self.ranges[primitive.result.tensor]

    def __getitem__(self, tensor: Tensor) -> Held:
        return (
            self.held[tensor] if tensor.dtype == REAL else Held(tensor, np.ones(()), np.zeros(()))
        )

    def hold(self, tensor: Tensor, form: Form) -> Tensor:
        if tensor.dtype == REAL:
            self.scales[tensor.name] = form.scale
            scale, offset = np.array(form.scale), np.array(-form.zero * form.scale)
            self.held[tensor] = Held(replace(tensor, dtype=form.dtype), scale, offset)
        return self[tensor].tensor

    def width(self, tensor: Tensor) -> Width:
        readers = self._readers[tensor]
        if tensor in self._inputs:
            # Indices that come as reals would not survive in 8 bits.
            only_cast = readers and all(_is_cast(primitive) for primitive, _ in readers)
            return Width.WIDE if only_cast else Width.NARROW
        travels = tensor in self._outputs or tensor in self._skipping
        if travels or not all(self._takes_wide(*each) for each in readers):
            return Width.NARROW
        (reader, _), *others = readers
        once = not others and prod(reader.extents) == prod(tensor.shape)
        return Width.RAW if once and isinstance(reader, Map | Curve) else Width.WIDE

    def form_of_copy(self, tensor: Tensor, source: Term | None) -> Form:
        """Only masked scores are moved wide. `source` is None unless it is all of the tensor."""
        width = self.width(tensor) if tensor in self._masked else Width.NARROW
        return self._form(tensor, width, source)

    def form_of_input(self, tensor: Tensor) -> Form:
        return self._form(tensor, self.width(tensor), None)

    def form_of_result(self, tensor: Tensor, now: Term) -> Form:
        """Values that are mostly positive gain a bit from a zero point, if all readers take one."""
        width, readers = self.width(tensor), self._readers[tensor]
        form = self._form(tensor, width, now)
        is_free = tensor.dtype == REAL and width is Width.NARROW and tensor not in self._outputs
        is_kept = (form.dtype, form.scale) == (now.dtype, now.step)
        if is_free and not is_kept and all(_takes_zero_point(reader) for reader, _ in readers):
            return self._format.shifted_form(self.ranges[tensor], now.step)
        return form

    def _form(self, tensor: Tensor, width: Width, now: Term | None) -> Form:
        """The form that a tensor has `now`, if that serves. Otherwise one for its range."""
        if tensor.dtype != REAL:
            return Form(tensor.dtype, 1)
        values, is_wide = self.ranges[tensor], width is not Width.NARROW
        types = ("int8", "int16", WIDE) if is_wide else (self._format.dtype,)
        if now and now.dtype in types and now.step * np.iinfo(now.dtype).max > values.magnitude:
            return Form(now.dtype, now.step)
        if is_wide:
            return Form(WIDE, wide_scale(max(values.reach, now.room if now else 0)))
        return self._format.form(values)

    def _takes_wide(self, reader: Primitive, read: Access) -> bool:
        if read.tensor in self._masked and isinstance(reader, Copy | Reduce):
            return True
        if isinstance(reader, Reduce):
            return all(len(index.terms) <= 1 for index in read.indices)  # It has no windows.
        return isinstance(reader, Map | Curve)


def _skipping(primitives: Sequence[Primitive]) -> set[Tensor]:
    """What passes by another layer's product to meet a second tensor, which may lie elsewhere."""
    skipping = set()
    products: list[str] = []
    products_before: dict[Tensor, int] = {}
    for primitive in primitives:
        operands = {read.tensor for read in primitive.reads if read.tensor.value is None}
        for tensor in operands if len(operands) > 1 else ():
            passed = products[products_before.get(tensor, 0) :]
            if any(layer != primitive.layer for layer in passed):
                skipping.add(tensor)
        if isinstance(primitive, Contract):
            products.append(primitive.layer)
        products_before[primitive.result.tensor] = len(products)
    return skipping


def _is_cast(reader: Primitive) -> bool:
    return isinstance(reader, Map) and reader.mnemonic == "activate.trunc"


def _takes_zero_point(reader: Primitive) -> bool:
    has_weights = any(read.tensor.value is not None for read in reader.reads)
    return isinstance(reader, Map | Curve) or (isinstance(reader, Contract) and has_weights)
