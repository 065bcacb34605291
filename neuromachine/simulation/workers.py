"""Independent runs, shared among processes or among the ranks. Each is simulated alone."""

import multiprocessing
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent import futures
from concurrent.futures import Executor, Future
from contextlib import contextmanager
from typing import Annotated, Any, TypeVar

from msgspec import Meta

from neuromachine.errors import InputError
from neuromachine.machine.values import convert

from .ranks import alone, world

MAX_JOBS = 1024

Task = TypeVar("Task")
Value = TypeVar("Value")

# Workers get this by a fork, or by making the same call, so it need not survive pickling.
_work: Callable[[Any], Any]


def checked_jobs(jobs: int | None) -> int | None:
    kind = Annotated[int, Meta(ge=1, le=MAX_JOBS)]
    return None if jobs is None else int(convert("--jobs", jobs, kind))


def share_out(
    work: Callable[[Task], Value],
    tasks: Sequence[Task],
    take: Callable[[Task, Value], None],
    jobs: int | None = None,
) -> None:
    """Call `work` on each task, and `take` with each value as soon as it is there.

    Every rank makes this call, but only the first's `tasks` and `take` are used. Without ranks,
    there are `jobs` processes: by default, one for each core.
    """
    global _work
    _work, ranks = work, world()
    jobs = min(jobs or len(os.sched_getaffinity(0)), len(tasks))
    if ranks.count == 1 and jobs <= 1:
        for task in tasks:
            take(task, work(task))
        return

    def serve() -> None:
        with _ranks(ranks.count) if ranks.count > 1 else _processes(jobs) as workers:
            _deal(tasks if ranks.is_first else (), workers, take)

    ranks.together(serve)


def _deal(tasks: Sequence[Task], idle: list[Executor], take: Callable[[Task, Value], None]) -> None:
    """A worker has one task at a time, so none waits behind a long one, and an error stops all."""
    waiting = list(reversed(tasks))
    running: dict[Future[Any], tuple[Task, Executor]] = {}
    while waiting or running:
        while waiting and idle:
            task, worker = waiting.pop(), idle.pop()
            running[worker.submit(_work_alone, task)] = task, worker
        for future in futures.wait(running, return_when=futures.FIRST_COMPLETED).done:
            task, worker = running.pop(future)
            take(task, future.result())
            idle.append(worker)


def _work_alone(task: Any) -> Any:
    with alone():
        return _work(task)


@contextmanager
def _ranks(count: int) -> Iterator[list[Executor]]:
    """The other ranks stay in here and work. The first deals, and works in a thread besides."""
    from mpi4py.futures import MPICommExecutor

    others: Any  # Its type does not admit to being an executor.
    with MPICommExecutor() as others, futures.ThreadPoolExecutor(1) as first:
        yield [] if others is None else [first, *[others] * (count - 1)]


@contextmanager
def _processes(count: int) -> Iterator[list[Executor]]:
    forking = multiprocessing.get_context("fork")
    try:
        with futures.ProcessPoolExecutor(count, forking, _end_with_parent) as pool:
            yield [pool] * count
    except futures.BrokenExecutor:
        raise InputError(
            "a worker process was killed; if it was for lack of memory, try fewer --jobs"
        ) from None


def _end_with_parent() -> None:
    """The workers of a killed process would wait for their next task for ever."""

    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
