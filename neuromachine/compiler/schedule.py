"""Scheduling: from splits to the instructions and messages of one step."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from neuromachine.isa.image import Array
from neuromachine.isa.operands import ELEMENT_BYTES
from neuromachine.isa.table import HOST, MAX_RANK

from .buffers import Buffers
from .layout import Ints, Layout, Transfers, redistribute
from .loops import offsets, reach, step_matrix, table_axis
from .operations import Exchange, Operands, Operation, Origin, Schedule, Table, Views
from .primitives import Access, Contract, Copy, Lookup, Map, Network, Primitive, Reduce, Tensor
from .splits import Split


class Stored(NamedTuple):
    """Boxes of a tensor, each with the view that holds it."""

    boxes: Layout
    views: Views


def schedule(network: Network, splits: Sequence[Split], slot_count: int) -> Schedule:
    scheduler = Scheduler(slot_count, MAX_RANK - network.streamed)
    scheduler.add_inputs(network)
    for split in splits:
        scheduler.run(split)
    layers = {split.primitive.result.tensor: split.primitive.layer for split in splits}
    for name, tensor in network.outputs.items():
        if tensor in layers:
            scheduler.layer = layers[tensor]
            scheduler.collect(name, tensor)
    if network.streamed:
        scheduler.add_credits()
    return scheduler.finish()


class Scheduler:
    """Turns splits into operations. `stored` has the tensors that are in memory so far."""

    def __init__(self, slot_count: int, rank_limit: int) -> None:
        self.slot_count, self.rank_limit = slot_count, rank_limit
        self.layer = ""
        self.buffers = Buffers()
        self.operations: list[Operation] = []
        self.exchanges: list[Exchange] = []
        self.stored: dict[Tensor, Stored] = {}
        self.fetched: dict[tuple[object, ...], Views] = {}
        self._taken = 0

    def add_inputs(self, network: Network, slot: int = HOST) -> None:
        for name, tensor in network.inputs.items():
            self.stored[tensor] = Stored(*self.buffers.port(name, tensor, slot))

    def run(self, split: Split) -> None:
        primitive, produced = split.primitive, split.produced
        self.layer, tensor = primitive.layer, primitive.result.tensor
        sources = tuple(
            self._read(split, argument) if isinstance(argument, Access) else argument
            for argument in primitive.arguments
        )
        views = _as_view(split, sources[0])
        if views is None:
            views = self.buffers.working(tensor.dtype, produced, tensor.per)
            self._compute(split, _over_loops(split, primitive.result, produced, views), sources)
        if tensor in self.stored:
            produced, views = (
                self.stored[tensor].boxes + produced,
                self.stored[tensor].views + views,
            )
        self.stored[tensor] = Stored(produced, views)

    def collect(self, name: str, tensor: Tensor, slot: int = HOST) -> None:
        port, stored = Stored(*self.buffers.port(name, tensor, slot)), self.stored[tensor]
        transfers = redistribute(stored.boxes, port.boxes)
        self._transfer(transfers, stored, port, np.ones(len(transfers.boxes), bool))

    def take(self) -> list[Operation]:
        """The operations since the last call."""
        first, self._taken = self._taken, len(self.operations)
        return self.operations[first:]

    def add_credits(self) -> None:
        """Tie every slot to the host, which lets only so many steps be under way at once.

        A slot that would post before it has received waits for an empty message from the host, and
        one that receives after its last post sends one. So a step's messages are all posted after
        the host has begun it, and have all been read once the host has collected it.
        """
        early = _posting_first([(each.senders, each.receivers) for each in self.exchanges])
        late = _posting_first([(each.receivers, each.senders) for each in self.exchanges[::-1]])
        operations, exchanges = self.operations, self.exchanges
        self.operations, self.exchanges, self.layer = [], [], ""
        self._signal(np.full_like(early, HOST), early)
        self.operations += operations
        self.exchanges += exchanges
        self._signal(late, np.full_like(late, HOST))

    def finish(self) -> Schedule:
        buffers = self.buffers
        return Schedule(
            self.slot_count,
            tuple(self.operations),
            tuple(self.exchanges),
            np.array(buffers.slots, np.int64),
            np.array(buffers.sizes, np.int64),
            np.array(buffers.lives, np.int64),
            buffers.constants,
            buffers.ports,
        )

    def _signal(self, senders: Ints, receivers: Ints) -> None:
        nothing = np.zeros((len(senders), 1), np.int64)
        ends = (
            self.buffers.working("int8", Layout(s, nothing, nothing)) for s in (senders, receivers)
        )
        self._send(senders, receivers, nothing, *ends)

    def add(self, mnemonic: str, boxes: Layout, operands: Operands) -> None:
        self._append(Operation(self.layer, mnemonic, boxes.slots, boxes.shapes, operands))

    def _append(self, operation: Operation) -> None:
        if len(operation.slots):
            self.operations += operation.within_rank(self.rank_limit)

    def _compute(self, split: Split, result: Views, sources: Operands) -> None:
        primitive = split.primitive
        if isinstance(primitive, Lookup) and primitive.update is not None:
            assert isinstance(sources[0], Views)
            self._copy_table(split, result, sources[0])
            sources = sources[1:]
        tasks, operands = split.tasks, (result, *sources)
        origin = Origin(primitive, tasks.low, np.arange(len(primitive.extents)))
        mnemonic = mnemonic_of(primitive)
        self._append(
            Operation(self.layer, mnemonic, tasks.slots, tasks.shapes, operands, None, origin)
        )

    def _copy_table(self, split: Split, target: Views, source: Views) -> None:
        assert target.table is not None
        shapes = np.where(target.strides == 0, 1, split.tasks.shapes)
        shapes = np.insert(shapes, 0, target.table.extent, axis=1)
        operands = tuple(
            replace(x, strides=np.column_stack([x.table.strides, x.strides]), table=None)
            for x in (target, source)
            if x.table
        )
        self._append(Operation(self.layer, "copy", split.tasks.slots, shapes, operands))

    def _read(self, split: Split, access: Access) -> Views:
        wanted = reach(split.primitive, access, split.tasks)
        if access.tensor.value is not None:
            return _over_loops(split, access, wanted, self.buffers.constant(access, wanted))
        key = (access.tensor, repr(access.fill), wanted.key)
        if key not in self.fetched:
            self.fetched[key] = self.fetch(access, wanted)
        return _over_loops(split, access, wanted, self.fetched[key])

    def fetch(self, access: Access, wanted: Layout) -> Views:
        """A view of each wanted box: of the slot's own buffer if that has it all, else of a new."""
        tensor = access.tensor
        if tensor not in self.stored:  # It is empty.
            nothing = Layout.whole(HOST, tensor.shape)[:0]
            self.stored[tensor] = Stored(nothing, self.buffers.working(tensor.dtype, nothing))
        stored = self.stored[tensor]
        transfers = boxes, receivers, held_rows, wanted_rows = redistribute(stored.boxes, wanted)
        at_hand = (boxes.slots == receivers) & (boxes.volumes == wanted.volumes[wanted_rows])
        own = _parts(stored, held_rows[at_hand], boxes.low[at_hand])
        if len(own.buffers) == len(wanted):
            return own

        missing = np.ones(len(wanted), bool)
        missing[wanted_rows[at_hand]] = False
        rows = np.concatenate([wanted_rows[at_hand], np.flatnonzero(missing)])
        new = self.buffers.working(tensor.dtype, wanted[missing], tensor.per)
        views = (own + new)[np.argsort(rows)]
        juts_out = np.bincount(wanted_rows, boxes.volumes, len(wanted)) < wanted.volumes
        if juts_out.any():
            self.add("copy", wanted[juts_out], (views[juts_out], access.fill))
        self._transfer(transfers, stored, Stored(wanted, views), ~at_hand)
        return views

    def _transfer(self, transfers: Transfers, held: Stored, wanted: Stored, moves: Array) -> None:
        boxes, receivers = transfers.boxes, transfers.receivers
        sources = _parts(held, transfers.held_rows, boxes.low)
        targets = _parts(wanted, transfers.wanted_rows, boxes.low)
        remote = np.flatnonzero(moves & (boxes.slots != receivers))
        # Each slot starts with the peer after itself, so that all do not turn to one at once.
        turns = (receivers[remote] - boxes.slots[remote]) % (self.slot_count + 1)
        remote = remote[np.argsort(turns, kind="stable")]
        ends = boxes.slots[remote], receivers[remote]
        self._send(*ends, boxes.shapes[remote], sources[remote], targets[remote])
        local = moves & (boxes.slots == receivers)
        self.add("copy", boxes[local], (targets[local], sources[local]))

    def _send(
        self, senders: Ints, receivers: Ints, shapes: Ints, sources: Views, targets: Views
    ) -> None:
        """All post before any receives, so nobody waits in a circle, on either kind of channel."""
        if len(senders):
            sizes = shapes.prod(axis=1) * ELEMENT_BYTES[sources.dtype]
            self.exchanges.append(Exchange(senders, receivers, sizes))
        self._append(Operation(self.layer, "post", senders, shapes, (sources,), receivers))
        self._append(Operation(self.layer, "receive", receivers, shapes, (targets,), senders))


