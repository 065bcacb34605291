"""A model's inputs as it declares them, and the shapes that the given arrays bind them to."""

from collections.abc import Mapping, Sequence
from math import prod
from typing import NamedTuple

import numpy as np
import onnx

from neuromachine.builder import InputForm, bind_inputs
from neuromachine.errors import InputError
from neuromachine.isa.image import Array

from .graph import Shape
from .standard import dtype_name


class Declared(NamedTuple):
    """An input. A free dimension is a name, which may be empty. `dims` is None for any rank."""

    name: str
    dtype: str
    dims: tuple[int | str, ...] | None

    @classmethod
    def of(cls, info: onnx.ValueInfoProto) -> "Declared":
        tensor = info.type.tensor_type
        if not tensor.elem_type:
            return cls(info.name, info.type.WhichOneof("value") or "untyped values", ())
        dims = tuple(
            dim.dim_value if dim.HasField("dim_value") and dim.dim_value >= 0 else dim.dim_param
            for dim in tensor.shape.dim
        )
        ranked = tensor.HasField("shape")
        return cls(info.name, dtype_name(tensor.elem_type), dims if ranked else None)

    @property
    def has_free_rows(self) -> bool:
        return bool(self.dims and isinstance(self.dims[0], str))

    @property
    def is_fixed(self) -> bool:
        return self.dims is not None and not any(isinstance(dim, str) for dim in self.dims)

    def constant(self, array: Array) -> Array:
        """The given array as this input's value."""
        form = InputForm(self.shape_of(array), self.dtype, streamed=False)
        return bind_inputs({self.name: form}, {self.name: array})[0][self.name]

    def shape_of(self, array: Array) -> Shape:
        """Free dimensions come from the array. It is checked against the rest when it is fed."""
        dims, shape = self.dims, np.shape(array)
        if dims is None:
            return shape
        fixed = [dim for dim in dims if isinstance(dim, int)]
        if len(shape) == len(dims):
            lengths = shape
        elif len(dims) - len(fixed) <= 1:  # The size settles it, however the array is folded.
            lengths = (max(prod(shape) // max(prod(fixed), 1), 1),) * len(dims)
        elif len(shape) == len(dims) - 1:  # One sample, without its first axis.
            lengths = (1, *shape)
        else:
            needed = ", ".join(str(dim) or "?" for dim in dims)
            raise InputError(f"input {self.name!r} has shape {shape}, but needs ({needed})")
        return tuple(n if isinstance(d, str) else d for d, n in zip(dims, lengths, strict=True))


def bind_shapes(declared: Sequence[Declared], given: Mapping[str, Array]) -> dict[str, Shape]:
    """The shape of each input. One that is not given shares dimensions by name, or has 1."""
    shapes = {each.name: each.shape_of(given[each.name]) for each in declared if each.name in given}
    lengths = {
        dim: length
        for each in declared
        for dim, length in zip(each.dims or (), shapes.get(each.name, ()), strict=False)
        if dim != ""
    }
    for name, _, dims in declared:
        if name not in shapes:
            if dims is None:
                raise InputError(f"the model does not say what shape {name!r} has; give this input")
            shapes[name] = tuple(lengths.get(d, 1) if isinstance(d, str) else d for d in dims)
    return {each.name: shapes[each.name] for each in declared}
