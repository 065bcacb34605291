"""The cases on which a threshold network is tried, and the ways in which nodes share them."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import neuromachine as nm
from neuromachine.programs._network import Arrays, Plan, Whole


@dataclass(frozen=True)
class Cases:
    """The cases that a node has: `length` of them, and never more than `longest`."""

    code: nm.Code
    plan: Plan
    longest: int
    length: Whole

    def tensor(self, *shape: int, dtype: str = "float32") -> nm.View:
        """A new tensor of this shape and then one more axis, for the cases."""
        return self.code.tensor((*shape, self.longest), dtype).window(0, self.length, len(shape))

    def paths(self, x: nm.View, *copies: int) -> nm.View:
        """New paths, which so far have only their inputs: the columns of `x`."""
        paths = self.tensor(*copies, self.plan.bits)
        self.code.copy(paths[..., : self.plan.inputs, :], x)
        return paths

    def bits_of(self, numbers: nm.View) -> nm.View:
        """These cases of a complete table. The first input is a number's lowest bit."""
        code, x = self.code, self.tensor(self.plan.inputs, dtype="int32")
        powers = code.constant([2**k for k in range(self.plan.inputs)])
        code.lane("div", x, numbers, powers[:, None])
        code.lane("mod", x, x, 2)
        return x

    def numbers(self, first: Whole) -> nm.View:
        self.code.enumerate(numbers := self.tensor(dtype="int32"), first)
        return numbers

    def differ(self, a: nm.View, b: nm.View) -> nm.View:
        """1 for the cases in which any bit differs, and else 0."""
        *copies, bits = a[..., 0].fixed_shape
        unequal = self.tensor(*copies, bits)
        self.code.compare(unequal, a, "!=", b)
        if bits == 1:
            return unequal[..., 0, :]
        anywhere = self.tensor(*copies)
        self.code.reduce("max", anywhere, unequal, axis=len(copies))
        return anywhere


class Teams:
    """Runs of consecutive nodes that share the cases. The `last` of a team has its results.

    A team is smaller than wanted only if the machine is. Nodes that are left over join none.
    """

    def __init__(self, code: nm.Code, plan: Plan, wanted: int) -> None:
        self.code, self.size = code, min(wanted, code.topology.count)
        self.split = nm.Split(plan.cases, min(code.topology.count // self.size, plan.cases))
        self.team = code.id // self.size
        self.first = self.team * self.size
        self.last = self.first + (self.size - 1)
        self.start, length = self.split.span(self.team)
        self.cases = Cases(code, plan, self.split.longest, length)

    def of(self, x: nm.View) -> nm.View:
        """This team's columns of a tensor that has all the cases."""
        return x.window(self.start, self.cases.length, x.rank - 1)

    @contextmanager
    def working(self) -> Iterator[None]:
        with self.code.when(self.team, "<", self.split.nodes):
            yield

    def collect(self, builder: nm.Builder, name: str, x: nm.View) -> None:
        """Make an output of each team's `x`, which has a row for each of its cases."""
        y = builder.output(name, (self.split.rows, *x[0].fixed_shape), x.dtype)
        with self.working(), self.code.when(self.code.id, "==", self.last):
            self.code.post(x, nm.HOST)
        with builder.host.repeat(self.split.nodes) as team:
            builder.host.receive(self.split.part(y, team), (team + 1) * self.size - 1)


def case_name(arrays: Arrays, number: int) -> str:
    """A case's inputs, as in `110`."""
    if "x" in arrays:
        return "".join(map(str, arrays["x"][number]))
    return f"{number:0{Plan(arrays).inputs}b}"[::-1]
