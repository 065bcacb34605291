"""Runs a model through the front end alone, with NumPy for the machine."""

from math import prod

from neuromachine.compiler.evaluate import evaluate
from neuromachine.compiler.frontend import import_model
from neuromachine.compiler.primitives import Contract, validate

from .models import in_samples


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


def macs(network):
    return sum(prod(each.extents) for each in network.primitives if isinstance(each, Contract))
