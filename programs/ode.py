"""A recurrent network in continuous time, x' = a·f(x) + b, by the Dormand-Prince method."""

from typing import Any, Literal

import numpy as np

import neuromachine as nm
from neuromachine import collectives

Activation = Literal["tanh", "linear", "sigmoid", "arctan", "erf", "relu", "ramp", "abs", "exp"]

# Row i weighs the earlier slopes for slope i + 1. The last row's point is the step's result.
STAGES = [
    [1 / 5],
    [3 / 40, 9 / 40],
    [44 / 45, -56 / 15, 32 / 9],
    [19372 / 6561, -25360 / 2187, 64448 / 6561, -212 / 729],
    [9017 / 3168, -355 / 33, 46732 / 5247, 49 / 176, -5103 / 18656],
    [35 / 384, 0, 500 / 1113, 125 / 192, -2187 / 6784, 11 / 84],
]
ERROR = [71 / 57600, 0, -71 / 16695, 71 / 1920, -17253 / 339200, 22 / 525, -1 / 40]
FLOOR = 1e-3  # A variable counts as no smaller than this share of the largest: sums round.
NOT_CONVERGED = (
    "the integration did not converge in {:,} extra steps: x grows without bound, or the system "
    "is stiff; shorten time, or raise tolerance or extra_steps"
)


def build(
    job: nm.Job,
    *,
    activation: Activation = "tanh",
    time: nm.Positive = 1.0,
    steps: nm.Rows = 100,
    tolerance: nm.ProperFraction = 1e-6,
    extra_steps: nm.Count = 10_000,
    n: nm.Side = 64,
) -> nm.Image:
    """The trajectory has `steps + 1` rows, from 0 to `time`. `n` is the size of the example."""
    arrays = nm.take_inputs(job, lambda random: example(random, n), a="n n", b="n", start="n")
    builder = nm.Builder(job.settings)
    inputs, code = builder.inputs(arrays), builder.code()
    a = nm.Matrix.feed(code, inputs["a"])
    b, x = collectives.feed(code, inputs["b"]), collectives.feed(code, inputs["start"])
    trajectory = builder.output("trajectory", (steps + 1, x.size))
    stepper = Stepper(a, b, x, activation, tolerance)
    left, budget = code.tensor(()), code.variable(extra_steps)

    collectives.collect(code, trajectory[0], x)
    with code.repeat(steps), builder.host.repeat(steps + 1, 1) as row:
        code.copy(left, time / steps)
        with code.forever():
            stepper.attempt(left)
            code.leave_if(code.holds(left, "<=", 0), "==", 1)
            budget -= 1
            with code.when(budget, "<", 0):
                code.fail(NOT_CONVERGED.format(extra_steps))
        collectives.collect(code, trajectory[row], x)
    return builder.image()


class Stepper:
    """Advances `x`. All nodes hold all of it, so they agree on each step without a word."""

    def __init__(
        self, a: nm.Matrix, b: nm.View, x: nm.View, activation: str, tolerance: float
    ) -> None:
        self.a, self.b, self.x, self.activation, self.tolerance = a, b, x, activation, tolerance
        self.code = code = a.code
        self.slopes, self.peaks = code.tensor((len(ERROR), x.size)), code.tensor(x.size)
        self.h = code.tensor(())
        code.copy(self.h, float("inf"))
        code.activate("abs", self.peaks, x)
        self.slope(self.slopes[0], x)

    def slope(self, y: nm.View, x: nm.View) -> None:
        if self.activation != "linear":
            self.code.activate(self.activation, y, x)
        self.a.times(y, x if self.activation == "linear" else y)
        self.code.lane("add", y, y, self.b)

    def attempt(self, left: nm.View) -> None:
        """Try a step of at most `left`, and take it if its error is small. Adapt the next one."""
        code, x, slopes, h = self.code, self.x, self.slopes, self.h
        y, peaks, step = code.tensor(x.size), code.tensor(x.size), code.tensor(())
        code.lane("min", step, h, left)
        for stage, weights in enumerate(STAGES, 1):
            code.matmul(y, code.constant(weights), slopes[:stage])
            code.muladd(y, y, step, x)
            self.slope(slopes[stage], y)
        code.activate("abs", peaks, y)
        code.lane("max", peaks, peaks, self.peaks)
        error = self.error(step, peaks)
        with code.when(code.holds(error, "<=", 1), "==", 1):
            code.lane("sub", left, left, step)
            for old, new in ((x, y), (slopes[0], slopes[-1]), (self.peaks, peaks)):
                code.copy(old, new)

        code.compare(is_number := code.tensor(()), error, "==", error)
        code.select(error, is_number, error, float("inf"))
        code.lane("pow", error, error, -1 / 5)
        code.lane("mul", error, error, 0.9)
        code.clamp(error, error, 0.2, 10)
        code.lane("mul", h, step, error)

    def error(self, step: nm.View, peaks: nm.View) -> nm.View:
        """The largest of the variables' errors, each as a share of what it is allowed."""
        code = self.code
        errors, sizes, worst = code.tensor(peaks.size), code.tensor(peaks.size), code.tensor(())
        code.reduce("max", worst, peaks)
        code.muladd(worst, worst, FLOOR, float(np.finfo(np.float32).tiny))
        code.lane("max", sizes, peaks, worst)
        code.matmul(errors, code.constant(ERROR), self.slopes)
        code.lane("mul", errors, errors, step)
        code.lane("div", errors, errors, sizes)
        code.activate("abs", errors, errors)
        code.reduce("max", worst, errors)
        code.lane("div", worst, worst, self.tolerance)
        return worst


def example(random: np.random.Generator, n: int) -> dict[str, Any]:
    a = random.normal(0, 2 / n**0.5, (n, n)) - np.eye(n)
    return {"a": a, "b": random.normal(size=n), "start": random.normal(size=n)}
