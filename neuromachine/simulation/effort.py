"""What a run cost this computer, and what several ranks gained or lost."""

import resource
import sys
import time
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from neuromachine.version import VERSION

from .part import Part
from .partition import cut_links
from .result import Method, Parallel, Simulator


class Effort(NamedTuple):
    """One rank's. It waited for the others during `waiting_s` of its loop."""

    method: Method
    loop_s: float
    waiting_s: float
    windows: int


def measure_simulator(part: Part, effort: Effort, started: float, events: int) -> Simulator:
    """`started` is a reading of `time.perf_counter`."""
    own = (time.perf_counter() - started, peak_rss_mb(), part.engine.border.sent_bytes)
    wall_s, rss_mb, sent_bytes, loop_s, waiting_s = zip(
        *part.ranks.gather((*own, effort.loop_s, effort.waiting_s)), strict=True
    )
    simulator = Simulator(VERSION, part.ranks.count, max(wall_s), max(loop_s), sum(rss_mb))
    if part.ranks.count == 1:
        return simulator
    working_s = sum(loop_s) - sum(waiting_s)
    parallel = Parallel(
        method=effort.method,
        cut_links=cut_links(part.settings.fabric, part.owners),
        windows=effort.windows,
        events_per_window=events / max(effort.windows, 1),
        exchanged_bytes=sum(sent_bytes),
        waiting_s=sum(waiting_s) / part.ranks.count,
        one_rank_estimate_s=working_s,
        slower=max(loop_s) > working_s,
    )
    return replace(simulator, parallel=parallel)


def after(alone_s: float, simulator: Simulator) -> Simulator:
    """Count in a loop that the first rank ran before this one, while the others waited."""
    if parallel := simulator.parallel:
        parallel = replace(
            parallel,
            waiting_s=parallel.waiting_s + alone_s * (1 - 1 / simulator.ranks),
            one_rank_estimate_s=parallel.one_rank_estimate_s + alone_s,
        )
    return replace(simulator, simulate_s=simulator.simulate_s + alone_s, parallel=parallel)


def after_abandoning(lost_s: float, simulator: Simulator) -> Simulator:
    """Count in loops that the ranks ran in vain. One rank alone would not have run them."""
    if (parallel := simulator.parallel) is None:
        return simulator
    simulate_s = simulator.simulate_s + lost_s
    slower = simulate_s > parallel.one_rank_estimate_s
    parallel = replace(parallel, waiting_s=parallel.waiting_s + lost_s, slower=slower)
    return replace(simulator, simulate_s=simulate_s, parallel=parallel)


def peak_rss_mb() -> float:
    if sys.platform == "linux":  # There, getrusage also counts the process that launched this one.
        return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e6
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
