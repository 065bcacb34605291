"""A campaign from its request to its findings. This is the first rank's work."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from neuromachine.errors import InputError
from neuromachine.files.access import FilePath, check_writable, write_text
from neuromachine.files.arrays import Source
from neuromachine.machine.faults import parse_fault
from neuromachine.report.campaign import Campaign, LinkLoss, Loss, Point
from neuromachine.simulation import Progress
from neuromachine.simulation.ranks import world
from neuromachine.simulation.workers import checked_jobs, share_out

from ..build import Build, origin
from ..run import Run
from .bench import Bench, Outcome, Trial
from .design import Batch, Design
from .intervals import interval

_UNCUT = Trial("link")


@dataclass
class Conductor:
    """`options` have been checked. `csv` and `html` name files for the findings."""

    build: Build
    labels: Source
    options: dict[str, Any]
    csv: FilePath | None
    html: FilePath | None
    machine_files: Sequence[object]
    progress: Progress | None
    _outcomes: dict[Trial, Outcome] = field(default_factory=dict)
    _simulated_ps: int = 0

    def conduct(self, jobs: int | None) -> Campaign:
        """Every rank makes this call."""
        started, ranks, jobs = time.perf_counter(), world(), checked_jobs(jobs)
        bench = ranks.share(self._prepare)
        pending = [t for t in self._trials if t not in self._outcomes] if ranks.is_first else []
        share_out(bench.outcome, pending, self._take, jobs)
        return ranks.share(lambda: self._conclude(time.perf_counter() - started))

    def _prepare(self) -> Bench:
        """Refuse all that can be refused, then make the runs without faults, which may not fail."""
        kept = [*self.machine_files, *self.build.files, self.labels]
        for path, other in ((self.csv, self.html), (self.html, self.csv)):
            if path is not None:
                check_writable(path, keep=[*kept, other])
        for trial in self._design.singles("links")[:1]:
            self._check_cut(self._bench.sites("link").spec(*trial.sites))
        for trial in self._trials:
            if not trial.sites:
                self._take(trial, self._bench.run(trial))
        return replace(self._bench, healthy_ps=self._healthy.time_ps)

    def _check_cut(self, spec: str) -> None:
        try:
            parse_fault(spec).check(self.build.settings)
        except InputError as error:
            raise InputError(f"{error}; or leave links out of --rank") from None

    @cached_property
    def _bench(self) -> Bench:
        run = Run(self.build, False, self.labels, False, None)
        run.prepare()
        image, inputs = run.image_and_inputs
        assert image is not None
        assert run.label_values is not None
        job = replace(self.build.job, inputs={}, calibration={})
        return Bench(job, image, inputs, run.label_values, self.options["stuck_at"])

    @cached_property
    def _design(self) -> Design:
        return Design.of(self.options, lambda kind: self._bench.sites(kind).size)

    @cached_property
    def _batches(self) -> list[Batch]:
        return self._design.batches(self.build.job.seed)

    @cached_property
    def _trials(self) -> list[Trial]:
        """Each is run once, however often it was drawn."""
        design = self._design
        trials = [trial for batch in self._batches for trial in batch.trials]
        trials += [trial for ranking in design.rank for trial in design.singles(ranking)]
        return list(dict.fromkeys(trials + [_UNCUT] * ("links" in design.rank)))

    @property
    def _healthy(self) -> Outcome:
        return self._outcomes[Trial(self._design.kind)]

    def _take(self, trial: Trial, outcome: Outcome) -> None:
        self._outcomes[trial] = outcome
        self._simulated_ps += outcome.time_ps
        if self.progress:
            self.progress(len(self._outcomes), len(self._trials), self._simulated_ps)

    def _conclude(self, wall_s: float) -> Campaign:
        design = self._design
        chosen = {"kind": design.kind, "counts": list(design.counts), "rank": list(design.rank)}
        request = {"command": "faults", **self.build.request(), "labels": origin(self.labels)}
        campaign = Campaign(
            machine=self.build.settings,
            seed=self.build.job.seed,
            request=request | self.options | chosen,
            samples=self._healthy.samples,
            sites=design.size_of(design.kind),
            runs=len(self._outcomes),
            layers=[layer.name for layer in self._bench.layers],
            curve=list(map(self._point, self._batches)),
            neurons=self._losses("neurons"),
            nodes=self._losses("nodes"),
            links=self._link_losses(),
            wall_s=wall_s,
        )
        for path, text in ((self.csv, campaign.to_csv), (self.html, campaign.to_html)):
            if path is not None:
                write_text(path, text())
        return campaign

    def _point(self, batch: Batch) -> Point:
        outcomes, samples = [self._outcomes[t] for t in batch.trials], self._healthy.samples
        shares = [outcome.correct / samples for outcome in outcomes]
        mean = sum(outcome.correct for outcome in outcomes) / (samples * len(outcomes))
        low, high = (mean, mean) if batch.is_exact else interval(shares)
        failed = sum(outcome.failed for outcome in outcomes)
        return Point(
            batch.faults, len(shares), batch.is_exact, mean, low, high, min(shares), failed
        )

    def _losses(self, ranking: str) -> list[Loss]:
        right, samples = self._healthy.correct, self._healthy.samples
        losses = [
            Loss(
                spec, outcome.correct / samples, (right - outcome.correct) / samples, outcome.failed
            )
            for spec, outcome in self._singles(ranking)
        ]
        return sorted(losses, key=lambda loss: -loss.accuracy_lost)

    def _link_losses(self) -> list[LinkLoss]:
        singles = self._singles("links")
        losses = [
            LinkLoss(spec, cut.time_ps - uncut.time_ps, cut.solve_ps - uncut.solve_ps, False)
            for spec, cut in singles
            if not cut.failed and (uncut := self._outcomes[_UNCUT])
        ]
        vital = [LinkLoss(spec, None, None, True) for spec, cut in singles if cut.failed]
        return vital + sorted(losses, key=lambda loss: -(loss.time_lost_ps or 0))

    def _singles(self, ranking: str) -> list[tuple[str, Outcome]]:
        return [
            (self._bench.sites(trial.kind).spec(*trial.sites), self._outcomes[trial])
            for trial in self._design.singles(ranking)
        ]
