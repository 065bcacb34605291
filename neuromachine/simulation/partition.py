"""Which rank simulates which nodes: even shares, between which few links run."""

from math import prod
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from neuromachine.machine import Topology
from neuromachine.machine.topology import NO_LINK

from .result import Column

Owners: TypeAlias = NDArray[np.int32]  # Each node's rank.

_MOST_EXCESS = 1.1  # Of the largest box over an even share.


def partition(topology: Topology, rank_count: int) -> Owners:
    """Compact shares, unless runs of consecutive nodes cut no more links."""
    if rank_count == 1:
        return np.zeros(topology.count, np.int32)
    compact = (_boxes if topology.is_regular else _halves)(topology, rank_count)
    choices = _runs(topology.count, rank_count), compact
    return min(choices, key=lambda owners: cut_links(topology, owners))


def by_work(work: Column, rank_count: int) -> Owners:
    """Runs of consecutive nodes, which have about the same sum of work."""
    middles = np.cumsum(work, dtype=float) - work / 2
    ranks: Owners = (middles * rank_count / max(work.sum(dtype=float), 1)).astype(np.int32)
    return np.minimum(ranks, rank_count - 1)


def cut_links(topology: Topology, owners: Owners) -> int:
    """The number of directed links from a node of one rank to a node of another."""
    if not topology.is_regular:
        neighbours = topology.neighbours(np.arange(topology.count))
        sources, ports = np.nonzero(neighbours != NO_LINK)
        return int(np.count_nonzero(owners[sources] != owners[neighbours[sources, ports]]))
    cut = 0
    for dimension, _ in topology.ports:
        side = topology.sides[dimension]
        planes = owners.reshape(-1, side, topology.strides[dimension])
        cut += int(np.count_nonzero(planes[:, 1:] != planes[:, :-1]))
        if topology.wraps or side == 2:
            cut += int(np.count_nonzero(planes[:, 0] != planes[:, -1]))
    return cut


def _runs(count: int, parts: int) -> Owners:
    bounds = -(-np.arange(parts + 1) * count // parts)
    return np.arange(parts, dtype=np.int32).repeat(np.diff(bounds))


def _boxes(topology: Topology, rank_count: int) -> Owners:
    """Each prime factor of the rank count cuts the dimension in which it parts fewest links."""
    sides, parts = topology.sides, [1] * len(topology.sides)

    def cuts(count: int) -> int:
        return count if topology.wraps and count > 1 else count - 1

    def cost(dimension: int, factor: int) -> tuple[bool, float]:
        before, side = parts[dimension], sides[dimension]
        after = before * factor
        is_uneven = -(-side // after) * after > _MOST_EXCESS * side
        return is_uneven, (cuts(after) - cuts(before)) / side

    for factor in reversed(_prime_factors(rank_count)):
        # Of equals the last is cut, since routes and programs go along the first dimension first.
        parts[min(reversed(range(len(sides))), key=lambda each: cost(each, factor))] *= factor
    largest = prod(-(-side // count) for side, count in zip(sides, parts, strict=True))
    if largest * rank_count > _MOST_EXCESS * topology.count:
        return _slices(sides, rank_count)
    owners = np.zeros(1, np.int32)
    for side, count in zip(reversed(sides), reversed(parts), strict=True):
        owners = np.add.outer(owners * count, _runs(side, count)).ravel()
    return owners


def _slices(sides: tuple[int, ...], rank_count: int) -> Owners:
    """Even shares of the longest dimension, which may end in the midst of a plane."""
    longest = sides[::-1].index(max(sides))
    others = np.delete(sides[::-1], longest)
    owners = _runs(prod(sides), rank_count).reshape(max(sides), *others)
    return np.moveaxis(owners, 0, longest).ravel()


def _prime_factors(number: int) -> list[int]:
    factors = []
    for factor in range(2, number + 1):
        while number % factor == 0:
            factors.append(factor)
            number //= factor
    return factors


def _halves(topology: Topology, rank_count: int) -> Owners:
    """Divide the nodes again and again, by which of two distant ones they are nearer to."""
    owners = np.zeros(topology.count, np.int32)

    def divide(nodes: Column, ranks: range) -> None:
        if len(ranks) == 1 or len(nodes) < 2:
            owners[nodes] = ranks[0]
            return
        far = nodes[topology.distance(nodes[0], nodes).argmax()]
        from_far = topology.distance(far, nodes)
        from_near = topology.distance(nodes[from_far.argmax()], nodes)
        nodes = nodes[np.lexsort((from_near, from_near - from_far))]
        half = len(ranks) // 2
        middle = len(nodes) * half // len(ranks)
        divide(nodes[:middle], ranks[:half])
        divide(nodes[middle:], ranks[half:])

    divide(np.arange(topology.count), range(rank_count))
    return owners
