"""From an ONNX file to a network of primitives."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from math import prod
from os import PathLike

import numpy as np
import onnx
from google.protobuf.message import DecodeError  # type: ignore[import-untyped]
from onnx.inliner import inline_local_functions
from onnx.version_converter import ConvertError, convert_version

from neuromachine.builder import name_inputs
from neuromachine.compiler.primitives import Network
from neuromachine.errors import InputError
from neuromachine.isa.image import Array

from . import rows, standard
from .graph import Shape
from .inputs import Declared, bind_shapes
from .unrolling import within_loop_limit
from .walk import Walk

OLDEST_OPSET = 7


def load_model(path: str | PathLike[str]) -> onnx.ModelProto:
    """Read a model, and any external data beside it."""
    try:
        model = onnx.load(path, format="protobuf")
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except (DecodeError, onnx.checker.ValidationError, ValueError) as error:
        raise InputError(f"cannot read {path} as an ONNX model: {error}") from None
    if not model.graph.output:
        raise InputError(f"cannot read {path} as an ONNX model: it has no graph with outputs")
    return model


def import_model(model: onnx.ModelProto, inputs: Mapping[str, Array]) -> Network:
    """Lower a model to the primitives of one sample.

    `inputs` bind the free dimensions. Those that determine shapes become constants, and are
    listed in `notes["bound_inputs"]`. One `InputError` names every node that cannot run.
    """
    source = Source.of(model)
    given = name_inputs((each.name for each in source.inputs), inputs)
    bound: list[str] = []
    while True:
        walk, streamed = _lower_sample(source, given)
        if not walk.wanted or not walk.wanted.keys() <= given.keys():
            break
        bound += walk.wanted
        source = source.with_constants({name: given[name] for name in walk.wanted})
    if walk.obstacles or walk.wanted:
        raise refusal(walk, source, given)
    notes = {"bound_inputs": bound} if bound else {}
    network = walk.network()
    primitives = tuple(within_loop_limit(network.primitives))
    return replace(network, primitives=primitives, streamed=streamed, notes=notes)


@dataclass(frozen=True)
class Source:
    """A model, read once for all the walks over it."""

    graph: onnx.GraphProto
    opset: int
    constants: Mapping[str, Array]
    inputs: Sequence[Declared]

    @classmethod
    def of(cls, model: onnx.ModelProto) -> "Source":
        newest = onnx.defs.onnx_opset_version()
        versions = (each.version for each in model.opset_import if each.domain in standard.DOMAINS)
        opset = next(versions, newest)
        if opset > newest:
            raise InputError(f"the model has opset {opset}, but the onnx package ends at {newest}")
        model, opset = _plain(model, opset), max(opset, OLDEST_OPSET)
        try:
            constants = standard.initializers(model.graph)
        except (onnx.checker.ValidationError, OSError, TypeError, ValueError) as error:
            raise InputError(f"cannot read the model's weights: {error}") from None
        inputs = [Declared.of(each) for each in model.graph.input if each.name not in constants]
        return cls(model.graph, opset, constants, inputs)

    def with_constants(self, arrays: Mapping[str, Array]) -> "Source":
        bound = {i.name: i.constant(arrays[i.name]) for i in self.inputs if i.name in arrays}
        inputs = [each for each in self.inputs if each.name not in arrays]
        return replace(self, constants={**self.constants, **bound}, inputs=inputs)

    def walk(self, shapes: Mapping[str, Shape], batch: int | None = None) -> Walk:
        """Lower the model for these shapes, or for another number of rows of them."""
        walk = Walk(self.opset, self.constants)
        for name, dtype, _ in self.inputs:
            walk.add_input(name, (batch, *shapes[name][1:]) if batch else shapes[name], dtype)
        walk.add_nodes(self.graph.node)
        walk.add_outputs([output.name for output in self.graph.output])
        return walk


def refusal(walk: Walk, source: Source, given: Mapping[str, Array]) -> InputError:
    missing = [
        f"{node}: input {name!r} determines a shape, so it must be given when compiling"
        for name, node in walk.wanted.items()
        if name not in given
    ]
    lines = ["the model cannot run on the machine:", *(f"  {x}" for x in missing + walk.obstacles)]
    if free := [each.name for each in source.inputs if not (each.is_fixed or each.name in given)]:
        lines.append(f"Free dimensions are 1, since no array was given for: {', '.join(free)}")
    return InputError("\n".join(lines))


def _plain(model: onnx.ModelProto, opset: int) -> onnx.ModelProto:
    """The model without functions of its own, and in an opset that the operators know."""
    try:
        if model.functions:
            model = inline_local_functions(model)
        return convert_version(model, OLDEST_OPSET) if opset < OLDEST_OPSET else model
    except (RuntimeError, ConvertError, onnx.checker.ValidationError) as error:
        raise InputError(f"cannot convert the model of opset {opset}: {error}") from None


def _lower_sample(source: Source, given: Mapping[str, Array]) -> tuple[Walk, bool]:
    """The walk of one sample, and whether further samples can be streamed after it."""
    shapes = bind_shapes(source.inputs, given)
    lengths = {shape[0] if shape else 0 for shape in shapes.values()}
    batch = lengths.pop() if len(lengths) == 1 else 0
    if batch and all(each.has_free_rows for each in source.inputs):
        single = source.walk(shapes, 1)
        if has_independent_rows(source, shapes, single, batch):
            return single, True
        return single if batch == 1 else source.walk(shapes), False
    walk = source.walk(shapes)
    fixed = all(each.dims and not each.has_free_rows for each in source.inputs)
    # Streaming gives a scalar output an axis, so it is done only for rows that need it.
    keeps_shapes = all(tensor.shape for tensor in walk.outputs.values())
    more_rows = any(np.size(given[name]) > prod(shapes[name]) for name in shapes.keys() & given)
    return walk, batch > 0 and fixed and (keeps_shapes or more_rows)


def has_independent_rows(
    source: Source, shapes: Mapping[str, Shape], single: Walk, batch: int
) -> bool:
    if single.obstacles or single.wanted:
        return False
    size = rows.probe_size(single.steps, batch)
    # A constant such as "the batch is even" may agree in one row and the probe, but not in `batch`.
    walks = {count: source.walk(shapes, count) for count in {size, batch} - {1}}
    return all(
        not walk.obstacles and rows.same_steps(single.steps, walk.steps, count)
        for count, walk in walks.items()
    ) and rows.keeps_rows_apart(walks[size].network(), size)
