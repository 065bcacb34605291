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


class Collectors:
    """One for each layer that can be shown, in the model's order. They last as long as the run."""

    def __init__(self, anatomy: Anatomy) -> None:
        sites: dict[str, list[Site]] = defaultdict(list)
        for site in anatomy.sites():
            sites[site.primitive.layer].append(site)
        self._by_layer = {layer: Collector(own) for layer, own in sites.items()}

    def from_layer(self, layer: str) -> list["Collector"]:
        """The layer's own, and then those of the later ones, which a node may reach meanwhile."""
        if layer not in self._by_layer:
            raise unknown("layer that computes", layer, self._by_layer)
        if not self._by_layer[layer].covers_output:
            raise InputError(f"parts of the output of {layer!r} are other tensors; use `operands`")
        onward = list(self._by_layer.values())[list(self._by_layer).index(layer) :]
        return [collector for collector in onward if collector.covers_output]


class Collector:
    """Takes each part as soon as it is there, since the next instruction may reuse its memory.

    `sites` are by node and instruction. Parts of different steps are kept apart.
    """

    def __init__(self, sites: list[Site]) -> None:
        last = sites[-1].primitive
        self._tensor = last.result.tensor
        sites = [site for site in sites if site.primitive.result.tensor is self._tensor]
        is_scattered = isinstance(last, Lookup) and last.update
        size = sum(site.result_size for site in sites)
        self.covers_output = not is_scattered and size == prod(self._tensor.shape)
        self.sites = {(node, site.number): site for site in sites for node in site.nodes}
        self._count = len(sites)
        self._parts: dict[int, list[tuple[Site, Array]]] = defaultdict(list)

    def add(self, step: int, site: Site, values: Array) -> Activation | None:
        """`values` is the instruction's first operand. Returns the whole, if this completes it."""
        parts = self._parts[step]
        parts.append((site, values.copy()))  # A view would keep all of the node's arena.
        if len(parts) < self._count:
            return None
        del self._parts[step]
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