def _posting_first(exchanges: list[tuple[Ints, Ints]]) -> Ints:
    """The slots that are among some exchange's senders before they have been receivers."""
    posting: set[int] = set()
    heard = {HOST}
    for senders, receivers in exchanges:
        posting |= set(senders.tolist()) - heard
        heard.update(receivers.tolist())
    return np.array(sorted(posting), np.int64)


def mnemonic_of(primitive: Primitive) -> str:
    match primitive:
        case Contract():
            return "contract.set"
        case Map():
            return primitive.mnemonic
        case Reduce():
            return f"reduce.{primitive.function}"
        case Lookup():
            return f"scatter.{primitive.update}" if primitive.update else "gather"
    return "copy"


def _parts(stored: Stored, rows: Ints, corners: Ints) -> Views:
    """Views into these rows' boxes, from the given corners on."""
    return stored.views[rows].shifted(corners - stored.boxes.low[rows])


def _over_loops(split: Split, access: Access, boxes: Layout, views: Views) -> Views:
    """Views with an axis for each loop of the tasks, from views of the boxes that they reach."""
    loop_count = len(split.primitive.extents)
    steps = step_matrix(access, loop_count)
    moved = views.shifted(offsets(access, loop_count) + split.tasks.low @ steps.T - boxes.low)
    axis = table_axis(split.primitive, access)
    table = None if axis is None else Table(access.tensor.shape[axis], views.strides[:, axis])
    return replace(moved, strides=views.strides @ steps, table=table)


def _as_view(split: Split, source: Views | int | float) -> Views | None:
    """A copy's result as a view of its source, if strides can express it."""
    primitive, result = split.primitive, split.primitive.result
    if not isinstance(primitive, Copy) or not isinstance(source, Views):
        return None
    read = primitive.reads[0].tensor
    if read.value is not None or (read.dtype, read.per) != (result.tensor.dtype, result.tensor.per):
        return None
    steps = step_matrix(result, len(primitive.extents))
    innermost = (steps == 1) & (np.array(primitive.extents) > 1)
    strides = source.strides @ innermost.T
    agrees = (strides @ steps == source.strides) | (split.tasks.shapes == 1)
    return replace(source, strides=strides) if agrees.all() else None
