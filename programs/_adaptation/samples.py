"""The samples: dealt out among the nodes like cards, so that every block divides evenly."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import TypeAlias

import neuromachine as nm
from neuromachine import collectives

from .design import Design

Number: TypeAlias = int | nm.Variable


@dataclass(frozen=True)
class Rows:
    """This node's part of a block of `size` samples, which begins with the sample `first`.

    Of every `hands` samples, it holds the one at `seat`. With one hand, nothing is exchanged.
    """

    code: nm.Code
    x: nm.View
    y: nm.View | None
    hands: int
    size: Number
    first: Number
    count: Number
    longest: int

    @property
    def seat(self) -> Number:
        return self.code.id if self.hands > 1 else 0

    def tensor(self, *row_shape: int, dtype: str = "float32") -> nm.View:
        return self.code.tensor((self.longest, *row_shape), dtype).window(0, self.count)

    def held_before(self, sample: Number) -> Number:
        """How many of this node's samples come before this one."""
        return sample if self.hands == 1 else (sample + (self.hands - 1) - self.seat) // self.hands

    def combine(self, x: nm.View, function: str = "sum") -> None:
        if self.hands > 1:
            collectives.all_reduce(self.code, x, function)

    def agree(self, x: nm.View) -> None:
        """Give every node the first one's `x`."""
        if self.hands > 1:
            collectives.broadcast(self.code, x)

    def mean(self, terms: nm.View) -> nm.View:
        """The mean, over the whole block, of a tensor with a row for each sample."""
        mean = self.code.tensor(terms[0].fixed_shape)
        self.code.reduce("sum", mean, terms, axis=0)
        self.combine(mean)
        self.code.lane("div", mean, mean, self.size)
        return mean


class Samples:
    """All the samples. Unless `shared`, every node has them all, and can work alone."""

    def __init__(self, code: nm.Code, x: nm.View, y: nm.View | None, *, shared: bool) -> None:
        self.code, self.size = code, x.fixed_shape[0]
        self.hands = code.topology.count if shared else 1
        self.longest = -(-self.size // self.hands)
        self.count = self._held_by(code.id)
        own_x, own_y = self._feed(x), y and self._feed(y)
        self.whole = Rows(code, own_x, own_y, self.hands, self.size, 0, self.count, self.longest)

    def collect(self, builder: nm.Builder, name: str, rows: nm.View) -> None:
        """Make an output of a tensor with a row for each of `whole`. One column is a vector."""
        columns = rows[0].size
        shape = (self.size, columns) if columns > 1 else (self.size,)
        with self._owners(builder.output(name, shape, rows.dtype)) as (host, node, hand):
            self.code.post(rows, nm.HOST)
            host.receive(hand, node)

    def _feed(self, x: nm.View) -> nm.View:
        if self.hands == 1:
            return collectives.feed(self.code, x)
        rows = self.code.tensor((self.longest, *x.fixed_shape[1:]), x.dtype).window(0, self.count)
        with self._owners(x) as (host, node, hand):
            host.post(hand, node)
            self.code.receive(rows, nm.HOST)
        return rows

    @contextmanager
    def _owners(self, x: nm.View) -> Iterator[tuple[nm.Code, nm.Variable, nm.View]]:
        """Run a block on the nodes with samples, and on the host for each one's rows of `x`."""
        host, owners = self.code.host, min(self.hands, self.size)
        assert host
        with self.code.when(self.code.id, "<", owners), host.repeat(owners) as node:
            rows = x.window(node, self._held_by(node))
            yield host, node, rows.strided(rows.shape, (self.hands * x.strides[0], *x.strides[1:]))

    def _held_by(self, node: nm.Variable) -> Number:
        return self.size if self.hands == 1 else (self.size + self.hands - 1 - node) // self.hands


def block(whole: Rows, design: Design, step: nm.Variable) -> Rows:
    """The samples of one step."""
    assert isinstance(whole.size, int)
    if design.batch >= whole.size:
        return whole
    longest = -(-design.batch // whole.hands)
    if design.order == "random":
        # A block that wraps round the end can give a node one more.
        return _drawn(replace(whole, size=design.batch, longest=longest + 1), whole, step)
    first = step % -(-whole.size // design.batch) * design.batch
    size = whole.code.calculate("min", whole.size - first, design.batch)
    start = whole.held_before(first)
    count = whole.held_before(first + size) - start
    x, y = whole.x.window(start, count), whole.y and whole.y.window(start, count)
    return Rows(whole.code, x, y, whole.hands, size, first, count, longest)


def _drawn(rows: Rows, whole: Rows, step: nm.Variable) -> Rows:
    """Each node draws as many of its samples as the given order would take: none is favoured."""

    def taken(steps: nm.Variable) -> Number:
        samples = steps * rows.size
        return samples // whole.size * whole.count + whole.held_before(samples % whole.size)

    code = rows.code
    rows = replace(rows, count=rows.size if rows.hands == 1 else taken(step + 1) - taken(step))
    chance, index = rows.tensor(), rows.tensor(dtype="int32")
    code.random(chance)
    code.lane("mul", chance, chance, whole.count)
    code.activate("floor", index, chance)

    def picked(table: nm.View) -> nm.View:
        chosen = rows.tensor(table[0].size, dtype=table.dtype)
        code.gather(chosen, table, index)
        return chosen

    return replace(rows, x=picked(whole.x), y=whole.y and picked(whole.y))
