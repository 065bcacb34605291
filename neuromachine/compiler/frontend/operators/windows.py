"""Convolution and pooling."""

from collections.abc import Mapping, Sequence
from functools import partial
from math import prod
from typing import NamedTuple

import numpy as np

from neuromachine.compiler.primitives import Reduce
from neuromachine.isa.image import Array

from ..functions import along, cast, limits, pad, take, widened
from ..graph import ObstacleError, Part, Position, loops
from ..node import Node, operator
from ..products import contract
from ..values import Value, constant, produce

_AUTO_PADS = {word: word for word in ("NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER")}


class Window(NamedTuple):
    """A window that takes `places` along one axis, and starts `before` the axis does."""

    places: int
    size: int
    stride: int = 1
    dilation: int = 1
    before: int = 0
    after: int = 0

    def position(self, window: Position, tap: Position) -> Position:
        return window * self.stride + tap * self.dilation - self.before

    def table(self) -> Array:
        """The position of each tap of each window."""
        starts = np.arange(self.places)[:, None] * self.stride - self.before
        return starts + np.arange(self.size) * self.dilation


def _geometry(node: Node, sizes: Sequence[int]) -> list[Window]:
    """The windows as the attributes give them, not yet counted."""
    rank = len(sizes)
    strides, dilations = (node.integers(name, [1] * rank) for name in ("strides", "dilations"))
    pads = node.integers("pads", [0] * 2 * rank)
    if (len(strides), len(dilations), len(pads)) != (rank, rank, 2 * rank):
        raise ObstacleError(f"its strides, dilations and pads must each cover {rank} axes")
    if min(*sizes, *strides, *dilations) < 1:
        raise ObstacleError("its kernel, strides and dilations must be positive")
    rows = zip(sizes, strides, dilations, pads[:rank], pads[rank:], strict=True)
    return [Window(0, *row) for row in rows]


def _windows(node: Node, x: Value, sizes: Sequence[int]) -> list[Window]:
    auto_pad = node.choice("auto_pad", _AUTO_PADS, "NOTSET")
    windows = []
    for length, window in zip(x.shape[2:], _geometry(node, sizes), strict=True):
        _, size, stride, dilation, before, after = window
        reach = (size - 1) * dilation + 1
        if auto_pad == "VALID":
            before = after = 0
        elif auto_pad != "NOTSET":
            total = (length - 1) // stride * stride + reach - length
            # Long strides leave elements over. These are shared out as onnxruntime does it.
            odd = (auto_pad == "SAME_LOWER") + (total < 0 and node.op_type == "Conv")
            before = int((total + odd) / 2)
            after = total - before
        room = length + before + after - reach
        count = room // stride + 1
        # A last, partial window counts only if it starts before the padding at the end.
        if node["ceil_mode"] and room % stride and count * stride < length + before:
            count += 1
        if count < 1:
            raise ObstacleError(f"a window of {reach} does not fit an axis of {length}")
        windows.append(Window(count, size, stride, dilation, before, after))
    return windows


def _groups(node: Node, x: Value, w: Value, channels: int) -> int:
    groups: int = node["group"]
    if groups < 1 or w.rank != x.rank or w.shape[0] % groups or x.shape[1] != channels:
        shapes = f"weights {list(w.shape)} in {groups} groups do not fit input {list(x.shape)}"
        raise ObstacleError(shapes)
    return groups


@operator("Conv")
def convolution(node: Node, x: Value, w: Value, bias: Value | None = None) -> Value:
    groups = _groups(node, x, w, w.shape[1] * node["group"])
    windows = _windows(node, x, w.shape[2:])
    neurons, channels = w.shape[0] // groups, w.shape[1]
    row, group, neuron, channel = loops(x.shape[0], groups, neurons, channels)
    places, taps = loops(*(each.places for each in windows)), loops(*w.shape[2:])
    seen = map(Window.position, windows, places, taps)
    y = contract(
        [row, group * neurons + neuron, *places],
        [channel, *taps],
        (x, [row, group * channels + channel, *seen]),
        (w, [group * neurons + neuron, channel, *taps]),
    )
    return y + along(bias, 1, y.rank) if bias else y


@operator("ConvTranspose")
def transposed_convolution(node: Node, x: Value, w: Value, bias: Value | None = None) -> Value:
    """Every input times every tap, as the textbook counts it; then the overlaps are added up."""
    groups = _groups(node, x, w, w.shape[0])
    channels, neurons = w.shape[0] // groups, w.shape[1]
    row, group, neuron, channel = loops(x.shape[0], groups, neurons, channels)
    places, taps = loops(*x.shape[2:]), loops(*w.shape[2:])
    pairs = [each for pair in zip(places, taps, strict=True) for each in pair]
    y = contract(
        [row, group * neurons + neuron, *pairs],
        [channel],
        (x, [row, group * channels + channel, *places]),
        (w, [group * channels + channel, neuron, *taps]),
    )
    windows = _geometry(node, w.shape[2:])
    for axis, window in enumerate(windows, 2):
        y = overlap(y, axis, window)
    spans = [_kept(node, axis, x.shape[2:], window) for axis, window in enumerate(windows)]
    margins = [(-span.start, span.stop - n) for span, n in zip(spans, y.shape[2:], strict=True)]
    y = pad(y, [(0, 0), (0, 0), *margins])
    return y + along(bias, 1, y.rank) if bias else y


