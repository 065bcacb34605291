"""One rank's part of the machine: some nodes, and the links that leave them."""

from typing import TYPE_CHECKING

import numpy as np

from neuromachine.errors import InputError
from neuromachine.ext.engine import NEVER, Engine
from neuromachine.isa.limits import check_memory
from neuromachine.isa.table import HOST
from neuromachine.machine import Settings, Topology

from .partition import Owners, partition
from .ranks import Ranks
from .result import Column
from .wiring import Wiring

if TYPE_CHECKING:
    from .faulty_coprocessor import FaultyCoprocessor

# This computer's memory at its peak, with the result.
_NODE_BYTES, _LINK_BYTES = 400, 250


class Part:
    """A rank's `nodes`, and their engine. The first rank's `members` include the host too."""

    def __init__(
        self,
        settings: Settings,
        ranks: Ranks,
        seed: int,
        *,
        layer_count: int = 0,
        timing_only: bool = False,
        in_order: bool = False,
        owners: Owners | None = None,
    ) -> None:
        if not 0 <= seed < 2**64:
            raise InputError(f"the seed must be a whole number from 0 to 2^64 - 1, not {seed}")
        self.settings, self.ranks, self.seed, self.timing_only = settings, ranks, seed, timing_only
        what = f"the nodes and links of {settings.fabric.label}"
        check_memory(fabric_bytes(settings.fabric, ranks.count), what)
        self.owners = partition(settings.fabric, ranks.count) if owners is None else owners
        self.nodes: Column = np.flatnonzero(self.owners == ranks.index)
        self.members: Column = np.insert(self.nodes, 0, HOST) if ranks.is_first else self.nodes
        self.faulty_coprocessors: dict[int, FaultyCoprocessor] = {}
        self.wiring = Wiring(settings, self.nodes)
        self.engine = Engine(
            settings,
            members=self.members,
            owners=self.owners,
            ranks=ranks,
            wiring=self.wiring,
            layer_count=layer_count,
            seed=seed,
            timing_only=timing_only,
            in_order=in_order,
        )

    def limit_time(self, max_time_ps: int | None) -> None:
        """Let no node go on after this time, if it comes before the end of the clock."""
        if max_time_ps is not None:
            self.engine.interpreter.max_time_ps = min(max_time_ps, NEVER - 1)

    def owns(self, node: int) -> bool:
        return bool(self.owners[node] == self.ranks.index) if node != HOST else self.ranks.is_first

    def owned(self, nodes: Column) -> Column:
        """The positions in an array at which it names one of this part's nodes."""
        return np.flatnonzero(self.owners[nodes] == self.ranks.index)


def fabric_bytes(topology: Topology, rank_count: int) -> int:
    return topology.count * (_NODE_BYTES + len(topology.ports) * _LINK_BYTES) // rank_count
