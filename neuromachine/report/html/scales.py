"""An axis of a chart: where a value lies on it, and where its ticks are."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import ceil, floor, isfinite, log10
from typing import Any, TypeAlias

from neuromachine.report.text import number

Value: TypeAlias = float | str | None

_STEPS = 5
_MOST_TICKS = 8


@dataclass(frozen=True)
class Axis:
    """Values are numbers, or else names, which are spaced evenly in the order first met.

    A linear axis includes zero, unless it has `limits`. `show` spells a number, as
    `text.duration` does. Without `ticks`, round numbers are chosen.
    """

    label: str
    log: bool = False
    show: Callable[[Any], str] = number
    limits: tuple[float, float] | None = None
    ticks: Sequence[float] = ()

    def holds(self, value: Value) -> bool:
        if value is None or isinstance(value, str):
            return value is not None
        return isfinite(value) and (value > 0 or not self.log)

    def spell(self, value: Value) -> str:
        return value if isinstance(value, str) else self.show(value)


class Scale:
    """An axis fitted to values, and laid from the coordinate `start` to `end`."""

    def __init__(self, axis: Axis, values: Sequence[Any], start: float, end: float) -> None:
        self._start, self._end, self._log = start, end, axis.log
        values = [value for value in (*values, *axis.ticks) if axis.holds(value)]
        self._names: dict[Any, int] = {}
        ticks: Sequence[Any]
        if any(isinstance(value, str) for value in values):
            ticks = list(dict.fromkeys(values))
            self._names = {name: place for place, name in enumerate(ticks)}
            self._low, self._high = -0.5, len(ticks) - 0.5
        else:
            low, high = axis.limits or (min(values, default=1), max(values, default=1))
            if not (axis.log or axis.limits):
                low, high = min(low, 0), max(high, 0)
            ticks = _log_ticks(low, high) if axis.log else _linear_ticks(low, high)
            if not axis.limits or low == high:
                low, high = min(low, ticks[0]), max(high, ticks[-1])
            ticks = [tick for tick in axis.ticks or ticks if low <= tick <= high]
            self._low, self._high = self._along(low), self._along(high)
        self.ticks = [(self.place(tick), axis.spell(tick)) for tick in ticks]

    def place(self, value: Any) -> float:
        """The coordinate of a value. One beyond the axis is held at its end."""
        share = (self._along(value) - self._low) / (self._high - self._low)
        return self._start + min(max(share, 0), 1) * (self._end - self._start)

    def _along(self, value: Any) -> float:
        if self._names:
            return self._names[value]
        return log10(max(value, 1e-300)) if self._log else float(value)


def _linear_ticks(low: float, high: float) -> list[float]:
    """Multiples of a round step, which enclose the range."""
    high = high if high > low else low + (abs(low) or 1)
    least = (high - low) / _STEPS
    unit = 10.0 ** floor(log10(least))
    step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= least * 0.999)
    return [n * step for n in range(floor(low / step + 1e-9), ceil(high / step - 1e-9) + 1)]


def _log_ticks(low: float, high: float) -> list[float]:
    """Powers of ten that enclose the range, with twice and five times each if they are few."""
    if low == high:
        low, high = low / 2, high * 2
    first, last = floor(log10(low)), ceil(log10(high))
    if high / low > 100:
        stride = ceil((last - first) / _MOST_TICKS)
        return [10.0**power for power in range(first, last + stride, stride)]
    ticks = [factor * 10.0**power for power in range(first, last + 1) for factor in (1, 2, 5)]
    start = max((tick for tick in ticks if tick <= low), default=ticks[0])
    return [tick for tick in ticks if start <= tick <= min(t for t in ticks if t >= high)]
