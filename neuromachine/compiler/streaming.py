"""The loops that stream any number of samples through a fixed amount of code.

Samples go in numbered steps, which are dealt to the replicas in turn. Step 0 has one sample, so
that a run shows the latency of one; the others have `batch`, and the last has what is left.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from neuromachine.builder import Code, Variable
from neuromachine.isa.operands import Scalar


@dataclass(frozen=True)
class Step:
    """The axes that a step puts before those of every view, and its first sample's number.

    Where an arena holds several steps, `part` has this one's number and the bytes of each.
    """

    axes: tuple[Scalar, ...] = ()
    first: Variable | None = None
    part: tuple[Variable, int] | None = None

    @cached_property
    def key(self) -> str:
        """Equal for the steps of any slots that write their views alike."""
        return repr(self)

    def indices(self, sample_strides: Any, element_bytes: int) -> tuple[tuple[Variable, Any], ...]:
        """What leads from the start of a buffer to this step's samples."""
        indices = []
        if self.first is not None and sample_strides.any():
            indices.append((self.first, sample_strides))
        if self.part is not None and sample_strides.any():
            indices.append((self.part[0], self.part[1] // element_bytes))
        return tuple(indices)


@contextmanager
def replica_steps(
    code: Code, replica: Scalar, replicas: int, batch: int
) -> Iterator[tuple[Step, str]]:
    """Run a block for each of one replica's steps. It gets the register of their number too."""
    number, count = code.variable(replica), _step_count(code, batch)
    with code.forever():
        code.leave_if(number, ">=", count)
        yield Step(_step(code, number, batch).axes), str(number)
        code.emit("add", number, number, replicas)


def host_steps(
    host: Code,
    replicas: int,
    batch: int,
    window: int,
    *,
    feed: Callable[[Step, Variable], None],
    collect: Callable[[Step, Variable], None],
) -> None:
    """Feed and collect every step in order, with at most `window` under way in each replica.

    Both functions write their code once, and are given the step and its replica.
    """
    count, lead = _step_count(host, batch), window * replicas
    with host.repeat(count + lead) as number:
        with host.when(number, ">=", lead):
            collect(_step(host, number - lead, batch), number % replicas)
        with host.when(number, "<", count):
            feed(_step(host, number, batch), number % replicas)


def _step_count(code: Code, batch: int) -> Variable:
    return code.samples if batch == 1 else (code.samples + (2 * batch - 2)) // batch


def _step(code: Code, number: Variable, batch: int) -> Step:
    if batch == 1:
        return Step((), number)
    stop = number * batch + 1
    first = code.calculate("max", stop - batch, 0)
    return Step((code.calculate("min", stop, code.samples) - first,), first)
