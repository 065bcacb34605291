"""The processes that share a run. One process on its own never loads MPI."""

import atexit
import os
import signal
import sys
import time
import warnings
from collections.abc import Callable, Iterator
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
_SLURM_SIZE = "SLURM_STEP_NUM_TASKS"  # PMIx gives none. A shell that srun started has this too.
_POLLS_BEFORE_YIELDING, _POLLS_BEFORE_SLEEPING = 30, 20_000
_INBOX_BYTES = 2**16  # What a parcel has beyond this follows in further messages.
_MESSAGE_BYTES = 2**30  # MPI counts in 32 bits.


class Ranks:
    """One process on its own. Every rank must make the same calls, in the same order."""

    index = 0
    count = 1
    round_count = 0

    @property
    def is_first(self) -> bool:
        return self.index == 0

    @property
    def first_rounds(self) -> list[int]:
        """For each rank, the round of a meeting in which what is meant for it leaves this one."""
        return [0]

    def share(self, function: Callable[[], T]) -> T:
        """Call a function on the first rank only. Every rank gets its value, or its error."""
        return function()

    def together(self, function: Callable[[], T]) -> T:
        """Call a function on every rank. If it fails on any, it fails on all."""
        return function()

    def gather(self, value: T) -> list[T]:
        """Every rank's value, on every rank."""
        return [value]

    def collect(self, value: T) -> list[T]:
        """As `gather`, for a piece of a result. A rank that wants no result gets only its own."""
        return [value]

    def publish(self, value: T) -> T | None:
        """The first rank's piece of a result, on every rank that wants one."""
        return value

    def deal(self, function: Callable[[int], T]) -> T:
        """Call a function on the first rank with each rank's index, and give each its value."""
        return function(0)


