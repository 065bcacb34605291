"""A task farm: the root hands each task to whichever worker is free first."""

from collections.abc import Iterator
from contextlib import contextmanager

from neuromachine.errors import InputError
from neuromachine.isa.operands import View
from neuromachine.isa.table import ANY

from .arithmetic import Number, modulo
from .code import Code
from .collectives.lines import TAG, post, receive
from .collectives.operations import check_root
from .shares import extent

_RESULT_TAG = TAG + 1
# Each root has its own, or the next farm's notice could reach a worker still in this one.
_FIRST_NOTICE_TAG = TAG + 2


@contextmanager
def farm(code: Code, results: View, tasks: View, root: int = 0) -> Iterator[tuple[View, View]]:
    """Run a block once for each row of the root's `tasks`, to fill that row of its `results`.

    The block gets `(task, result)`, and runs on some node other than the root, if there is one.
    """
    check_root(code, root)
    count = extent(tasks)
    if extent(results) != count:
        raise InputError(f"{count} tasks need as many rows of results, not {extent(results)}")
    if code.topology.count == 1:
        with code.repeat(count) as number:
            yield tasks[number], results[number]
        return
    channel = _Channel(code, root, tasks, results)
    with code.when(code.id, "==", root):
        _manage(channel, tasks, results)
    with code.when(code.id, "!=", root), code.forever():
        channel.take_task_or_leave()
        yield channel.task, channel.result
        code.emit("post", channel.result, root, _RESULT_TAG)


class _Channel:
    """How a worker learns whether there is more work without reading a message's contents.

    A timing-only run carries none. So the root ends with a notice and then a dummy task, and
    after each task the worker sends a notice to itself: whose comes first gives the answer.
    """

    def __init__(self, code: Code, root: int, tasks: View, results: View) -> None:
        self.code, self.root = code, root
        self.task = code.tensor(tasks.fixed_shape[1:], tasks.dtype, "task")
        self.result = code.tensor(results.fixed_shape[1:], results.dtype, "result")
        self.notice, self.tag = code.scratch((0,), "int8"), _FIRST_NOTICE_TAG + root

    def dismiss(self, worker: Number) -> None:
        self.code.emit("post", self.notice, worker, self.tag)
        post(self.code, self.task, worker)

    def take_task_or_leave(self) -> None:
        code = self.code
        receive(code, self.task, self.root)
        code.emit("post", self.notice, code.id, self.tag)
        code.emit("receive", self.notice, ANY, self.tag)
        with code.when(code.sender, "==", self.root):
            code.emit("receive", self.notice, code.id, self.tag)
            code.leave()


def _manage(channel: _Channel, tasks: View, results: View) -> None:
    code, count = channel.code, extent(tasks)
    numbers = code.tensor(code.topology.count, "int64", "task_numbers")
    following = code.variable(0)

    def hand_out(worker: Number) -> None:
        with code.when(following, "<", count):
            post(code, tasks[following], worker)
            code.store(numbers[worker], following)
        with code.when(following, ">=", count):
            channel.dismiss(worker)
        following.set(following + 1)

    with code.repeat(code.topology.count, start=1) as turn:
        hand_out(modulo(turn + channel.root, code.topology.count))
    with code.repeat(count):
        code.emit("receive", channel.result, ANY, _RESULT_TAG)
        number = code.load(numbers[code.sender])
        hand_out(code.sender)
        code.copy(results[number], channel.result)
