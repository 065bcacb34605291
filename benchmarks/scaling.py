"""How poisson, fourier and hopfield scale from 1 to 1,024 nodes on a grid, a torus and a hypercube.

All times are simulated, so the tables are the same on any computer. docs/scaling.md holds them.
"""

from collections.abc import Callable, Iterator
from functools import cache

from harness import print_table

import neuromachine as nm

SIDES = (1, 2, 4, 8, 16, 32)
PARAMETERS = {
    "poisson": {"n": 256},
    "fourier": {"n": 1024},
    "hopfield": {"neurons": 4096, "patterns": 40},
}
HEADER = (
    "Nodes",
    "Grid",
    "Torus",
    "Hypercube",
    "Speed-up",
    "Grid / hypercube",
    "Torus / hypercube",
)


def main() -> None:
    for program, parameters in PARAMETERS.items():
        options = "".join(f" --param {name}={value}" for name, value in parameters.items())
        print_table(f"`{program}{options}`, solving, in ms:", HEADER, _rows(program, _solving_ps))
        if program == "fourier":
            title = (
                "The same without the host's feeding and collecting, as a mean over nodes, in ms:"
            )
            print_table(title, HEADER, _rows(program, _transforming_ps))


@cache
def _run(program: str, topology: str) -> nm.Result:
    return nm.Machine(topology=topology).run(program, params=PARAMETERS[program])


def _solving_ps(result: nm.Result) -> float:
    return result.phases.solve_ps


def _transforming_ps(result: nm.Result) -> float:
    nodes, feed = result.nodes, next(layer for layer in result.layers if layer.name == "feed")
    running_ps = (nodes.compute_ps + nodes.control_ps + nodes.wait_ps).sum()
    return (running_ps - feed.compute_ps - feed.transfer_ps - feed.wait_ps) / len(nodes.wait_ps)


def _rows(program: str, measure: Callable[[nm.Result], float]) -> Iterator[list[str]]:
    """The speed-up is the hypercube's over one node."""
    alone = measure(_run(program, "hypercube:0"))
    for side in SIDES:
        dimensions = (side * side).bit_length() - 1
        topologies = f"grid:{side}x{side}", f"torus:{side}x{side}", f"hypercube:{dimensions}"
        grid, torus, cube = (measure(_run(program, topology)) for topology in topologies)
        times = [f"{ps / 1e9:.3f}" for ps in (grid, torus, cube)]
        ratios = [f"{alone / cube:.1f}", f"{grid / cube:.2f}", f"{torus / cube:.2f}"]
        yield [f"{side * side:,}", *times, *ratios]


if __name__ == "__main__":
    main()
