"""Energy and price in words. A machine without coefficients has no such lines."""

from msgspec.structs import asdict

from neuromachine.simulation.result import Energy, Price, Result

from .text import energy, entry, number


def cost_lines(result: Result) -> list[str]:
    lines = []
    if used := result.energy:
        lines += entry("Energy", energy(used.total_j) + _shares(used))
    if price := result.price:
        lines += entry("Price", number(price.total) + _shares(price))
    return lines


def _shares(whole: Energy | Price) -> str:
    (_, total), *parts = asdict(whole).items()
    shares = [f"{name.removesuffix('_j')} {part / total:.0%}" for name, part in parts if part]
    return f": {', '.join(shares)}" if shares else ""
