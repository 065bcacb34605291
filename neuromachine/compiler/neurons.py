"""Finding a network's layers of neurons: their weights, their biases and their outputs."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from heapq import heappop, heappush
from math import prod
from typing import NamedTuple

import numpy as np

from neuromachine.builder import Layer
from neuromachine.isa.image import Array

from .fixed_point.indexing import by_element, by_loop
from .fixed_point.simplify import constant_value
from .loops import activations, summed_axes
from .primitives import Contract, Map, Network, Primitive, Tensor

_LINEAR = {"lane.add", "lane.sub", "lane.mul", "lane.div", "muladd", "copy"}


class Outputs(NamedTuple):
    """A tensor, the neuron of each of its elements, and the names of the steps that led to it."""

    tensor: Tensor
    neurons: Array
    names: tuple[str, ...] = ()


@dataclass(frozen=True)
class Weights:
    """A constant tensor, as operand `slot` of a layer's products, which sum along some axes."""

    layer: str
    tensor: Tensor
    slot: int
    summed: tuple[int, ...]

    @cached_property
    def neuron_shape(self) -> tuple[int, ...]:
        return tuple(1 if a in self.summed else n for a, n in enumerate(self.tensor.shape))

    def as_rows(self, values: Array) -> Array:
        """Values in the tensor's shape, with a row for each neuron."""
        return values.transpose(self._order).reshape(prod(self.neuron_shape), -1)

    def as_tensor(self, rows: Array) -> Array:
        shape = [self.tensor.shape[axis] for axis in self._order]
        return rows.reshape(shape).transpose(np.argsort(self._order))

    @cached_property
    def _order(self) -> list[int]:
        return sorted(range(len(self.tensor.shape)), key=self.summed.__contains__)


class Neurons(NamedTuple):
    """A layer as users see it, and the products behind it.

    Its weights are the tensor's times each neuron's gain, such as the scale of quantised weights.
    Only a dense or convolution layer has `outputs`.
    """

    layer: Layer
    weights: Weights
    products: Sequence[Contract]
    gains: Array
    outputs: Outputs | None


def find_neurons(network: Network) -> list[Neurons]:
    """In the network's order, but with all that have outputs first."""
    products = defaultdict(list)
    for primitive in network.primitives:
        if isinstance(primitive, Contract) and len(activations(primitive)) == 1:
            slot = 1 if primitive.reads[0].tensor.is_shared else 2
            access = primitive.reads[slot - 1]
            weights = Weights(primitive.layer, access.tensor, slot, summed_axes(primitive, access))
            products[weights].append(primitive)
    counts = Counter(weights.layer for weights in products)
    flow = _Flow(network)
    found = [
        flow.neurons(weights, same, is_alone=counts[weights.layer] == 1)
        for weights, same in products.items()
    ]
    return sorted(found, key=lambda each: each.outputs is None)


