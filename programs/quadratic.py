"""Searches for the minimum of `x·a·x + b·x`, freely or within limits on `x`."""

from typing import Annotated, Any, Literal

import numpy as np
from msgspec import Meta

import neuromachine as nm
from neuromachine import collectives
from neuromachine.programs._adaptation.limits import Limits
from neuromachine.programs._adaptation.search import Search

EXAMPLE = {"a": np.array([[2, 0.5], [0.5, 1]]), "b": np.array([-1.0, -2.0])}


def build(
    job: nm.Job,
    *,
    search: Literal["gradient", "second-order"] = "gradient",
    rate: nm.Positive | None = None,
    total: float | None = None,
    bounds: tuple[float, float] | None = None,
    tolerance: nm.ProperFraction = 1e-5,
    steps: Annotated[int, Meta(ge=1, le=10**9)] = 10_000,
) -> nm.Image:
    data = nm.take_inputs(job, lambda random: EXAMPLE, a="n n", b="n")
    if search == "second-order" and (total is not None or bounds):
        raise nm.InputError("total and bounds need search to be gradient, not second-order")
    hessian, n = data["a"].astype(float) + data["a"].T, len(data["b"])
    flattest, steepest = np.linalg.eigvalsh(hessian)[[0, -1]]
    if flattest <= 0:
        raise nm.InputError("input 'a' must be positive definite, or there is no single minimum")
    if search == "gradient":  # In a flat valley, a small gradient may be far from the minimum.
        tolerance = min(tolerance, float(tolerance**0.5 * flattest / steepest))
    # No eigenvalue exceeds the largest row sum, so neither this gain nor the next overshoots.
    gain = rate or (1.0 if search == "second-order" else 1 / np.abs(hessian).sum(axis=1).max())
    dual_rate = 0.5 / gain / (1 if total is None else n + 1)

    builder = nm.Builder(job.settings)
    code, inputs = builder.code(), builder.inputs(data, fixed=["a"])
    x, taken = code.tensor(n), code.tensor((), "int64")
    form = Form(nm.Matrix.feed(code, inputs["a"]), collectives.feed(code, inputs["b"]), x)
    limits = Limits(code, np.ones(n, bool), total, bounds, dual_rate)
    rest = Rest(form, limits)

    with Search(code, x, np.full(n, gain), limits, search).loop(steps, lambda step: form) as step:
        code.store(taken, step + 1)
        code.leave_if(rest.is_reached(tolerance), "==", 1)
        with code.when(step, "==", steps - 1):
            advice = "raise steps or tolerance, or change rate or search"
            code.fail(f"no convergence in {steps:,} steps: {advice}")

    for name, y in {
        "x": x,
        "value": form.value(),
        "steps": taken,
        **dict(limits.outputs()),
    }.items():
        collectives.collect(code, builder.output(name, y.fixed_shape, y.dtype), y)
    return builder.image()


class Form:
    """The objective. The nodes share the rows of `a`."""

    def __init__(self, a: nm.Matrix, b: nm.View, x: nm.View) -> None:
        self.code, self.a, self.b, self.x = a.code, a, b, x

    def descent(self, direction: nm.View) -> None:
        code, rows = self.code, self.a.rows
        code.matmul(direction, rows.of(self.x), self.a.part)
        code.matmul(rows.of(direction), self.x, self.a.part.T, add=True)
        collectives.all_reduce(code, direction)
        code.lane("add", direction, direction, self.b)
        code.activate("neg", direction, direction)

    def curvature(self, hessian: nm.View) -> None:
        self.code.copy(self.a.rows.of(hessian), self.a.part)
        collectives.all_gather(self.code, hessian)
        self.code.lane("add", hessian, hessian, hessian.T)

    def value(self) -> nm.View:
        sums, value = self.code.tensor(self.x.size), self.code.tensor(())
        self.a.times(sums, self.x)
        self.code.lane("add", sums, sums, self.b)
        self.code.matmul(value, sums, self.x)
        return value


class Rest:
    """At rest, the limits balance the gradient and their multipliers no longer move."""

    def __init__(self, form: Form, limits: Limits) -> None:
        self.code, self.form, self.limits = form.code, form, limits
        self.last_multipliers = self.code.tensor(limits.multipliers.size)
        self.scale = self.code.tensor(())
        self._widen_scale(form.b)

    def is_reached(self, tolerance: float) -> nm.Variable:
        """The tolerance is a share of the largest gradient so far."""
        code, multipliers, n = self.code, self.limits.multipliers, self.form.x.size
        unrest, allowed = code.tensor(n + multipliers.size), code.tensor(())
        self.form.descent(unrest[:n])
        self._widen_scale(unrest[:n])
        code.require(self.scale, "<", 1e36, "the search diverged: lower rate")
        self.limits.push(unrest[:n])
        code.lane("sub", unrest[n:], multipliers, self.last_multipliers)
        code.copy(self.last_multipliers, multipliers)
        code.activate("abs", unrest, unrest)
        code.lane("mul", allowed, self.scale, tolerance)
        return code.holds(unrest, "<=", allowed)

    def _widen_scale(self, gradient: nm.View) -> None:
        sizes = self.code.tensor(1 + gradient.size)
        self.code.copy(sizes[0], self.scale)
        self.code.activate("abs", sizes[1:], gradient)
        self.code.reduce("max", self.scale, sizes)


def report(job: nm.Job, outputs: dict[str, Any]) -> dict[str, Any]:
    return {"value": float(outputs["value"]), "steps": int(outputs["steps"])}
