"""The load of synthetic traffic as a user gives it: one number, a range or a list."""

from collections.abc import Iterable
from fractions import Fraction
from math import isfinite
from typing import TypeAlias

from neuromachine.errors import InputError

Loads: TypeAlias = float | str | Iterable[float]

MAX_LOADS = 1000
_FORMS = "a number above 0, a range FIRST:LAST:STEP or a list such as 0.1,0.2"


def parse_loads(given: Loads) -> float | list[float]:
    """One load, or the loads of a curve in rising order."""
    if isinstance(given, str) and ":" in given:
        return _range(given)
    items = given.split(",") if isinstance(given, str) and "," in given else given
    if isinstance(items, str) or not isinstance(items, Iterable):
        return _load(items, given)
    loads = sorted({_load(item, given) for item in items})
    _check_count(len(loads))
    return loads


def _range(text: str) -> list[float]:
    """It is counted in decimals, so that its last load is not lost to rounding."""
    numbers = [Fraction(str(_load(part, text))) for part in text.split(":")]
    if len(numbers) != 3 or numbers[0] > numbers[1]:
        raise InputError(f"a range of loads is FIRST:LAST:STEP, as in 0.05:1:0.05, not {text!r}")
    first, last, step = numbers
    _check_count(count := (last - first) // step + 1)
    return [float(first + number * step) for number in range(count)]


def _load(item: float | str, given: Loads) -> float:
    try:
        load = float(item)
    except (TypeError, ValueError):
        load = 0
    if not (isfinite(load) and load > 0):
        raise InputError(f"the load must be {_FORMS}, not {given!r}")
    return load


def _check_count(count: int) -> None:
    if not 1 <= count <= MAX_LOADS:
        raise InputError(f"a curve has 1 to {MAX_LOADS:,} loads, not {count:,}")
