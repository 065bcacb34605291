"""Curves as tables: looked up directly in int8, and interpolated in int16."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from neuromachine.compiler.primitives import Access, Index, Lookup, Map, Reduce
from neuromachine.isa.image import Array

from .curves import Curve
from .nest import Nest, Term
from .scales import (
    WIDE,
    Form,
    Format,
    Range,
    coarse,
    exponent_above,
    integers,
    power_above,
    wide_scale,
)

SEGMENT_BITS = (8, 7, 6, 5)  # An int16 position lies in one of 256 to 2048 segments.
OCTAVE_BITS = {"int8": 3, "int16": 5}  # A steep curve has 8 or 32 segments in each octave.
OCTAVE_SEGMENT_BITS = 12
LARGEST_ENTRY = 2**30 - 1  # So that the difference of two is an int32 too.


class _Domain(NamedTuple):
    """What a table spans, and the values that the curve keeps below and above that, if any."""

    low: float
    high: float
    below: float | None
    above: float | None

    def with_limits(self, y: Array) -> Array:
        """A table's outermost values serve for all that lies beyond them."""
        ends = zip((self.below, self.above), (y[0], y[-1]), strict=True)
        first, last = (own if limit is None else limit for limit, own in ends)
        return np.concatenate([[first], y[1:-1], [last]])


class Table:
    """The instructions of one curve, whose values are up to `reach`."""

    def __init__(self, nest: Nest, curve: Curve, number_format: Format, reach: float) -> None:
        self._nest, self._curve, self._format, self._reach = nest, curve, number_format, reach
        self._largest = power_above(reach) * number_format.headroom

    def apply(self, x: Term, values: Range) -> Term:
        x = self._nest.wide(x)
        result = self._in_octaves(x, values) if self._curve.steep else self._in_even_steps(x)
        return Term.of(result, self._reach, wide_scale(self._reach))

    def _in_even_steps(self, x: Term) -> Access:
        """The position is `x` in the narrow type, so that leaving the table is an overflow."""
        nest, dtype, lowest = self._nest, self._format.dtype, -self._format.limit - 1
        domain = self._domain(x.reach)
        step = (domain.high - domain.low) / (2 * self._format.limit)
        first = int(np.floor(domain.low / step))
        last = first + 2 * self._format.limit + 1
        if domain.below is not None or domain.above is not None:
            low = -np.inf if domain.below is None else first * step
            high = np.inf if domain.above is None else last * step
            bounds = integers([low, high], x.step, WIDE).tolist()
            x = replace(x, source=nest.emit("clamp", x.source, *bounds))
        position = nest.emit("lane.sub", nest.rounded(x, Form(dtype, step, lowest - first)), lowest)

        if dtype == "int8":
            y = domain.with_limits(self._curve(np.arange(first, last + 1) * step))
            return self._look_up(self._entries(y), position)
        bits = self._segment_bits(first, step)
        y = domain.with_limits(self._curve(np.arange(first, last + 2, 1 << bits) * step))
        return self._interpolate(self._entries(y), position, bits)

    def _segment_bits(self, first: int, step: float) -> int:
        """The longest segments whose middles are within half a narrow step of the curve."""
        for bits in SEGMENT_BITS:
            y = self._curve((first + np.arange(0, 2**16 + 1, 1 << bits - 1)) * step)
            with np.errstate(invalid="ignore"):
                errors = np.abs((y[:-2:2] + y[2::2]) / 2 - y[1::2])
            if not (errors > self._largest / self._format.limit / 2).any():
                break
        return bits

    def _domain(self, reach: float) -> _Domain:
        """Spend no entry where the curve is flat, or beyond what its result can hold."""
        if self._format.dtype == "int16":
            reach = power_above(reach * self._format.headroom)  # Few sizes, so tables are shared.
        largest = self._largest
        tolerance = largest / self._format.limit / 16
        far = [self._curve(np.arange(1, 17) * end) for end in (-reach, reach)]
        with np.errstate(invalid="ignore"):
            below, above = (float(y[-1]) if np.ptp(y) <= tolerance else None for y in far)

        low, high = -reach, reach
        for _ in range(3):
            x = np.linspace(low, high, 1025)
            y = self._curve(x)
            first = _needless(y, below, tolerance, 2 * largest)
            last = len(x) - 1 - _needless(y[::-1], above, tolerance, 2 * largest)
            if first < last:
                low, high = float(x[first]), float(x[last])
        return _Domain(low, high, below, above)

    def _in_octaves(self, x: Term, values: Range) -> Access:
        """The position is like a float: the octave of `x`, and then its leading bits."""
        nest, bits = self._nest, OCTAVE_BITS[self._format.dtype]
        least = exponent_above(coarse(values.low) / x.step) - 5 if values.low > 0 else 0
        least = min(max(least, bits), 29)
        source = nest.emit("activate.relu", x.source)
        octave = self._count_passed(source, 2 ** np.arange(least + 1, 31, dtype=np.int32))
        shift = nest.emit("lane.add", octave, least, dtype="int8")
        length = 1 << bits + OCTAVE_SEGMENT_BITS
        within = nest.emit("convert", source, length, shift, 0)
        position = nest.emit("muladd", octave, length, within)

        points = np.arange(((32 - least) << bits) + 2)
        octaves = np.maximum((points >> bits) - 1, 0)
        steps = np.ldexp(points - (octaves << bits), octaves + least - bits)
        y = self._curve(steps * x.step)
        y[0] = y[0] if np.isfinite(y[0]) else y[1]
        return self._interpolate(self._entries(y), position, OCTAVE_SEGMENT_BITS)

    def _count_passed(self, x: Access, thresholds: Array) -> Access:
        nest, name = self._nest, self._nest.result.tensor.name
        extents, each = (*nest.extents, len(thresholds)), Index(((len(nest.extents), 1),))
        tensor = nest.program.tensor(name, (*nest.result.tensor.shape, len(thresholds)), "int8")
        passed, count = Access(tensor, (*nest.result.indices, each)), nest.temporary("int8")
        levels = Access(nest.program.constant(name, thresholds), (each,))
        nest.program.primitives += [
            Map(nest.layer, extents, passed, (x, levels), "compare.ge"),
            Reduce(nest.layer, extents, count, (passed,), "sum"),
        ]
        return count

    def _entries(self, y: Array) -> Array:
        entries = integers(y, wide_scale(self._reach), WIDE)
        return np.clip(entries, -LARGEST_ENTRY, LARGEST_ENTRY)

    def _interpolate(self, entries: Array, position: Access, bits: int) -> Access:
        segment = self._nest.emit("lane.div", position, 1 << bits, dtype="int16")
        fraction = self._nest.emit("lane.mod", position, 1 << bits, dtype="int16")
        start, rise = self._look_up(entries[:-1], segment), self._look_up(np.diff(entries), segment)
        return self._nest.emit("convert", fraction, rise, bits, start)

    def _look_up(self, entries: Array, position: Access) -> Access:
        nest, result = self._nest, self._nest.temporary(WIDE)
        table = Access(nest.program.constant(nest.result.tensor.name, entries), (Index(()),))
        nest.program.primitives.append(
            Lookup(nest.layer, nest.extents, result, (table, position), 0)
        )
        return result


def _needless(y: Array, flat: float | None, tolerance: float, largest: float) -> int:
    """How many of the first points a table can do without."""
    useful = np.abs(y) <= largest if flat is None else ~(np.abs(y - flat) <= tolerance)
    return max(int(np.argmax(useful)) - 1, 0)
