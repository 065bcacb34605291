"""Two ranks against one. The suite starts this file under mpirun, to run the named workloads."""

import json
import shutil
import sys
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any

import msgspec
from harness import print_table, run_json

import neuromachine as nm
from neuromachine.simulation.ranks import alone, results_on_first_rank

Run = Callable[[], nm.Result]
# Two ranks keep the pace of the slower core. On shared cores, both are seldom free at once.
REPEATS = 12
SLOW_LINKS = {"link.bandwidth_mb_s": 100, "link.latency_ns": 1000}


def program(
    name: object,
    topology: str,
    settings: Mapping[str, int] = {},
    mapping: str = "auto",
    **params: Any,
) -> Run:
    machine = nm.Machine(topology=topology, settings={"host.preloaded": True, **settings})
    return partial(machine.run, machine.compile(str(name), params=params, mapping=mapping))


def traffic(topology: str, load: float, messages: int, settings: Mapping[str, int] = {}) -> Run:
    machine = nm.Machine(topology=topology, settings=settings)
    return partial(machine.traffic, load=load, messages=messages)


def resnet() -> Run:
    from models import RESNET

    return program(RESNET, "torus:8x8")


mlp = partial(program, "mlp", "torus:4x4", layers="1024,1024,1024", samples=4096)
TARGETS: dict[str, Callable[[], Run]] = {
    "mlp, data": partial(mlp, mapping="data"),
    "mlp, tensor": partial(mlp, mapping="tensor"),
    "mlp, pipeline": partial(mlp, mapping="pipeline"),
    "ResNet-50, 8x8": resnet,
    "uniform, 64x64": partial(traffic, "torus:64x64", 0.05, 100),
    "uniform, 64x64, slow links": partial(traffic, "torus:64x64", 0.05, 100, SLOW_LINKS),
    "ring, 64x64": partial(program, "ring", "torus:64x64", steps=1000),
    "ring, 4x4": partial(program, "ring", "torus:4x4", steps=20_000),
}
WORKLOADS = TARGETS | {
    "uniform, 256x256": partial(traffic, "torus:256x256", 0.01, 4),
    "ring, 256x256": partial(program, "ring", "torus:256x256", steps=100),
}


def main() -> None:
    header = ["Workload", "1 rank, s", "2 ranks, s", "Speed-up", "Estimated", "Windows", "Waiting"]
    rows = []
    for name, (one, two) in measure(TARGETS).items():
        one_s, two_s, parallel = one["simulate_s"], two["simulate_s"], two["parallel"]
        ratios = (f"{each / two_s:.2f}" for each in (one_s, parallel["one_rank_estimate_s"]))
        counts = f"{parallel['windows']:,}", f"{parallel['waiting_s'] / two_s:.0%}"
        rows.append([name, f"{one_s:.3f}", f"{two_s:.3f}", *ratios, *counts])
    print_table("The event loop on one rank and on two:", header, rows)


def measure(names: Iterable[str]) -> dict[str, list[dict[str, Any]]]:
    """For each workload, `simulator` of its best runs on one rank and on two, with `topology`."""
    mpirun = shutil.which("mpirun") or sys.exit("this needs an mpirun; try `make bench`")
    return dict(run_json(mpirun, "-n", 2, sys.executable, __file__, *names)["runs"])


def _best_runs(run: Run) -> list[dict[str, Any]]:
    def on_one_rank() -> nm.Result:
        with alone():
            return run()

    def figures(result: nm.Result) -> dict[str, Any]:
        return {"topology": result.machine.topology, **msgspec.to_builtins(result.simulator)}

    pairs = [
        (nm.world().share(lambda: figures(on_one_rank())), figures(run())) for _ in range(REPEATS)
    ]
    return [min(runs, key=lambda each: each["simulate_s"]) for runs in zip(*pairs, strict=True)]


if __name__ == "__main__":
    with results_on_first_rank():
        runs = {name: _best_runs(WORKLOADS[name]()) for name in sys.argv[1:]}
    if nm.world().is_first:
        print(json.dumps({"runs": runs}))
