"""Running a program: loading, solving, and collecting the result."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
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
    run = Preparation(
        settings, ranks, image or Image(()), inputs, seed, max_time_ps, progress, tape
    )
    solver = _Solver(run, timing_only, generators, processes, patches, direct, debug)
    with naming_faults(settings, has_max_time=max_time_ps is not None):
        ranks.together(lambda: _check_python_nodes(settings, generators, processes, timing_only))
        run.prepare(generators, timing_only)
        if ranks.count > 1 and not (solver.in_order or timing_only or settings.faults):
            from .dataflow import try_dataflow

            if result := try_dataflow(run):
                return result
        part, driver = solver.solve()
    return solver.result(part, driver, started)


@dataclass
class _Solver:
    """The solving phase on one rank, or on several that meet after each window."""

    run: Preparation
    timing_only: bool
    generators: Mapping[int, Callable[[Node], Any]]
    processes: Mapping[int, Callable[[NodeHandle], Any]]
    patches: Patches
    direct: bool
    debug: Callable[[Part, Driver, Assignment], None] | None

    @property
    def in_order(self) -> bool:
        return self._involves_python or not self.direct

    def solve(self) -> tuple[Part, Driver]:
        run, ranks = self.run, self.run.ranks
        part = ranks.together(self._new_part)
        assignment = hand_out(part, run.whole)
        machine_code = ranks.together(lambda: Loader(assignment, part, run.samples).load(run.host))
        if not self.timing_only and faults_of(run.settings, ValueFault):
            self._install_value_faults(part, assignment)
        driver = Driver(part, None if self.debug else run.reporter(part), run.load_ps)

        def script() -> Process:
            direct = self.direct or bool(self.debug)
            driver.lives.start(machine_code, self.generators, self.processes, direct)
            if not self.debug:
                yield from driver.until_quiet()

        driver.run(script())
        if self.debug:
            self.debug(part, driver, assignment)
        raise_if_failed(part, driver.lives, assignment.section_of, run.tape)
        return part, driver

    def result(self, part: Part, driver: Driver, started: float) -> Result:
        run, ranks = self.run, self.run.ranks
        returned = {n: x for own in ranks.collect(driver.lives.returns) for n, x in own.items()}
        result = measure(
            part,
            driver,
            started=started,
            loading=ranks.publish(run.loading),
            layers=run.layers,
            samples=run.samples,
            collected_ps=ranks.publish(run.host.collected_ps if run.host else None),
            tape=run.tape,
        )
        nodes = range(run.settings.fabric.count if self.generators else 0)
        return replace(
            run.with_values(result),
            simulator=after_abandoning(run.attempt_s, result.simulator),
            returns=[returned.get(node) for node in nodes],
        )

    @property
    def _involves_python(self) -> bool:
        return bool(self.generators or self.processes or self.debug)

    def _new_part(self) -> Part:
        run = self.run
        part = Part(
            run.settings,
            run.ranks,
            run.seed,
            layer_count=len(run.layers),
            timing_only=self.timing_only,
            in_order=self.in_order,
        )
        part.limit_time(run.max_time_ps)
        if run.tape:
            run.tape.attach(part, run.load_ps)
        return part

    def _install_value_faults(self, part: Part, assignment: Assignment) -> None:
        """A program that they may lead astray also gets a time limit, if it has none."""
        from .defects import install_defects

        run = self.run
        install_defects(part, assignment, self.patches)
        needs_limit = run.max_time_ps is None and not self._involves_python
        if needs_limit and run.ranks.share(lambda: may_stray(run.settings, run.image)):
            part.limit_time(patience_ps(run.settings, self._time_on))

    def _time_on(self, settings: Settings) -> int:
        run = self.run
        return simulate(
            settings,
            run.image,
            inputs=run.inputs,
            seed=run.seed,
            progress=run.progress,
            ranks=run.ranks,
        ).time_ps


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
