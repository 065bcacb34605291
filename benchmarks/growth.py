"""Each stage round the event loop, at a usual size and at ten times that, in CPU time."""

import time
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from harness import print_table

import neuromachine as nm
from neuromachine.files.arrays import read_array
from neuromachine.files.messages import read_messages, write_deliveries
from neuromachine.isa.disassembler import disassemble

Stages = Iterator[tuple[str, Callable[[], object]]]

MOST_REPEATS, ENOUGH_S = 3, 0.3


def main() -> None:
    header = ["What grows", "Stage", "Usual, ms", "Ten times, ms", "Ratio"]
    with TemporaryDirectory() as folder:
        print_table("Growth with the job", header, _rows(Path(folder)))


def _rows(folder: Path) -> Iterator[list[str]]:
    for unit, usual, stages in JOBS:
        small, large = (
            {name: _least_s(stage) for name, stage in stages(size, folder)}
            for size in (usual, 10 * usual)
        )
        for name in small:
            times = [f"{each[name] * 1e3:,.1f}" for each in (small, large)]
            yield [f"{usual:,} {unit}", name, *times, f"{large[name] / small[name]:.1f}"]


def _least_s(stage: Callable[[], object]) -> float:
    times: list[float] = []
    while len(times) < MOST_REPEATS and sum(times) < ENOUGH_S:
        started = time.process_time()
        stage()
        times.append(time.process_time() - started)
    return min(times)


def _nodes(count: int, folder: Path) -> Stages:
    machine = nm.Machine(topology=f"torus:80x{count // 80}")
    yield "Set-up, loading and result", lambda: machine.run("ring", params={"steps": 0})
    yield from _reports(*(machine.run("ring", params={"steps": n}) for n in (1, 2)), folder)


def _layers(count: int, folder: Path) -> Stages:
    machine, path = nm.Machine(), folder / "layers.asm"
    layers = (f'.layer "dense{number}"\nmatmul y, x, w' for number in range(count))
    tensors = ".tensor x: float32[8]", ".tensor y: float32[8]", ".tensor w: float32[8, 8]"
    path.write_text("\n".join([*tensors, *layers]))
    image, wider = machine.compile(path), nm.Machine(settings={"coprocessor.lanes": 4})
    yield "Run", lambda: machine.run(image)
    yield from _reports(machine.run(image), wider.run(image), folder)


def _reports(result: nm.Result, other: nm.Result, folder: Path) -> Stages:
    first, second = folder / "first.json", folder / "second.json"
    second.write_text(nm.to_json(other))
    yield "Summary", lambda: nm.summary(result)
    yield "`--json`", lambda: first.write_text(nm.to_json(result))
    yield "`--html`", lambda: nm.to_html(result)
    yield "`report`", lambda: nm.summary(nm.read_result(first))
    yield "`diff`", lambda: str(nm.diff(first, second))


def _instructions(count: int, folder: Path) -> Stages:
    lines = (f"at{n}: lane.add x[{n % 8}:8], x[{n % 8}:8], {n}" for n in range(count))
    yield from _assembly([".tensor x: float32[8]", *lines], nm.Machine(), folder)


def _sections(count: int, folder: Path) -> Stages:
    lines = (f".nodes {n}\n.const w: int32[2] = [{n}, 1]\nadd r0, r0, {n}" for n in range(count))
    yield from _assembly(list(lines), nm.Machine(topology=f"torus:20x{count // 20}"), folder)


def _assembly(lines: list[str], machine: nm.Machine, folder: Path) -> Stages:
    path = folder / "program.asm"
    path.write_text("\n".join(lines))
    yield "`asm`", lambda: machine.compile(path)
    yield from _image(machine.compile(path), machine, folder)


def _weights(megabytes: int, folder: Path) -> Stages:
    machine = nm.Machine()
    layers = {"layers": (1000, 250 * megabytes)}
    yield from _image(machine.compile("mlp", params=layers, mapping="tensor"), machine, folder)


def _image(image: nm.Image, machine: nm.Machine, folder: Path) -> Stages:
    path = folder / "image.nmx"
    yield "`disasm`", lambda: disassemble(image)
    yield "Writing `.nmx`", lambda: machine.compile(image, output=path)
    yield "Reading `.nmx`", lambda: machine.compile(path)
    yield "Loading and run", lambda: machine.run(image, timing_only=True)


def _samples(count: int, folder: Path) -> Stages:
    machine, path = nm.Machine(), folder / "samples.csv"
    samples = np.random.default_rng(0).random((count, 16), np.float32)
    np.savetxt(path, samples, "%.6f", ",")
    yield "Reading CSV", lambda: read_array(path, "x")
    image = machine.compile("mlp", samples[:100], {"layers": (16, 8)})
    yield "Feeding and collecting", lambda: machine.run(image, samples)


def _messages(count: int, folder: Path) -> Stages:
    machine, path = nm.Machine(topology="torus:8x8"), folder / "messages.csv"
    rows = np.random.default_rng(0).integers(64, size=(count, 4))
    rows[:, 0] = 10 * np.arange(count)
    lines = map("{},{},{},{}\n".format, *rows.T.tolist())
    path.write_text("time_ns,source,target,bytes\n" + "".join(lines))
    yield "Reading CSV", lambda: read_messages(path, 64)
    yield "`--replay`", lambda: machine.replay(path)
    messages, times = read_messages(path, 64), rows[:, 0] * 1000
    yield "`--deliveries`", lambda: write_deliveries(folder / "deliveries.csv", messages, times)


def _unread(count: int, folder: Path) -> Stages:
    machine, path = nm.Machine(topology="grid:1"), folder / "unread.asm"
    path.write_text(f"""
        .tensor x: int8
        fill:  post x, id, r0
               loop r0, {count}, fill
        empty: sub r0, r0, 1
               receive x, id, r0
               branch.gt r0, 0, empty
    """)
    yield "Receiving them, last first", lambda: machine.run(path)


JOBS = (
    ("nodes", 6400, _nodes),
    ("layers", 500, _layers),
    ("instructions", 1000, _instructions),
    ("nodes with their own code", 400, _sections),
    ("MB of weights", 4, _weights),
    ("samples", 10_000, _samples),
    ("messages", 100_000, _messages),
    ("unread messages", 100_000, _unread),
)
