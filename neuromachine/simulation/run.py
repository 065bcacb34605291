"""Running a program: loading, solving, and collecting the result."""

import time
from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import Any

import numpy as np
from msgspec.structs import replace

from neuromachine.errors import InputError
from neuromachine.isa.image import Array, Image
from neuromachine.isa.patches import Patches
from neuromachine.machine import Settings
from neuromachine.machine.damage import Damage
from neuromachine.machine.faults import faults_of
from neuromachine.machine.value_faults import ValueFault

from .counters import measure
from .driver import Driver, Progress
from .failures import overtime, raise_if_failed
from .footprint import check_segments
from .host import Host
from .loader import Loader, hand_out
from .loading import simulate_loading
from .part import Part
from .python_node import Node, NodeHandle, Process
from .ranks import Ranks, world
from .result import Result
from .sections import Assignment
from .tape import Tape

_NONE: Mapping[Any, Any] = MappingProxyType({})
_MOST_NODES_FOR_DATAFLOW = 1024  # With more, one rank would take too long over the timing.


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
    program = image or Image(())
    in_order = bool(generators or processes or debug or not direct)
    host: Host | None = None
    loading: Result | None = None
    whole: Assignment | None = None

    def prepare() -> tuple[int, int, tuple[str, ...]]:
        nonlocal whole, host, loading
        whole = Assignment(program, settings.fabric, generators, Damage(settings).dead)
        check_segments(whole, settings, ranks.count, timing_only)
        host = Host(program, inputs, seed, timing_only)
        loading = simulate_loading(settings, whole, seed, _reporter(progress, host), tape)
        if loading and max_time_ps is not None and loading.time_ps > max_time_ps:
            raise overtime(max_time_ps, f"loading alone takes {loading.time_ps:,} ps")
        return host.samples, loading.time_ps if loading else 0, program.layers

    def make_part() -> Part:
        part = Part(
            settings,
            ranks,
            seed,
            layer_count=len(layers),
            timing_only=timing_only,
            in_order=in_order,
        )
        part.limit_time(max_time_ps)
        if tape:
            tape.attach(part, load_ps)
        return part

    def solve() -> Process:
        driver.lives.start(machine_code, generators, processes, direct or bool(debug))
        if not debug:
            yield from driver.until_quiet()

    def time_on_first_rank() -> Result | None:
        from .dataflow import time_alone

        assert whole is not None
        timed, report = Host(program, inputs, seed, timing_only=True), _reporter(progress, host)
        return time_alone(settings, whole, timed, loading, seed, max_time_ps, report, tape)

    def start_again() -> None:
        nonlocal host
        host = Host(program, inputs, seed, timing_only)
        if tape:
            tape.phases.pop()

    def with_values(result: Result) -> Result:
        values = ranks.together(lambda: host.values(result.overflows) if host else {})
        return replace(result, **ranks.publish(values) or {})

    ranks.together(lambda: _check_python_nodes(settings, generators, processes, timing_only))
    samples, load_ps, layers = ranks.share(prepare)
    is_small = settings.fabric.count <= _MOST_NODES_FOR_DATAFLOW
    if ranks.count > 1 and is_small and not (in_order or timing_only or settings.faults):
        from .dataflow import add_values

        if timing := ranks.share(time_on_first_rank):
            if result := add_values(timing, whole, host, ranks, _reporter(progress, host)):
                return with_values(result)
            ranks.share(start_again)
    part = ranks.together(make_part)
    assignment = hand_out(part, whole)
    machine_code = ranks.together(lambda: Loader(assignment, part, samples).load(host))
    if not timing_only and faults_of(settings, ValueFault):
        from .defects import install_defects

        install_defects(part, assignment, patches)
    driver = Driver(part, _reporter(progress, host), load_ps)
    driver.run(solve())
    if debug:
        debug(part, driver, assignment)
    raise_if_failed(part, driver.lives, assignment.section_of)

    returned = {n: value for own in ranks.collect(driver.lives.returns) for n, value in own.items()}
    result = measure(
        part,
        driver,
        started=started,
        loading=ranks.publish(loading),
        layers=layers,
        samples=samples,
        collected_ps=ranks.publish(host.collected_ps if host else None),
        tape=tape,
    )
    return replace(
        with_values(result),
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


def _reporter(progress: Progress | None, host: Host | None) -> Callable[[int], None] | None:
    if progress is None or host is None:
        return None
    collected = host.collected_ps
    total = len(collected) if len(collected) > 1 else None
    return lambda now_ps: progress(int(np.count_nonzero(collected >= 0)), total, now_ps)
