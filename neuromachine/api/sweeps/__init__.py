"""`sweep`: one program on every combination of some settings, parameters and options."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from neuromachine.files.access import FilePath
from neuromachine.files.arrays import Source, Sources
from neuromachine.simulation import Progress
from neuromachine.simulation.ranks import world

from ..programs import Runnable

if TYPE_CHECKING:
    from neuromachine.report.sweep import Sweep


def sweep(
    program: Runnable,
    vary: Mapping[str, str | Iterable[Any]],
    csv: FilePath | None = None,
    *,
    jobs: int | None = None,
    resume: bool = False,
    html: FilePath | None = None,
    json: FilePath | None = None,
    pareto: str | Sequence[str] | None = None,
    machine: FilePath = "reference",
    topology: FilePath | None = None,
    settings: Mapping[str, Any] | None = None,
    faults: Sequence[str] = (),
    inputs: Sources | None = None,
    params: Mapping[str, Any] | None = None,
    mapping: str = "auto",
    seed: int = 0,
    timing_only: bool = False,
    calibrate: Sources | None = None,
    labels: Source | None = None,
    check: bool = False,
    max_time: str | None = None,
    progress: Progress | None = None,
) -> "Sweep":
    """Run a program at every point of a grid, as `neuromachine sweep` does.

    `vary` gives values to settings, parameters, `machine`, `mapping` and `seed`. Each point is
    added to `csv` as it ends, and `resume` runs only those that it lacks. `pareto` names the
    objectives. The arguments from `machine` on are those of `Machine` and of its `run`.
    """
    from neuromachine.simulation.workers import checked_jobs, share_out

    from .grid import Grid
    from .ledger import Ledger
    from .subject import Subject

    ranks, jobs = world(), checked_jobs(jobs)
    subject = Subject(program, inputs, calibrate, labels, timing_only, check, max_time)
    overrides = {**(settings or {}), **({} if topology is None else {"topology": topology})}
    options = {"machine": machine, "mapping": mapping, "seed": seed}
    grid = Grid(subject, vary, options, overrides, faults, params or {})
    ledger = Ledger(grid, csv, html, json, pareto, resume, progress)
    ranks.share(ledger.prepare)
    subject.check_same_on(ranks)
    ranks.share(ledger.begin)
    share_out(subject.outcome, ledger.pending, ledger.take, jobs)
    return ranks.share(ledger.finish)
