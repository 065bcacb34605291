"""The choices that make an adaptive network. They are the parameters of `adapt`."""

from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from msgspec import Meta
from numpy.typing import NDArray

import neuromachine as nm

Size = Annotated[float, Meta(ge=0)]
Qualification = Annotated[float, Meta(ge=-1, le=1)]


@dataclass(frozen=True, kw_only=True)
class Design:
    """Some defaults give way to what the data and the other choices imply: see `choosing`."""

    structure: Literal["layered", "cross", "feedback", "continuum", "integral", "centres"] = (
        "layered"
    )
    hidden: tuple[nm.Side, ...] = ()
    activation: Literal["tanh", "arctan", "ramp", "sign"] = "tanh"
    slope: nm.Positive = 1.0
    outputs: Literal["classes", "levels", "continuous"] = "classes"
    classes: nm.Side = 2
    channels: nm.Side = 1
    doublings: Annotated[int, Meta(ge=0, le=12)] = 0
    goal: Size = 0.05

    criterion: Literal["r1", "r2", "r3", "r4", "risk", "constrained"] = "r4"
    signs: bool = False
    losses: tuple[Size, ...] = ()
    reject: Size | None = None
    cap: nm.Positive | None = None
    capped: Literal[0, 1] = 0

    teacher: Literal["exact", "unreliable", "absent", "drifting"] = "exact"
    qualification: Qualification = 0.5
    trust: Qualification = 1.0

    search: Literal["gradient", "second-order", "probing", "restarts"] = "gradient"
    steps: nm.Whole = 500
    batch: nm.Rows = 32
    order: Literal["random", "given"] = "random"
    rate: tuple[Size, ...] = (0.1,)
    decay: Size = 0.0
    probe: nm.Positive = 0.25
    restarts: nm.Rows = 1
    resolution: nm.Positive = 0.25

    learn: Literal["all", "thresholds"] = "all"
    total: float | None = None
    bounds: tuple[float, float] | None = None
    dual_rate: nm.Positive = 0.1

    initial: Literal["random", "zero", "samples", "means", "given"] = "random"
    span: tuple[float, float] = (-0.5, 0.5)
    standardise: bool = False

    history: bool = False
    regions: bool = False

    @property
    def is_analogue(self) -> bool:
        """Whether the error is taken before the output's activation."""
        return self.criterion in ("r1", "r2")

    @property
    def is_first_moment(self) -> bool:
        return self.criterion in ("r1", "r3")

    @property
    def has_risk(self) -> bool:
        return self.criterion in ("risk", "constrained")

    @property
    def output_neurons(self) -> int:
        if self.outputs != "classes":
            return self.channels
        return 1 if self.classes == 2 else self.classes

    @property
    def loss_matrix(self) -> NDArray[np.float64]:
        """A row for each class and a column for each decision, of which rejection is the last."""
        losses = np.array(self.losses or 1 - np.eye(self.classes), float).reshape(self.classes, -1)
        return losses if self.reject is None else np.c_[losses, [self.reject] * self.classes]

    @property
    def decides_by_losses(self) -> bool:
        """Beyond two classes and two decisions, no weighting of errors expresses the losses."""
        return self.has_risk and self.loss_matrix.shape != (2, 2)

    @property
    def outputs_compete(self) -> bool:
        """Probabilities of several classes must sum to 1, which neurons apart do not learn."""
        return self.has_risk and self.classes > 2
