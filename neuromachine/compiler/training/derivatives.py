"""The derivatives of the elementwise instructions.

Each takes the gradient `g` of the result, the result `y`, and the arguments. It gives the gradient
of each argument, or None if there is none. Instructions that are not listed are flat between their
steps. At a kink, the slope is that on the left, and of equal arguments the first wins: so smooth
functions that are built from kinks, such as softplus, get their true slope.
"""

import math
from collections.abc import Callable, Sequence

from ..frontend.functions import activate, compare, where
from ..frontend.values import Value, lanes


def _chosen(g: Value, mask: Value) -> tuple[Value, Value]:
    return where(mask, g, 0.0), where(mask, 0.0, g)


def _power(g: Value, y: Value, a: Value, b: Value) -> tuple[Value, Value]:
    by_base = where(compare("eq", b, 0), 0.0, b * lanes("lane.pow", a, b - 1.0, dtype="float32"))
    by_exponent = where(compare("eq", y, 0), 0.0, y * lanes("activate.log", a, dtype="float32"))
    return g * by_base, g * by_exponent


def _clamp(g: Value, y: Value, x: Value, low: Value, high: Value) -> tuple[Value, Value, Value]:
    inside, outside = _chosen(g, compare("eq", y, x))
    by_high, by_low = _chosen(outside, compare("eq", y, high))
    return inside, by_low, by_high


DERIVATIVES: dict[str, Callable[..., Sequence[Value | None]]] = {
    "copy": lambda g, y, x: [g],
    "activate.neg": lambda g, y, x: [g * -1.0],
    "activate.relu": lambda g, y, x: [where(y, g, 0.0)],
    "activate.abs": lambda g, y, x: [where(compare("gt", x, 0), g, g * -1.0)],
    "activate.sigmoid": lambda g, y, x: [g * y * lanes("lane.sub", 1.0, y)],
    "activate.tanh": lambda g, y, x: [g * lanes("lane.sub", 1.0, y * y)],
    "activate.exp": lambda g, y, x: [g * y],
    "activate.log": lambda g, y, x: [g / x],
    "activate.sqrt": lambda g, y, x: [where(g, g / (y * 2.0), 0.0)],
    "activate.erf": lambda g, y, x: [g * activate("exp", x * x * -1.0) * (2 / math.sqrt(math.pi))],
    "lane.add": lambda g, y, a, b: [g, g],
    "lane.sub": lambda g, y, a, b: [g, g * -1.0],
    "lane.mul": lambda g, y, a, b: [g * b, g * a],
    "lane.div": lambda g, y, a, b: [g / b, g * y / b * -1.0],
    "lane.mod": lambda g, y, a, b: [g, g * (y - a) / b],
    "lane.min": lambda g, y, a, b: _chosen(g, compare("le", a, b)),
    "lane.max": lambda g, y, a, b: _chosen(g, compare("ge", a, b)),
    "lane.pow": _power,
    "muladd": lambda g, y, a, b, c: [g * b, g * a, g],
    "clamp": _clamp,
    "select": lambda g, y, mask, a, b: [None, *_chosen(g, mask)],
}
