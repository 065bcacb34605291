"""Resizing, one axis at a time, by tables of source positions and their weights."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from neuromachine.isa.image import Array

from ..functions import along, take, where
from ..graph import ObstacleError
from ..node import Node, operator
from ..values import Value, constant, lanes


class Stretch(NamedTuple):
    """One axis: its length, the new one, and the region of interest as fractions."""

    old: int
    new: int
    scale: np.float32
    start: np.float32
    end: np.float32


def _half_pixel(y: Array, s: Stretch) -> Array:
    return (y + 0.5) / s.scale - 0.5


def _symmetric(y: Array, s: Stretch) -> Array:
    offset = s.old / 2 * (1 - s.new / (s.scale * s.old))
    return np.asarray(offset + _half_pixel(y.astype(np.float64), s), np.float32)


def _cropped(y: Array, s: Stretch) -> Array:
    if s.new == 1:
        return y + 0.5 * (s.start + s.end) * (s.old - 1)
    return s.start * (s.old - 1) + y * (s.end - s.start) * (s.old - 1) / (s.new - 1)


# From new positions to old. They are in float32, as in onnxruntime, so that ties fall alike.
_COORDINATES: dict[str, Callable[[Array, Stretch], Array]] = {
    "half_pixel": _half_pixel,
    "half_pixel_symmetric": _symmetric,
    "pytorch_half_pixel": lambda y, s: _half_pixel(y, s) * (s.new > 1),
    "align_corners": lambda y, s: y * (s.old - 1) / max(s.new - 1, 1),
    "asymmetric": lambda y, s: y / s.scale,
    "tf_half_pixel_for_nn": lambda y, s: (y + 0.5) / s.scale,
    "tf_crop_and_resize": _cropped,
}
_TIE = 1e-6  # This close to halfway is a tie, again as in onnxruntime.
_ROUNDINGS: dict[str, Callable[[Array], Array]] = {
    "round_prefer_floor": lambda x: np.floor(x) + (x % 1 - 0.5 > _TIE),
    "round_prefer_ceil": lambda x: np.floor(x) + (x % 1 - 0.5 >= -_TIE),
    "floor": np.floor,
    "ceil": np.ceil,
}
_RADII = {"nearest": 0, "linear": 1, "cubic": 2}
_POLICIES = {"stretch": None, "not_larger": min, "not_smaller": max}


@operator("Resize", "Upsample")
def resize(node: Node, x: Value, *_: Value | None) -> Value:
    radius = node.choice("mode", _RADII)
    if radius and x.dtype != "float32":
        raise ObstacleError(f"it interpolates {x.dtype}; only float32 can be")
    coordinates = node.choice("coordinate_transformation_mode", _COORDINATES, "asymmetric")
    masks = []
    for axis, stretch in _stretches(node, x).items():
        if stretch == Stretch(stretch.old, stretch.old, *np.array([1, 0, 1], np.float32)):
            continue
        sources = coordinates(np.arange(stretch.new, dtype=np.float32), stretch)
        if radius:
            x = _weighted(x, axis, *_taps(node, sources, stretch, radius))
        else:
            rounding = node.choice(
                "nearest_mode", _ROUNDINGS, "ceil" if stretch.scale < 1 else "floor"
            )
            x = take(x, np.clip(rounding(sources), 0, stretch.old - 1), axis)
        if coordinates is _cropped:
            inside = (sources >= 0) & (sources <= stretch.old - 1)
            masks.append(along(constant(x.graph, inside), axis, x.rank))
    for mask in masks:
        x = where(mask, x, constant(x.graph, np.array(node["extrapolation_value"]).astype(x.dtype)))
    return x


def _stretches(node: Node, x: Value) -> dict[int, Stretch]:
    axes = node.axes(x.rank, range(x.rank))
    old = np.array([x.shape[axis] for axis in axes], np.float32)
    crops = node["coordinate_transformation_mode"] == "tf_crop_and_resize"
    roi = np.array(node.numbers("roi") if crops else [0] * len(axes) + [1] * len(axes), np.float32)
    sizes, scales = node.integers("sizes"), np.array(node.numbers("scales"), np.float32)
    given = sizes or scales
    if len(given) != len(axes) or len(roi) != 2 * len(axes) or not min(*given, *old) > 0:
        raise ObstacleError(f"it needs a positive scale or size for each of {len(axes)} axes")
    if not sizes:
        sizes = [int(each) for each in old * scales]
    elif choose := node.choice("keep_aspect_ratio_policy", _POLICIES, "stretch"):
        scales = np.full(len(axes), choose(np.array(sizes, np.float32) / old))
        sizes = [int(each + 0.5) for each in old * scales]
    else:
        scales = np.array(sizes, np.float32) / old
    rows = zip(axes, sizes, scales, *roi.reshape(2, -1), strict=True)
    return {axis: Stretch(x.shape[axis], *row) for axis, *row in rows}


def _taps(node: Node, sources: Array, stretch: Stretch, radius: int) -> tuple[Array, Array]:
    """The old positions that make each new one, and their weights, with a row for each tap."""
    shrink = min(float(stretch.scale), 1) if node["antialias"] else 1
    reach = math.ceil(radius / shrink)
    positions = np.floor(sources) + np.arange(1 - reach, reach + 1)[:, None]
    d = abs(positions - sources) * shrink
    if radius == 1:
        weights = 1 - d
    else:
        a = node["cubic_coeff_a"]
        weights = np.where(
            d <= 1, ((a + 2) * d - a - 3) * d * d + 1, a * (((d - 5) * d + 8) * d - 4)
        )
    weights[d >= radius] = 0
    kept = np.clip(positions, 0, stretch.old - 1)
    if node["exclude_outside"]:
        weights[kept != positions] = 0
    total = weights.sum(0)
    return kept, (weights / np.where(total, total, 1)).astype(np.float32)


def _weighted(x: Value, axis: int, positions: Array, weights: Array) -> Value:
    (first, weight), *rest = (
        (take(x, own, axis), along(constant(x.graph, shares), axis, x.rank))
        for own, shares in zip(positions, weights, strict=True)
    )
    y = first * weight
    for tap, weight in rest:
        y = lanes("muladd", tap, weight, y)
    return y
