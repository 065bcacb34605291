"""Means with confidence intervals, by the method of batch means.

Successive messages wait in the same queues, so their latencies are not independent. The means of
long stretches of time nearly are, and their spread gives the interval.
"""

from collections.abc import Sequence
from fractions import Fraction
from math import sqrt
from typing import NamedTuple

_STUDENT_T = 2.262  # For 95% confidence, and the engine's ten batches.


class Mean(NamedTuple):
    """The true mean lies within `margin` of `value`, with 95% confidence."""

    value: float
    margin: float | None

    def times(self, factor: float) -> "Mean":
        return Mean(self.value * factor, self.margin and self.margin * factor)


def batch_mean(totals: Sequence[int], counts: Sequence[int]) -> Mean:
    """The mean of all items, given each batch's total and number of items."""
    mean, batches = Fraction(sum(totals), sum(counts)), len(counts)
    squares = sum((total - mean * count) ** 2 for total, count in zip(totals, counts, strict=True))
    return Mean(float(mean), _STUDENT_T * sqrt(squares * batches / (batches - 1)) / sum(counts))
