"""A model's inputs as it declares them, and the shapes that the given arrays bind them to."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import onnx

from neuromachine.builder.job import UNNAMED
from neuromachine.errors import InputError, unknown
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
        shape, value = self.shape_of(array), np.asarray(array)
        with np.errstate(invalid="ignore"):
            value = value.astype(self.dtype)
        if value.size != np.prod(shape):
            raise self._misfit(array)
        if value.dtype.kind != "f" and (value != array).any():
            raise InputError(f"input {self.name!r} has values that are not {self.dtype}")
        return value.reshape(shape)

    def shape_of(self, array: Array) -> Shape:
        """Free dimensions come from the array. The simulator checks it against the fixed ones."""
        shape = np.shape(array)
        if self.dims is None:
            return shape
        if len(shape) == len(self.dims) - 1:
            shape = (1, *shape)
        if len(shape) != len(self.dims) and not self.is_fixed:
            raise self._misfit(array)
        given = dict(enumerate(shape))
        return tuple(given[n] if isinstance(dim, str) else dim for n, dim in enumerate(self.dims))

    def _misfit(self, array: Array) -> InputError:
        dims = ", ".join(str(dim) or "?" for dim in self.dims or ())
        return InputError(f"input {self.name!r} has shape {list(np.shape(array))}, not [{dims}]")


def by_name(inputs: Mapping[str, Array], declared: Sequence[Declared]) -> dict[str, Array]:
    """The given inputs under the model's names."""
    names = [each.name for each in declared]
    if UNNAMED in inputs and len(names) != 1:
        raise InputError(f"say which input each array is for; the model has: {', '.join(names)}")
    named = {names[0] if name == UNNAMED else name: array for name, array in inputs.items()}
    for name in named:
        if name not in names:
            raise unknown("input", name, names)
    return named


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
