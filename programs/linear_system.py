"""Linear equations a·x = b, exactly or by least squares, and inequalities a·x ≤ b."""

from typing import Any, Literal

import numpy as np

import neuromachine as nm
from neuromachine import collectives
from neuromachine.programs._scaling import equilibrate
from neuromachine.programs._simplex import NOT_CONVERGED, minimise

PROBES = 4
INFEASIBLE = "the inequalities are infeasible: no x has a·x <= b; relax or remove some"
SINGULAR = (
    "a is singular, or too near it for float32 to find x within a tolerance of {:g}; "
    "remove dependent rows or columns, or raise tolerance"
)


def build(
    job: nm.Job,
    *,
    kind: Literal["equations", "inequalities"] = "equations",
    tolerance: nm.ProperFraction = 1e-2,
    m: nm.Side = 48,
    n: nm.Side = 48,
) -> nm.Image:
    """The example has `m` rows and `n` unknowns."""
    arrays = nm.take_inputs(job, lambda random: example(random, m, n), a="m n?", b="m")
    (m, n), builder = arrays["a"].shape, nm.Builder(job.settings)
    inputs, code = builder.inputs(arrays), builder.code()
    b = collectives.feed(code, inputs["b"])
    if kind == "inequalities":
        x = satisfy(nm.Matrix.feed(code, inputs["a"]), b)
    else:
        known = code.constant(job.generator("probes").normal(size=(min(m, n), PROBES)))
        solve, a = (least_squares, inputs["a"]) if m >= n else (least_norm, inputs["a"].T)
        x = solve(nm.Matrix.feed(code, a), b, known, tolerance)
        code.lane("sub", zeros := code.tensor(n), x, x)
        code.require(zeros, "==", 0, "x is too large for float32; rescale a or b")
    collectives.collect(code, builder.output("x", (n,)), x)
    return builder.image()


def least_squares(a: nm.Matrix, b: nm.View, known: nm.View, tolerance: float) -> nm.View:
    """What is left of `b` by the columns of `a` is `b - a x`, so `t` ends with `-x`."""
    code, (m, n) = a.code, a.shape
    r, s = equilibrate(a, rows=m == n)  # Otherwise the rows' scales are part of the question.
    code.lane("mul", b, b, r)
    _, t = orthogonalise(a, b, known, tolerance)
    x = code.tensor(n)
    code.activate("neg", t.rows.of(x), t.part[:, -1])
    collectives.all_gather(code, x)
    code.lane("mul", x, x, s)
    return x


def least_norm(transposed: nm.Matrix, b: nm.View, known: nm.View, tolerance: float) -> nm.View:
    """The equations are `q.T x = t.T b`, so the shortest `x` is `q t.T b`."""
    code, (n, m) = transposed.code, transposed.shape
    _, s = equilibrate(transposed, rows=False)
    code.lane("mul", b, b, s)
    x, y = code.tensor(n), code.tensor(m)
    q, t = (
        nm.Matrix(z.rows, z.part[:, :m]) for z in orthogonalise(transposed, x, known, tolerance)
    )
    t.T.times(y, b)
    q.times(x, y)
    return x


def orthogonalise(
    a: nm.Matrix, b: nm.View, known: nm.View, tolerance: float
) -> tuple[nm.Matrix, nm.Matrix]:
    """Modified Gram-Schmidt: each column of `a` in turn inhibits all later ones, and `b`.

    Returns `q`, which starts as `[a, a known, b]`, and `t`, which starts as the identity and takes
    the same steps. If the known solutions do not come back, neither can `x` be trusted.
    """
    code, n = a.code, a.shape[1]
    width, unknowns = n + PROBES + 1, nm.Share(code, n)
    q, t, g = a.rows.tensor(width), unknowns.tensor(width), code.tensor(width)
    code.copy(q[:, :n], a.part)
    code.matmul(q[:, n:-1], a.part, known)
    code.copy(q[:, -1], a.rows.of(b))
    code.copy(t.window(unknowns.start, 1, axis=1).strided([unknowns.length], [width + 1]), 1)

    with code.repeat(n) as k:
        code.matmul(g, q[:, k], q)
        collectives.all_reduce(code, g)
        code.lane("pow", scale := code.tensor(()), g[k], -0.5)
        code.lane("div", g, g, g[k])
        code.activate("neg", g, g)
        later = k + 1, width - 1 - k
        for z in (q, t):
            code.muladd(z.window(*later, 1), z[:, k, None], g.window(*later), z.window(*later, 1))
            code.lane("mul", z[:, k], z[:, k], scale)

    errors, worst = unknowns.tensor(PROBES), code.tensor(())
    code.lane("add", errors, t[:, n:-1], unknowns.of(known))
    code.activate("abs", errors, errors)
    code.reduce("max", worst, errors)
    collectives.all_reduce(code, worst, "max")
    code.require(worst, "<=", tolerance, SINGULAR.format(tolerance))
    return nm.Matrix(a.rows, q), nm.Matrix(unknowns, t)


def satisfy(a: nm.Matrix, b: nm.View) -> nm.View:
    """`x` is the difference of two vectors without negative elements, which cost nothing."""
    code, n = a.code, a.shape[1]
    both = nm.Matrix(a.rows, a.rows.tensor(2 * n))
    code.copy(both.part[:, :n], a.part)
    code.activate("neg", both.part[:, n:], a.part)
    x = minimise(both, b, code.tensor(2 * n), INFEASIBLE, NOT_CONVERGED)
    code.lane("sub", x[:n], x[:n], x[n:])
    return x[:n]


def example(random: np.random.Generator, m: int, n: int) -> dict[str, Any]:
    a = random.normal(size=(m, n))
    return {"a": a, "b": a @ random.normal(size=n) + random.random(m)}


def report(job: nm.Job, outputs: dict[str, Any]) -> dict[str, Any]:
    a, b = job.inputs["a"].astype(np.float64), job.inputs["b"].astype(np.float64)
    excess = a @ outputs["x"] - b
    return {
        "relative_residual": np.linalg.norm(excess) / (np.linalg.norm(b) or 1),
        "largest_excess": excess.max(),
    }