class MpiRanks(Ranks):
    def __init__(self) -> None:
        mpi = _start_mpi()
        from mpi4py.util import pkl5

        self._world = mpi.COMM_WORLD.Dup()
        self._farewells = mpi.COMM_WORLD.Dup()
        self._new_status = mpi.Status
        self._objects = pkl5.Intracomm(self._world)  # Passes arrays above 2 GB too.
        self.index, self.count = self._world.rank, self._world.size
        self.round_count = (self.count - 1).bit_length()
        self._pair_off = self.count.bit_count() == 1  # Neighbours are then few rounds apart.
        self._rounds = [self._plan_round(2**number) for number in range(self.round_count)]
        self._shared_error: BaseException | None = None
        if self.count > 1:
            self._report_uncaught = sys.excepthook
            sys.excepthook = self._end_all_ranks
            self._farewell = self._farewells.Irecv(bytearray(), (self.index - 1) % self.count)
            atexit.register(self._take_leave, mpi.Is_finalized, os.getpid())

    @property
    def first_rounds(self) -> list[int]:
        gaps = (self._gap(rank) or 1 for rank in range(self.count))
        return [(gap & -gap).bit_length() - 1 for gap in gaps]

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
        self._await_all()
        return self._objects.allgather(value)

    def collect(self, value: T) -> list[T]:
        if _all_want_results.get():
            return self.gather(value)
        wait(self._world.Ibarrier().Test)
        return self._objects.gather(value) or [value]

    def publish(self, value: T) -> T | None:
        if _all_want_results.get():
            return self.share(lambda: value)
        return value if self.is_first else None

    def deal(self, function: Callable[[int], T]) -> T:
        # One at a time, since a pickle may be a copy.
        for rank in range(1, self.count) if self.is_first else ():
            self._objects.send(function(rank), rank)
        if self.is_first:
            return function(0)
        wait(lambda: self._world.Iprobe(0))
        value: T = self._objects.recv(source=0)
        return value

    def swap(self, number: int, parcel: memoryview) -> bytearray:
        """One round of a meeting. A parcel's first word is its size.

        Returns a buffer that starts with the parcel received, until this round comes again.
        """
        target, source, inbox, words = self._rounds[number]
        receiving = self._world.Irecv(inbox, source)
        sending = [self._world.Isend(parcel[:_INBOX_BYTES], target)]
        if len(parcel) > _INBOX_BYTES:
            sending += [self._world.Isend(piece, target) for piece in _further_pieces(parcel)]
        wait(receiving.Test)
        if words[0] > _INBOX_BYTES:
            inbox = inbox + bytes(words[0] - _INBOX_BYTES)
            for piece in _further_pieces(memoryview(inbox)):
                wait(self._world.Irecv(piece, source).Test)
        for request in sending:
            wait(request.Test)
        return inbox

    def new_channel(self) -> tuple[Any, Any]:
        """A communicator of all ranks, for the caller to free, and a status to probe with."""
        channel, request = self._world.Idup()
        wait(request.Test)
        return channel, self._new_status()

    def _await_all(self) -> None:
        """Before a step that no rank finishes alone, so one that has exited will never come."""
        barrier, previous = self._world.Ibarrier(), (self.index - 1) % self.count

        def have_come() -> bool:
            if self.count > 1 and self._farewell.Test():
                print(f"error: rank {previous} has exited, and others wait for it", file=sys.stderr)
                self._abort()
            return bool(barrier.Test())

        wait(have_come)

    def _take_leave(self, is_finalized: Callable[[], bool], process_id: int) -> None:
        """Tell the next rank. No hook sees `sys.exit`, after which MPI waits for all to exit.

        This must not wait, since the previous rank may have ended MPI itself, without a word.
        """
        if not is_finalized() and os.getpid() == process_id:
            self._farewells.Isend(b"", (self.index + 1) % self.count).Free()
            self._farewell.Free()

    def _gap(self, rank: int) -> int:
        """Its bits are the rounds in which a record moves on its way to a rank."""
        return rank ^ self.index if self._pair_off else (rank - self.index) % self.count

    def _plan_round(self, gap: int) -> tuple[int, int, bytearray, memoryview]:
        """Whom this rank sends to and hears from, and its inbox as bytes and as words."""
        target, source = (self.index + gap) % self.count, (self.index - gap) % self.count
        if self._pair_off:
            target = source = self.index ^ gap
        inbox = bytearray(_INBOX_BYTES)
        return target, source, inbox, memoryview(inbox).cast("q")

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
            self._abort()

    def _abort(self) -> None:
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
    sizes = [int(os.environ[name]) for name in _SIZE_VARIABLES if name in os.environ]
    launched = max(sizes or [int(os.environ.get(_SLURM_SIZE, 1))])
    library, version = MPI.get_vendor()
    # MPICH would abort under Open MPI's launcher. Otherwise a stranger starts, and is alone.
    matches = library == "Open MPI" or _OPEN_MPI_SIZE not in os.environ
    if matches and not MPI.Is_initialized():
        with warnings.catch_warnings(action="ignore"):
            MPI.Init_thread()
    if not matches or launched > MPI.COMM_WORLD.size:
        raise InputError(
            "the launcher belongs to another MPI than the library that mpi4py found "
            f"({library} {'.'.join(map(str, version))}), so the ranks cannot work together. Use "
            "that library's mpirun, or point MPI4PY_LIBMPI at the launcher's library"
        )
    return MPI


def _further_pieces(parcel: memoryview) -> list[memoryview]:
    starts = range(_INBOX_BYTES, len(parcel), _MESSAGE_BYTES)
    return [parcel[start : start + _MESSAGE_BYTES] for start in starts]


def wait(is_done: Callable[[], object]) -> None:
    """MPI's own waits spin, which starves the other ranks when they outnumber the cores."""
    polls = 0
    while not is_done():
        polls += 1
        if polls > _POLLS_BEFORE_SLEEPING:
            time.sleep(1e-4)
        elif polls > _POLLS_BEFORE_YIELDING:
            os.sched_yield()


def _portable(error: Exception) -> Exception:
    """An error that is sure to survive pickling."""
    if isinstance(error, NeuromachineError | MemoryError | OSError):
        return error
    return RuntimeError(f"{type(error).__name__}: {error}")


SOLO = Ranks()


_is_alone = ContextVar("is_alone", default=False)
_all_want_results = ContextVar("all_want_results", default=True)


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


@contextmanager
def results_on_first_rank() -> Iterator[None]:
    """Within this, the others' results lack the values, and the columns of other ranks' nodes."""
    token = _all_want_results.set(False)
    try:
        yield
    finally:
        _all_want_results.reset(token)


@cache
def _launched() -> Ranks:
    if not any(name in os.environ for name in _LAUNCHER_VARIABLES):
        return SOLO
    ranks = MpiRanks()
    return ranks if ranks.count > 1 else SOLO
