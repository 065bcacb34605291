"""What the first rank does before and after a simulation."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from neuromachine.builder.inputs import check_fixed_inputs, check_fixed_titles
from neuromachine.errors import InputError
from neuromachine.files.access import FilePath, check_writable
from neuromachine.files.arrays import (
    Source,
    read_array,
    write_arrays,
)
from neuromachine.isa.image import Array, Image
from neuromachine.machine.faults import refuse_value_faults
from neuromachine.simulation.blame import blaming_spoilt_outputs
from neuromachine.simulation.host import Host
from neuromachine.simulation.result import Result

from .build import Build, origin
from .checking import Reference, accuracy
from .models import CompiledImage, bound_inputs, inputs_to_feed
from .programs import Script


def options_needing_outputs(
    timing_only: bool, labels: Source | None, check: bool, output: FilePath | None = None
) -> list[str]:
    """The names of those that are given. A timing-only run is refused if there are any."""
    uses = {"--output": output, "--labels": labels, "--check": check or None}
    given = [option for option, value in uses.items() if value is not None]
    if timing_only and given:
        raise InputError(f"--timing-only computes no values for {given[0]}")
    return given


@dataclass(frozen=True)
class Run:
    """A request to run a program, and to judge and keep its outputs."""

    build: Build
    timing_only: bool
    labels: Source | None
    check: bool
    output: FilePath | None

    def prepare(self) -> tuple[bool, Script | None]:
        """Refuse all that can be refused beforehand.

        Returns what the other ranks must know: whether nodes run Python, and its script.
        """
        needing_outputs = options_needing_outputs(
            self.timing_only, self.labels, self.check, self.output
        )
        if self.timing_only:
            refuse_value_faults(self.build.settings, "--timing-only")
        if self.output is not None:
            check_writable(self.output, ".npz", keep=[*self.build.files, self.labels])
        _ = self.build.values, self.label_values, self._reference
        image, inputs = self.image_and_inputs
        if needing_outputs and not (image and image.outputs):
            raise self.build.inapplicable(needing_outputs[0], "programs with outputs")
        if image and self.label_values is not None:
            blanks = Host(image, inputs, self.build.job.seed, timing_only=False).outputs()
            accuracy(blanks, self.label_values)  # Labels that do not fit should cost no run.
        return self.build.program.runs_on_nodes, self.build.program.script

    @cached_property
    def image_and_inputs(self) -> tuple[Image | None, dict[str, Array]]:
        build = self.build
        if not build.program.runs_on_nodes:
            image, inputs = build.image, inputs_to_feed(build.image, build.job.inputs)
            if build.program.is_finished and inputs:
                check_fixed_inputs(image, inputs)
                check_fixed_titles(image, build.job.titles)
                # The examples belong to the data that the image was built for, and not to these.
                image = replace(image, inputs=tuple(replace(p, example=None) for p in image.inputs))
            _ = build.patches
            return image, inputs
        build.refuse_compiler_options({})
        build.refuse_untaken_faults()
        if build.job.inputs:
            raise build.inapplicable("--input", "programs with inputs")
        return None, {}

    def conclude(self, result: Result) -> dict[str, Any]:
        """Write the outputs, and return the figures that they add to the result."""
        build, figures = self.build, dict[str, Any]()
        if self.output is not None:
            write_arrays(self.output, result.outputs)
        if build.program.report and not self.timing_only:
            job = replace(build.job, inputs=result.inputs)
            with blaming_spoilt_outputs(build.settings), build.blamed():
                figures |= build.program.report(job, result.outputs)
        if self.label_values is not None:
            figures |= accuracy(result.outputs, self.label_values)
        if self._reference:
            inputs = result.inputs | bound_inputs(build.image, build.job.inputs)
            figures |= self._reference.differences(inputs, result.outputs)
        return figures

    def request(self) -> dict[str, Any]:
        labels = None if self.labels is None else origin(self.labels)
        options = {"timing_only": self.timing_only, "labels": labels, "check": self.check}
        return {"command": "run", **self.build.request(), **options}

    @cached_property
    def label_values(self) -> Array | None:
        return None if self.labels is None else read_array(self.labels, "labels")

    @cached_property
    def _reference(self) -> Reference | None:
        if not self.check:
            return None
        image, _ = self.image_and_inputs
        if not isinstance(image, CompiledImage):
            raise self.build.inapplicable("--check", "ONNX models")
        return Reference(image.model)
