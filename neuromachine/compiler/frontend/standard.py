"""What the onnx library knows about a node: its schema, its types, its definition, its value."""

from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnx.defs import OpSchema

from neuromachine.isa.image import Array

from .graph import Graph, ObstacleError, Shape
from .node import Node
from .values import Value

DOMAINS = ("", "ai.onnx")
_RANDOM = ("Random", "Bernoulli", "Multinomial", "Dropout")
# Runtimes disagree about what other values of these mean.
_FLAGS = {"allowzero", "ceil_mode", "keepdims", "noop_with_empty_axes", "training_mode"}


def dtype_name(element_type: int) -> str:
    if element_type not in helper.get_all_tensor_dtypes():
        return f"element type {element_type}"
    return helper.tensor_dtype_to_np_dtype(element_type).name


def initializers(graph: onnx.GraphProto) -> dict[str, Array]:
    return {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}


@cache
def schema(domain: str, op_type: str, opset: int) -> OpSchema:
    if domain not in DOMAINS:
        raise ObstacleError(f"the machine has no operators of the domain {domain!r}")
    if not onnx.defs.has(op_type, opset):
        raise ObstacleError(f"opset {opset} of ONNX has no such operator")
    return onnx.defs.get_schema(op_type, opset)


def node(
    graph: Graph,
    schema: OpSchema,
    proto: onnx.NodeProto,
    operands: Sequence[Value | None],
    opset: int,
) -> Node:
    attributes = {name: _plain(each) for name, each in _attributes(schema, proto).items()}
    for name in _FLAGS.intersection(attributes):
        if attributes[name] not in (0, 1):
            raise ObstacleError(f"{name} is {attributes[name]}; choose from: 0, 1")
    pairs = zip(_signature(schema)[0], operands, strict=False)
    named = {name: value for name, value in pairs if value}
    return Node(graph, proto.op_type, opset, attributes, named, len(proto.output))


def output_types(
    schema: OpSchema, proto: onnx.NodeProto, operands: Sequence[Value | None], opset: int
) -> dict[str, tuple[Shape, str]]:
    """Check a node against its schema, and give the shapes and types that this reveals."""
    types = {name: _type(each) for name, each in zip(proto.input, operands, strict=True) if each}
    try:
        inferred = onnx.shape_inference.infer_node_outputs(
            schema, proto, types, opset_imports=[helper.make_opsetid("", opset)]
        )
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError, ValueError) as error:
        raise ObstacleError(" ".join(str(error).split())) from None
    tensors = {name: each.tensor_type for name, each in inferred.items()}
    return {
        name: (tuple(dim.dim_value for dim in tensor.shape.dim), dtype_name(tensor.elem_type))
        for name, tensor in tensors.items()
        if tensor.elem_type and tensor.HasField("shape")
        if all(dim.dim_value > 0 for dim in tensor.shape.dim)
    }


def is_function(schema: OpSchema) -> bool:
    """Whether ONNX defines an operator in terms of others."""
    return bool(schema.all_function_opset_versions)  # type: ignore[attr-defined]


def function(
    schema: Any, proto: onnx.NodeProto, operands: Sequence[Value | None], node: Node
) -> tuple[onnx.FunctionProto, int]:
    """The definition of one node, with its attributes filled in, and the opset that it is in."""
    versions = schema.all_function_opset_versions
    opset = max((each for each in versions if each <= node.opset), default=min(versions))
    if opset in schema.context_dependent_function_opset_versions:
        types = [
            (_type(each) if each else onnx.TypeProto()).SerializeToString() for each in operands
        ]
        body = schema.get_context_dependent_function_with_opset_version(
            opset, proto.SerializeToString(), types
        )
    else:
        body = schema.get_function_with_opset_version(opset)
    if not body:
        raise ObstacleError("ONNX does not define it for these attributes and types")
    definition = onnx.FunctionProto.FromString(body)
    given = _attributes(schema, proto)
    present = {name for name, each in zip(definition.input, operands, strict=False) if each}
    absent = set(definition.input) - present
    for inner in definition.node:
        inner.input[:] = ["" if name in absent else name for name in inner.input]
        for attribute in [each for each in inner.attribute if each.ref_attr_name]:
            if attribute.ref_attr_name in given:
                name = attribute.name
                attribute.CopyFrom(given[attribute.ref_attr_name])
                attribute.name = name
            else:
                inner.attribute.remove(attribute)
    return definition, opset


def evaluate(
    proto: onnx.NodeProto, operands: Sequence[Value | None], opset: int
) -> list[Array] | None:
    """The outputs of a node that has only constants to work on, if the library can find them."""
    given = {name: each for name, each in zip(proto.input, operands, strict=True) if each}
    if proto.op_type.startswith(_RANDOM) or not all(each.is_constant for each in given.values()):
        return None
    from onnx.reference import ReferenceEvaluator

    feeds = {name: value.array for name, value in given.items()}
    try:
        with np.errstate(all="ignore"):
            outputs = ReferenceEvaluator(proto, opsets={"": opset}).run(None, feeds)
    except Exception:  # Its operators raise errors of every kind; the caller has a better one.
        return None
    arrays = [np.asarray(each) for each in outputs if isinstance(each, np.ndarray | np.generic)]
    return arrays if len(arrays) == len(outputs) else None


@cache
def _signature(schema: OpSchema) -> tuple[list[str], dict[str, onnx.AttributeProto]]:
    """The names of the inputs, and the attributes that have defaults."""
    defaults = {name: each.default_value for name, each in schema.attributes.items()}
    return [each.name for each in schema.inputs], {k: v for k, v in defaults.items() if v.type}


def _attributes(schema: OpSchema, proto: onnx.NodeProto) -> dict[str, onnx.AttributeProto]:
    return _signature(schema)[1] | {attribute.name: attribute for attribute in proto.attribute}


def _plain(attribute: onnx.AttributeProto) -> Any:
    match attribute.type:
        case attribute.STRING:
            return attribute.s.decode(errors="replace")
        case attribute.STRINGS:
            return [each.decode(errors="replace") for each in attribute.strings]
        case attribute.TENSOR:
            return numpy_helper.to_array(attribute.t)
    return helper.get_attribute_value(attribute)


def _type(value: Value) -> onnx.TypeProto:
    return _tensor_type(value.dtype, value.shape)


@lru_cache(maxsize=256)
def _tensor_type(dtype: str, shape: Shape) -> onnx.TypeProto:
    return helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape)
