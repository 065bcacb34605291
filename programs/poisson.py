"""Poisson's equation on a rectangle, by Chebyshev iteration with an exchange of halos."""

from math import acosh, ceil, pi, sin
from typing import Any

import numpy as np

import neuromachine as nm
from neuromachine import collectives

ROUNDS = 2  # The second starts from the true residual, and so removes the first one's rounding.
TOP = 8.001  # Above all eigenvalues of -Δ, by more than rounding.
FINEST = 1e-8  # More steps than this tolerance takes would gain nothing in float32.
NOT_CONVERGED = (
    "the residual did not converge to a tolerance of {:g}; "
    "float32 reaches about 1e-06, unless u is too large for it"
)


def build(job: nm.Job, *, tolerance: nm.ProperFraction = 1e-5, n: nm.Side = 64) -> nm.Image:
    """-Δu = f on five points, with unit spacing and zero outside. `n` is the example's side."""
    arrays = nm.take_inputs(job, lambda random: {"f": random.normal(size=(n, n))}, f="n m")
    shape, builder = arrays["f"].shape, nm.Builder(job.settings)
    code = builder.code()
    tiles = nm.Tiles(code, *shape)
    f = tiles.feed(builder.inputs(arrays)["f"])
    u, r, step, change = (tiles.tensor(name) for name in ("u", "r", "step", "change"))
    schedule = chebyshev(shape, (max(tolerance, FINEST) / 2) ** (1 / ROUNDS))
    weights = code.constant(schedule)

    code.copy(r, f)
    with code.repeat(ROUNDS):
        code.copy(change, 0)
        with code.repeat(len(schedule)) as k:
            code.lane("mul", step, step, weights[k, 0])
            code.muladd(step, r, weights[k, 1], step)
            code.lane("add", change, change, step)
            add_laplacian(tiles, r, step)
        code.lane("add", u, u, change)
        code.copy(r, f)
        add_laplacian(tiles, r, u)

    code.copy(change, u)
    sizes = norms(code, r, f, change)
    code.lane("add", sizes[1], sizes[1], sizes[2])
    code.lane("mul", sizes[1], sizes[1], tolerance)
    code.require(sizes[0], "<=", sizes[1], NOT_CONVERGED.format(tolerance))
    tiles.collect(builder.output("u", shape), u)
    builder.notes["iterations"] = ROUNDS * len(schedule)
    return builder.image()


def add_laplacian(tiles: nm.Tiles, y: nm.View, x: nm.View) -> None:
    tiles.exchange(x)
    tiles.code.muladd(y, x, -4, y)
    for direction in ((-1, 0), (1, 0), (0, -1), (0, 1)):
        tiles.code.lane("add", y, y, tiles.shifted(x, *direction))


def chebyshev(shape: tuple[int, ...], reduction: float) -> list[tuple[float, float]]:
    """For each step, the weights of the last step and of the residual. They need only the shape."""
    bottom = sum(4 * sin(pi / 2 / (side + 1)) ** 2 for side in shape)
    centre, radius = (TOP + bottom) / 2, (TOP - bottom) / 2
    schedule, rho = [(0.0, 1 / centre)], radius / centre
    for _ in range(1, ceil(acosh(1 / reduction) / acosh(centre / radius))):
        last, rho = rho, 1 / (2 * centre / radius - rho)
        schedule.append((rho * last, 2 * rho / radius))
    return schedule


def norms(code: nm.Code, *fields: nm.View) -> nm.View:
    """The fields' Euclidean norms, in a unit in which no square overflows. This spoils them."""
    sizes, unit = code.tensor(len(fields)), code.tensor(())
    for k, x in enumerate(fields):
        code.activate("abs", x, x)
        code.reduce("max", sizes[k], x)
    code.reduce("max", unit, sizes)
    code.lane("max", unit, unit, float(np.finfo(np.float32).tiny))
    collectives.all_reduce(code, unit, "max")
    for k, x in enumerate(fields):
        code.lane("div", x, x, unit)
        code.contract("ij,ij->", sizes[k], x, x)
    collectives.all_reduce(code, sizes)
    code.activate("sqrt", sizes, sizes)
    return sizes


def report(job: nm.Job, outputs: dict[str, Any]) -> dict[str, Any]:
    f, u = job.inputs["f"].astype(np.float64), np.pad(outputs["u"].astype(np.float64), 1)
    r = f - 4 * u[1:-1, 1:-1] + u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:]
    return {"relative_residual": np.linalg.norm(r) / (np.linalg.norm(f) or 1)}