class _Flow:
    """Follows a product's sums through the elementwise steps after it."""

    def __init__(self, network: Network) -> None:
        self._primitives = network.primitives
        self._readers: dict[Tensor, list[int]] = defaultdict(list)
        self._uses = Counter(network.outputs.values())
        for place, primitive in enumerate(network.primitives):
            for read in activations(primitive):
                self._readers[read.tensor].append(place)
                self._uses[read.tensor] += 1

    def neurons(self, weights: Weights, products: list[Contract], is_alone: bool) -> Neurons:
        count = prod(weights.neuron_shape)
        assert weights.tensor.value is not None
        rows, gains = weights.as_rows(weights.tensor.value), np.ones(count)
        if (sums := _sums(weights, products)) is None:
            return Neurons(Layer(weights.layer, rows), weights, products, gains[:, None], None)
        scaled, factors = self._with_constants(sums, "lane.mul", count)
        if factors is not None and scaled.names == (weights.layer,) and factors.all():
            sums, gains, rows = scaled, factors, rows * factors[:, None]
        is_layer = is_alone and count == max(weights.neuron_shape, default=1)
        outputs = self._outputs(sums) if is_layer else None
        biases = self._with_constants(sums, "lane.add", count)[1]
        layer = Layer(weights.layer, rows, biases, aliases=outputs.names if outputs else ())
        return Neurons(layer, weights, products, gains[:, None], outputs)

    def _with_constants(
        self, sums: Outputs, mnemonic: str, count: int
    ) -> tuple[Outputs, Array | None]:
        """The next step's result and numbers, if it is this map with a number for each neuron."""
        if self._uses[sums.tensor] != 1 or not self._readers[sums.tensor]:
            return sums, None
        step = self._primitives[self._readers[sums.tensor][0]]
        if not (_is_elementwise(step) and _mnemonic(step) == mnemonic):
            return sums, None
        known = [x for each in step.arguments if (x := constant_value(each, step)) is not None]
        if not known:
            return sums, None
        result = _through(step, sums)
        constants = by_element(known[0], step.result, step.extents)
        neurons, constants = np.broadcast_arrays(result.neurons, constants)
        values = np.zeros(count)
        values[neurons] = constants
        return (result, values) if np.array_equal(values[neurons], constants) else (sums, None)

    def _outputs(self, sums: Outputs) -> Outputs:
        """The last result through which all that the sums give has to pass.

        A skip connection may join them on the way to an activation, and not otherwise.
        """
        reached, waiting = {sums.tensor: sums}, sorted(set(self._readers[sums.tensor]))
        outputs, unread = sums, self._uses[sums.tensor]
        is_activated = is_joined = False
        while waiting:
            step = self._primitives[heappop(waiting)]
            if step.result.tensor in reached:
                continue
            own = [reached[read.tensor] for read in step.reads if read.tensor in reached]
            joins = len(own) < len(activations(step))
            may_join = _mnemonic(step) == "lane.add" and not is_activated
            if not _is_elementwise(step) or (joins and not may_join):
                break
            is_joined |= joins
            is_activated |= _mnemonic(step) not in _LINEAR
            reached[step.result.tensor] = result = _through(step, own[-1])
            unread -= len(own)
            if not unread and (is_activated or not is_joined):
                outputs = result
            unread += self._uses[result.tensor]
            for place in self._readers[result.tensor]:
                heappush(waiting, place)
        return outputs


def _sums(weights: Weights, products: list[Contract]) -> Outputs | None:
    """The one tensor that the products fill, as the steps of a recurrence do not."""
    tensor = products[0].result.tensor
    boxes = [product.result.box(product.extents) for product in products]
    fills = sum(prod(map(len, box)) for box in boxes) == prod(tensor.shape)
    if not fills or any(product.result.tensor is not tensor for product in products):
        return None
    numbers = np.arange(prod(weights.neuron_shape)).reshape(weights.neuron_shape)
    parts = [
        by_element(by_loop(numbers, p.reads[weights.slot - 1], p.extents), p.result, p.extents)
        for p in products
    ]
    if len(parts) == 1:
        return Outputs(tensor, parts[0])
    neurons = np.empty(tensor.shape, np.int64)
    for box, part in zip(boxes, parts, strict=True):
        neurons[tuple(slice(span.start, span.stop) for span in box)] = part
    return Outputs(tensor, neurons)


def _through(step: Primitive, source: Outputs) -> Outputs:
    read = next(read for read in step.reads if read.tensor is source.tensor)
    neurons = by_element(by_loop(source.neurons, read, step.extents), step.result, step.extents)
    return Outputs(step.result.tensor, neurons, (*source.names, step.layer))


def _mnemonic(step: Primitive) -> str:
    return step.mnemonic if isinstance(step, Map) else ""


def _is_whole(primitive: Primitive) -> bool:
    result = primitive.result
    return tuple(map(len, result.box(primitive.extents))) == result.tensor.shape


def _is_elementwise(step: Primitive) -> bool:
    """Whether it makes one element of each element of the values that it reads."""
    size, reads = prod(step.extents), activations(step)
    takes_all = all(prod(x.tensor.shape) == size and x.is_inside(step.extents) for x in reads)
    return isinstance(step, Map) and _is_whole(step) and takes_all
