"""Energy and price in words. A machine without coefficients has no such lines."""

from collections.abc import Mapping
from functools import cache
from typing import Any

from msgspec.structs import asdict

from neuromachine.machine.files import DEFAULT_PRESET, read_machine
from neuromachine.machine.settings import CostSettings
from neuromachine.simulation.result import Energy, Price, Result

from .text import energy, entry, number

INVENTED = "by invented coefficients"


def cost_lines(result: Result) -> list[str]:
    """Invented figures get one line, and are not broken down."""
    used, price = result.energy, result.price
    lines, note = [], f", {INVENTED} (cost.*)" * has_invented_cost(result)
    if used and price and note:
        return entry("Energy, price", f"{energy(used.total_j)} and {number(price.total)}{note}")
    if used:
        lines += entry("Energy", energy(used.total_j) + (note or _shares(used)))
    if price:
        lines += entry("Price", number(price.total) + (note or _shares(price)))
    return lines


def has_invented_cost(result: Result) -> bool:
    return keeps_invented({f"cost.{key}": x for key, x in asdict(result.machine.cost).items()})


def keeps_invented(settings: Mapping[str, Any]) -> bool:
    """Whether any coefficient is still the reference machine's. Their keys are dotted."""
    return any(settings.get(key) == value for key, value in _invented().items())


@cache
def _invented() -> dict[str, float]:
    reference = read_machine(DEFAULT_PRESET)
    keys = (f"cost.{key}" for key, default in asdict(CostSettings()).items() if not default)
    return {key: reference[key] for key in keys}


def _shares(whole: Energy | Price) -> str:
    (_, total), *parts = asdict(whole).items()
    shares = [f"{name.removesuffix('_j')} {_share(part / total)}" for name, part in parts if part]
    return f": {', '.join(shares)}" if shares else ""


def _share(share: float) -> str:
    return "<1%" if share <= 0.005 else f"{share:.0%}"
