"""Scaling a matrix, so that the units of its rows and columns do not matter."""

from math import log

import neuromachine as nm

SCALING_ROUNDS = 16
DAMPING = 0.9  # Without it the factors drift for ever where rows and columns cannot all be even.


def magnitudes(a: nm.Matrix) -> nm.Matrix:
    sizes = a.like()
    a.code.activate("abs", sizes.part, a.part)
    return sizes


def equilibrate(a: nm.Matrix, *, rows: bool = True) -> tuple[nm.View, nm.View]:
    """Scale the columns, and perhaps the rows, so that their magnitudes add up to about 1.

    Returns the factors of the rows and of the columns. They are powers of two, so nothing rounds.
    """
    code, sizes = a.code, magnitudes(a)
    r, s = map(code.tensor, a.shape)
    code.copy(r, 1)
    if rows:
        with code.repeat(SCALING_ROUNDS):
            _invert_sums(s, sizes.T, r, DAMPING)
            _invert_sums(r, sizes, s, DAMPING)
        _invert_sums(r, sizes, s)
    _invert_sums(s, sizes.T, r)
    for factors in (r, s):
        code.activate("log", factors, factors)
        code.lane("div", factors, factors, log(2))
        code.activate("round", factors, factors)
        code.lane("pow", factors, 2, factors)
    code.lane("mul", a.part, a.part, a.rows.of(r)[:, None])
    code.lane("mul", a.part, a.part, s)
    return r, s


def _invert_sums(y: nm.View, sizes: nm.Matrix, x: nm.View, power: float = 1) -> None:
    """`y = 1 / (sizes @ x) ** power`, or 1 for a row of zeros."""
    sizes.times(y, x)
    sizes.code.select(y, y, y, 1)
    sizes.code.lane("pow", y, y, -power)
