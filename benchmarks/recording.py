"""What recording costs: the event loop without it and with it, and the export apart.

The runs take turns, and the best of each counts. The export is what the whole command takes longer,
less the event loop's part in that.
"""

from collections.abc import Iterator, Sequence

from harness import BUILD, REPEATS, neuromachine, print_table

WORKLOADS = {
    "ring, 16x16": ("run", "ring", "--topology", "torus:16x16", "--param", "steps=4000"),
    "uniform, 16x16": ("traffic", "--topology", "torus:16x16", "--messages", 1000),
    "uniform, 64x64": ("traffic", "--topology", "torus:64x64", "--messages", 15, "--load", 0.05),
    "uniform, wormhole": ("traffic", "--machine", "noc", "--messages", 300),
    "mlp, 8x8, timing only": (
        *("run", "mlp", "--topology", "torus:8x8", "--mapping", "tensor"),
        *("--param", "samples=1024", "--timing-only"),
    ),
}


def main() -> None:
    header = ["Workload", "Loop, off", "Loop, on", "Ratio", "Export", "Trace"]
    print_table("Recording a trace", header, _rows())


def _rows() -> Iterator[Sequence[str]]:
    BUILD.mkdir(parents=True, exist_ok=True)
    trace = BUILD / "recording.pftrace"
    for name, command in WORKLOADS.items():
        pairs = [(_times(*command), _times(*command, "--trace", trace)) for _ in range(REPEATS)]
        (off_s, rest_s), (on_s, more_s) = (
            map(min, zip(*runs, strict=True)) for runs in zip(*pairs, strict=True)
        )
        times = (f"{off_s:.3f} s", f"{on_s:.3f} s", f"{on_s / off_s:.2f}")
        export = f"{more_s - rest_s:.2f} s" if more_s > rest_s else "within the noise"
        yield name, *times, export, f"{trace.stat().st_size / 1e6:,.0f} MB"
    trace.unlink()


def _times(*command: object) -> tuple[float, float]:
    """Those of the event loop, and of all else."""
    cost = neuromachine(*command)["simulator"]
    return cost["simulate_s"], cost["wall_s"] - cost["simulate_s"]
