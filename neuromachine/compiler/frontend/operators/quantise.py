"""Quantised tensors, as models in QDQ form have them."""

import numpy as np
from onnx import TensorProto

from ..functions import along, limits, take
from ..graph import ObstacleError, require_machine_type
from ..node import Node, operator
from ..products import matmul
from ..standard import dtype_name
from ..values import HELD_AS, Value, lanes


def _spread(node: Node, parameter: Value, x: Value) -> Value:
    """A scale or a zero point, for the tensor, an axis or blocks, in a shape that suits `x`."""
    if parameter.size == 1:
        return parameter.reshape()
    axis, block = node.axis(x.rank), node["block_size"] or 1
    blocks = np.arange(x.shape[axis]) // block
    spread = parameter if node["block_size"] else along(parameter, axis, x.rank)
    if spread.rank != x.rank or spread.shape[axis] != -(-x.shape[axis] // block):
        raise ObstacleError(f"scales of shape {list(parameter.shape)} do not fit {list(x.shape)}")
    return take(spread, blocks, axis)


def _offset(node: Node, zero: Value | None, x: Value) -> Value | None:
    """The zero point, unless it is known to be 0."""
    if zero is None or (zero.is_constant and not zero.array.any()):
        return None
    return _spread(node, zero, x)


@operator("QuantizeLinear")
def quantise(node: Node, x: Value, scale: Value, zero: Value | None = None) -> Value:
    dtype = zero.dtype if zero else dtype_name(node["output_dtype"] or TensorProto.UINT8)
    require_machine_type(HELD_AS.get(dtype, dtype))
    require_machine_type(dtype_name(node["precision"] or TensorProto.FLOAT))
    low, high = limits(dtype)
    steps = lanes("lane.div", x, _spread(node, scale, x), dtype="float32")
    offset = _offset(node, zero, x)
    if offset is None:
        return lanes("clamp", steps, low, high, dtype=dtype)
    # Rounding comes before the zero point is added, or ties would go the other way.
    bounds = (lanes("lane.sub", limit, offset, dtype="float32") for limit in (low, high))
    rounded = lanes("clamp", steps, *bounds, dtype=_difference_type(dtype))
    return lanes("lane.add", rounded, offset, dtype=dtype)


@operator("DequantizeLinear")
def dequantise(node: Node, x: Value, scale: Value, zero: Value | None = None) -> Value:
    dtype = dtype_name(node["output_dtype"]) if node["output_dtype"] else scale.dtype
    integers, scale = _centred(x, _offset(node, zero, x)), _spread(node, scale, x)
    y = lanes("lane.mul", integers, scale, dtype=dtype)
    if y.is_constant:
        scales = scale if scale.rank else along(scale, 0, x.rank)
        node.graph.quantised[y.tensor] = integers.stored().tensor, scales.stored().tensor
    return y


@operator("MatMulInteger")
def integer_product(
    node: Node, a: Value, b: Value, a_zero: Value | None = None, b_zero: Value | None = None
) -> Value:
    if a_zero and a_zero.rank == 1 and a.rank > 1:
        a_zero = a_zero.reshape(a_zero.size, 1)
    return matmul(_centred(a, a_zero), _centred(b, b_zero), "int32")


def _centred(x: Value, zero: Value | None) -> Value:
    return lanes("lane.sub", x, zero, dtype=_difference_type(x.dtype)) if zero else x


def _difference_type(dtype: str) -> str:
    return {"int8": "int16", "uint8": "int16", "int32": "int64"}.get(dtype, "int32")
