"""A compiled program with its samples, ready to run under any faults."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import msgspec

from neuromachine.builder import Job, Layer
from neuromachine.errors import InputError, MachineError
from neuromachine.isa.image import Array, Image
from neuromachine.machine import Settings
from neuromachine.machine.fault import Fault
from neuromachine.machine.faults import faults_of
from neuromachine.simulation import simulate
from neuromachine.simulation.blame import PATIENCE
from neuromachine.simulation.ranks import SOLO

from ..checking import accuracy
from ..models import CompiledImage, without_loading
from .sites import Sites, find_sites

if TYPE_CHECKING:
    from neuromachine.compiler.patching import Patcher


class Trial(NamedTuple):
    """A run with faults of one kind at these sites. One with links is run for its time alone."""

    kind: str
    sites: tuple[int, ...] = ()


class Outcome(NamedTuple):
    """A run that `failed`, by a trap, a deadlock or a hang, has no correct answers."""

    correct: int = 0
    samples: int = 0
    time_ps: int = 0
    solve_ps: int = 0
    failed: bool = False


@dataclass(frozen=True)
class Bench:
    """It goes to every rank. The faults of the job's machine are in every trial."""

    job: Job
    image: Image
    inputs: dict[str, Array]
    labels: Array
    stuck_at: float
    healthy_ps: int | None = None
    _sites: dict[str, Sites] = field(default_factory=dict, init=False)

    @property
    def layers(self) -> list[Layer]:
        return self._patcher.layers if self._patcher else []

    def sites(self, kind: str) -> Sites:
        if kind not in self._sites:
            settings = self.job.settings
            self._sites[kind] = find_sites(kind, settings, self.image, self.layers, self.stuck_at)
        return self._sites[kind]

    def outcome(self, trial: Trial) -> Outcome:
        try:
            return self.run(trial)
        except MachineError:
            return Outcome(failed=True)
        except InputError:
            if trial.kind != "link":
                raise
            return Outcome(failed=True)  # The machine does not hold together without that link.

    def run(self, trial: Trial) -> Outcome:
        is_timed = trial.kind == "link"
        base = self.job.settings if is_timed else self._quickest
        specs = (self.sites(trial.kind).spec(site) for site in trial.sites)
        settings = msgspec.structs.replace(base, faults=(*base.faults, *specs))
        job = replace(self.job, settings=settings)
        result = simulate(
            settings,
            self.image,
            inputs=self.inputs,
            seed=job.seed,
            timing_only=is_timed and self.image.is_model,
            patches=self._patcher.patches(job) if self._patcher else {},
            max_time_ps=None if is_timed or not self.healthy_ps else PATIENCE * self.healthy_ps,
            ranks=SOLO,
        )
        if is_timed:
            return Outcome(time_ps=result.time_ps, solve_ps=result.phases.solve_ps)
        score = accuracy(result.outputs, self.labels)
        return Outcome(score["correct"], score["samples"], result.time_ps)

    @cached_property
    def _quickest(self) -> Settings:
        """Loading changes no answer, unless a fault goes by the clock."""
        settings = self.job.settings
        if any(fault.time_ps for fault in faults_of(settings, Fault)):
            return settings
        return without_loading(settings)

    @cached_property
    def _patcher(self) -> "Patcher | None":
        if not isinstance(self.image, CompiledImage):
            return None
        from neuromachine.compiler.patching import Patcher

        return Patcher(self.image.anatomy)
