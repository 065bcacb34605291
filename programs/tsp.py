"""The travelling salesman, by Hopfield and Tank's network or by a Boltzmann machine.

Neuron `v[r, i, x]` says that, in restart `r`, stop `i` of the tour is city `x`.
"""

from math import atanh, inf
from typing import Annotated, Any, Literal

import numpy as np
from msgspec import Meta

import neuromachine as nm
from neuromachine import collectives
from neuromachine.programs._annealing import cooling, lowest, randomise, sweep

CITIES = nm.Input("n 2", low=-1e18, high=1e18)  # Their squares must fit float32.
# The constants suit distances scaled so that the remotest city averages this from the rest.
REMOTENESS = 0.56
INHIBITION, BIAS, DISTANCE, GAIN, TIME_STEP = 500, 500, 350, 50, 1e-5
HOT, COLD, MARGIN = 2.0, 0.001, 0.01


def build(
    job: nm.Job,
    *,
    method: Literal["tank", "boltzmann"] = "tank",
    restarts: nm.Rows = 64,
    steps: nm.Count | None = None,
    n: Annotated[int, Meta(ge=3, le=2**12)] = 10,
) -> nm.Image:
    """`steps` is 2,000 for `tank` and 1,000 for `boltzmann` unless given. `n` sizes the example."""
    data = nm.take_inputs(job, lambda random: {"cities": random.random((n, 2))}, cities=CITIES)
    if (n := len(data["cities"])) < 3:
        raise nm.InputError(f"a tour needs at least 3 cities, not {n}")
    builder = nm.Builder(job.settings)
    code = builder.code()
    mine = nm.Share(code, restarts)
    d, scaled = distances(code, collectives.feed(code, builder.inputs(data)["cities"]))
    v, tours = mine.tensor(n, n), code.tensor((restarts, n), "int32")
    lengths, shortest = code.tensor(restarts), code.tensor(())

    with code.when(mine.length, ">", 0):
        if method == "tank":
            relax(mine, v, scaled, steps or 2000)
        else:
            anneal(mine, v, scaled, steps or 1000)
        code.compare(v, v, ">", 0.5)
        code.reduce("argmax", mine.of(tours), v, axis=2)
        measure(mine, mine.of(lengths), v, d)
    tour = lowest(code, lengths, tours)
    with code.when(code.id, "==", 0):
        code.reduce("min", shortest, lengths)
        code.require(shortest, "<", inf, "no restart found a valid tour; raise restarts or steps")

    collectives.collect(code, builder.output("tour", (n,), "int32"), tour)
    collectives.collect(code, builder.output("lengths", (restarts,)), lengths)
    return builder.image()


def distances(code: nm.Code, cities: nm.View) -> tuple[nm.View, nm.View]:
    """The distances between cities, and the same on the networks' scale."""
    n = cities.fixed_shape[0]
    offsets, d, scaled = code.tensor((n, n, 2)), code.tensor((n, n)), code.tensor((n, n))
    totals, unit = code.tensor(n), code.tensor(())
    code.lane("sub", offsets, cities[:, None], cities)
    code.contract("xyk,xyk->xy", d, offsets, offsets)
    code.activate("sqrt", d, d)
    code.reduce("sum", totals, d, axis=1)
    code.reduce("max", unit, totals)
    code.muladd(unit, unit, 1 / (REMOTENESS * (n - 1)), 1e-30)  # The cities may all coincide.
    code.lane("div", scaled, d, unit)
    return d, scaled


def relax(mine: nm.Share, v: nm.View, d: nm.View, steps: int) -> None:
    """Euler steps of du/dt = -u - A (rivals for the stop or the city) + I - D (legs' lengths)."""
    code, n = mine.code, d[0].size
    u, du, legs = (mine.tensor(n, n) for _ in range(3))
    code.random(u)
    code.muladd(u, u, 0.2 / GAIN, (atanh(2 / n - 1) - 0.1) / GAIN)
    with code.repeat(steps):
        code.lane("mul", v, u, 2 * GAIN)
        code.activate("sigmoid", v, v)
        per_stop, per_city = totals(mine, v)
        code.muladd(du, v, -2, per_stop[:, :, None])
        code.lane("add", du, du, per_city[:, None])
        code.muladd(du, du, -INHIBITION, BIAS)
        code.contract("riy,yx->rix", legs, neighbours(mine, v), d)
        code.muladd(du, legs, -DISTANCE, du)
        code.lane("sub", du, du, u)
        code.muladd(u, du, TIME_STEP, u)


