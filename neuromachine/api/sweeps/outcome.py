"""Running one point, and the cells that say how it went."""

import re
import textwrap
import time
from collections.abc import Iterator, Mapping
from typing import Any

from neuromachine.errors import (
    DeadlockError,
    InputError,
    MachineError,
    ProgramError,
    TimeLimitError,
    TrapError,
    exit_called,
)
from neuromachine.files.journal import Row, as_read
from neuromachine.report.figures import shown_figures
from neuromachine.report.sweep import BOUND, FIGURE, MEASURES, OK, REASON, STATUS, WALL
from neuromachine.report.text import printable
from neuromachine.report.verdict import judge
from neuromachine.simulation.result import Result

from ..machine import Machine
from ..programs import Runnable
from .points import Point, cell

_LONGEST_REASON = 1000
_STATUSES = {
    DeadlockError: "deadlock",
    TrapError: "trap",
    TimeLimitError: "time limit",
    MachineError: "failed",
    InputError: "infeasible",
}


def outcome(program: Runnable, point: Point, options: Mapping[str, Any]) -> Row:
    """`options` are those of `Machine.run` that all points share."""
    started = time.perf_counter()
    try:
        row = {STATUS: OK, **_measured(_run(program, point, options))}
    except (InputError, MachineError) as error:
        status = next(name for kind, name in _STATUSES.items() if isinstance(error, kind))
        reason = textwrap.shorten(re.sub(r"(?<!:)\.?\n", "; ", str(error)), _LONGEST_REASON)
        row = {STATUS: status, REASON: printable(reason)}
    row[WALL] = round(time.perf_counter() - started, 3)
    return as_read(row)


def _run(program: Runnable, point: Point, options: Mapping[str, Any]) -> Result:
    if point.settings is None:
        raise InputError(point.refusal)
    if point.settings.coprocessor.format == "float32":  # Other points may need the calibration.
        options = {**options, "calibrate": None}
    machine = Machine.of(point.settings)
    own: dict[str, Any] = {"params": point.params, "mapping": point.mapping, "seed": point.seed}
    try:
        return machine.run(program, **own, **options)
    except MemoryError:
        raise InputError("this computer has too little memory for the run") from None
    except SystemExit as leaving:  # From a builder function. It would end the whole sweep.
        raise ProgramError(exit_called(leaving)) from None


def _measured(result: Result) -> Row:
    measures = {title: cell(measure.of(result)) for title, measure in MEASURES.items()}
    measures[BOUND] = judge(result).cause
    figures = _scalars(shown_figures(result.result), FIGURE)
    return measures | {title: cell(value) for title, value in figures}


def _scalars(figures: Mapping[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    """The program's own figures under dotted names. Lists have no place in a row."""
    for name, value in figures.items():
        if isinstance(value, dict):
            yield from _scalars(value, f"{prefix}{name}.")
        elif not isinstance(value, list):
            yield printable(prefix + name), value
