"""Preparing a network for the machine."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from .primitives import Access, Argument, Copy, Index, Network, Primitive, Tensor, needed


def prepare(network: Network) -> Network:
    """An equal network in which every primitive matters to some output.

    Each input is read by one plain copy alone, so that it crosses the host's link once.
    """
    with_results = [each for each in network.primitives if all(each.result.box(each.extents))]
    kept = [each for each in with_results if 0 not in each.result.tensor.shape]
    inputs = {tensor for tensor in network.inputs.values() if 0 not in tensor.shape}
    landed = _with_landings(needed(kept, network.outputs.values()), inputs)
    return replace(network, primitives=tuple(landed))


def _with_landings(primitives: Iterable[Primitive], inputs: set[Tensor]) -> Iterator[Primitive]:
    twins: dict[Tensor, Tensor] = {}

    def redirected(argument: Argument) -> Argument:
        if isinstance(argument, Access) and argument.tensor in twins:
            return replace(argument, tensor=twins[argument.tensor])
        return argument

    for primitive in primitives:
        for tensor in (access.tensor for access in primitive.reads):
            if tensor in inputs and tensor not in twins:
                twins[tensor] = replace(tensor)
                axes = tuple(Index(((axis, 1),)) for axis in range(len(tensor.shape)))
                landed, fed = Access(twins[tensor], axes), Access(tensor, axes)
                yield Copy(primitive.layer, tensor.shape, landed, (fed,))
        yield replace(primitive, arguments=tuple(map(redirected, primitive.arguments)))
