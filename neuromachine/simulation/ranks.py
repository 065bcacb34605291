"""The processes that share a run. One process on its own never loads MPI."""

import os
import signal
import sys
import time
import warnings
from array import array
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from types import TracebackType
from typing import Any, TypeVar

from neuromachine.errors import InputError, NeuromachineError

T = TypeVar("T")

# Set by the launchers of Open MPI, of MPICH and its relatives, and by Slurm.
_OPEN_MPI_SIZE = "OMPI_COMM_WORLD_SIZE"
_SIZE_VARIABLES = (_OPEN_MPI_SIZE, "PMI_SIZE")
_LAUNCHER_VARIABLES = (*_SIZE_VARIABLES, "PMIX_RANK")
_POLLS_BEFORE_SLEEPING = 20_000


class Ranks:
    """One process on its own. Every rank must make the same calls, in the same order."""

    index = 0
    count = 1

    @property
    def is_first(self) -> bool:
        return self.index == 0

    def share(self, function: Callable[[], T]) -> T:
        """Call a function on the first rank only. Every rank gets its value, or its error."""
        return function()

    def together(self, function: Callable[[], T]) -> T:
        """Call a function on every rank. If it fails on any, it fails on all."""
        return function()

    def gather(self, value: T) -> list[T]:
        """Every rank's value, on every rank."""
        return [value]

    def exchange(
        self, parcels: Sequence[bytes], times: Sequence[int]
    ) -> tuple[list[bytearray], list[list[int]]]:
        """Send each rank its parcel. Returns those received, and each time as every rank has it."""
        return [], [[each] for each in times]


class MpiRanks(Ranks):
    def __init__(self) -> None:
        mpi = _start_mpi()
        from mpi4py.util import pkl5

        self._world = mpi.COMM_WORLD.Dup()
        self._objects = pkl5.Intracomm(self._world)  # Passes arrays above 2 GB too.
        self.index, self.count = self._world.rank, self._world.size
        self._shared_error: BaseException | None = None
        if self.count > 1:
            self._report_uncaught = sys.excepthook
            sys.excepthook = self._end_all_ranks

    def share(self, function: Callable[[], T]) -> T:
        value: Any = self.together(function if self.is_first else lambda: None)
        shared: T = self._objects.bcast(value)
        return value if self.is_first else shared

    def together(self, function: Callable[[], T]) -> T:
        error = None
        try:
            value = function()
        except Exception as caught:
            error = caught
        for rank, failure in enumerate(self.gather(error and _portable(error))):
            if failure is not None:
                self._shared_error = error if error and rank == self.index else failure
                raise self._shared_error
        return value

    def gather(self, value: T) -> list[T]:
        _wait(self._world.Ibarrier())
        return self._objects.allgather(value)

    def exchange(
        self, parcels: Sequence[bytes], times: Sequence[int]
    ) -> tuple[list[bytearray], list[list[int]]]:
        width = 1 + len(times)
        told = array("q", [0, *times]) * self.count
        heard = told[:]
        requests, received = [], []
        for rank, parcel in enumerate(parcels):
            if parcel:
                told[rank * width] = len(parcel)
                requests.append(self._world.Isend(parcel, rank))
        _wait(self._world.Ialltoall(told, heard))
        for rank, size in enumerate(heard[::width]):
            if size:
                received.append(bytearray(size))
                requests.append(self._world.Irecv(received[-1], rank))
        for request in requests:
            _wait(request)
        return received, [heard[column::width].tolist() for column in range(1, width)]

    def _end_all_ranks(
        self, kind: type[BaseException], error: BaseException, trace: TracebackType | None
    ) -> None:
        """Report an error that all ranks have only once. After any other, none may stay waiting."""
        if kind is KeyboardInterrupt:  # The launcher has told all ranks, and ends any that remain.
            sys.stdout.flush()
            os._exit(128 + signal.SIGINT)
        shared = error is self._shared_error
        if self.is_first or not shared:
            self._report_uncaught(kind, error, trace)
        if not shared:
            sys.stderr.flush()
            self._world.Abort(1)


def _start_mpi() -> Any:
    """mpi4py's `MPI`, initialised, unless the launcher belongs to another MPI than the library."""
    try:
        import mpi4py

        mpi4py.rc(initialize=False, finalize=True)
        with warnings.catch_warnings(action="ignore"):  # It suspects what is explained below.
            from mpi4py import MPI
    except (ImportError, RuntimeError) as error:
        cause = str(error).splitlines()[0]
        raise InputError(f"started by an MPI launcher, but mpi4py failed: {cause}") from None
    launched = max(int(os.environ.get(name, 1)) for name in _SIZE_VARIABLES)
    library, version = MPI.get_vendor()
    # MPICH would abort under Open MPI's launcher. Otherwise a stranger starts, and is alone.
    matches = library == "Open MPI" or _OPEN_MPI_SIZE not in os.environ
    if matches and not MPI.Is_initialized():
        MPI.Init_thread()
    if not matches or launched > MPI.COMM_WORLD.size:
        raise InputError(
            "the launcher belongs to another MPI than the library that mpi4py found "
            f"({library} {'.'.join(map(str, version))}), so the ranks cannot work together. Use "
            "that library's mpirun, or point MPI4PY_LIBMPI at the launcher's library"
        )
    return MPI


def _wait(request: Any) -> None:
    """MPI's own waits spin, which starves the other ranks when they outnumber the cores."""
    polls = 0
    while not request.Test():
        polls += 1
        if polls < _POLLS_BEFORE_SLEEPING:
            os.sched_yield()
        else:
            time.sleep(1e-4)


def _portable(error: Exception) -> Exception:
    """An error that is sure to survive pickling."""
    if isinstance(error, NeuromachineError | MemoryError | OSError):
        return error
    return RuntimeError(f"{type(error).__name__}: {error}")


SOLO = Ranks()


_is_alone = ContextVar("is_alone", default=False)


def world() -> Ranks:
    """All the ranks that were launched together with this one, unless it works `alone`."""
    return SOLO if _is_alone.get() else _launched()


@contextmanager
def alone() -> Iterator[None]:
    """Within this, a rank makes runs of its own, as if there were no others."""
    token = _is_alone.set(True)
    try:
        yield
    finally:
        _is_alone.reset(token)


@cache
def _launched() -> Ranks:
    if not any(name in os.environ for name in _LAUNCHER_VARIABLES):
        return SOLO
    ranks = MpiRanks()
    return ranks if ranks.count > 1 else SOLO
