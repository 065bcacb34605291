"""Constants, shapes, and operators that only move elements."""

from itertools import accumulate
from math import prod

import numpy as np

from ..functions import concatenate, pad, take, where
from ..graph import ObstacleError
from ..node import Node, operator
from ..values import Value, broadcast_shape, constant, full

_CONSTANT_TYPES = {
    "value": None,
    "value_float": np.float32,
    "value_floats": np.float32,
    "value_int": np.int64,
    "value_ints": np.int64,
}


@operator("Constant")
def literal(node: Node) -> Value:
    ((name, value),) = node.attributes.items()
    if name not in _CONSTANT_TYPES:
        raise ObstacleError(f"the machine has no type for its {name}")
    return constant(node.graph, np.asarray(value, _CONSTANT_TYPES[name]))


@operator("ConstantOfShape")
def filled(node: Node, _: Value) -> Value:
    value = np.float32(0) if node["value"] is None else node["value"].flat[0]
    return full(node.graph, _lengths(node, "input"), value, value.dtype.name)


def _lengths(node: Node, name: str) -> tuple[int, ...]:
    lengths = node.integers(name)
    if min(lengths, default=0) < 0:
        raise ObstacleError(f"{name} {lengths} has a negative length")
    return tuple(lengths)


@operator("Range")
def sequence(node: Node, first: Value, *_: Value) -> Value:
    start, limit, delta = (node.numbers(name)[0] for name in ("start", "limit", "delta"))
    if delta == 0:
        raise ObstacleError("its delta is 0")
    return constant(node.graph, np.arange(start, limit, delta).astype(first.dtype))


@operator("Shape")
def shape_of(node: Node, x: Value) -> Value:
    return constant(node.graph, np.array(x.shape[node["start"] : node["end"]], np.int64))


@operator("Size")
def size_of(node: Node, x: Value) -> Value:
    return constant(node.graph, np.int64(x.size))


@operator("Identity")
def identity(node: Node, x: Value) -> Value:
    return x


@operator("Reshape")
def reshape(node: Node, x: Value, _: Value) -> Value:
    shape = node.integers("shape")
    if not node["allowzero"]:
        shape[: x.rank] = [new or old for new, old in zip(shape, x.shape, strict=False)]
    rest = -prod(shape)
    if shape.count(-1) == 1 and rest > 0 and x.size % rest == 0:
        shape[shape.index(-1)] = x.size // rest
    return x.reshape(*shape)


@operator("Flatten")
def flatten(node: Node, x: Value) -> Value:
    return x.reshape(prod(x.shape[: node["axis"]]), prod(x.shape[node["axis"] :]))


@operator("Squeeze")
def squeeze(node: Node, x: Value, *_: Value | None) -> Value:
    axes = node.axes(x.rank, [axis for axis, length in enumerate(x.shape) if length == 1])
    return x.reshape(*(length for axis, length in enumerate(x.shape) if axis not in axes))


@operator("Unsqueeze")
def unsqueeze(node: Node, x: Value, *_: Value) -> Value:
    shape = list(x.shape)
    for axis in sorted(node.axes(x.rank + len(node.integers("axes")))):
        shape.insert(axis, 1)
    return x.reshape(*shape)


@operator("Transpose")
def transpose(node: Node, x: Value) -> Value:
    order = node.axes(x.rank, range(x.rank)[::-1], "perm")
    if len(order) != x.rank:
        raise ObstacleError(f"perm {order} does not suit {x.rank} axes")
    return x.transpose(*order)


@operator("Expand")
def expand(node: Node, x: Value, _: Value) -> Value:
    return x.broadcast_to(broadcast_shape(x.shape, _lengths(node, "shape")))


@operator("Tile")
def tile(node: Node, x: Value, _: Value) -> Value:
    pairs = list(zip(_lengths(node, "repeats"), x.shape, strict=False))
    spaced = x.reshape(*(each for length in x.shape for each in (1, length)))
    return spaced.broadcast_to([each for pair in pairs for each in pair]).reshape(*map(prod, pairs))


