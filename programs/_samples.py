"""Labelled samples, shared among the nodes, for the programs that grow trees and rank features."""

from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from msgspec import Meta

import neuromachine as nm
from neuromachine import collectives

Holdout = Annotated[float, Meta(ge=0, lt=1)]

LARGEST = 1e30  # Sums of such features still fit float32.
FEATURES = nm.Input("samples features?", low=-LARGEST, high=LARGEST)
LABELS = nm.Input("samples", "int32", low=0, high=2**16 - 1)


@dataclass(frozen=True)
class Samples:
    """This node's `rows` of the features `x` and the labels `y`. `held` marks those set aside."""

    rows: nm.Share
    x: nm.View
    y: nm.View
    held: nm.View
    classes: int

    @classmethod
    def feed(cls, code: nm.Code, inputs: dict[str, nm.View], labels: Any, held: Any) -> "Samples":
        rows = nm.Share(code, len(labels))
        x, y = (collectives.feed_shares(rows, inputs[name]) for name in "xy")
        marks = code.shares(np.array_split(held, code.topology.count), "held")
        return cls(rows, x, y, marks.window(0, rows.length), int(labels.max()) + 1)

    @property
    def features(self) -> int:
        return self.x[0].size

    def ranges(self) -> tuple[nm.View, nm.View]:
        """Each feature's least value, and its range, which is never quite 0."""
        code = self.rows.code
        low, high = bounds(code, self.x)
        code.lane("sub", high, high, low)
        code.lane("max", high, high, 1 / LARGEST)
        return low, high


def bounds(code: nm.Code, points: nm.View) -> tuple[nm.View, nm.View]:
    """The least and the greatest of each feature, over all nodes' points."""
    both = code.tensor((2, points[0].size))
    low, high = both[0], both[1]
    code.reduce("min", low, points, axis=0)
    code.reduce("max", high, points, axis=0)
    code.activate("neg", low, low)  # So that one exchange serves both.
    collectives.all_reduce(code, both, "max")
    code.activate("neg", low, low)
    return low, high


def held_out(job: nm.Job, labels: Any, share: float) -> Any:
    """Marks a seeded choice of samples, with this share of each class."""
    count = len(labels)
    by_class = np.lexsort((job.generator("holdout").random(count), labels))
    held = np.zeros(count, bool)
    held[by_class] = np.diff(np.floor(np.arange(count + 1) * share))
    if share and not held.any():
        raise nm.InputError(
            f"holdout={share:g} sets none of {count} samples aside; raise it, or add samples"
        )
    return held
