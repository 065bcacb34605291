"""What is done before and after a run that is recorded."""

from collections.abc import Sequence
from typing import TypedDict

from msgspec.structs import replace

from neuromachine.errors import InputError
from neuromachine.ext.engine import NEVER
from neuromachine.files.access import FilePath, check_writable
from neuromachine.machine.values import parse_time_ps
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
    """Checks what is asked for, against the files to `keep`. `tape` is `None` if that is nothing.

    `trace` names a file for Perfetto, and `trace_window` the times to show, as in `"1us:5us"`.
    A trace brings the `critical_path` with it. `messages_csv` names a file for a replay.
    """

    def __init__(
        self,
        keep: Sequence[object] = (),
        /,
        trace: FilePath | None = None,
        trace_window: str | None = None,
        critical_path: bool = False,
        messages_csv: FilePath | None = None,
    ) -> None:
        if trace is None and trace_window is not None:
            raise InputError("--trace-window limits the timeline of --trace, which is missing")
        self._trace, self._messages_csv = trace, messages_csv
        self._window = _parse_window(":" if trace_window is None else trace_window)
        self._wants_path = critical_path or trace is not None
        self.tape: Tape | None = None
        if self._wants_path or messages_csv is not None:
            world().share(lambda: self._check_files(keep))
            self.tape = world().together(Tape)

    def conclude(self, result: Result) -> Result:
        """Write the files, and add the critical path to the result."""
        if (tape := self.tape) is None:
            return result
        return replace(result, critical_path=world().share(lambda: self._export(tape, result)))

    def _check_files(self, keep: Sequence[object]) -> None:
        if self._trace is not None:
            check_writable(self._trace, keep=[*keep, self._messages_csv])
        if self._messages_csv is not None:
            check_writable(self._messages_csv, keep=keep)

    def _export(self, tape: Tape, result: Result) -> CriticalPath | None:
        from neuromachine.report.trace import write_messages, write_trace
        from neuromachine.simulation.critical_path import find_critical_path

        if self._messages_csv is not None:
            write_messages(self._messages_csv, tape, result)
        if not self._wants_path:
            return None
        path, steps = find_critical_path(tape, result)
        if self._trace is not None:
            write_trace(self._trace, tape, result, steps, self._window)
        return path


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
