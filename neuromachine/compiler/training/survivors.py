"""Replicas on a fabric with dead nodes, whose broken lines the collectives cannot use."""

import numpy as np

from neuromachine.builder import Code
from neuromachine.builder.arithmetic import Number, modulo
from neuromachine.builder.collectives.lines import combine, post, receive
from neuromachine.builder.shares import Split
from neuromachine.isa.operands import View

from ..layout import Ints


class Survivors:
    """The nodes of a code as a ring, in the order in which it lists them."""

    def __init__(self, code: Code, nodes: Ints) -> None:
        self.code, self.count = code, len(nodes)
        rows = np.stack([np.arange(self.count), np.roll(nodes, -1), np.roll(nodes, 1)], axis=1)
        table = code.shares(list(rows), "(ring)")
        self.place, self._next, self._previous = (code.load(table[column]) for column in range(3))

    def all_reduce(self, x: View) -> None:
        """Sum a vector. Each part goes round the ring twice: to be summed, and to be spread."""
        code, split = self.code, Split(x.size, self.count)

        def part(steps_back: Number) -> View:
            return split.part(x, modulo(self.place - steps_back, self.count))

        with code.repeat(self.count - 1) as step:
            post(code, part(step), self._next)
            combine(code, "add", part(step + 1), self._previous, split.longest)
        with code.repeat(self.count - 1) as step:
            post(code, part(step - 1), self._next)
            receive(code, part(step), self._previous)
