"""Running a program: loading, solving, and collecting the result."""

import time
from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import Any

from msgspec.structs import replace

from neuromachine.errors import InputError
from neuromachine.isa.image import Array, Image
from neuromachine.isa.patches import Patches
from neuromachine.machine import Settings
from neuromachine.machine.faults import faults_of
from neuromachine.machine.value_faults import ValueFault

from .blame import may_stray, naming_faults, patience_ps
from .counters import measure
from .driver import Driver, Progress
from .effort import after_abandoning
from .failures import raise_if_failed
from .loader import Loader, hand_out
from .part import Part
from .preparation import Preparation
from .python_node import Node, NodeHandle, Process
from .ranks import Ranks, world
from .result import Result
from .sections import Assignment
from .tape import Tape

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
    patches: Patches = _NONE,
    direct: bool = True,
    max_time_ps: int | None = None,
    progress: Progress | None = None,
    ranks: Ranks | None = None,
    tape: Tape | None = None,
    debug: Callable[[Part, Driver, Assignment], None] | None = None,
) -> Result:
    """Run an image, Python generators in place of some nodes' code, or both.

    `processes` run beside nodes. Without `direct`, each machine-code node is a SimPy process that
    is woken for every message, which is slower and gives the same result. Only the first rank's
    `image`, `inputs` and `patches` are used, and every rank gets the result. `debug` takes the run
    over once it has booted.
    """
    started = time.perf_counter()
    ranks = ranks or world()
    in_order = bool(generators or processes or debug or not direct)
    run = Preparation(
        settings, ranks, image or Image(()), inputs, seed, max_time_ps, progress, tape
    )

    def make_part() -> Part:
        part = Part(
            settings,
            ranks,
            seed,
            layer_count=len(run.layers),
            timing_only=timing_only,
            in_order=in_order,
        )
        part.limit_time(max_time_ps)
        if tape:
            tape.attach(part, run.load_ps)
        return part

    def solve() -> Process:
        driver.lives.start(machine_code, generators, processes, direct or bool(debug))
        if not debug:
            yield from driver.until_quiet()

    def healthy_time_ps(healthy: Settings) -> int:
        result = simulate(healthy, image, inputs=inputs, seed=seed, progress=progress, ranks=ranks)
        return result.time_ps

    with naming_faults(settings, has_max_time=max_time_ps is not None):
        ranks.together(lambda: _check_python_nodes(settings, generators, processes, timing_only))
        run.prepare(generators, timing_only)
        if ranks.count > 1 and not (in_order or timing_only or settings.faults):
            from .dataflow import try_dataflow

            if result := try_dataflow(run):
                return result
        part = ranks.together(make_part)
        assignment = hand_out(part, run.whole)
        machine_code = ranks.together(lambda: Loader(assignment, part, run.samples).load(run.host))
        if not timing_only and faults_of(settings, ValueFault):
            from .defects import install_defects

            install_defects(part, assignment, patches)
            needs_limit = max_time_ps is None and not (generators or processes or debug)
            if needs_limit and ranks.share(lambda: may_stray(settings, run.image)):
                part.limit_time(patience_ps(settings, healthy_time_ps))
        driver = Driver(part, None if debug else run.reporter(part), run.load_ps)
        driver.run(solve())
        if debug:
            debug(part, driver, assignment)
        raise_if_failed(part, driver.lives, assignment.section_of, tape)

    returned = {n: value for own in ranks.collect(driver.lives.returns) for n, value in own.items()}
    result = measure(
        part,
        driver,
        started=started,
        loading=ranks.publish(run.loading),
        layers=run.layers,
        samples=run.samples,
        collected_ps=ranks.publish(run.host.collected_ps if run.host else None),
        tape=tape,
    )
    return replace(
        run.with_values(result),
        simulator=after_abandoning(run.attempt_s, result.simulator),
        returns=[returned.get(node) for node in range(settings.fabric.count if generators else 0)],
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
