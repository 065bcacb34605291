"""Arithmetic on numbers that may be known while building, in as few cycles as possible."""

from typing import TypeAlias

from .processor import Variable

Number: TypeAlias = int | Variable


def _is_power_of_two(number: int) -> bool:
    return number.bit_count() == 1 and number > 0


def plus(a: Number, b: Number) -> Number:
    if isinstance(a, int) and a == 0:
        return b
    return a if isinstance(b, int) and b == 0 else a + b


def times(a: Number, factor: int) -> Number:
    if factor in (0, 1):
        return a if factor else 0
    if factor == -1:
        return -a
    return a << factor.bit_length() - 1 if _is_power_of_two(factor) else a * factor


def over(a: Number, divisor: int) -> Number:
    if divisor == 1:
        return a
    return a >> divisor.bit_length() - 1 if _is_power_of_two(divisor) else a // divisor


def modulo(a: Number, divisor: int) -> Number:
    if divisor == 1:
        return 0
    return a & divisor - 1 if _is_power_of_two(divisor) else a % divisor


def smaller(a: Number, b: int) -> Number:
    return min(a, b) if isinstance(a, int) else a.code.calculate("min", a, b)
