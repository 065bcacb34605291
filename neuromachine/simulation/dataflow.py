"""Sharing a run's arithmetic among the ranks, without windows.

On a small machine a window holds a few packets, and meeting costs more than running them. But in
most programs the timing depends on no value, and no value on the timing. Then the first rank
simulates the timing alone, and the ranks compute the values afterwards: each runs its nodes'
programs again, and waits only for the messages that they receive.
"""

import time
from collections.abc import Callable

import numpy as np
from msgspec.structs import replace

from neuromachine.errors import NeuromachineError
from neuromachine.ext.coprocessor import single_blas_thread
from neuromachine.ext.engine import NEVER, Dataflow

from .counters import measure
from .driver import Driver, Report, throttled
from .effort import Effort, after, measure_simulator
from .failures import raise_if_failed
from .loader import Loader, hand_out
from .mail import Mail
from .part import Part
from .partition import by_work
from .preparation import Preparation
from .ranks import SOLO, wait
from .result import Result

_MOST_NODES = 1024  # With more, one rank would take too long over the timing.
_SPARE_BYTES = 2**28


def try_dataflow(run: Preparation) -> Result | None:
    """The result, unless the run is not of the kind for this, or fails.

    Only windows can tell which of several failures is the earliest. The time that this attempt's
    loops took is left in `run.attempt_s`.
    """
    if run.settings.fabric.count > _MOST_NODES:
        return None
    if timing := run.ranks.share(lambda: _time_alone(run)):
        if result := _add_values(run, timing):
            return run.with_values(result)
        run.ranks.share(lambda: _start_again(run))
    run.attempt_s = max(run.ranks.gather(run.attempt_s))
    return None


def _time_alone(run: Preparation) -> Result | None:
    assert run.whole is not None
    started, host = time.perf_counter(), run.new_host(timing_only=True)
    part = Part(run.settings, SOLO, run.seed, layer_count=len(run.layers), timing_only=True)
    part.limit_time(run.max_time_ps)
    part.engine.interpreter.forbids_races = True
    driver = Driver(part, run.reporter(part, "timing", host), run.load_ps)
    if run.tape:
        run.tape.attach(part, run.load_ps)
    try:
        part.engine.boot(Loader(run.whole, part, run.samples).load(host), run.load_ps, False)
        if not part.engine.memory.has_products:
            return None
        driver.run(driver.until_quiet())
        raise_if_failed(part, driver.lives, run.whole.section_of)
    except (NeuromachineError, MemoryError):  # A share of the machine may fit where all does not.
        return None
    finally:
        run.attempt_s += driver.simulate_s
    return measure(
        part,
        driver,
        started=started,
        loading=run.loading,
        layers=run.layers,
        samples=run.samples,
        collected_ps=host.collected_ps,
        tape=run.tape,
    )


def _start_again(run: Preparation) -> None:
    run.host = run.new_host(timing_only=False)
    if run.tape:
        run.tape.phases.pop()


def _add_values(run: Preparation, timing: Result) -> Result | None:
    """Fill the host's memory, and add the overflows to a result, unless that fails."""
    started, settings, ranks = time.perf_counter(), run.settings, run.ranks
    owners = by_work(timing.nodes.compute_ps, ranks.count)
    part = ranks.together(
        lambda: Part(
            settings, ranks, run.seed, layer_count=len(run.layers), in_order=True, owners=owners
        )
    )
    flow = Dataflow(part.engine, settings, ranks.count, ranks.share(lambda: _room(run, timing)))
    assignment = hand_out(part, run.whole)
    machine_code = ranks.together(lambda: Loader(assignment, part, run.samples).load(run.host))
    part.engine.boot(machine_code, run.load_ps, False)
    with single_blas_thread():
        effort, has_failed = _compute(part, flow, throttled(run.reporter(part)))
    run.attempt_s += effort.loop_s
    if any(ranks.gather(has_failed)):
        return None

    overflows = np.sum(ranks.gather(part.engine.account_counts()[:, -1]), axis=0).tolist()
    _, outside_layers, *in_layers = overflows  # The first account is the host's.
    layers = zip(timing.layers, in_layers, strict=True)
    return replace(
        timing,
        timing_only=False,
        layers=[replace(layer, overflows=count) for layer, count in layers],
        overflows=outside_layers + sum(in_layers),
        simulator=after(timing.simulator.simulate_s, measure_simulator(part, effort, started, 0)),
    )


def _room(run: Preparation, timing: Result) -> int:
    """Only time may hold a sender back. Its messages must not pile up far beyond the machine's."""
    assert run.host is not None
    host_bytes = sum(array.nbytes for array in run.host.memory.values())
    return _SPARE_BYTES + 2 * (host_bytes + int(timing.nodes.peak_memory_bytes.sum()))


def _compute(part: Part, flow: Dataflow, report: Report) -> tuple[Effort, bool]:
    """Run until this rank's nodes halt, as the timing has shown they will. Says if one failed."""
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
    return Effort("dataflow", time.perf_counter() - started, waiting_s, 0), has_failed


def _waited(function: Callable[[], None]) -> float:
    started = time.perf_counter()
    function()
    return time.perf_counter() - started
