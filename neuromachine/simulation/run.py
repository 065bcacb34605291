"""Running a program: loading, solving, and collecting the result."""

import time
from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import Any

import numpy as np
from msgspec.structs import replace

from neuromachine.errors import InputError
from neuromachine.isa.image import Array, Image
from neuromachine.machine import Settings

from .counters import measure
from .driver import Driver, Progress
from .failures import raise_if_failed
from .host import Host
from .loader import Loader
from .part import Part
from .python_node import Node, NodeHandle, Process
from .ranks import Ranks, world
from .result import Result

_NONE: Mapping[Any, Any] = MappingProxyType({})


def simulate(
    settings: Settings,
    image: Image | None = None,
    *,
    inputs: Mapping[str, Array] = _NONE,
    seed: int = 0,
    timing_only: bool = False,
    generators: Mapping[int, Callable[[Node], Any]] = _NONE,
    processes: Mapping[int, Callable[[NodeHandle], Any]] = _NONE,
    direct: bool = True,
    progress: Progress | None = None,
    ranks: Ranks | None = None,
) -> Result:
    """Run an image, Python generators in place of some nodes' code, or both.

    `processes` run beside nodes. Without `direct`, each machine-code node is a SimPy process that
    is woken for every message, which is slower and gives the same result. Only the first rank's
    `image` and `inputs` are used, and every rank gets the result.
    """
    started = time.perf_counter()
    ranks = ranks or world()
    program = ranks.share(lambda: image or Image(()))
    host: Host | None = None

    def bind() -> int:
        nonlocal host
        _check_python_nodes(settings, generators, processes, timing_only)
        host = Host(program, inputs, seed, timing_only)
        return host.samples

    samples = ranks.share(bind)
    in_order = bool(generators or processes or not direct)

    def load() -> tuple[Part, Loader, Array]:
        part = Part(
            settings,
            ranks,
            seed,
            layer_count=len(program.layers),
            timing_only=timing_only,
            in_order=in_order,
        )
        loader = Loader(program, part, replaced=generators)
        if not settings.host.preloaded:
            loader.send_blocks()
        return part, loader, loader.load(host, samples)

    part, loader, machine_code = ranks.together(load)
    driver = Driver(part, _reporter(progress, host))
    load_ps = 0

    def script() -> Process:
        nonlocal load_ps
        yield from driver.until_quiet()
        load_ps = max(ranks.gather(part.engine.fabric.last_delivery_ps))
        yield driver.reach(load_ps)
        driver.lives.start(machine_code, generators, processes, direct)
        yield from driver.until_quiet()

    driver.run(script())
    raise_if_failed(part, driver.lives, loader.section_of)

    def collect() -> tuple[dict[str, Array], dict[str, Array], Array, int]:
        assert host is not None
        return host.inputs, host.outputs(), host.collected_ps, host.overflows

    fed, outputs, collected_ps, clipped = ranks.share(collect)
    returned = {n: value for own in ranks.gather(driver.lives.returns) for n, value in own.items()}
    result = measure(
        part,
        started=started,
        simulate_s=driver.simulate_s,
        load_ps=load_ps,
        layers=program.layers,
        samples=samples,
        collected_ps=collected_ps,
    )
    return replace(
        result,
        result=dict(program.notes),
        inputs=fed,
        outputs=outputs,
        returns=[returned.get(node) for node in range(settings.fabric.count if generators else 0)],
        overflows=result.overflows + clipped,
    )


def _check_python_nodes(
    settings: Settings,
    generators: Mapping[int, Any],
    processes: Mapping[int, Any],
    timing_only: bool,
) -> None:
    count = settings.fabric.count
    for node in (*generators, *processes):
        if node not in range(count):
            raise InputError(f"there is no node {node!r}; the nodes are 0 to {count - 1}")
    if generators and timing_only:
        raise InputError("Python nodes may look at any value, so they cannot run timing-only")


def _reporter(progress: Progress | None, host: Host | None) -> Callable[[int], None] | None:
    if progress is None or host is None:
        return None
    collected = host.collected_ps
    total = len(collected) if len(collected) > 1 else None
    return lambda now_ps: progress(int(np.count_nonzero(collected >= 0)), total, now_ps)
