"""A timing-only sweep of ResNet-8 on 64 nodes, and what a sweep itself adds to each point."""

import resource
import tempfile
from collections.abc import Iterator
from pathlib import Path

from harness import neuromachine, print_table
from models import MODELS

RESNET = MODELS / "resnet8_cifar.onnx"
DESIGNS = (
    "--timing-only",
    "--vary=topology=grid:8x8,torus:8x8,hypercube:6",
    "--vary=coprocessor.lanes=16,64,256",
    "--vary=mapping=data,tensor,pipeline",
)
TINY = ("--param=steps=1", "--topology=ring:2", f"--vary=seed={','.join(map(str, range(500)))}")


def main() -> None:
    print_table("Sweeps", ["Sweep", "Points", "Whole command", "CPU time"], _rows())


def _rows() -> Iterator[list[object]]:
    if RESNET.exists():
        yield _row("ResNet-8, 64 nodes", RESNET, *DESIGNS)
        yield _row("The same with `--jobs 1`", RESNET, *DESIGNS, "--jobs=1")
    yield _row("One step of `ring` on 2 nodes", "ring", *TINY)


def _row(name: str, *arguments: object) -> list[object]:
    before_s = _cpu_s()
    with tempfile.TemporaryDirectory() as folder:
        result = neuromachine("sweep", *arguments, "--csv", Path(folder) / "rows.csv")
    ran = sum(row["status"] == "ok" for row in result["rows"])
    return [name, ran, f"{result['command_s']:.1f} s", f"{_cpu_s() - before_s:.1f} s"]


def _cpu_s() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
