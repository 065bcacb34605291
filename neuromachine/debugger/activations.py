"""The output of a compiled model's layer, put together from the parts that the nodes compute."""

from collections import defaultdict
from math import prod
from typing import NamedTuple

import numpy as np

from neuromachine.compiler.anatomy import Anatomy, Site
from neuromachine.compiler.primitives import Lookup
from neuromachine.errors import InputError, unknown
from neuromachine.isa.image import Array


class Activation(NamedTuple):
    """`values` has the samples of this `step` along its first axis, if the model streams them."""

    step: int
    values: Array


class Collector:
    """Takes each part as soon as it is there, since the next instruction may reuse its memory.

    `sites` are by node and instruction. Parts of different steps are kept apart.
    """

    def __init__(self, anatomy: Anatomy, layer: str) -> None:
        sites = [site for site in anatomy.sites() if site.primitive.layer == layer]
        if not sites:
            layers = dict.fromkeys(site.primitive.layer for site in anatomy.sites())
            raise unknown("layer that computes", layer, layers)
        last = sites[-1].primitive
        self._tensor = last.result.tensor
        sites = [site for site in sites if site.primitive.result.tensor is self._tensor]
        is_scattered = isinstance(last, Lookup) and last.update
        if is_scattered or sum(site.result_size for site in sites) != prod(self._tensor.shape):
            raise InputError(f"parts of the output of {layer!r} are other tensors; use `operands`")
        self.sites = {(node, site.number): site for site in sites for node in site.nodes}
        self._count = len(sites)
        self._parts: dict[int, list[tuple[Site, Array]]] = defaultdict(list)

    def add(self, step: int, site: Site, values: Array) -> Activation | None:
        """`values` is the instruction's first operand. Returns the whole, if this completes it."""
        parts = self._parts[step]
        parts.append((site, values))
        if len(parts) < self._count:
            return None
        samples, shape = values.shape[: values.ndim - len(site.shape)], self._tensor.shape
        whole = np.empty((*samples, prod(shape)), values.dtype)
        for each, part in parts:
            once = [0 if loop in each.primitive.reduced else slice(None) for loop in each.loops]
            whole[..., _positions(each, once)] = part[..., *once]
        # As in a model's outputs, further samples are further rows.
        return Activation(step, whole.reshape((-1, *shape[1:]) if samples else shape))


def _positions(site: Site, chosen: list[int | slice]) -> Array:
    """Where in the flattened result the chosen turns of an instruction write."""
    result = site.primitive.result
    counters: list[Array | int] = list(site.low)
    for loop, turns in zip(site.loops, np.indices(site.shape, sparse=True), strict=True):
        counters[loop] += turns[*chosen]
    positions: Array | int = 0
    for index, length in zip(result.indices, result.tensor.shape, strict=True):
        along = index.offset + sum(step * counters[loop] for loop, step in index.terms)
        positions = positions * length + along
    return np.asarray(positions)
