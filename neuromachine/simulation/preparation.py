"""What the first rank makes ready for a run: the nodes' code, the host, and the loading phase."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from msgspec.structs import replace

from neuromachine.isa.image import Array, Image
from neuromachine.machine import Settings
from neuromachine.machine.damage import Damage

from .counters import Loading
from .driver import Progress, Report
from .failures import overtime
from .footprint import check_segments, likely_bytes
from .forecast import Forecast, MainLoop, by_samples
from .host import Host
from .loading import simulate_loading
from .part import Part
from .ranks import Ranks
from .result import Result
from .sections import Assignment
from .tape import Tape


@dataclass
class Preparation:
    """Every rank has one, but only the first's has the `whole` image, the `host` and `loading`."""

    settings: Settings
    ranks: Ranks
    image: Image
    inputs: Mapping[str, Array]
    seed: int
    max_time_ps: int | None
    progress: Progress | None
    tape: Tape | None
    whole: Assignment | None = field(default=None, init=False)
    host: Host | None = field(default=None, init=False)
    loading: Loading | None = field(default=None, init=False)
    attempt_s: float = field(default=0.0, init=False)  # Spent on trying dataflow.

    def prepare(self, replaced: Collection[int], timing_only: bool) -> None:
        """The nodes that are `replaced` run Python."""
        known = self.ranks.share(lambda: self._prepare_first(replaced, timing_only))
        self.samples, self.load_ps, self.layers = known

    def new_host(self, timing_only: bool) -> Host:
        return Host(self.image, self.inputs, self.seed, timing_only)

    def reporter(
        self, part: Part, stage: str = "solving", host: Host | None = None
    ) -> Report | None:
        """Begin a stage, in which another `host` may stand in."""
        if (host := host or self.host) is None:
            return None
        is_streamed = len(host.collected_ps) > 1
        work = by_samples(host.collected_ps) if is_streamed else MainLoop(part)
        return self._forecast.follow(stage, part, work)

    def with_values(self, result: Result) -> Result:
        """Add what the host fed and collected."""
        host = self.host
        values = self.ranks.together(lambda: host.values(result.overflows) if host else {})
        return replace(result, **self.ranks.publish(values) or {})

    def _prepare_first(
        self, replaced: Collection[int], timing_only: bool
    ) -> tuple[int, int, tuple[str, ...]]:
        settings, rank_count = self.settings, self.ranks.count
        whole = Assignment(self.image, settings.fabric, replaced, Damage(settings).dead)
        check_segments(whole, settings, rank_count, timing_only)
        self.whole, self.host = whole, self.new_host(timing_only)
        if self.tape:
            self.tape.layers = self.image.layers
        outputs = sum(self.host.memory[port.name].nbytes for port in self.image.outputs)
        self._forecast = Forecast(
            self.progress, lambda: 0 if timing_only else outputs + likely_bytes(whole) // rank_count
        )
        self.loading = simulate_loading(settings, whole, self.seed, self._forecast, self.tape)
        load_ps = self.loading.time_ps if self.loading else 0
        if self.max_time_ps is not None and load_ps > self.max_time_ps:
            if self.tape:
                self.tape.failed_ps = self.max_time_ps
            raise overtime(self.max_time_ps, f"loading alone takes {load_ps:,} ps")
        return self.host.samples, load_ps, self.image.layers
