"""Confidence intervals for a mean accuracy.

Most sets of faults cost nothing and a few cost much. A small sample often misses those few, and
Student's interval is then far too narrow. Gaffke's bounds use that an accuracy lies from 0 to 1:
the sample gains a value at either end, and its values are given random weights.
"""

from collections.abc import Sequence

import numpy as np

CONFIDENCE = 0.95
_DRAWS = 10_000
_AT_A_TIME = 2**20


def interval(shares: Sequence[float]) -> tuple[float, float]:
    """Where the mean of a distribution on [0, 1] lies, given independent values from it."""
    values, repeats = np.unique(shares, return_counts=True)
    generator, parts = np.random.default_rng(0), 1 + _DRAWS * len(values) // _AT_A_TIME
    lows, spares = [], []
    for _ in range(parts):
        weights = generator.dirichlet([*repeats, 1], _DRAWS // parts)
        lows.append((weights[:, :-1] * values).sum(axis=1))
        spares.append(weights[:, -1])
    low, tail = np.concatenate(lows), (1 - CONFIDENCE) / 2
    high = low + np.concatenate(spares)
    return round(float(np.quantile(low, tail)), 4), round(float(np.quantile(high, 1 - tail)), 4)
