"""How far a run has come, and how much of this computer's memory it is going to take.

These are estimates for a display. No result depends on them.
"""

from collections import Counter
from collections.abc import Callable
from functools import cache
from typing import Protocol, TypeAlias, runtime_checkable

import numpy as np

from neuromachine.ext.engine import Probe

from .driver import Progress, Report
from .effort import peak_rss_mb
from .part import Part, fabric_bytes
from .result import Column

# Gives what is done, and the whole of it if that is known.
Work: TypeAlias = Callable[[], tuple[int, int | None]]

_RESULT_NODE_BYTES, _RESULT_LINK_BYTES = 64, 56
_WATCHED_NODES = 8
_STEPS = 10**6  # Into which a program's main loop is divided.
_MOSTLY = 0.75


@runtime_checkable
class Display(Protocol):
    """A `Progress` that also wants to know when a stage begins."""

    def begin(self, stage: str, expected_bytes: Callable[[], int]) -> None: ...


class Forecast:
    """Is made before the machine is. `further_bytes` gives a rank's tensors and messages."""

    def __init__(self, progress: Progress | None, further_bytes: Callable[[], int]) -> None:
        self._progress, self._further_bytes = progress, cache(further_bytes)
        self._earlier_bytes = _peak_bytes() if progress else 0

    def follow(self, stage: str, part: Part, work: Work) -> Report | None:
        """Begin a stage of the run."""
        progress, topology, rank_count = self._progress, part.settings.fabric, part.ranks.count
        if progress is None:
            return None

        def expected_bytes() -> int:
            planned = self._earlier_bytes + fabric_bytes(topology, rank_count)
            row_bytes = _RESULT_NODE_BYTES + len(topology.ports) * _RESULT_LINK_BYTES
            return max(planned + self._further_bytes(), _peak_bytes() + topology.count * row_bytes)

        if isinstance(progress, Display):
            progress.begin(stage, expected_bytes)
        return lambda now_ps: progress(*work(), now_ps)


def _peak_bytes() -> int:
    return int(peak_rss_mb() * 1e6)


def by_hops(part: Part, total: float) -> Work:
    """The fabric's work goes by packet hops, of which a rank has about an even share."""
    share = round(total / part.ranks.count)

    def work() -> tuple[int, int | None]:
        _, _, hops, *_ = part.engine.account_counts().sum(axis=0)
        return min(hops, share), share or None

    return work


def by_samples(collected_ps: Column) -> Work:
    return lambda: (int(np.count_nonzero(collected_ps >= 0)), len(collected_ps))


class MainLoop:
    """Tells a program's progress by the counters of the loops that a few of its nodes are in.

    A node counts if it is mostly found in one outermost loop, whose number of turns is fixed.
    """

    def __init__(self, part: Part) -> None:
        self._probe = Probe(part.engine)
        nodes = part.nodes[:: len(part.nodes) // _WATCHED_NODES + 1]
        self._found_in = {node: Counter[int]() for node in nodes.tolist()}
        self._counts = dict.fromkeys(self._found_in, False)

    def __call__(self) -> tuple[int, int | None]:
        shares = {node: self._look_at(node) for node in self._found_in}
        counted = [share for node, share in shares.items() if self._counts[node]]
        return (int(_STEPS * sum(counted) / len(counted)), _STEPS) if counted else (0, None)

    def _look_at(self, node: int) -> float:
        """The share of its loops that a node has done. One that has left them is through."""
        if not (loops := self._probe.loops(node)):
            return 1
        (place, _, turns), found_in, share = loops[-1], self._found_in[node], 0.0
        found_in[place] += 1
        self._counts[node] = turns > 0 and found_in[place] >= _MOSTLY * found_in.total()
        for _, done, turns in loops:
            share = (done + share) / turns if 0 <= done < turns else 0
        return share
