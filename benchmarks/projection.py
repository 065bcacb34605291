"""A projection of the speed-up to 1,024 ranks, from runs on one and two. See docs/cluster.md."""

from math import log, sqrt
from typing import Any, NamedTuple

from harness import print_table
from ranks import measure

import neuromachine as nm
from neuromachine.simulation.partition import cut_links, partition

RANKS = (2, 16, 64, 256, 1024)
WORKLOADS = ("uniform, 64x64", "uniform, 256x256", "ring, 64x64", "ring, 256x256")
IDLE = "ring, 4x4"  # Its windows are next to empty, so it measures a meeting.


class Network(NamedTuple):
    """Assumed, on top of what a round costs between two ranks on this computer."""

    latency_s: float
    bytes_per_s: float


ONE_COMPUTER, CLUSTER = Network(0, 2e9), Network(2e-6, 2e9)


def main() -> None:
    runs = measure([IDLE, *WORKLOADS])
    idle_one, idle_two = runs.pop(IDLE)
    round_s = (idle_two["simulate_s"] - idle_one["simulate_s"] / 2) / idle_two["parallel"][
        "windows"
    ]
    rows = []
    for name, (one, two) in runs.items():
        modelled = (
            speed_up(one["simulate_s"], two, count, round_s, CLUSTER if count > 2 else ONE_COMPUTER)
            for count in RANKS
        )
        events, measured = (
            two["parallel"]["events_per_window"],
            one["simulate_s"] / two["simulate_s"],
        )
        figures = (f"{each:.2f}" if each < 2.5 else f"{each:.0f}" for each in (measured, *modelled))
        rows.append([name, f"{events:,.0f}", *figures])
    header = ["Workload", "Events a window", "2, measured", *(f"{count:,}" for count in RANKS)]
    title = f"Projected speed-up by ranks, with a measured {round_s * 1e6:.1f} µs a round:"
    print_table(title, header, rows)


def speed_up(
    one_rank_s: float, two_ranks: dict[str, Any], count: int, round_s: float, network: Network
) -> float:
    """Each window lasts as long as the busiest rank's events, and then a meeting."""
    parallel, topology = two_ranks["parallel"], nm.Machine(topology=two_ranks["topology"]).topology
    window_s, events = one_rank_s / parallel["windows"], parallel["events_per_window"] / count
    busiest = 1 + sqrt(2 * log(count) / events)  # The largest of that many Poisson counts.
    bytes_a_link = parallel["exchanged_bytes"] / parallel["windows"] / parallel["cut_links"]
    own_bytes = bytes_a_link * cut_links(topology, partition(topology, count)) / count
    rounds = (count - 1).bit_length()
    meeting_s = rounds * (round_s + network.latency_s)
    meeting_s += own_bytes * (rounds + 1) / 2 / network.bytes_per_s
    return float(window_s / (window_s / count * busiest + meeting_s))
