"""docs/fixed-point.md in plain NumPy, sharing no code with the compiler."""

import math
from fractions import Fraction
from typing import NamedTuple

import numpy as np


class Value(NamedTuple):
    """`q * s + o`, and the float32 values that calibration saw in its place."""

    q: np.ndarray
    s: np.ndarray
    o: np.ndarray
    seen: np.ndarray


def up(v):
    return 2.0 ** math.ceil(math.log2(v))


def reach(seen):
    r = float(np.abs(seen).max() or 1) * 33 / 32
    unit = 2.0 ** (math.floor(math.log2(r)) - 4)
    return math.ceil(r / unit) * unit


def wide_scale(r):
    return up(r) / 2**27


def shifted(q, multiplier, shift):
    exact = np.frompyfunc(lambda a, b: round(int(a) * int(b) / Fraction(2) ** shift), 2, 1)
    return exact(q, multiplier).astype(np.int64)


def rescaled(q, s, o, scale):
    shift = 30 - round(math.log2(up(np.abs(s / scale).max())))
    return shifted(q, np.rint(s / scale * 2.0**shift), shift) + np.rint(o / scale).astype(np.int64)


def plain(q, scale, seen):
    return Value(q, np.float64(scale), np.float64(0), seen)


def room(x):
    return max(reach(x.seen), np.abs(x.o).max())


def widen(x):
    scale = wide_scale(room(x))
    return plain(rescaled(x.q, x.s, x.o, scale), scale, x.seen)


def plus(x, constant):
    return Value(x.q, x.s, x.o + constant.astype(np.float64), x.seen + constant)


def times(x, constant):
    return Value(x.q, x.s * constant, x.o * constant, x.seen * constant)


def relu(x):
    x = widen(x) if np.any(x.o) or np.any(x.s < 0) else x
    return Value(np.maximum(x.q, 0), x.s, x.o, np.maximum(x.seen, 0))


def add(a, b):
    seen = a.seen + b.seen
    scale = wide_scale(max(room(a), room(b), reach(seen)))
    first = rescaled(a.q, a.s, a.o + b.o, scale)
    return plain(first + rescaled(b.q, b.s, np.float64(0), scale), scale, seen)


def multiply(a, b):
    """Of settled values."""
    seen = a.seen * b.seen
    shift = max(round(math.log2(up(wide_scale(reach(seen)) / (a.s * b.s)))), 0)
    return plain(shifted(a.q, b.q, shift), a.s * b.s * 2**shift, seen)