def anneal(mine: nm.Share, v: nm.View, d: nm.View, steps: int) -> None:
    """Sweep stop by stop. For one stop's neurons, all the others act only as a bias."""
    code, n = mine.code, d[0].size
    b, rivalry, repeats = boltzmann_weights(code, d)
    bias, near, legs = (mine.tensor(n) for _ in range(3))
    randomise(code, v)
    with cooling(code, HOT, COLD, steps) as temperature, code.repeat(n) as i:
        code.reduce("sum", bias, v, axis=1)
        code.lane("sub", bias, bias, v[:, i])
        code.muladd(bias, bias, repeats, b)
        code.lane("add", near, v[:, (i - 1) % n], v[:, (i + 1) % n])
        code.matmul(legs, near, d)
        code.lane("sub", bias, bias, legs)
        sweep(mine, v[:, i], rivalry, bias, temperature)


def boltzmann_weights(code: nm.Code, d: nm.View) -> tuple[nm.View, nm.View, nm.View]:
    """Each city's bias, the weights between cities at one stop, and between one city's stops.

    The bias outweighs any two legs, and a conflict outweighs the smaller bias.
    """
    n = d[0].size
    b, repeats, w = code.tensor(n), code.tensor(n), code.tensor((n, n))
    farthest = code.tensor(n, "int32")
    code.reduce("argmax", farthest, d, axis=0)
    code.copy(w, d)
    code.emit("scatter.set", w, farthest, 0)
    code.reduce("max", b, w, axis=0)
    code.reduce("max", repeats, d, axis=0)
    code.lane("add", b, b, repeats)
    code.lane("add", b, b, MARGIN)
    code.lane("min", w, b[:, None], b)
    code.lane("sub", w, -MARGIN, w)
    diagonal = w.strided([n], [n + 1])
    code.copy(repeats, diagonal)
    code.copy(diagonal, 0)
    return b, w, repeats


def measure(mine: nm.Share, lengths: nm.View, v: nm.View, d: nm.View) -> None:
    """Each tour's length, or infinity unless it has each city once and one at each stop."""
    code, n = mine.code, d[0].size
    legs, faults = mine.tensor(n, n), mine.tensor()
    code.contract("riy,yx->rix", legs, neighbours(mine, v), d)
    code.contract("rix,rix->r", lengths, v, legs)
    code.lane("div", lengths, lengths, 2)
    for counts in totals(mine, v):
        code.compare(counts, counts, "!=", 1)
        code.reduce("max", faults, counts, axis=1)
        code.select(lengths, faults, inf, lengths)


def totals(mine: nm.Share, v: nm.View) -> tuple[nm.View, nm.View]:
    per_stop, per_city = mine.tensor(v[0, 0].size), mine.tensor(v[0, 0].size)
    mine.code.reduce("sum", per_stop, v, axis=2)
    mine.code.reduce("sum", per_city, v, axis=1)
    return per_stop, per_city


def neighbours(mine: nm.Share, v: nm.View) -> nm.View:
    """The sum of the stops before and after each, round the tour."""
    near = mine.tensor(*v[0].fixed_shape)
    mine.code.lane("add", near[:, 1:-1], v[:, :-2], v[:, 2:])
    mine.code.lane("add", near[:, 0], v[:, -1], v[:, 1])
    mine.code.lane("add", near[:, -1], v[:, -2], v[:, 0])
    return near


def report(job: nm.Job, outputs: dict[str, Any]) -> dict[str, Any]:
    valid = outputs["lengths"][np.isfinite(outputs["lengths"])]
    return {
        "length": float(valid.min()),
        "mean_valid_length": float(valid.mean()),
        "valid_restarts": len(valid),
    }
