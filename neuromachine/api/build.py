"""From a program and its options to an image. This reads files, so it is the first rank's work."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Annotated, Any

from msgspec import Meta

from neuromachine.builder.job import Job
from neuromachine.builder.text import Text
from neuromachine.errors import InputError, unknown
from neuromachine.files.access import FilePath, check_writable, is_path, write_whole
from neuromachine.files.arrays import (
    Source,
    Sources,
    by_name,
    read_arrays,
)
from neuromachine.files.inputs import read_inputs
from neuromachine.files.weights import read_weights
from neuromachine.isa.image import Image
from neuromachine.isa.patches import Patches
from neuromachine.machine import Settings
from neuromachine.machine.faults import faults_of
from neuromachine.machine.value_faults import NetworkFault, WeightsFile
from neuromachine.machine.values import convert
from neuromachine.report.document import plain

from .models import CompiledImage
from .parameters import bind
from .programs import Program, Runnable, Script, load_program, load_script


def checked_seed(seed: int) -> int:
    return int(convert("seed", seed, Annotated[int, Meta(ge=0, le=2**63 - 1)]))


@dataclass(frozen=True)
class Build:
    """A request to turn a program into an image. Each step is taken once, when it is needed."""

    settings: Settings
    given: Runnable
    inputs: Sources | None = None
    params: Mapping[str, Any] | None = None
    mapping: str = "auto"
    seed: int = 0
    calibrate: Sources | None = None

    @cached_property
    def program(self) -> Program:
        return load_program(self.given)

    @cached_property
    def values(self) -> dict[str, Any]:
        return bind(self.program.parameters, self.params or {})

    @cached_property
    def job(self) -> Job:
        if self.mapping != "auto":
            from neuromachine.compiler import MAPPINGS

            if self.mapping not in MAPPINGS:
                raise unknown("mapping", self.mapping, MAPPINGS)
        if by_name(self.calibrate) and self.settings.coprocessor.format == "float32":
            raise InputError("--calibrate is for fixed point: add --set coprocessor.format=int8")
        inputs, titles, texts = read_inputs(self.inputs, self.program.text_inputs)
        seed, calibration = checked_seed(self.seed), read_arrays(self.calibrate)
        weights = {path: read_weights(path) for path in fault_paths(self.settings)}
        return Job(self.settings, inputs, seed, self.mapping, calibration, titles, texts, weights)

    @cached_property
    def image(self) -> Image:
        if self.program.runs_on_nodes:
            raise InputError(f"{self.program.name} runs as Python, so it has no machine code")
        values, job = self.values, self.job
        with self.blamed():
            image = self.program.function(job, **values)
            if not isinstance(image, Image):
                raise InputError(f"build must return an Image, not {type(image).__name__}")
        # A program that has followed the compiler's options shows that in its notes.
        self.refuse_compiler_options({} if self.program.is_finished else image.notes)
        return image

    @cached_property
    def patches(self) -> Patches:
        """What the faults of neurons mean for a compiled model. Other programs take their own."""
        patches: Patches = {}
        if isinstance(self.image, CompiledImage) and faults_of(self.settings, NetworkFault):
            from neuromachine.compiler.patching import Patcher

            patches = Patcher(self.image.anatomy).patches(self.job)
        self.refuse_untaken_faults()
        return patches

    @property
    def files(self) -> list[FilePath]:
        """All that may name a file to read, parameters included."""
        sources = [self.given, *by_name(self.inputs).values(), *by_name(self.calibrate).values()]
        sources += (self.params or {}).values()
        return [source for source in sources if is_path(source)] + fault_paths(self.settings)

    def node_function(self, script: Script | None) -> Callable[..., Any]:
        """What each node runs. Ranks that have not read the file load it from its `script`."""
        program = load_script(script) if script else self.program
        return partial(program.function, **bind(program.parameters, self.params or {}))

    def blamed(self) -> AbstractContextManager[None]:
        return self.program.script.blamed() if self.program.script else nullcontext()

    def refuse_compiler_options(self, notes: Mapping[str, Any]) -> None:
        if self.job.mapping != "auto" and "mapping" not in notes:
            raise self.inapplicable("--mapping", "models that are being compiled")
        if self.job.calibration and "fixed_point" not in notes:
            raise self.inapplicable("--calibrate", "models that are being compiled")

    def refuse_untaken_faults(self) -> None:
        reason = "has no layers of neurons, as ONNX models, mlp and vote have"
        if self.program.is_finished:
            reason = "is an image, which no longer knows its neurons; run the model itself"
        self.refuse_network_faults(f"{self.program.name} {reason}")

    def refuse_network_faults(self, reason: str) -> None:
        """Those that the program has not taken."""
        for fault in faults_of(self.settings, NetworkFault):
            if fault.spec not in self.job.taken_faults:
                raise InputError(
                    f"fault {fault.spec!r}: {reason}. Faults of the hardware strike any program: "
                    "lane:NODE:LANE, node:N:silent and bits:COUNT"
                )

    def inapplicable(self, option: str, scope: str) -> InputError:
        return InputError(f"{option} applies to {scope}, and not to {self.program.name}")

    def request(self) -> dict[str, Any]:
        """What it takes to repeat this, under the names of `Machine`'s arguments."""
        return {
            "program": self.program.name,
            "params": plain(self.values),
            "inputs": {name: origin(source) for name, source in by_name(self.inputs).items()},
            "mapping": self.mapping,
            "calibrate": {name: origin(each) for name, each in by_name(self.calibrate).items()},
        }

    def compile(self, output: FilePath | None) -> Image:
        """The image, which is also written if there is a path for it."""
        if output is None:
            _ = self.patches
            return self.image
        from neuromachine.isa.image_file import save_image

        check_writable(output, ".nmx", keep=self.files)
        image = self.compile(None)
        if self.patches:
            raise InputError(
                "a stored image cannot keep faults of neurons; give them to `run` with the model"
            )
        with write_whole(output) as file:
            save_image(image, file)
        return image


def fault_paths(settings: Settings) -> list[str]:
    return [fault.path for fault in faults_of(settings, WeightsFile)]


def origin(source: Source) -> str:
    """How a request names a file or an array."""
    if isinstance(source, Text):
        return source.name
    return str(source) if is_path(source) else "array"