def divide(a, b):
    """Of settled values."""
    seen = a.seen / b.seen
    scale = wide_scale(reach(seen))
    dividend, divisor = rescaled(a.q, a.s, a.o, b.s * scale), np.where(b.q, b.q, 1)
    return plain(abs(dividend) // abs(divisor) * np.sign(dividend) * np.sign(divisor), scale, seen)


def reduced(function, x):
    return plain(function(x.q, -1, keepdims=True), x.s, function(x.seen, -1, keepdims=True))


def interpolated(entries, position, bits):
    i, fraction = np.divmod(position, 1 << bits)
    return entries[i] + shifted(entries[i + 1] - entries[i], fraction, bits)


def entries_of(y, seen):
    return np.rint(y / wide_scale(reach(seen))).clip(1 - 2**30, 2**30 - 1).astype(np.int64)


class Format:
    def __init__(self, dtype):
        self.is_int8, self.limit = dtype == "int8", int(np.iinfo(dtype).max)
        self.headroom = 1 if self.is_int8 else 2

    def scale(self, seen):
        return reach(seen) * self.headroom / self.limit

    def saturated(self, q):
        return np.clip(q, -self.limit - 1, self.limit).astype(np.int64)

    def feed(self, x, seen):
        scale = self.scale(seen)
        return plain(self.saturated(np.rint(x.astype(np.float64) / scale)), scale, seen)

    def narrow(self, x):
        x, scale = widen(x) if np.any(x.o) else x, self.scale(x.seen)
        return plain(self.saturated(rescaled(x.q, x.s, x.o, scale)), scale, x.seen)

    def narrow_with_zero_point(self, x):
        r, steps = reach(x.seen), 2 * self.limit + 1
        k = math.ceil(17 * max(-float(x.seen.min()), 0) / r)
        assert k <= 4
        scale = r * self.headroom * (16 + k) / 16 / steps
        zero = -self.limit - 1 + math.ceil(steps * k / (16 + k))
        q = self.saturated(rescaled(x.q, x.s, x.o, scale) + zero)
        return Value(q, np.float64(scale), np.float64(-zero * scale), x.seen)

    def show(self, x):
        x = self.narrow(x)
        return (x.q * x.s).astype(np.float32)

    def weights(self, w, summed):
        s = np.abs(w).max(summed, keepdims=True) / np.float32(self.limit)
        return np.rint(w / s).astype(np.int64), s.astype(np.float64).ravel()

    def dense(self, x, w):
        q, s = self.weights(w, 0)
        return Value(x.q @ q, x.s * s, x.o * s * q.sum(0), x.seen @ w)

    def convolve(self, x, w):
        """With 3 by 3 kernels, and a margin of zeros."""

        def sums(image, kernels, zero=0):
            padded = np.pad(image, [(0, 0), (0, 0), (1, 1), (1, 1)], constant_values=zero)
            windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (2, 3))
            return np.einsum("bcyxij,ncij->bnyx", windows, kernels)

        q, s = self.weights(w, (1, 2, 3))
        s, o = (each[:, None, None] for each in (x.s * s, x.o * s * q.sum((1, 2, 3))))
        return Value(sums(x.q, q, round(-x.o / x.s)), s, o, sums(x.seen, w))

    def table(self, f, x):
        x, seen = widen(x), f(x.seen)
        low, high, limits = self._domain(f, reach(x.seen), reach(seen))
        h = (high - low) / (2 * self.limit)
        first, q = math.floor(low / h), x.q
        n = 1 if self.is_int8 else self._segment_length(lambda p: f((first + p) * h), reach(seen))
        y = f((first + n * np.arange(256 if self.is_int8 else 65536 // n + 1)) * h)
        if limits[0] is not None:
            q, y[0] = np.maximum(q, round(first * h / x.s)), limits[0]
        if limits[1] is not None:
            q, y[-1] = np.minimum(q, round((first + 2 * self.limit + 1) * h / x.s)), limits[1]
        middle = self.limit + 1
        p = self.saturated(rescaled(q, x.s, x.o, h) - middle - first) + middle
        t = entries_of(y, seen)
        q = t[p] if self.is_int8 else interpolated(t, p, round(math.log2(n)))
        return plain(q, wide_scale(reach(seen)), seen)

    def _segment_length(self, at, y_reach):
        for n in (256, 128, 64):
            p = np.arange(0, 65536, n)
            if abs((at(p) + at(p + n)) / 2 - at(p + n / 2)).max() <= 2 * up(y_reach) / 65534:
                return n
        return 32

    def _domain(self, f, x_reach, y_reach):
        high = x_reach if self.is_int8 else up(2 * x_reach)
        low, largest = -high, up(y_reach) * self.headroom
        tolerance = largest / 16 / self.limit
        with np.errstate(over="ignore", invalid="ignore"):
            beyond = [f(end * np.arange(1, 17)) for end in (low, high)]
            limits = [y[-1] if np.ptp(y) <= tolerance else None for y in beyond]
        for _ in range(3):
            x = np.linspace(low, high, 1025)
            from_low, from_high = (
                np.flatnonzero(abs(f(x)) <= 2 * largest if c is None else abs(f(x) - c) > tolerance)
                for c in limits
            )
            low, high = x[max(from_low[0] - 1, 0)], x[min(from_high[-1] + 1, 1024)]
        return low, high, limits

    def square_root(self, x):
        """Of values that were all positive."""
        x, seen, m = widen(x), np.sqrt(x.seen), 8 if self.is_int8 else 32
        b = int(np.clip(math.log2(up(reach(x.seen.min()) / x.s)) - 5, math.log2(m), 29))
        q = np.maximum(x.q, 0)
        e = sum(q >= 2**k for k in range(b + 1, 31))
        p = shifted(q, 4096 * m * 2 ** (31 - e), b + 31) + 4096 * m * e
        octaves = [2.0**k * (1 + np.arange(m) / m) for k in range(b, 33)]
        points = np.concatenate([2.0**b * np.arange(m) / m, *octaves])
        t = entries_of(np.sqrt(points * x.s), seen)
        return plain(interpolated(t, p, 12), wide_scale(reach(seen)), seen)

    def softmax(self, x):
        x = widen(x)
        raised = self.table(np.exp, add(x, times(reduced(np.max, x), -1)))
        return divide(raised, widen(reduced(np.sum, raised)))
