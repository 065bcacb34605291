"""Limits on the weights, kept by Lagrange multipliers that climb as the weights descend."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

import neuromachine as nm


class Limits:
    """The weights sum to `total`, and each that is `adjustable` stays within `bounds`.

    The first of `multipliers` is the sum's. Then come those of the lower and the upper bounds.
    """

    def __init__(
        self,
        code: nm.Code,
        adjustable: NDArray[np.bool_],
        total: float | None,
        bounds: tuple[float, float] | None,
        rate: float,
    ) -> None:
        _check(adjustable, total, bounds)
        self.code, self.total, self.rate, self.size = code, total, rate, len(adjustable)
        self.bounds = bounds and code.constant(
            np.where(adjustable, np.reshape(bounds, (2, 1)), [[-np.inf], [np.inf]])
        )
        self.multipliers = code.tensor(1 + 2 * self.size * (bounds is not None))

    def outputs(self) -> Iterator[tuple[str, nm.View]]:
        if self.total is not None:
            yield "total_multiplier", self.multipliers[0]
        if self.bounds:
            yield "bound_multipliers", self._of_bounds

    def push(self, direction: nm.View) -> None:
        if self.total is not None:
            self.code.lane("sub", direction, direction, self.multipliers[0])
        if self.bounds:
            self.code.lane("add", direction, direction, self._of_bounds[0])
            self.code.lane("sub", direction, direction, self._of_bounds[1])

    def follow(self, weights: nm.View) -> None:
        code = self.code
        if self.total is not None:
            excess = code.tensor(())
            code.reduce("sum", excess, weights)
            code.lane("sub", excess, excess, self.total)
            code.muladd(self.multipliers[0], excess, self.rate, self.multipliers[0])
        if self.bounds:
            excess = code.tensor((2, self.size))
            code.lane("sub", excess[0], self.bounds[0], weights)
            code.lane("sub", excess[1], weights, self.bounds[1])
            code.muladd(excess, excess, self.rate, self._of_bounds)
            code.activate("relu", self._of_bounds, excess)

    def enforce(self, weights: nm.View) -> None:
        """Multipliers keep the bounds only in the limit, so the last weights are clamped."""
        if self.bounds:
            self.code.clamp(weights, weights, self.bounds[0], self.bounds[1])

    @property
    def _of_bounds(self) -> nm.View:
        return self.multipliers[1:].reshape(2, self.size)


def _check(
    adjustable: NDArray[np.bool_], total: float | None, bounds: tuple[float, float] | None
) -> None:
    if bounds and not bounds[0] <= bounds[1]:
        raise nm.InputError(f"bounds is LOW,HIGH, so it cannot be {bounds[0]:g},{bounds[1]:g}")
    if total is not None and not np.isfinite(total):
        raise nm.InputError(f"total must be finite, not {total}")
    if bounds and total is not None and adjustable.all():
        least, most = (len(adjustable) * bound for bound in bounds)
        if not least <= total <= most:
            raise nm.InputError(f"within these bounds, total must be from {least:g} to {most:g}")