@operator("DepthToSpace")
def depth_to_space(node: Node, x: Value) -> Value:
    (rows, depth, height, width), block = x.shape, node["blocksize"]
    depth //= block**2
    if node.choice("mode", {"DCR": True, "CRD": False}, "DCR"):
        x = x.reshape(rows, block, block, depth, height, width).transpose(0, 3, 4, 1, 5, 2)
    else:
        x = x.reshape(rows, depth, block, block, height, width).transpose(0, 1, 4, 2, 5, 3)
    return x.reshape(rows, depth, height * block, width * block)


@operator("SpaceToDepth")
def space_to_depth(node: Node, x: Value) -> Value:
    (rows, depth, height, width), block = x.shape, node["blocksize"]
    x = x.reshape(rows, depth, height // block, block, width // block, block)
    order = node.choice("mode", {"DCR": (0, 3, 5, 1, 2, 4), "CRD": (0, 1, 3, 5, 2, 4)}, "DCR")
    return x.transpose(*order).reshape(rows, depth * block**2, height // block, width // block)


@operator("Concat")
def concat(node: Node, *parts: Value) -> Value:
    return concatenate(parts, node.axis(parts[0].rank))


@operator("Split")
def split(node: Node, x: Value, *_: Value | None) -> list[Value]:
    axis = node.axis(x.rank)
    length, count = x.shape[axis], node.output_count
    share = -(-length // count)
    sizes = node.integers("split", [share] * (count - 1) + [length - share * (count - 1)])
    if sum(sizes) != length or min(sizes) < 0 or len(sizes) != count:
        raise ObstacleError(f"an axis of {length} cannot be split into {count} parts of {sizes}")
    stops = accumulate(sizes)
    return [
        x.slice(axis, range(stop - size, stop)) for size, stop in zip(sizes, stops, strict=True)
    ]


@operator("Slice")
def slices(node: Node, x: Value, *_: Value | None) -> Value:
    starts, ends = node.integers("starts"), node.integers("ends")
    axes, steps = node.axes(x.rank, range(len(starts))), node.integers("steps", [1] * len(starts))
    if not len(starts) == len(ends) == len(axes) == len(steps) or 0 in steps:
        raise ObstacleError("it needs a start, an end and a step other than 0 for each axis")
    for axis, start, end, step in zip(axes, starts, ends, steps, strict=True):
        # Unlike Python, ONNX moves a start before the first element to that element.
        x = x.slice(axis, range(x.shape[axis])[max(start, -x.shape[axis]) : end : step])
    return x


@operator("Pad")
def padded(node: Node, x: Value, *_: Value | None) -> Value:
    pads, axes = node.integers("pads"), node.axes(x.rank, range(x.rank))
    if len(pads) != 2 * len(axes):
        raise ObstacleError(f"pads {pads} does not suit {len(axes)} axes")
    given = {axis: (pads[n], pads[n + len(axes)]) for n, axis in enumerate(axes)}
    margins = [given.get(axis, (0, 0)) for axis in range(x.rank)]
    if mode := node.choice("mode", {"constant": "", **{m: m for m in ("edge", "reflect", "wrap")}}):
        return _extended(x, margins, mode)
    fill = node.operands.get("constant_value")
    if fill is None or fill.size == 0:
        return pad(x, margins, node["value"] or 0)
    if fill.is_constant:
        return pad(x, margins, fill.number)
    inside = pad(full(x.graph, x.shape, 1, "bool"), margins)
    return where(inside, pad(x, margins), fill.reshape())


def _extended(x: Value, margins: list[tuple[int, int]], mode: str) -> Value:
    x = pad(x, [(min(before, 0), min(after, 0)) for before, after in margins])
    for axis, margin in enumerate(margins):
        if max(margin) > 0:
            if x.shape[axis] == 0:
                raise ObstacleError(f"an empty axis has no elements for {mode} padding")
            sources = np.pad(np.arange(x.shape[axis]), np.maximum(margin, 0), mode)  # type: ignore[call-overload]
            x = take(x, sources, axis)
    return x


@operator("Trilu")
def triangle(node: Node, x: Value, *_: Value | None) -> Value:
    diagonal = node.integers("k", [0])[0]
    above = np.arange(x.shape[-1]) - np.arange(x.shape[-2])[:, None]
    return where(constant(x.graph, above >= diagonal if node["upper"] else above <= diagonal), x, 0)
