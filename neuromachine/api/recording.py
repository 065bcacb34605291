"""What is done before and after a run that is recorded."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypedDict

from msgspec.structs import replace

from neuromachine.errors import InputError, MachineError
from neuromachine.ext.engine import NEVER
from neuromachine.files.access import FilePath, check_writable
from neuromachine.machine import Settings
from neuromachine.machine.values import parse_time_ps
from neuromachine.report.text import printable
from neuromachine.simulation.ranks import world
from neuromachine.simulation.result import CriticalPath, Result
from neuromachine.simulation.tape import Tape


class RecordingOptions(TypedDict, total=False):
    """The keyword arguments of `Recording`, which every kind of run takes."""

    trace: FilePath | None
    trace_window: str | None
    critical_path: bool
    messages_csv: FilePath | None


class Recording:
    """Checks what is asked for, against the files to `keep`.

    `trace` names a file for Perfetto, and `trace_window` the times to show, as in `"1us:5us"`.
    A trace brings the `critical_path` with it. `messages_csv` names a file for a replay.
    """

    def __init__(
        self,
        settings: Settings,
        keep: Sequence[object],
        /,
        trace: FilePath | None = None,
        trace_window: str | None = None,
        critical_path: bool = False,
        messages_csv: FilePath | None = None,
    ) -> None:
        if trace is None and trace_window is not None:
            raise InputError("--trace-window limits the timeline of --trace, which is missing")
        self._settings, self._trace, self._messages_csv = settings, trace, messages_csv
        self._window = _parse_window(":" if trace_window is None else trace_window)
        self._wants_path = critical_path or trace is not None
        self.is_wanted = self._wants_path or messages_csv is not None
        if self.is_wanted:
            world().share(lambda: self._check_files(keep))

    def of(self, simulate: Callable[..., Result], /, *arguments: Any, **options: Any) -> Result:
        """Simulate on this machine, write the files, and add the critical path to the result."""
        if not self.is_wanted:
            return simulate(self._settings, *arguments, **options)
        tape = world().together(Tape)
        try:
            result = simulate(self._settings, *arguments, **options, tape=tape)
        except MachineError as error:
            world().share(partial(self._export_failed, tape, error))
            raise
        return replace(result, critical_path=world().share(lambda: self._export(tape)))

    def _check_files(self, keep: Sequence[object]) -> None:
        if self._trace is not None:
            check_writable(self._trace, keep=[*keep, self._messages_csv])
        if self._messages_csv is not None:
            check_writable(self._messages_csv, keep=keep)

    def _export(self, tape: Tape) -> CriticalPath | None:
        from neuromachine.report.trace import write_messages, write_trace
        from neuromachine.simulation.critical_path import find_critical_path

        topology = self._settings.fabric
        if self._messages_csv is not None:
            write_messages(self._messages_csv, tape, topology)
        if not self._wants_path:
            return None
        path, steps = find_critical_path(tape, self._settings)
        if self._trace is not None:
            write_trace(self._trace, tape, topology.label, topology, self._window, steps)
        return path

    def _export_failed(self, tape: Tape, error: MachineError) -> None:
        """The timeline up to the failure. A list of only some messages would mislead a replay."""
        from neuromachine.report.trace import write_trace

        if self._trace is None or tape.failed_ps is None:
            return
        topology, (start_ps, end_ps) = self._settings.fabric, self._window
        title = printable(f"{topology.label}, failed: {error}".partition("\n")[0])
        write_trace(self._trace, tape, title, topology, (start_ps, min(end_ps, tape.failed_ps)))


def _parse_window(text: str) -> tuple[int, int]:
    form = "--trace-window is FROM:TO, as in 10us:20us, 10us: or :20us"
    parts = str(text).split(":")
    if len(parts) != 2:
        raise InputError(f"{form}; not {text!r}")
    start, end = (
        min(parse_time_ps("each end of --trace-window", part), NEVER) if part.strip() else default
        for part, default in zip(parts, (0, NEVER), strict=True)
    )
    if start >= end:
        raise InputError(f"--trace-window must end after it begins, and {text!r} does not")
    return start, end
