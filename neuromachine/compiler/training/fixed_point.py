"""Training in int16: every product takes 16-bit factors, whose scales follow their values.

Weights grow and gradients shrink by orders of magnitude, so no scale from a calibration would
last. The machine finds each anew, and keeps what is accumulated over the run in float32.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from ..frontend.functions import activate, reduce
from ..frontend.graph import Graph, Part, loops
from ..frontend.values import Value, lanes, produce
from ..primitives import Access, Contract, Index, Map, Network, Per, Primitive, Reduce, Tensor
from .learner import backward_pass, forward_pass

_LARGEST = 32767
_LEAST_REACH = 1e-30  # For a tensor of zeros. Its reciprocal times `_LARGEST` is still finite.


def in_int16(network: Network) -> Network:
    """The network with int16 products. Multiplying by a single number is not one."""
    quantiser = _Quantiser()
    quantiser.add(forward_pass(network))
    # A later micro-batch's forward pass may come between these two, and replace the scales.
    quantiser.forget_values()
    quantiser.add(backward_pass(network))
    return replace(network, primitives=tuple(quantiser.graph.primitives))


class _Quantiser:
    def __init__(self) -> None:
        self.graph = Graph()
        self.narrowed: dict[Tensor, tuple[Tensor, Value]] = {}

    def add(self, primitives: Sequence[Primitive]) -> None:
        for primitive in primitives:
            self.graph.layer = primitive.layer
            factors = [read.tensor for read in primitive.reads]
            real = all(each.dtype == "float32" and each.shape for each in factors)
            if isinstance(primitive, Contract) and real:
                self._product(primitive)
            else:
                self.graph.primitives.append(primitive)

    def forget_values(self) -> None:
        self.narrowed = {
            tensor: narrow for tensor, narrow in self.narrowed.items() if tensor.is_shared
        }

    def _product(self, primitive: Contract) -> None:
        """The exact sums of the integers, then those sums times both scales."""
        result, extents = primitive.result, primitive.extents
        (x, x_scale), (w, w_scale) = (self._narrow(read) for read in primitive.reads)
        scale = Access((x_scale * w_scale).tensor, ())
        accumulates = result.tensor.per > scale.tensor.per
        shape = tuple(map(len, result.box(extents)))
        per = scale.tensor.per if accumulates else result.tensor.per
        sums = Tensor(f"{result.tensor.name}/sums", shape, "int64", per=per)
        summed = Access(sums, tuple(Index(index.terms) for index in result.indices))
        self.graph.primitives.append(Contract(primitive.layer, extents, summed, (x, w)))

        counters = loops(*shape)
        reads = [Value.of(self.graph, each.tensor, "").over(counters) for each in (scale, summed)]
        positions = [at + index.offset for at, index in zip(counters, result.indices, strict=True)]
        kind = Contract if accumulates else partial(Map, mnemonic="lane.mul")
        scaled = self.graph.primitive(result.tensor, Part(kind, positions, reads))
        self.graph.primitives.append(scaled)

    def _narrow(self, access: Access) -> tuple[Access, Value]:
        """The same read of the tensor in int16, and the value of one step of it."""
        if access.tensor not in self.narrowed:
            x = Value.of(self.graph, access.tensor, "float32")
            reach = lanes("lane.max", self._largest(activate("abs", x)), _LEAST_REACH)
            integers = lanes("lane.mul", x, lanes("lane.div", _LARGEST, reach), dtype="int16")
            self.narrowed[access.tensor] = integers.tensor, reach / _LARGEST
        tensor, scale = self.narrowed[access.tensor]
        return replace(access, tensor=tensor), scale

    def _largest(self, x: Value) -> Value:
        """Over the samples first, which needs no exchange and leaves little to bring together."""
        if not x.tensor.is_shared:
            positions = loops(*x.shape)
            part = Part(partial(Reduce, function="max"), positions, [x.at(*positions)])
            x = produce(self.graph, "float32", part, Per.MICRO_BATCH)
        return reduce("max", x, range(x.rank), keepdims=False).stored()
