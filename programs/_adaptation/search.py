"""The update loop, and the three ways to find its direction."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

import neuromachine as nm

from .limits import Limits

MOST_SECOND_ORDER_WEIGHTS = 1024
DAMPING_RANGE = (1e-9, 1e9)


class Objective(Protocol):
    """What a search minimises in one step. Every node gets the same answers."""

    def descent(self, direction: nm.View) -> None:
        """Minus the gradient, at the weights with which the step began."""

    def curvature(self, hessian: nm.View) -> None:
        """The second derivatives there, or an estimate of them that is not negative."""

    def value(self) -> nm.View:
        """The value at the weights as they are now. The other two must come before it."""


@dataclass(frozen=True)
class Search:
    """`weights += gains * direction / (1 + decay * step)`. A gain of 0 fixes a weight."""

    code: nm.Code
    weights: nm.View
    gains: NDArray[np.float64]
    limits: Limits
    method: str
    damping: float = 0.0
    probe: float = 0.0
    decay: float = 0.0

    @contextmanager
    def loop(
        self, steps: int, objective_at: Callable[[nm.Variable], Objective]
    ) -> Iterator[nm.Variable]:
        """The block runs after each update."""
        code, weights = self.code, self.weights
        direction, damping = code.tensor(weights.size), code.tensor(())
        code.copy(self.limits.multipliers, 0)
        code.copy(damping, self.damping)
        with code.repeat(steps) as step:
            objective = objective_at(step)
            if self.method == "second-order":
                self._newton(objective, direction, damping, step)
            else:
                if self.method == "probing":
                    self._probe(objective, direction)
                else:
                    objective.descent(direction)
                self.limits.push(direction)
                self._move(direction, step)
                self.limits.follow(weights)
            yield step
        self.limits.enforce(weights)

    def _move(self, direction: nm.View, step: nm.Variable) -> None:
        if self.decay:
            divisor = self.code.tensor(())
            self.code.muladd(divisor, step, self.decay, 1)
            self.code.lane("div", direction, direction, divisor)
        self.code.muladd(self.weights, direction, self.code.constant(self.gains), self.weights)

    def _probe(self, objective: Objective, direction: nm.View) -> None:
        """Central differences, one weight at a time."""
        code, kept = self.code, self.code.tensor(())
        adjustable = code.constant(np.flatnonzero(self.gains))
        code.copy(direction, 0)
        with code.repeat(adjustable.size) as turn:
            i = code.load(adjustable[turn])
            code.copy(kept, self.weights[i])
            for side in (-1, 1):
                code.lane("add", self.weights[i], kept, side * self.probe)
                code.muladd(direction[i], objective.value(), -side / 2 / self.probe, direction[i])
            code.copy(self.weights[i], kept)

    def _newton(
        self, objective: Objective, direction: nm.View, damping: nm.View, step: nm.Variable
    ) -> None:
        """Levenberg's rule: a step that climbs is undone, and the next is damped more."""
        code, size = self.code, self.weights.size
        if size > MOST_SECOND_ORDER_WEIGHTS:
            raise nm.InputError(
                f"search=second-order takes up to {MOST_SECOND_ORDER_WEIGHTS} weights, "
                f"not {size:,}; use search=gradient"
            )
        hessian, kept, fell = code.tensor((size, size)), code.tensor(size), code.tensor(())
        objective.descent(direction)
        objective.curvature(hessian)
        is_free, diagonal = code.constant(self.gains != 0), hessian.strided([size], [size + 1])
        code.select(hessian, is_free, hessian, 0.0)
        code.lane("add", diagonal, diagonal, damping)
        _solve(code, hessian, direction)

        before = objective.value()
        code.copy(kept, self.weights)
        self._move(direction, step)
        code.compare(fell, objective.value(), "<=", before)
        code.select(self.weights, fell, self.weights, kept)
        code.select(fell, fell, 0.2, 10.0)
        code.lane("mul", damping, damping, fell)
        code.clamp(damping, damping, *DAMPING_RANGE)


def _solve(code: nm.Code, a: nm.View, b: nm.View) -> None:
    """`b = a⁻¹ b` by Gauss-Jordan elimination. A positive definite `a` needs no pivoting."""
    factors = code.tensor(b.size)
    with code.repeat(b.size) as k:
        code.lane("div", factors, a[:, k], a[k, k])
        code.activate("neg", factors, factors)
        code.copy(factors[k], 0)
        code.muladd(b, factors, b[k], b)
        code.muladd(a, factors[:, None], a[k], a)
    code.lane("div", b, b, a.strided([b.size], [b.size + 1]))
