"""Checks the front end: its primitives in NumPy, and on the machine, against onnxruntime."""

from math import prod

import pytest
from hypothesis import HealthCheck, settings

import neuromachine as nm
from neuromachine.compiler.evaluate import evaluate
from neuromachine.compiler.frontend import import_model
from neuromachine.compiler.primitives import Contract, validate
from neuromachine.errors import InputError

from .models import assert_matches, build_model, in_samples, node, oracle

sweep = settings(
    max_examples=20,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)


def lowered(model, inputs=None):
    network = import_model(model, inputs or {})
    validate(network)
    return network


def evaluated(model, inputs):
    """The outputs of a model's primitives, in the model's types, sample by sample."""
    network = lowered(model, inputs)

    def run(sample):
        values = evaluate(network, sample)
        return {
            name: values[tensor].astype(network.shown_as.get(name, tensor.dtype))
            for name, tensor in network.outputs.items()
        }

    given = {name: inputs[name] for name in network.inputs}
    counts = (len(given[name]) // tensor.shape[0] for name, tensor in network.inputs.items())
    return in_samples(run, given, max(counts) if network.streamed else 1)


def simulated(model, inputs, topology="grid:2x3"):
    """The outputs of the machine, with every layer split among its nodes."""
    return nm.Machine(topology=topology).run(model, inputs, mapping="tensor").outputs


def check(model, inputs, expected=None, share=1e-4):
    """NumPy and the machine both give the expected outputs, by default onnxruntime's."""
    expected = expected or oracle(model, inputs)
    assert_matches(evaluated(model, inputs), expected, share)
    assert_matches(simulated(model, inputs), expected, share)


def single(op_type, inputs, constants=None, outputs="y", opset=17, **attributes):
    """A model of one node, which reads the inputs and then the constants. None leaves one out."""
    operands = {**inputs, **(constants or {})}
    names = " ".join("_" if value is None else name for name, value in operands.items())
    given = {name: value for name, value in (constants or {}).items() if value is not None}
    return build_model([node(op_type, names, outputs, **attributes)], inputs, given, opset=opset)


def check_node(op_type, inputs, *arguments, **attributes):
    check(single(op_type, inputs, *arguments, **attributes), inputs)


def refusal(model, inputs=None):
    with pytest.raises(InputError) as caught:
        import_model(model, inputs or {})
    return str(caught.value)


def kinds(network):
    return [type(primitive).__name__ for primitive in network.primitives]


def macs(network):
    return sum(prod(each.extents) for each in network.primitives if isinstance(each, Contract))
