"""What all points of a sweep share: the program, its inputs, and the options of a run."""

from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from neuromachine.errors import InputError
from neuromachine.files.access import FilePath, is_path
from neuromachine.files.arrays import Source, Sources, by_name, read_array, read_arrays
from neuromachine.files.inputs import Inputs, read_inputs
from neuromachine.files.journal import Row
from neuromachine.isa.image import Array
from neuromachine.machine.values import parse_time_ps
from neuromachine.simulation.ranks import Ranks

from ..build import origin
from ..programs import Program, Runnable, load_program
from ..run import options_needing_outputs
from .fingerprints import fingerprint, program_files, program_fingerprint, stamps
from .outcome import outcome
from .points import Point, cell


@dataclass(frozen=True)
class Subject:
    """Each rank reads these files for itself, since it runs whole points."""

    given: Runnable
    inputs: Sources | None
    calibrate: Sources | None
    labels: Source | None
    timing_only: bool
    check: bool
    max_time: str | None

    @cached_property
    def program(self) -> Program:
        return load_program(self.given)

    @cached_property
    def files(self) -> list[FilePath]:
        sources = [*by_name(self.inputs).values(), *by_name(self.calibrate).values(), self.labels]
        return [*program_files(self.given), *filter(is_path, sources)]

    @cached_property
    def fingerprints(self) -> tuple[str, str]:
        """Of the program and of the inputs. This reads them all, so bad ones cost no run."""
        (arrays, titles, texts), calibration, labels = self._data
        contents = {name: text.content for name, text in texts.items()}
        data = fingerprint(arrays, titles, contents, calibration, labels)
        return program_fingerprint(self.given), data

    @cached_property
    def options(self) -> tuple[bool, bool, int | None]:
        options_needing_outputs(self.timing_only, self.labels, self.check)
        max_time_ps = None if self.max_time is None else parse_time_ps("--max-time", self.max_time)
        return self.timing_only, self.check, max_time_ps

    @cached_property
    def cells(self) -> Row:
        shown = {
            "program": self.program.name,
            "inputs": _origins(self.inputs),
            "calibrate": _origins(self.calibrate),
            "labels": None if self.labels is None else origin(self.labels),
            "timing_only": self.timing_only,
            "max_time": self.max_time,
        }
        return {title: cell(value) for title, value in shown.items()}

    def check_same_on(self, ranks: Ranks) -> None:
        if len(set(ranks.gather(ranks.together(lambda: self.fingerprints)))) > 1:
            raise InputError("every rank of a sweep must find the same program and input files")

    def outcome(self, point: Point) -> Row:
        row = outcome(self.given, point, self._run_options())
        for name, stamp in stamps(self.files).items():
            if stamp != self._stamps[name]:
                raise InputError(f"{name} changed while the sweep was running")
        return row

    def _run_options(self) -> dict[str, Any]:
        """With copies of the arrays, since a program may write to them."""
        (arrays, titles, texts), calibration, labels = deepcopy(self._data)
        # Only its file can tell a run the titles of a table's columns.
        titled = {name: file for name, file in by_name(self.inputs).items() if titles.get(name)}
        data = {"inputs": arrays | titled | texts, "calibrate": calibration, "labels": labels}
        return data | {name: getattr(self, name) for name in ("timing_only", "check", "max_time")}

    @cached_property
    def _data(self) -> tuple[Inputs, dict[str, Array], Array | None]:
        """The inputs, the calibration and the labels."""
        text_names = self.program.text_inputs
        _ = self._stamps  # Taken first, so that no later change escapes them.
        inputs = read_inputs(self.inputs, text_names)
        labels = None if self.labels is None else read_array(self.labels, "labels")
        return inputs, read_arrays(self.calibrate), labels

    @cached_property
    def _stamps(self) -> dict[str, tuple[int, int]]:
        return stamps(self.files)


def _origins(sources: Sources | None) -> str:
    named = by_name(sources).items()
    return " ".join(f"{name}={origin(each)}" if name else origin(each) for name, each in named)
