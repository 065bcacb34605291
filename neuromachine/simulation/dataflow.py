"""Sharing a run's arithmetic among the ranks, without windows.

On a small machine a window holds a few packets, and meeting costs more than running them. But in
most programs the timing depends on no value, and no value on the timing. Then the first rank
simulates the timing alone, and the ranks compute the values afterwards: each runs its nodes'
programs again, and waits only for the messages that they receive.
"""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
from msgspec.structs import replace

from neuromachine.errors import NeuromachineError
from neuromachine.ext.coprocessor import single_blas_thread
from neuromachine.ext.engine import NEVER, Dataflow
from neuromachine.machine import Settings

from .counters import measure
from .driver import Driver, throttled
from .effort import Effort, after, measure_simulator
from .failures import raise_if_failed
from .host import Host
from .loader import Loader, hand_out
from .mail import Mail
from .part import Part
from .partition import by_work
from .ranks import SOLO, Ranks, wait
from .result import Result
from .sections import Assignment
from .tape import Tape

Report = Callable[[int], None] | None


def time_alone(
    settings: Settings,
    whole: Assignment,
    host: Host,
    loading: Result | None,
    seed: int,
    max_time_ps: int | None,
    report: Report,
    tape: Tape | None,
) -> Result | None:
    """A timing-only result, if the run has products, succeeds, and is of the kind for this.

    `host` is a timing-only one.
    """
    started, layers = time.perf_counter(), whole.image.layers
    part = Part(settings, SOLO, seed, layer_count=len(layers), timing_only=True)
    part.limit_time(max_time_ps)
    part.engine.interpreter.forbids_races = True
    driver = Driver(part, report, loading.time_ps if loading else 0)
    if tape:
        tape.attach(part, driver.start_ps)
    try:
        part.engine.boot(Loader(whole, part, host.samples).load(host), driver.start_ps, False)
        if not part.engine.memory.has_products:
            return None
        driver.run(driver.until_quiet())
        raise_if_failed(part, driver.lives, whole.section_of)
    except NeuromachineError:  # With values, the run may fail earlier, or not at all.
        return None
    counts: dict[str, Any] = {"samples": host.samples, "collected_ps": host.collected_ps}
    return measure(
        part, driver, started=started, loading=loading, layers=layers, tape=tape, **counts
    )


def add_values(
    timing: Result,
    whole: Assignment | None,
    host: Host | None,
    ranks: Ranks,
    report: Report,
) -> Result | None:
    """Fill the host's memory, and add the overflows to a result, unless a node traps."""
    started, settings = time.perf_counter(), timing.machine
    owners = by_work(timing.nodes.compute_ps, ranks.count)
    options: dict[str, Any] = {"layer_count": len(timing.layers), "owners": owners}
    part = ranks.together(lambda: Part(settings, ranks, timing.seed, in_order=True, **options))
    flow, assignment = Dataflow(part.engine, settings, ranks.count), hand_out(part, whole)
    loader = Loader(assignment, part, timing.throughput.samples)
    part.engine.boot(ranks.together(lambda: loader.load(host)), 0, False)
    with single_blas_thread():
        effort = _compute(part, flow, throttled(report if ranks.is_first else None))
    if None in ranks.gather(effort) or effort is None:
        return None

    _, *overflows = np.sum(ranks.gather(part.engine.account_counts()[:, -1]), axis=0).tolist()
    layers = zip(timing.layers, overflows[1:], strict=True)
    return replace(
        timing,
        timing_only=False,
        layers=[replace(layer, overflows=count) for layer, count in layers],
        overflows=sum(overflows),
        simulator=after(timing.simulator.simulate_s, measure_simulator(part, effort, started, 0)),
    )


def _compute(part: Part, flow: Dataflow, report: Callable[[int], None]) -> Effort | None:
    """Run until this rank's nodes have halted, as the timing has shown that they will."""
    engine, mail = part.engine, Mail(part.ranks, flow.blank_letter)
    started, waiting_s = time.perf_counter(), 0.0
    try:
        while not (mail.is_alarmed or engine.nodes.trap):
            if engine.earliest() == NEVER:
                if not engine.nodes.blocked():
                    break
                waiting_s += _waited(lambda: wait(mail.has_news))
            for letter in mail.arrivals():
                flow.admit(letter)
            for rank, letter in flow.advance():
                mail.send(rank, letter)
            report(engine.now)
        has_failed = engine.nodes.trap is not None
    except (NeuromachineError, MemoryError):
        has_failed = True
    if has_failed:
        mail.raise_alarm()
    waiting_s += _waited(mail.close)
    return None if has_failed else Effort("dataflow", time.perf_counter() - started, waiting_s, 0)


def _waited(function: Callable[[], None]) -> float:
    started = time.perf_counter()
    function()
    return time.perf_counter() - started
