"""A run with faults ends even if they lead its program astray, and its failure names them."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
from msgspec.structs import replace

from neuromachine.errors import FaultError, MachineError, TimeLimitError
from neuromachine.isa.image import Image
from neuromachine.machine import Settings
from neuromachine.machine.faults import faults_of, named_faults
from neuromachine.machine.value_faults import NetworkFault, ValueFault

PATIENCE = 20  # Times the healthy run's length, after which a faulty one counts as hung.

ROUND_DEAD_NODES = (
    "ONNX models, mlp and training are compiled round dead nodes, also by `compile --fault`. "
    "Most other programs need every node: try a smaller --topology, or node:N:silent."
)
_ASTRAY = (
    f"A program that is led astray may never end, so it had {PATIENCE} times as long as it takes "
    "when healthy; --max-time sets another limit."
)
_FAILS_ANYWAY = "It fails so when its values are healthy; --max-time runs it with the faults."


@contextmanager
def naming_faults(settings: Settings, has_max_time: bool = True) -> Iterator[None]:
    """A program's own message, such as that of a singular matrix, knows nothing of them."""
    try:
        yield
    except MachineError as error:
        if settings.faults:
            _append(error, f"The machine has {named_faults(settings.faults)}.")
        if isinstance(error, TimeLimitError) and not has_max_time:
            _append(error, _ASTRAY)
        raise


@contextmanager
def blaming_spoilt_outputs(settings: Settings) -> Iterator[None]:
    """For a program's report, which may trust an output to be an index, or to be finite."""
    if not faults_of(settings, ValueFault):
        yield
        return
    with naming_faults(settings), np.errstate(all="ignore"):
        try:
            yield
        except Exception as error:
            raise FaultError(f"the program's report cannot read its outputs: {error}") from error


def may_stray(settings: Settings, image: Image) -> bool:
    """Whether faults can change the way that a program goes. Those of neurons are part of it."""
    faults = faults_of(settings, ValueFault)
    return not (image.is_model or all(isinstance(fault, NetworkFault) for fault in faults))


def patience_ps(settings: Settings, time_on: Callable[[Settings], int]) -> int:
    """How long a program may take with faults of values. `time_on` runs it on a machine."""
    spoiling = {fault.spec for fault in faults_of(settings, ValueFault)}
    others = tuple(spec for spec in settings.faults if spec not in spoiling)
    try:
        return PATIENCE * time_on(replace(settings, faults=others))
    except MachineError as error:
        _append(error, _FAILS_ANYWAY)
        raise


def _append(error: Exception, line: str) -> None:
    error.args = (f"{error}\n{line}",)
