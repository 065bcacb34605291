"""Formats, ranges, and the scales that follow from them. A real is an integer times its scale."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from neuromachine.isa.image import Array

REAL = "float32"
WIDE = "int32"
WIDE_BITS = 27  # The other four are room for values that calibration did not see.
MULTIPLIER_BITS = 30


class Range(NamedTuple):
    """The finite values that a tensor took, and whether all were whole numbers."""

    low: float = math.inf
    high: float = -math.inf
    whole: bool = True

    def __or__(self, other: "Range") -> "Range":
        low, high = min(self.low, other.low), max(self.high, other.high)
        return Range(low, high, self.whole and other.whole)

    @property
    def magnitude(self) -> float:
        return max(-self.low, self.high, 0.0)

    @property
    def reach(self) -> float:
        """The magnitude to provide for. Zeros say nothing, so they are taken to reach 1."""
        return coarse(self.magnitude or 1.0)


class Form(NamedTuple):
    """How reals are stored: each is `(integer - zero) * scale`."""

    dtype: str
    scale: float
    zero: int = 0


class Format(NamedTuple):
    """A narrow type, and by how many times its values may exceed their reach."""

    dtype: str
    headroom: int

    @property
    def limit(self) -> int:
        return int(np.iinfo(self.dtype).max)

    def form(self, values: Range) -> Form:
        scale = values.reach * self.headroom / self.limit
        if values.whole and values.magnitude <= self.limit:
            scale = min(power_above(scale), 1.0)  # Keeps whole numbers exact.
        return Form(self.dtype, scale)

    def shifted_form(self, values: Range, step: float) -> Form:
        """With a zero point, for values that are mostly positive. They come in this step, or 0."""
        steps, lowest = 2 * self.limit + 1, -self.limit - 1
        if values.low >= 0 and step * (steps + 0.5) > values.magnitude > 0:
            return Form(self.dtype, step, lowest)  # They fit as they are, like a QDQ model's.
        below = math.ceil(max(-values.low, 0) / values.reach * 17)  # In sixteenths, with a margin.
        if below > 4 or values.whole:
            return self.form(values)
        scale = values.reach * self.headroom * (16 + below) / 16 / steps
        return Form(self.dtype, scale, lowest + math.ceil(steps * below / (16 + below)))


FORMATS = {"int8": Format("int8", 1), "int16": Format("int16", 2)}


def range_of(values: ArrayLike) -> Range:
    array = np.asarray(values)
    if not array.size:
        return Range()
    low, high = float(array.min()), float(array.max())
    if not math.isfinite(high - low):
        return range_of(array[np.isfinite(array)])
    whole = low.is_integer() and high.is_integer() and bool((np.rint(array) == array).all())
    return Range(low, high, whole)


def coarse(magnitude: float) -> float:
    """Add a margin and round up to five bits, which hides the last bits of float arithmetic.

    The margin also keeps round numbers, such as a softmax's 1, off the edges between results.
    """
    fraction, exponent = math.frexp(magnitude * 33 / 32)
    return math.ldexp(math.ceil(fraction * 32), exponent - 5)


def exponent_above(magnitude: float) -> int:
    """The least `n` for which `2 ** n` is at least this magnitude."""
    fraction, exponent = math.frexp(magnitude)
    return exponent - (fraction == 0.5)


def power_above(magnitude: float) -> float:
    return math.ldexp(1, exponent_above(magnitude))


def wide_scale(reach: float) -> float:
    return math.ldexp(power_above(reach), -WIDE_BITS)


def integers(values: ArrayLike, scale: Array | float, dtype: str) -> Array:
    """Reals in steps of `scale`: rounded to the nearest even number, and saturated."""
    with np.errstate(all="ignore"):
        steps = np.nan_to_num(np.rint(np.divide(values, scale, dtype=np.float64)))
    limits = np.iinfo(dtype)
    highest = min(limits.max, 2**63 - 1024)  # The last int64 that a float64 holds.
    return np.asarray(np.clip(steps, limits.min, highest), dtype)


def multiplier_and_shift(ratio: Array) -> tuple[Array, int]:
    """Integers for which `multiplier / 2 ** shift` is nearest to each ratio."""
    shift = MULTIPLIER_BITS - exponent_above(float(np.abs(ratio).max()))
    return integers(np.ldexp(ratio, shift), 1.0, "int32"), shift


def accumulator(terms: int, *factors: str) -> str:
    """The type that holds any sum of so many products of factors of these types."""
    bound = terms * math.prod(-int(np.iinfo(dtype).min) for dtype in factors)
    return "int32" if bound < 2**31 else "int64"
