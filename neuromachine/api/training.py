"""What the first rank does before and after the simulation of training."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any

import msgspec
import numpy as np
import onnx
from msgspec import Meta

from neuromachine.builder.job import Job
from neuromachine.compiler.training.divergence import check_convergence
from neuromachine.compiler.training.learner import LOSS, learner
from neuromachine.compiler.training.losses import LOSSES
from neuromachine.compiler.training.mappings import compile_course
from neuromachine.compiler.training.plan import Course
from neuromachine.compiler.training.weights import with_weights
from neuromachine.errors import InputError, unknown
from neuromachine.files.access import FilePath, check_writable, is_path, suffix_of, write_whole
from neuromachine.files.arrays import Source, read_array
from neuromachine.isa.image import Array, Image
from neuromachine.isa.limits import MAX_SAMPLES
from neuromachine.machine.values import convert
from neuromachine.programs.mlp import perceptron
from neuromachine.simulation.result import Result

from .build import Build, origin
from .models import loaded, predictor

_FORMATS = ("float32", "int16")
_RULES = {
    "epochs": Annotated[int, Meta(ge=1)],
    "batch": Annotated[int, Meta(ge=1)],
    "rate": Annotated[float, Meta(gt=0, le=1e30)],
    "momentum": Annotated[float, Meta(ge=0, lt=1)],
    "shuffle": bool,
}


@dataclass(frozen=True)
class Training:
    """A request to train a model. Each step is taken once, when it is needed."""

    build: Build
    labels: Source
    loss: str
    epochs: int
    batch: int
    rate: float
    momentum: float
    shuffle: bool
    output: FilePath | None

    def prepare(self) -> None:
        """Refuse all that can be refused beforehand."""
        if (number_format := self.build.settings.coprocessor.format) not in _FORMATS:
            raise InputError(f"training needs float32 or int16, not {number_format}")
        self.build.refuse_network_faults(
            "training takes no faults of neurons; train with -o FILE.onnx, and give them to `run`"
        )
        if self.output is not None:
            check_writable(self.output, ".onnx", keep=[*self.build.files, self.labels])
        _ = self.image_and_inputs

    @cached_property
    def image_and_inputs(self) -> tuple[Image, dict[str, Array]]:
        course, job = self._course, self.build.job
        return compile_course(course, job.mapping, predictor(job)), dict(course.learner.data)

    def conclude(self, result: Result) -> dict[str, Any]:
        """Write the trained model, and return the figures of its training."""
        course = self._course
        losses = result.outputs[LOSS].reshape(course.order.shape)
        weights = {name: array for name, array in result.outputs.items() if name != LOSS}
        check_convergence(course, losses, weights)
        if self.output is not None:
            with write_whole(self.output) as file:
                file.write(with_weights(self._model, weights).SerializeToString())
        traffic = msgspec.structs.asdict(result.traffic)
        return {
            "loss": losses.mean(axis=1, dtype=np.float64).tolist(),
            "steps": course.steps,
            "weights": sum(array.size for array in weights.values()),
            "connection_updates_per_s": course.learner.connections
            * result.throughput.samples_per_s,
            "traffic_per_step": {name: count / course.steps for name, count in traffic.items()},
        }

    def request(self) -> dict[str, Any]:
        request = self.build.request()
        del request["calibrate"]
        request["params"].pop("samples", None)
        return {"command": "train", **request, "labels": origin(self.labels), **self._options}

    @cached_property
    def _options(self) -> dict[str, Any]:
        if self.loss not in LOSSES:
            raise unknown("loss", self.loss, LOSSES)
        checked = {name: convert(name, getattr(self, name), rule) for name, rule in _RULES.items()}
        return {"loss": self.loss, **checked}

    @cached_property
    def _model(self) -> onnx.ModelProto:
        given = self.build.given
        if isinstance(given, onnx.ModelProto) or (is_path(given) and suffix_of(given) == ".onnx"):
            _ = self.build.values  # A model has no parameters.
            return loaded(given)
        if not is_path(given) or str(given) != "mlp":
            raise unknown("model", str(given), ["mlp", "FILE.onnx"])
        if "samples" in (self.build.params or {}):
            raise unknown("parameter", "samples", ["layers"])
        model = perceptron(self.build.job, self.build.values["layers"])
        for port in (*model.graph.input, *model.graph.output):
            port.type.tensor_type.shape.dim[0].dim_param = "samples"
        return model

    @cached_property
    def _course(self) -> Course:
        options, job = self._options, self.build.job
        pupil = learner(self._model, job.inputs, read_array(self.labels, "labels"), options["loss"])
        order = _order(job, options["epochs"], pupil.samples, options["shuffle"])
        batch = min(options["batch"], pupil.samples)
        return Course(pupil, job.settings, order, batch, options["rate"], options["momentum"])


def _order(job: Job, epochs: int, samples: int, shuffle: bool) -> Array:
    if epochs * samples > MAX_SAMPLES:
        raise InputError(
            f"{epochs:,} epochs of {samples:,} samples are more than the {MAX_SAMPLES:,} samples "
            "that one run can take; train in several runs"
        )
    order = np.tile(np.arange(samples, dtype=np.int32), (epochs, 1))
    return job.generator("shuffle").permuted(order, axis=1) if shuffle else order
