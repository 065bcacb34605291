"""ONNX models: compiling them, with the simulator as the judge of each candidate mapping."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from os import PathLike
from typing import TYPE_CHECKING, TypeAlias

import msgspec
import numpy as np

from neuromachine.builder import Code, name_inputs
from neuromachine.builder.job import UNNAMED, Job
from neuromachine.errors import InputError
from neuromachine.files.access import FilePath
from neuromachine.isa.image import Array, Image
from neuromachine.machine import Settings
from neuromachine.machine.damage import plannable
from neuromachine.machine.values import convert
from neuromachine.report.document import digest
from neuromachine.simulation import simulate
from neuromachine.simulation.ranks import SOLO
from neuromachine.simulation.result import Result

if TYPE_CHECKING:
    from onnx import ModelProto

    from neuromachine.compiler.anatomy import Anatomy
    from neuromachine.compiler.training.embedding import Differentiable

Model: TypeAlias = "ModelProto | FilePath"


@dataclass(frozen=True, eq=False, kw_only=True)
class CompiledImage(Image):
    """An image that remembers its model, against which a run can be checked."""

    model: Model
    anatomy: "Anatomy"


def compile_model(model: Model, job: Job) -> Image:
    """Compile an ONNX model, or the file that holds one, for the job's machine and inputs."""
    from neuromachine.compiler import compile_onnx

    image = compile_onnx(loaded(model), job, predictor(job))
    if bound := bound_inputs(image, job.inputs):
        digests = {name: _digest_of_values(array) for name, array in bound.items()}
        image = replace(image, notes={**image.notes, "bound_sha256": digests})
    return CompiledImage(**vars(image), model=model)


def differentiate(code: Code, model: Model, example: Array) -> "Differentiable":
    """A model's forward and backward pass, for a program to call. See `Differentiable`."""
    from neuromachine.compiler.training.embedding import Differentiable

    return Differentiable(code, loaded(model), example)


def loaded(model: Model) -> "ModelProto":
    from neuromachine.compiler.frontend import load_model

    return load_model(model) if isinstance(model, str | PathLike) else model


def without_loading(settings: Settings) -> Settings:
    host = msgspec.structs.replace(settings.host, preloaded=True)
    return msgspec.structs.replace(settings, host=host)


def predictor(job: Job) -> Callable[[Image, int], Result]:
    """A function that times an image on some samples, preloaded and without arithmetic."""
    preloaded = without_loading(plannable(job.settings))

    def predict(image: Image, samples: int) -> Result:
        trial = replace(image, samples=samples)
        return simulate(preloaded, trial, seed=job.seed, timing_only=True, ranks=SOLO)

    return predict


def bound_inputs(image: Image, inputs: dict[str, Array]) -> dict[str, Array]:
    """The inputs that determine shapes. The compiler built their values into the image."""
    names = _bound_names(image)
    return {name: array for name, array in _named(image, inputs).items() if name in names}


def inputs_to_feed(image: Image, inputs: dict[str, Array]) -> dict[str, Array]:
    """The inputs that were not bound. Those that were must still have the same values."""
    bound = bound_inputs(image, inputs)
    digests = convert("the note bound_sha256", image.notes.get("bound_sha256", {}), dict[str, str])
    for name, array in bound.items():
        if digests.get(name) != _digest_of_values(array):
            raise InputError(
                f"the input {name!r} determines shapes, and this image was compiled with other "
                "values for it; compile the model again"
            )
    return {name: array for name, array in _named(image, inputs).items() if name not in bound}


def _bound_names(image: Image) -> list[str]:
    return list(convert("the note bound_inputs", image.notes.get("bound_inputs", []), list[str]))


def _named(image: Image, inputs: dict[str, Array]) -> dict[str, Array]:
    bound = _bound_names(image)
    if not bound:
        return inputs
    fed = [port.name for port in image.inputs]
    return name_inputs(fed if fed and UNNAMED in inputs else [*fed, *bound], inputs)


def _digest_of_values(array: Array) -> str:
    return digest(array.astype(np.float64))
