"""What several ranks gained or lost, for the end of the summary."""

import textwrap

from neuromachine.simulation.result import Simulator

from .text import WIDTH, counted, duration, number, percent, size


def describe_ranks(cost: Simulator) -> list[str]:
    if (parallel := cost.parallel) is None:
        return []
    way = "shared the arithmetic, with no windows"
    if parallel.method == "windows":
        events = number(parallel.events_per_window)
        way = f"ran {counted(parallel.windows, 'window')} of {events} events each"
    waited = percent(parallel.waiting_s / cost.simulate_s if cost.simulate_s else 0)
    loop, alone = (duration(s * 1e12) for s in (cost.simulate_s, parallel.one_rank_estimate_s))
    verdict = ", so MPI made this run slower" * parallel.slower
    return textwrap.wrap(
        f"The ranks {way}, exchanged {size(parallel.exchanged_bytes)} across "
        f"{counted(parallel.cut_links, 'cut link')}, and waited {waited} of the event loop's "
        f"{loop}. One rank would take an estimated {alone}{verdict}.",
        WIDTH,
    )
