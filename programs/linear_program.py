"""The minimum of c·x with a·x ≤ b and x ≥ 0, by the simplex method."""

from typing import Any

import numpy as np

import neuromachine as nm
from neuromachine import collectives
from neuromachine.programs._simplex import minimise

INFEASIBLE = "the program is infeasible: no x >= 0 has a·x <= b; relax or remove constraints"
UNBOUNDED = "the program is unbounded: c·x falls without limit; add constraints that bound x"


def build(job: nm.Job, *, m: nm.Side = 48, n: nm.Side = 32) -> nm.Image:
    """The example has `m` constraints on `n` variables."""
    arrays = nm.take_inputs(job, lambda random: example(random, m, n), a="m? n", b="m", c="n")
    builder = nm.Builder(job.settings)
    inputs, code = builder.inputs(arrays), builder.code()
    a = nm.Matrix.feed(code, inputs["a"])
    b, c = collectives.feed(code, inputs["b"]), collectives.feed(code, inputs["c"])
    x = minimise(a, b, c, INFEASIBLE, UNBOUNDED)
    collectives.collect(code, builder.output("x", x.fixed_shape), x)
    return builder.image()


def example(random: np.random.Generator, m: int, n: int) -> dict[str, Any]:
    """It is made round a feasible point and a feasible dual one, so it has a minimum."""
    a = random.normal(size=(m, n))
    b = a @ random.random(n) + random.random(m)
    return {"a": a, "b": b, "c": random.random(n) - random.random(m) @ a}


def report(job: nm.Job, outputs: dict[str, Any]) -> dict[str, Any]:
    a, b, c, x = *(job.inputs[name] for name in "abc"), outputs["x"].astype(np.float64)
    return {"objective": c @ x, "largest_violation": (a @ x - b).max(initial=0)}
