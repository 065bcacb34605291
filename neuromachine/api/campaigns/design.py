"""Which trials a campaign makes."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import combinations
from math import comb
from typing import Annotated, Any, Literal, NamedTuple, get_args

import numpy as np
from msgspec import Meta

from neuromachine.builder.job import seeded_generator
from neuromachine.errors import InputError
from neuromachine.machine.faults import MAX_FAULTS
from neuromachine.machine.values import convert

from .bench import Trial

MAX_RUNS = 10**6
MAX_STRUCK = 10**7  # The faults of all runs together.

Kind = Literal["neuron", "input", "lane", "node", "bit"]
Ranking = Literal["neurons", "nodes", "links"]

_RULES = {
    "kind": Kind | None,
    "counts": tuple[Annotated[int, Meta(ge=0, le=MAX_FAULTS)], ...] | None,
    "trials": Annotated[int, Meta(ge=1, le=MAX_RUNS)],
    "exhaustive": bool,
    "stuck_at": Annotated[float, Meta(ge=-1e30, le=1e30)],
    "rank": tuple[Ranking, ...] | Literal["none"] | None,
}
_MOST_BY_DEFAULT = 4096


class Batch(NamedTuple):
    """The trials with so many faults: all that there can be, if it `is_exact`, else random ones."""

    faults: int
    trials: list[Trial]
    is_exact: bool


def checked_options(**options: Any) -> dict[str, Any]:
    """A list may be text, any iterable, or its only item."""
    for name in ("counts", "rank"):
        if options[name] is not None and not isinstance(given := options[name], str):
            options[name] = np.array([*given] if isinstance(given, Iterable) else [given]).tolist()
    return {
        name: convert(f"--{name.replace('_', '-')}", value, _RULES[name])
        for name, value in options.items()
    }


@dataclass(frozen=True)
class Design:
    kind: str
    counts: tuple[int, ...]
    trials: int
    exhaustive: bool
    rank: tuple[str, ...]
    size_of: Callable[[str], int]  # The number of sites of a kind.

    @classmethod
    def of(cls, options: dict[str, Any], size_of: Callable[[str], int]) -> "Design":
        """With defaults for what the checked options leave open."""
        kind = options["kind"] or ("neuron" if size_of("neuron") else "lane")
        rank = [] if options["rank"] == "none" else options["rank"]
        if (kind in ("neuron", "input") or "neurons" in (rank or ())) and not size_of("neuron"):
            raise InputError(
                "only the dense and convolution layers of an ONNX model or of mlp have neurons "
                "to strike; this program takes --kind lane, node or bit, and --rank nodes,links"
            )
        if rank is None:
            rank = [each for each in get_args(Ranking) if size_of(each.removesuffix("s"))]
        if options["stuck_at"] and kind not in ("neuron", "input") and "neurons" not in rank:
            raise InputError(f"--stuck-at is for neurons and inputs, and not for a {kind}")
        counts = options["counts"] or _usual_counts(size_of(kind), options["exhaustive"])
        if max(counts) > size_of(kind):
            raise InputError(
                f"--counts has {max(counts):,}, but there are {size_of(kind):,} {kind}s"
            )
        counts, rank = tuple(sorted({0, *counts})), tuple(dict.fromkeys(rank))
        design = cls(kind, counts, options["trials"], options["exhaustive"], rank, size_of)
        design._check_size()
        return design

    def batches(self, seed: int) -> list[Batch]:
        return [Batch(n, self._trials(n, seed), self._is_exact(n)) for n in self.counts]

    def singles(self, ranking: str) -> list[Trial]:
        """A trial for each part that is ranked."""
        kind = ranking.removesuffix("s")
        return [Trial(kind, (site,)) for site in range(self.size_of(kind) * (ranking in self.rank))]

    def _is_exact(self, faults: int) -> bool:
        """Also if that takes no more runs than sampling, or none beyond those of the ranking."""
        is_ranked = faults == 1 and f"{self.kind}s" in self.rank
        return self.exhaustive or is_ranked or comb(self.size_of(self.kind), faults) <= self.trials

    def _trials(self, faults: int, seed: int) -> list[Trial]:
        size = self.size_of(self.kind)
        if self._is_exact(faults):
            pool = range(size if faults else 0)
            return [Trial(self.kind, sites) for sites in combinations(pool, faults)]
        generator = seeded_generator(seed, "campaign", faults)
        drawn = (generator.choice(size, faults, replace=False) for _ in range(self.trials))
        return [Trial(self.kind, tuple(sorted(sites.tolist()))) for sites in drawn]

    def _check_size(self) -> None:
        size = self.size_of(self.kind)
        runs = {n: comb(size, n) if self._is_exact(n) else self.trials for n in self.counts}
        ranked = sum(self.size_of(each.removesuffix("s")) for each in self.rank)
        total = sum(runs.values()) + ranked - runs.get(1, 0) * (f"{self.kind}s" in self.rank)
        struck = sum(faults * count for faults, count in runs.items())
        if total > MAX_RUNS or struck > MAX_STRUCK:
            advice = "leave out --exhaustive" if self.exhaustive else "lower --trials"
            raise InputError(
                f"with {size:,} {self.kind}s, this campaign takes {_spelled(total)} runs with "
                f"{_spelled(struck)} faults in all, and the limits are {MAX_RUNS:,} and "
                f"{MAX_STRUCK:,}; {advice}, or give fewer --counts or less to --rank"
            )


def _usual_counts(size: int, exhaustive: bool) -> Sequence[int]:
    """Powers of two, or of four if that would be many, and then all."""
    most = min(size, 2 if exhaustive else _MOST_BY_DEFAULT)
    return [*(1 << n for n in range(0, most.bit_length(), 1 if most <= 128 else 2)), most]


def _spelled(count: int) -> str:
    return f"{count:,}" if count < 10**15 else f"{Decimal(count):.1e}"
