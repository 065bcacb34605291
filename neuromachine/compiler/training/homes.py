"""Partitioning for training. Each weight has a home, and work on it is drawn there."""

from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from ..costs import Costs
from ..layout import Ints, Layout, ceil_div, redistribute
from ..loops import reach
from ..partition import Aim, Partitioner, Work, partition
from ..primitives import Contract, Network, Primitive, Tensor
from ..splits import Split, grids, on_grid


def find_homes(
    forward: Network,
    weights: Collection[Tensor],
    stages: Sequence[int],
    nodes: Ints,
    aim: Aim,
    costs: Costs,
) -> dict[Tensor, Layout]:
    """Each weight lives where the forward pass would first read it, if it could choose freely."""
    homes: dict[Tensor, Layout] = {}
    for work in partition(forward, stages, nodes, aim, costs):
        primitive, tasks = work.split.primitive, work.split.tasks
        for access in primitive.reads:
            if access.tensor in weights and access.tensor not in homes:
                homes[access.tensor] = _once(reach(primitive, access, tasks), access.tensor.shape)
    return homes


def _once(boxes: Layout, shape: tuple[int, ...]) -> Layout:
    """The distinct boxes if they hold each element once, else all elements on the first slot."""
    _, rows = np.unique(np.column_stack([boxes.low, boxes.high]), axis=0, return_index=True)
    distinct, whole = boxes[np.sort(rows)], Layout.whole(boxes.slots[0], shape)
    volume = redistribute(distinct, whole).boxes.volumes.sum()
    apart = len(redistribute(distinct, distinct).boxes) == len(distinct)
    return distinct if apart and volume == distinct.volumes.sum() == whole.volumes[0] else whole


def partition_at_home(
    network: Network,
    homes: Mapping[Tensor, Layout],
    stages: Mapping[str, int],
    nodes: Ints,
    aim: Aim,
    costs: Costs,
) -> list[Work]:
    """Split each primitive over the stage of its layer, counting what it costs to move weights."""
    partitioner = _Partitioner(network, nodes, aim, costs)
    partitioner.layouts.update(homes)
    partitioner.targets = _targets(network, homes)
    return partitioner.partition(network.primitives, [stages[p.layer] for p in network.primitives])


def _targets(network: Network, homes: Mapping[Tensor, Layout]) -> dict[Tensor, Layout]:
    """Where results are best left: a gradient, and what it is made of, at its weight's home."""
    targets = {network.outputs[weight.name]: home for weight, home in homes.items()}
    for primitive in reversed(network.primitives):
        result = primitive.result.tensor
        for tensor in (access.tensor for access in primitive.reads):
            if result in targets and tensor.is_shared and tensor.shape == result.shape:
                targets.setdefault(tensor, targets[result])
    return targets


class _Partitioner(Partitioner):
    targets: dict[Tensor, Layout]

    def situation(self, primitive: Primitive) -> Hashable:
        home = self.targets.get(primitive.result.tensor)
        return super().situation(primitive), home and home.key

    def ways(self, primitive: Primitive, slots: range) -> Iterator[tuple[Split, ...]]:
        if isinstance(primitive, Contract) and len(slots) > 1:
            if home := self.targets.get(primitive.result.tensor):
                yield from _aligned(primitive, 0, home, slots)
            for number, access in enumerate(primitive.reads, 1):
                if (
                    access.tensor.is_shared
                    and access.tensor.shape
                    and access.tensor in self.layouts
                ):
                    yield from _aligned(primitive, number, self.layouts[access.tensor], slots)
        yield from super().ways(primitive, slots)

    def timed(self, way: tuple[Split, ...]) -> list[tuple[Split, float]]:
        *earlier, (last, time_ps) = super().timed(way)
        if home := self.targets.get(tensor := last.primitive.result.tensor):
            time_ps += self.costs.exchange_ps(tensor, last.produced, home, self.nodes)
        return [*earlier, (last, time_ps)]


def _aligned(
    primitive: Primitive, operand: int, home: Layout, slots: range
) -> Iterator[tuple[Split, ...]]:
    """The grid that cuts an operand as its home does, if there is one, with each task at home."""

    def boxes(split: Split) -> Layout:
        access = (split.primitive.result, *split.primitive.reads)[operand]
        return reach(split.primitive, access, split.tasks)

    parts = grids(primitive, len(slots))
    shapes = ceil_div(np.array(primitive.extents, np.int64), parts)
    largest = Split(primitive, Layout(parts.prod(axis=1), np.zeros_like(shapes), shapes))
    parts = parts[(boxes(largest).shapes == home.shapes.max(axis=0)).all(axis=1)]
    if len(parts):
        for first, *rest in on_grid(primitive, parts[parts.prod(axis=1).argmin()], slots):
            held, _, _, rows = redistribute(home, boxes(first))
            holders = first.tasks.slots.copy()
            holders[rows] = held.slots
            yield replace(first, tasks=first.tasks.moved(holders)), *rest