def overlap(x: Value, axis: int, window: Window) -> Value:
    """Merge an axis of places with the next, of taps, adding up those that meet."""
    before, (length, size), after = x.shape[:axis], x.shape[axis : axis + 2], x.shape[axis + 2 :]
    if window.dilation > 1:
        gaps = [(0, (window.dilation - 1) * (each == axis + 2)) for each in range(x.rank + 1)]
        size *= window.dilation
        x = pad(x.reshape(*before, length, window.size, 1, *after), gaps)
        x = x.reshape(*before, length, size, *after)
    if size == window.stride:
        return x.reshape(*before, length * size, *after)
    depth = -(-size // window.stride)
    outer, inner = loops(*before), loops(*after)
    place, phase, back = loops(length + depth - 1, window.stride, depth)
    met = x.at(*outer, place - back, back * window.stride + phase, *inner)
    positions = [*outer, place * window.stride + phase, *inner]
    return produce(
        x.graph, x.dtype, Part(partial(Reduce, function="sum"), positions, [met], [back])
    )


def _kept(node: Node, axis: int, lengths: Sequence[int], window: Window) -> range:
    """The positions of a transposed convolution that its padding leaves."""
    auto_pad = node.choice("auto_pad", _AUTO_PADS, "NOTSET")
    extra = node.integers("output_padding", [0] * len(lengths))[axis]
    whole = (lengths[axis] - 1) * window.stride + (window.size - 1) * window.dilation + 1 + extra
    if shape := node.integers("output_shape"):
        wanted = shape[axis - len(lengths)]
    elif auto_pad.startswith("SAME"):
        wanted = min(lengths[axis] * window.stride, whole)
    else:
        return range(window.before, whole - window.after)
    start = (max(whole - wanted, 0) + (auto_pad != "SAME_UPPER")) // 2
    return range(start, start + wanted)


def pool(function: str, x: Value, windows: Mapping[int, Window]) -> Value:
    """Reduce windows along some axes. What lies outside the tensor does not count."""
    counts = (windows[axis].places if axis in windows else n for axis, n in enumerate(x.shape))
    places, taps = loops(*counts), loops(*(window.size for window in windows.values()))
    seen = list(places)
    for (axis, window), tap in zip(windows.items(), taps, strict=True):
        seen[axis] = window.position(places[axis], tap)
    read = x.at(*seen, fill=0 if function == "sum" else limits(x.tensor.dtype)[0])
    dtype = "int32" if function == "argmax" else x.dtype
    return produce(x.graph, dtype, Part(partial(Reduce, function=function), places, [read], taps))


@operator("CumSum")
def running_sum(node: Node, x: Value, _: Value) -> Value:
    axis, skip = node.axis(x.rank), node["exclusive"]
    length = x.shape[axis]
    window = Window(length, length, before=-skip if node["reverse"] else length - 1 + skip)
    return cast(pool("sum", cast(x, widened(x.dtype)), {axis: window}), x.dtype)


@operator("AveragePool")
def average_pool(node: Node, x: Value) -> Value:
    windows = _windows(node, x, node["kernel_shape"])
    total = pool("sum", x, dict(enumerate(windows, 2)))
    counts = np.ones((), np.float32)
    for window, length in zip(windows, x.shape[2:], strict=True):
        padded = node["count_include_pad"]
        low, high = (-window.before, length + window.after) if padded else (0, length)
        inside = ((window.table() >= low) & (window.table() < high)).sum(1, np.float32)
        counts = np.multiply.outer(counts, inside[:1] if np.ptp(inside) == 0 else inside)
    return total / constant(x.graph, np.maximum(counts, 1))


@operator("MaxPool")
def max_pool(node: Node, x: Value) -> list[Value]:
    windows = _windows(node, x, node["kernel_shape"])
    y = pool("max", x, dict(enumerate(windows, 2)))
    return [y, _winners(node, x, windows)] if node.output_count > 1 else [y]


def _winners(node: Node, x: Value, windows: Sequence[Window]) -> Value:
    """The position of each window's largest element in the flattened input."""
    lengths = x.shape[2:]
    starts = np.arange(prod(x.shape[:2])).reshape(x.shape[:2]) * prod(lengths)
    offsets = np.zeros((), np.int64)
    for axis, window in enumerate(windows):
        stride = prod(lengths[:axis] if node["storage_order"] else lengths[axis + 1 :])
        starts = np.add.outer(starts, window.table()[:, 0] * stride)
        offsets = np.add.outer(offsets, np.arange(window.size) * window.dilation * stride)
    # In a wider type, the padding cannot tie with an element.
    wide = cast(x, "int16") if x.dtype == "int8" else x
    tap = pool("argmax", wide, dict(enumerate(windows, 2)))
    return take(constant(x.graph, offsets.ravel()), tap, 0) + constant(x.graph, starts)
