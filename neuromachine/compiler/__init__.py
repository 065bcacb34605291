"""The compiler: from an ONNX model, through five primitives, to an image for one machine."""

from dataclasses import replace
from math import prod
from typing import TYPE_CHECKING

from neuromachine.builder.job import UNNAMED, Job
from neuromachine.errors import unknown

from .anatomy import MappedImage
from .description import describe
from .mapping import MAPPINGS, Predict, by_name, quickest
from .plan import Problem
from .prepare import prepare
from .primitives import Network
from .refusal import refusal

if TYPE_CHECKING:
    from onnx import ModelProto

__all__ = ["MAPPINGS", "compile_network", "compile_onnx"]


def compile_onnx(model: "ModelProto", job: Job, predict: Predict) -> MappedImage:
    """Compile a model for the job's machine, number format and inputs. See `compile_network`."""
    from .frontend import import_model

    network = reals = import_model(model, job.inputs)
    if job.settings.coprocessor.format != "float32":
        from .fixed_point import quantise

        network = quantise(network, job)
    image = compile_network(network, job, predict)
    return replace(image, anatomy=replace(image.anatomy, network=reals, held=network.held))


def compile_network(network: Network, job: Job, predict: Predict) -> MappedImage:
    """Compile a network under the job's mapping, or refuse it if it does not fit.

    `predict(image, samples)` makes a timing-only, preloaded run, by which `auto` judges its
    finalists. The image's notes describe the mapping and the plan.
    """
    if job.mapping not in MAPPINGS:
        raise unknown("mapping", job.mapping, MAPPINGS)
    problem = Problem(prepare(network), job.settings, job.usable_nodes, _sample_count(network, job))
    chosen = quickest(problem, predict) if job.mapping == "auto" else by_name(problem, job.mapping)
    if chosen is None:
        raise refusal(problem, job.mapping)
    plan, image = chosen
    return replace(image, notes={**network.notes, **describe(plan, job.mapping)})


def _sample_count(network: Network, job: Job) -> int:
    """How many samples the job's inputs hold. Their shapes are checked when they are fed."""
    counts = [
        array.size // prod(tensor.shape)
        for name, tensor in network.inputs.items()
        if (array := job.inputs.get(name, job.inputs.get(UNNAMED))) is not None
        if network.streamed and 0 not in tensor.shape
    ]
    return max([1, *counts])
