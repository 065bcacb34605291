"""One collective exchange among all nodes, and nothing else, to show what it costs."""

from collections.abc import Callable
from math import gcd

import neuromachine as nm

SHOWN = 8
TASK_LENGTH = 16


def build(job: nm.Job, *, kind: str = "all-reduce", bytes: int = 4096) -> nm.Image:
    """Each node has `bytes` of float32, `x[k] = id + k`. `y` is the start of the last's result."""
    if kind not in KINDS:
        raise nm.unknown("kind", kind, KINDS)
    if bytes < 0 or bytes % 4:
        raise nm.InputError(f"bytes must be 0 or more, and a multiple of 4, not {bytes}")
    builder = nm.Builder(job.settings)
    code = builder.code()
    x = code.tensor(bytes // 4, name="x")
    code.enumerate(x, code.id)
    shown = KINDS[kind](code, x)[:SHOWN]
    if shown.size:
        nm.collectives.collect(code, builder.output("y", shown.fixed_shape), shown, last(code))
    return builder.image()


def last(code: nm.Code) -> int:
    return code.topology.count - 1


def last_share(code: nm.Code, x: nm.View) -> nm.View:
    return x[x.size - x.size // code.topology.count :]


def all_reduce(code: nm.Code, x: nm.View) -> nm.View:
    nm.collectives.all_reduce(code, x)
    return x


def broadcast(code: nm.Code, x: nm.View) -> nm.View:
    nm.collectives.broadcast(code, x)
    return x


def scatter(code: nm.Code, x: nm.View) -> nm.View:
    nm.collectives.scatter(code, x)
    return last_share(code, x)


def gather(code: nm.Code, x: nm.View) -> nm.View:
    nm.collectives.gather(code, x, root=last(code))
    return x


def all_gather(code: nm.Code, x: nm.View) -> nm.View:
    nm.collectives.all_gather(code, x)
    return x


def reduce_scatter(code: nm.Code, x: nm.View) -> nm.View:
    nm.collectives.reduce_scatter(code, x)
    return last_share(code, x)


def all_to_all(code: nm.Code, x: nm.View) -> nm.View:
    """The nodes' vectors are the rows of a matrix. The result shown is a column."""
    nodes = code.topology.count
    y = code.tensor((nodes, -(-x.size // nodes)), name="columns")
    nm.collectives.all_to_all(code, y, x[None])
    return y[:, 0] if last_share(code, x).size else x[:0]


def barrier(code: nm.Code, x: nm.View) -> nm.View:
    nm.collectives.barrier(code)
    return x[:0]


def farm(code: nm.Code, x: nm.View) -> nm.View:
    """The last node has its vector squared, a piece at a time."""
    tasks = x.reshape(-1, gcd(x.size, TASK_LENGTH))
    with nm.farm(code, tasks, tasks, root=last(code)) as (task, result):
        code.lane("mul", result, task, task)
    return x


KINDS: dict[str, Callable[[nm.Code, nm.View], nm.View]] = {
    function.__name__.replace("_", "-"): function
    for function in (
        *(all_reduce, broadcast, scatter, gather, all_gather),
        *(reduce_scatter, all_to_all, barrier, farm),
    )
}
