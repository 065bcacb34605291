"""One rank's part of the machine: a block of nodes, and the links that leave them."""

import numpy as np

from neuromachine.errors import InputError
from neuromachine.ext.engine import Engine
from neuromachine.isa.table import HOST
from neuromachine.machine import Settings

from .ranks import Ranks
from .result import Column
from .wiring import Wiring


class Part:
    """The nodes from `first` up to `last`, and their engine. The first rank also has the host."""

    def __init__(
        self,
        settings: Settings,
        ranks: Ranks,
        seed: int,
        *,
        layer_count: int = 0,
        timing_only: bool = False,
        in_order: bool = False,
    ) -> None:
        if not 0 <= seed < 2**64:
            raise InputError(f"the seed must be a whole number from 0 to 2^64 - 1, not {seed}")
        self.settings, self.ranks, self.seed, self.timing_only = settings, ranks, seed, timing_only
        bounds = -(-np.arange(ranks.count + 1) * settings.fabric.count // ranks.count)
        bounds[0] = HOST
        self.first, self.last = int(bounds[ranks.index]), int(bounds[ranks.index + 1])
        self.nodes: Column = np.arange(max(self.first, 0), self.last)
        self.wiring = Wiring(settings, self.nodes)
        self.engine = Engine(
            settings,
            bounds=bounds,
            rank=ranks.index,
            wiring=self.wiring,
            layer_count=layer_count,
            seed=seed,
            timing_only=timing_only,
            in_order=in_order,
        )

    def owns(self, node: int) -> bool:
        return self.first <= node < self.last

    def owned(self, nodes: Column) -> Column:
        """The positions in an array at which it names one of this part's nodes."""
        return np.flatnonzero((self.first <= nodes) & (nodes < self.last))
