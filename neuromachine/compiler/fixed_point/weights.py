"""Constant tensors in integers, each made once however many primitives read it."""

from dataclasses import replace

import numpy as np

from neuromachine.compiler.evaluate import read
from neuromachine.compiler.loops import summed_axes
from neuromachine.compiler.primitives import Access, Contract, Held, Tensor
from neuromachine.errors import InputError
from neuromachine.isa.image import Array

from .scales import Form, Format, integers

_NEGLIGIBLE = 1e-30  # Below this, a neuron's scale would not be a normal float32.


class Weights:
    """The constants of one network. They keep their names."""

    def __init__(self, number_format: Format) -> None:
        self._format = number_format
        self.by_neuron: dict[tuple[Tensor, tuple[int, ...]], Held] = {}
        self._by_form: dict[object, Tensor] = {}

    def of_product(self, access: Access, product: Contract) -> tuple[Access, Array]:
        """Narrow weights, and the scale of each neuron's, with an axis for each loop."""
        summed = summed_axes(product, access)
        key = (access.tensor, summed)
        if key not in self.by_neuron:
            self.by_neuron[key] = self._narrowed(access.tensor, summed, product.layer)
        tensor, scales, _ = self.by_neuron[key]
        indices = tuple(index for axis, index in enumerate(access.indices) if axis not in summed)
        of_scales = Access(replace(tensor, shape=scales.shape), indices)
        return replace(access, tensor=tensor), read(of_scales, product.extents, scales)

    def in_form(self, tensor: Tensor, form: Form) -> Tensor:
        if (tensor, form) not in self._by_form:
            assert tensor.value is not None
            value = integers(tensor.value, form.scale, form.dtype)
            self._by_form[tensor, form] = replace(tensor, dtype=form.dtype, value=value)
        return self._by_form[tensor, form]

    def _narrowed(self, tensor: Tensor, summed: tuple[int, ...], layer: str) -> Held:
        """In float32, which is exact enough and spares the memory of large layers."""
        values, dtype = np.asarray(tensor.value, np.float32), self._format.dtype
        largest = np.maximum(values.max(summed, keepdims=True), -values.min(summed, keepdims=True))
        if not np.isfinite(largest).all():
            raise InputError(f"{layer}: the weights {tensor.name!r} hold NaN or infinity")
        scales = np.maximum(largest, _NEGLIGIBLE) / np.float32(self._format.limit)
        steps = np.asarray(values / scales)
        narrow = replace(tensor, dtype=dtype, value=np.rint(steps, out=steps).astype(dtype))
        return Held(narrow, np.asarray(scales.squeeze(summed), np.float64), np.zeros(()))
