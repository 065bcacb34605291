"""Strips: a lone node narrows a large product piece by piece, and never holds all its wide sums."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import isqrt

from .layout import ceil_div
from .loops import neuron_loops, size_bytes
from .primitives import Contract, Map, Network, Primitive, Tensor
from .splits import Split

_ACCUMULATORS = ("int32", "int64")
_NARROW = ("int8", "int16")
_CODE_BYTES_A_STRIP = 600  # About.


def in_strips(network: Network, splits: Sequence[Split]) -> list[Split]:
    """The same work, for splits of one task each."""
    chains = list(_chains(network, splits))
    strip_bytes = _strip_bytes(list(filter(_narrows, chains)))
    return [
        split
        for chain in chains
        for split in (_interleaved(chain, strip_bytes) if _narrows(chain) else chain)
    ]


def _strip_bytes(chains: Sequence[Sequence[Split]]) -> int:
    """Small beside the results, but not so small that the strips' code takes what they save."""
    largest = max((size_bytes(_result(chain[-1])) for chain in chains), default=0)
    all_sums = sum(size_bytes(_result(chain[0])) for chain in chains)
    return max(largest // 2, isqrt(all_sums * _CODE_BYTES_A_STRIP))


def _chains(network: Network, splits: Sequence[Split]) -> Iterator[list[Split]]:
    """Runs in which each result but the last is wide, and goes only to the map after it."""
    uses = Counter(read.tensor for split in splits for read in split.primitive.reads)
    uses.update(network.outputs.values())
    chain: list[Split] = []
    for split in splits:
        if chain:
            tensor = _result(chain[-1])
            is_passing = tensor.dtype in _ACCUMULATORS and uses[tensor] == 1
            if not (is_passing and _maps_in_place(split.primitive, tensor)):
                yield chain
                chain = []
        chain.append(split)
    yield chain


def _maps_in_place(primitive: Primitive, tensor: Tensor) -> bool:
    same_place = replace(primitive.result, tensor=tensor)
    is_alike = primitive.result.tensor.shape == tensor.shape
    return isinstance(primitive, Map) and is_alike and same_place in primitive.reads


def _narrows(chain: Sequence[Split]) -> bool:
    is_product = len(chain) > 1 and isinstance(chain[0].primitive, Contract)
    return is_product and _result(chain[-1]).dtype in _NARROW


def _interleaved(chain: Sequence[Split], strip_bytes: int) -> Sequence[Split]:
    """Cut along the longest axis that one loop of each runs through, but not across the lanes."""
    sums, across = _result(chain[0]), neuron_loops(chain[0].primitive)
    loops = [_axis_loops(split.primitive) for split in chain]
    choices = [
        (length, [found[axis] for found in loops])
        for axis, length in enumerate(sums.shape)
        if all(axis in found for found in loops) and not across[loops[0][axis]]
    ]
    if not choices:
        return chain
    length, cut_loops = max(choices)
    count = min(ceil_div(size_bytes(sums), strip_bytes), length)
    tasks = [split.tasks.divided(loop, count) for split, loop in zip(chain, cut_loops, strict=True)]
    return [
        replace(split, tasks=strips[number : number + 1].moved(split.tasks.slots))
        for number in range(count)
        for split, strips in zip(chain, tasks, strict=True)
    ]


def _axis_loops(primitive: Primitive) -> dict[int, int]:
    """For each axis of the result that a single loop runs through, that loop."""
    result = primitive.result
    return {
        axis: loop
        for axis, index in enumerate(result.indices)
        for loop, _ in index.terms
        if len(index.terms) == 1 and primitive.extents[loop] == result.tensor.shape[axis]
    }


def _result(split: Split) -> Tensor:
    return split.primitive.result.tensor
