"""What the page of a run costs, from four nodes to a million."""

import time
from collections.abc import Iterator

from harness import REPEATS, print_table

import neuromachine as nm

TOPOLOGIES = ("grid:2x2", "torus:8x8", "hypercube:6", "torus:64x64", "torus:1024x1024")


def main() -> None:
    print_table("The page of one step of `ring`", ["Topology", "Drawing, ms", "Size, kB"], _rows())


def _rows() -> Iterator[list[str]]:
    for topology in TOPOLOGIES:
        result = nm.Machine(topology=topology).run("ring", params={"steps": 1})
        times = []
        for _ in range(REPEATS):
            started = time.perf_counter()
            page = nm.to_html(result)
            times.append(time.perf_counter() - started)
        yield [topology, f"{min(times) * 1e3:,.0f}", f"{len(page.encode()) / 1e3:,.0f}"]
