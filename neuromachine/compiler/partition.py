"""Partitioning: for each primitive in turn, the split that costs least where its arguments are."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from neuromachine.isa.image import Array
from neuromachine.isa.operands import ELEMENT_BYTES
from neuromachine.isa.table import HOST

from .costs import Costs, Times
from .layout import Ints, Layout, ceil_div
from .loops import activations, constants, reach, size_bytes
from .primitives import Access, Contract, Copy, Lookup, Map, Network, Primitive, Tensor
from .schedule import mnemonic_of
from .splits import Split, following, grids, on_grid, repeated, summed_loop

_GRIDS_COSTED = 5
_MOST_TASKS_A_SLOT = 2
_LEAST_PACKETS_FED = 8
_ABOUT_AS_SMALL = 1.25
_WORTH_WIDE_MESSAGES = 1.5
_SHARE_OF_VALUES = 0.25  # The weights of all layers add up, but their values take turns.


class Aim(Enum):
    """What a split is chosen for. Among those that serve the aim, the quickest wins."""

    SPEED = auto()
    SPREAD = auto()  # A product takes all the slots it has outputs for, unless that wastes lanes.
    THRIFT = auto()  # A layer with weights takes little memory.


@dataclass(frozen=True, eq=False)
class Work:
    """A split, its stage, and the time that one step is estimated to spend on it."""

    split: Split
    stage: int
    time_ps: float


def partition(
    network: Network, stages: Sequence[int], nodes: Ints, aim: Aim, costs: Costs
) -> list[Work]:
    """Split each primitive over the slots of its stage. `nodes` has a row of ids for each stage."""
    return Partitioner(network, nodes, aim, costs).partition(network.primitives, stages)


def _price(way: Sequence[tuple[Split, float]]) -> float:
    """Its time. Integer partial sums are far wider than their factors, so must clearly pay."""
    first, time_ps = way[0][0], sum(time_ps for _, time_ps in way)
    is_wide = first.sums_in_part and first.primitive.result.tensor.dtype != "float32"
    return time_ps * _WORTH_WIDE_MESSAGES if is_wide else time_ps


class Partitioner:
    """Places primitives in turn. `layouts` has the tensors that are placed so far."""

    def __init__(self, network: Network, nodes: Ints, aim: Aim, costs: Costs) -> None:
        self.nodes, self.width, self.aim, self.costs = nodes.ravel(), nodes.shape[1], aim, costs
        self.inputs = set(network.inputs.values())
        self.layouts = {
            tensor: Layout.whole(HOST, tensor.shape) for tensor in self.inputs if size_bytes(tensor)
        }
        self._chosen: dict[Hashable, list[tuple[Split, float]]] = {}
        self._times: dict[Split, float] = {}

    def partition(self, primitives: Sequence[Primitive], stages: Sequence[int]) -> list[Work]:
        return [
            Work(split, stage, time_ps)
            for primitive, stage in zip(primitives, stages, strict=True)
            for split, time_ps in self._place(primitive, stage)
        ]

    def _place(self, primitive: Primitive, stage: int) -> list[tuple[Split, float]]:
        """Networks repeat their blocks, so the choice for each situation is made only once."""
        situation = (stage, self.situation(primitive))
        if earlier := self._chosen.get(situation):
            splits, times = zip(*earlier, strict=True)
            best = list(zip(repeated(splits, primitive), times, strict=True))
        else:
            slots = range(stage * self.width, (stage + 1) * self.width)
            timed = map(self.timed, self.ways(primitive, slots))
            best = self._chosen[situation] = min(timed, key=_price)
            self._times.clear()
        tensor, produced = primitive.result.tensor, best[-1][0].produced
        if tensor in self.layouts:
            produced = self.layouts[tensor] + produced
        self.layouts[tensor] = produced
        return best

    def situation(self, primitive: Primitive) -> Hashable:
        """All on which the choice of a split depends, which leaves out names and values."""

        def form(access: Access) -> Hashable:
            tensor, layout = access.tensor, self.layouts.get(access.tensor)
            kind = tensor.dtype, tensor.per, tensor.value is None, tensor in self.inputs
            return access.indices, tensor.shape, kind, layout and layout.key

        accesses = primitive.result, *primitive.arguments
        forms = [form(each) if isinstance(each, Access) else None for each in accesses]
        axis = primitive.axis if isinstance(primitive, Lookup) else None
        return mnemonic_of(primitive), axis, primitive.extents, *forms

    def timed(self, way: tuple[Split, ...]) -> list[tuple[Split, float]]:
        """A way is one split, or a product's partial sums and then their addition."""
        timed, layouts = [], self.layouts
        for split in way:
            if split not in self._times:  # Two ways may share their partial sums.
                time_ps = self.costs.tasks_ps(split.primitive, split.tasks, layouts, self.nodes)
                self._times[split] = time_ps
            timed.append((split, self._times[split]))
            if split is not way[-1]:
                layouts = {split.primitive.result.tensor: split.produced}
        return timed

    def ways(self, primitive: Primitive, slots: range) -> Iterator[tuple[Split, ...]]:
        held = [access for access in activations(primitive) if access.tensor in self.layouts]
        if len(slots) == 1:
            yield (Split(primitive, Layout.whole(slots.start, primitive.extents)),)
            return
        if held and held[0].tensor in self.inputs:
            yield (self._landing(primitive, slots),)
            return
        followers = [
            following(primitive, access, self.layouts[access.tensor], slots) for access in held
        ]
        followers = [each for each in followers if self._may_follow(each, slots)]
        yield from ((each,) for each in followers)
        if not (followers and isinstance(primitive, Map | Copy)):
            for parts in self._shortlist(primitive, held, len(slots)):
                yield from on_grid(primitive, parts, slots)

    def _landing(self, primitive: Primitive, slots: range) -> Split:
        """A large input is dealt out, so that no one node has to pass all of it on."""
        tasks = Layout.whole(0, primitive.extents)
        packets = size_bytes(primitive.result.tensor) * self.costs.batch
        packets //= self.costs.settings.link.packet_bytes
        if (parts := min(packets // _LEAST_PACKETS_FED, len(slots))) > 1 and primitive.extents:
            axis = int(np.argmax(primitive.extents))
            tasks = tasks.divided(axis, min(parts, primitive.extents[axis]))
        return Split(primitive, tasks.moved(tasks.slots + slots.start))

    def _may_follow(self, split: Split, slots: range) -> bool:
        """Not into ever smaller fragments, as repeated joins would, nor against the aim."""
        if len(split.tasks) > _MOST_TASKS_A_SLOT * len(slots):
            return False
        if isinstance(split.primitive, Map | Copy) or self.aim is Aim.SPEED:
            return True
        if self.aim is Aim.THRIFT:
            return not constants(split.primitive)
        return not isinstance(split.primitive, Contract) or set(split.tasks.slots) == set(slots)

    def _shortlist(self, primitive: Primitive, held: list[Access], width: int) -> Ints:
        """The grids that serve the aim and look quickest, judged by their largest task alone."""
        parts, summed = grids(primitive, width), summed_loop(primitive)
        shapes = ceil_div(np.array(primitive.extents, np.int64), parts)
        largest = Layout(parts.prod(axis=1), np.zeros_like(shapes), shapes)
        terms = np.ones(len(parts), np.int64) if summed is None else parts[:, summed]
        sums = reach(primitive, primitive.result, largest).volumes
        times = self.costs.compute_ps(primitive, shapes)
        times += self._adding_ps(primitive.result.tensor, sums, terms)
        for access in held:
            times += self._fetch_ps(access.tensor, reach(primitive, access, largest))
        serving = np.flatnonzero(self._serves_aim(primitive, largest, terms))
        if len(serving):
            parts, times = parts[serving], times[serving]
        return parts[np.argsort(times, kind="stable")[:_GRIDS_COSTED]]

    def _serves_aim(self, primitive: Primitive, largest: Layout, terms: Ints) -> Array:
        """For each grid, given its largest task, its count of slots and of partial sums."""
        serves: Array = np.ones(len(largest), bool)
        if self.aim is Aim.SPREAD and isinstance(primitive, Contract):
            slots, times = largest.slots, self.costs.compute_ps(primitive, largest.shapes)
            serves = (slots >= slots[terms == 1].max()) & (times <= times[terms == 1].min())
        if self.aim is Aim.THRIFT and constants(primitive):
            sizes = np.zeros(len(largest))
            for access in (primitive.result, *primitive.reads):
                tensor, boxes = access.tensor, reach(primitive, access, largest)
                share = _SHARE_OF_VALUES if tensor.value is None else 1
                sizes += boxes.volumes * ELEMENT_BYTES[tensor.dtype] * share
            serves = sizes <= _ABOUT_AS_SMALL * sizes.min()
        return serves

    def _fetch_ps(self, tensor: Tensor, wanted: Layout) -> Times:
        """Roughly, for as many boxes of each wanted shape as its row's `slots` counts."""
        held, costs = self.layouts[tensor], self.costs
        shapes = np.minimum(wanted.shapes, tensor.shape)
        messages = np.ceil(shapes / held.shapes.mean(axis=0)).prod(axis=1).clip(max=len(held))
        readers = wanted.slots / len(held)
        size = shapes.prod(axis=1) * costs.element_bytes(tensor) * np.maximum(readers, 1)
        times: Times = messages * (1 + readers) * costs.message_ps + size * costs.byte_ps / 2
        return times

    def _adding_ps(self, tensor: Tensor, sums: Ints, terms: Ints) -> Times:
        """Roughly, to bring together `terms` partial sums of each of a task's `sums`."""
        wire_ps = sums * self.costs.element_bytes(tensor) * self.costs.byte_ps
        at_first = (terms + 1) * self.costs.message_ps + terms * wire_ps / 2
        shared = 2 * terms * self.costs.message_ps + wire_ps * np.sqrt(terms) / 2
        return np.where(terms > 1, np.minimum(at_first, shared) + self.costs.latency_ps, 0)
