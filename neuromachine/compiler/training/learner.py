"""A model, its loss and its data, as the primitives of one sample's forward and backward pass."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import onnx

from neuromachine.builder import InputForm, bind_inputs, name_inputs
from neuromachine.builder.inputs import require_all
from neuromachine.errors import InputError
from neuromachine.isa.image import Array

from ..frontend.inputs import bind_shapes
from ..frontend.model import Source, has_independent_rows, refusal
from ..frontend.unrolling import within_loop_limit
from ..frontend.values import Value
from ..frontend.walk import Walk
from ..loops import macs
from ..prepare import prepare
from ..primitives import Network, Primitive, Tensor, needed
from .gradients import backward
from .losses import (
    CROSS_ENTROPY,
    checked_labels,
    loss_and_gradient,
    loss_of_constant,
    loss_of_zeros,
)
from .weights import weight_names

LABELS, LOSS = "(labels)", "(loss)"
_KEEPING_ORDER = ("Identity", "Reshape", "Flatten", "Squeeze", "Unsqueeze")


@dataclass(frozen=True, eq=False)
class Learner:
    """The network's outputs are the sample's `LOSS`, and each weight's gradient by its name.

    All of its forward pass comes first. `weights` has their first values, and `data` a row of each
    input for every sample.
    """

    network: Network
    weights: Mapping[Tensor, Array]
    data: Mapping[str, Array]
    loss_of_zeros: float
    loss_of_constant: float

    @property
    def samples(self) -> int:
        return len(self.data[LABELS])

    @property
    def connections(self) -> int:
        """The multiply-accumulates of one sample's forward pass."""
        return sum(macs(each) for each in forward_pass(self.network))


def forward_pass(network: Network) -> tuple[Primitive, ...]:
    return needed(network.primitives, [network.outputs[LOSS]])


def backward_pass(network: Network) -> tuple[Primitive, ...]:
    forward = {each.result.tensor for each in forward_pass(network)}
    return tuple(each for each in network.primitives if each.result.tensor not in forward)


def learner(
    model: onnx.ModelProto, inputs: Mapping[str, Array], labels: Array, loss: str
) -> Learner:
    """Check the data against the model, and derive the gradient of the loss of its first output."""
    source = Source.of(model)
    data = _checked_inputs(source, inputs)
    shapes = {name: (1, *rows.shape[1:]) for name, rows in data.items()}
    _check_model(source, shapes)

    walk = Walk(source.opset, source.constants)
    names = weight_names(source.graph, source.constants)
    weights = {walk.add_weight(name): source.constants[name] for name in names}
    for name, dtype, _ in source.inputs:
        walk.add_input(name, shapes[name], dtype)
    walk.add_nodes(source.graph.node)
    output = _trained_output(walk, source.graph, loss)

    samples = len(next(iter(data.values())))
    data[LABELS] = checked_labels(loss, labels, samples, output.shape)
    walk.add_input(LABELS, (1, *data[LABELS].shape[1:]), data[LABELS].dtype.name)
    network = _with_gradients(walk, output, loss, weights)
    used = {weight: values for weight, values in weights.items() if weight.name in network.outputs}
    for weight, values in used.items():
        require_all("weight", weight.name, values, "finite", np.isfinite(values))
    task = loss, data[LABELS], output.size
    return Learner(network, used, data, loss_of_zeros(*task), loss_of_constant(*task))


def _checked_inputs(source: Source, inputs: Mapping[str, Array]) -> dict[str, Array]:
    given = name_inputs((each.name for each in source.inputs), inputs)
    if missing := [each.name for each in source.inputs if each.name not in given]:
        options = " ".join(f"--input {name}=FILE" for name in missing)
        raise InputError(f"training needs every input of the model; add {options}")
    shapes = bind_shapes(source.inputs, given)
    if not shapes or not all(shapes.values()) or not all(map(np.size, given.values())):
        raise InputError("training needs inputs with a row for each of one or more samples")
    forms = {
        name: InputForm((1, *shapes[name][1:]), dtype, True) for name, dtype, _ in source.inputs
    }
    data, _ = bind_inputs(forms, given)
    for name, rows in data.items():
        require_all("input", name, rows, "finite", np.isfinite(rows))
    return data


def _check_model(source: Source, shapes: Mapping[str, tuple[int, ...]]) -> None:
    """It must run on one row, and unless it only ever takes one, give the same as in a batch."""
    single = source.walk(shapes)
    if single.obstacles or single.wanted:
        raise refusal(single, source, {})
    takes_one_row = all(each.dims and each.dims[0] == 1 for each in source.inputs)
    if not (takes_one_row or has_independent_rows(source, shapes, single, 1)):
        raise InputError(
            "training needs a model that treats each row of its inputs alone, and this one mixes "
            "them; export it for inference, with a batch of 1 or a free one"
        )


def _trained_output(walk: Walk, graph: onnx.GraphProto, loss: str) -> Value:
    """The first output or, for cross-entropy, the logits of a Softmax that it ends in."""
    name = last = graph.output[0].name
    makers = {output: node for node in graph.node for output in node.output}
    while last in makers and makers[last].op_type in _KEEPING_ORDER:
        last = makers[last].input[0]
    if loss == CROSS_ENTROPY and last in makers and makers[last].op_type == "Softmax":
        name = makers[last].input[0]
    output = walk.scope[name]
    if output is None:
        raise InputError("\n  ".join(["the model's weights cannot be trained:", *walk.obstacles]))
    if output.dtype != "float32" or output.tensor.is_shared:
        raise InputError(
            f"training needs a first output of float32 that depends on the inputs; {name!r} is not"
        )
    return output.stored()


def _with_gradients(
    walk: Walk, output: Value, loss: str, weights: Mapping[Tensor, Array]
) -> Network:
    graph, label = walk.graph, walk.scope[LABELS]
    assert label is not None
    forward = needed(graph.primitives, [output.tensor])
    graph.layer = LOSS
    value, seed = loss_and_gradient(loss, output, label)
    outputs = {LOSS: value.stored().tensor}
    gradients = backward(graph, forward, {output.tensor: seed.stored()}, weights)
    if not gradients:
        raise InputError(
            "the model has nothing to train: its first output depends on no float32 initializer "
            "that serves as a weight or a bias"
        )
    # A weight that only steps and comparisons read has no gradient, but needs a place.
    for primitive in forward:
        for tensor in (read.tensor for read in primitive.reads):
            if tensor in weights and tensor not in gradients:
                graph.layer = primitive.layer
                gradients[tensor] = Value.of(graph, tensor, "float32") * 0.0
    outputs |= {weight.name: gradient.tensor for weight, gradient in gradients.items()}
    primitives = within_loop_limit(needed(graph.primitives, outputs.values()))
    shown_as = walk.network().shown_as
    network = prepare(Network(walk.inputs, outputs, tuple(primitives), True, shown_as))
    return replace(network, primitives=forward_pass(network) + backward_pass(network))
