"""Values as shades: the scales, their keys, and grids of shaded cells."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from neuromachine.report.html import Markup, tag

UNUSED = "#e6e9ed"
HEAT = (
    *("#fde9a6", "#fdd97c", "#fdc257", "#fca541", "#f98632"),
    *("#f06228", "#dd3f22", "#bf2222", "#981027", "#6b0626"),
)
BLUES = (
    *("#dcebf7", "#c4dcf0", "#a6cbe6", "#82b6da", "#5f9fcc"),
    *("#4187bd", "#2a6fab", "#185896", "#0c427b", "#082e5c"),
)


@dataclass(frozen=True)
class Ramp:
    """Even steps from nothing up to `top`. Nothing at all has a shade of its own."""

    shades: tuple[str, ...]
    top: float

    def steps(self, values: NDArray[np.number]) -> NDArray[np.int64]:
        steps = np.ceil(values / (self.top or 1) * len(self.shades))
        return np.array(steps.clip(0, len(self.shades)), np.int64)

    def shade(self, step: int) -> str:
        return (UNUSED, *self.shades)[step]

    def key(self, label: str, show: Callable[[float], str]) -> Markup:
        if not self.top:
            return tag("span", tag("i", style=f"background:{UNUSED}"), f"{label}: none")
        boxes = (tag("b", style=f"background:{shade}") for shade in (UNUSED, *self.shades))
        return tag("span", f"{label}: 0", tag("span", boxes, class_="ramp"), show(self.top))


def cells(values: NDArray[np.number], ramp: Ramp, width: float, height: float) -> Markup:
    """A matrix that fills this size, with one path for each shade."""
    steps, paths = ramp.steps(values), []
    for step in np.unique(steps).tolist():
        outline = "".join(f"M{x} {y}h1v1h-1z" for y, x in np.argwhere(steps == step).tolist())
        paths.append(tag("path", d=outline, fill=ramp.shade(step)))
    scale = f"scale({width / values.shape[1]:.4f} {height / values.shape[0]:.4f})"
    return tag("g", paths, transform=scale, shape_rendering="crispEdges")


def meter(parts: dict[str, float]) -> Markup:
    """A bar, filled from the left with a share of each colour."""
    fills = (tag("b", style=f"width:{share:.1%};background:{c}") for c, share in parts.items())
    return tag("span", fills, class_="meter")
