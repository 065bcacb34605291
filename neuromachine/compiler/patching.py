"""From the faults of a network's neurons to patches of the instructions that compute them.

The image stays as it was compiled, so a fault changes neither the mapping nor any time, and one
image serves any number of faults.
"""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from math import prod

import numpy as np

from neuromachine.builder import Job, Layer, take_faults
from neuromachine.errors import InputError
from neuromachine.isa.image import Array
from neuromachine.isa.patches import Patch, Patches, Reweighting, Stuck

from .anatomy import Anatomy, Site
from .evaluate import read
from .fixed_point.indexing import by_loop
from .fixed_point.scales import REAL, integers
from .neurons import Neurons, Outputs, find_neurons
from .primitives import Contract, Held, Tensor


class Patcher:
    def __init__(self, anatomy: Anatomy) -> None:
        self._anatomy, self._neurons = anatomy, find_neurons(anatomy.network)

    @property
    def layers(self) -> list[Layer]:
        """Those that faults can name."""
        return [each.layer for each in self._neurons if each.outputs]

    def patches(self, job: Job) -> Patches:
        healthy = [each.layer for each in self._neurons]
        layers = take_faults(job, healthy, unnumbered=len(healthy) - len(self.layers))
        by_nodes = defaultdict[tuple[int, ...], dict[int, list[Patch]]](dict)
        for neurons, layer in zip(self._neurons, layers, strict=True):
            for site, patch in (*self._reweighted(neurons, layer), *self._stuck(neurons, layer)):
                by_nodes[site.nodes].setdefault(site.number, []).append(patch)
        return {node: own for nodes, own in by_nodes.items() for node in nodes}

    def _stuck(self, neurons: Neurons, layer: Layer) -> Iterator[tuple[Site, Patch]]:
        if not layer.stuck_outputs:
            return
        assert neurons.outputs is not None
        tensor, scale, offset = self._held_outputs(neurons.outputs, layer)
        values = np.full(len(layer.weights), np.nan)
        values[list(layer.stuck_outputs)] = list(layer.stuck_outputs.values())
        with np.errstate(all="ignore"):
            values = np.asarray((values[neurons.outputs.neurons] - offset) / scale)
        for site in self._writers[tensor]:
            own = site.part_of(by_loop(values, site.primitive.result, site.primitive.extents))
            if not np.isnan(own).all():
                yield site, _stuck_at(own, tensor.dtype)

    def _held_outputs(self, outputs: Outputs, layer: Layer) -> Held:
        held = self._held(outputs.tensor)
        written = sum(site.result_size for site in self._writers.get(held.tensor, []))
        if written != prod(held.tensor.shape):
            raise InputError(f"the outputs of {layer.name} are not kept in this number format")
        return held

    def _reweighted(self, neurons: Neurons, layer: Layer) -> Iterator[tuple[Site, Patch]]:
        """Each weight has its share of what is added to the sums, since a sum may be in parts."""
        healthy, weights = neurons.layer, neurons.weights
        if layer.weights is healthy.weights and not layer.stuck_inputs:
            return
        stored, steps, _ = self._held(weights.tensor, weights.summed)
        assert stored.value is not None
        units = neurons.gains * steps.reshape(-1, 1)
        old = weights.as_rows(stored.value)
        new = np.where(layer.weights == healthy.weights, old, layer.weights / units)
        new = new if self._sums_reals(neurons) else np.rint(new)
        inputs, biases = np.zeros((2, *new.shape))
        for place, value in layer.stuck_inputs.items():
            inputs[place], new[place] = new[place] * value, 0
        if layer.biases is not None:
            biases[:, :1] = (layer.biases - healthy.biases)[:, None] / units
        arrays = [weights.as_tensor(rows) for rows in (new - old, inputs, biases)]
        for site, x in self._products(neurons, stored):
            if patch := _reweighting(site, weights.slot, x, *arrays):
                yield site, patch

    def _products(self, neurons: Neurons, stored: Tensor) -> Iterator[tuple[Site, Held]]:
        """The instructions that use these weights, each with how it holds its inputs."""
        slot = neurons.weights.slot
        held = (self._held(product.reads[2 - slot].tensor) for product in neurons.products)
        inputs = {each.tensor.name: each for each in held}  # A fed input has a twin of its name.
        for site in self._contractions[neurons.weights.layer, stored]:
            yield site, inputs[site.primitive.reads[2 - slot].tensor.name]

    def _sums_reals(self, neurons: Neurons) -> bool:
        return not self._anatomy.held and neurons.products[0].result.tensor.dtype == REAL

    def _held(self, tensor: Tensor, summed: tuple[int, ...] | None = None) -> Held:
        key = tensor if summed is None else (tensor, summed)
        return self._anatomy.held.get(key) or Held(tensor, np.ones(()), np.zeros(()))

    @cached_property
    def _writers(self) -> dict[Tensor, list[Site]]:
        writers: dict[Tensor, list[Site]] = {}
        for site in self._sites:
            writers.setdefault(site.primitive.result.tensor, []).append(site)
        return writers

    @cached_property
    def _contractions(self) -> dict[tuple[str, Tensor], list[Site]]:
        readers = defaultdict(list)
        for site in self._sites:
            for factor in site.primitive.reads if isinstance(site.primitive, Contract) else ():
                readers[site.primitive.layer, factor.tensor].append(site)
        return readers

    @cached_property
    def _sites(self) -> list[Site]:
        return list(self._anatomy.sites())


def _stuck_at(values: Array, dtype: str) -> Stuck:
    """NaN stands for what is not stuck."""
    where, values = ~np.isnan(values), np.nan_to_num(values)
    if dtype == REAL:
        return Stuck(where, values.astype(dtype), 0)
    held = integers(values, 1, dtype)
    return Stuck(where, held, int(np.count_nonzero(np.abs(held - values) > 0.5)))


def _reweighting(site: Site, slot: int, x: Held, *arrays: Array) -> Reweighting | None:
    product = site.primitive
    parts = (site.part_of(read(product.reads[slot - 1], product.extents, a)) for a in arrays)
    change, inputs, biases = parts
    if not (change.any() or inputs.any() or biases.any()):
        return None
    summed = tuple(axis for axis, loop in enumerate(site.loops) if loop in product.reduced)

    def total(terms: Array) -> Array:
        return np.asarray(terms.sum(summed, keepdims=True) / x.scale)

    # The compiler has allowed for the inputs' zero point with the healthy weights.
    return Reweighting(slot, change, total(inputs), total(biases + change * x.offset))
