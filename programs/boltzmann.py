"""A Boltzmann machine: anneals neurons of 0 and 1 to a state of low energy, or samples states."""

from typing import Annotated, Any

import numpy as np
from msgspec import Meta

import neuromachine as nm
from neuromachine import collectives
from neuromachine.programs._annealing import cooling, lowest, randomise, sweep

Temperature = Annotated[float, Meta(ge=1e-15, le=1e15)]

LARGEST = 1e15  # Far enough below float32's limit for any sum of weights.


def build(
    job: nm.Job,
    *,
    chains: nm.Rows = 64,
    sweeps: nm.Rows = 300,
    hot: Temperature | None = None,
    cold: Temperature | None = None,
    neurons: nm.Side = 24,
) -> nm.Image:
    """The temperatures suit the weights unless given. `neurons` sizes the example."""
    data = nm.take_inputs(
        job,
        lambda random: example(random, neurons),
        weights=nm.Input("neurons neurons", low=-LARGEST, high=LARGEST),
        bias=nm.Input("neurons", low=-LARGEST, high=LARGEST),
    )
    check_weights(data["weights"])
    hot, cold = temperatures(data["weights"], data["bias"], hot, cold)
    neurons = len(data["bias"])
    builder = nm.Builder(job.settings)
    code = builder.code()
    mine = nm.Share(code, chains)
    w, b = (collectives.feed(code, x) for x in builder.inputs(data, fixed=data).values())
    samples, energies = code.tensor((chains, neurons), "int8"), code.tensor(chains)
    s, h = mine.tensor(neurons), mine.tensor(neurons)

    with code.when(mine.length, ">", 0):
        randomise(code, s)
        with cooling(code, hot, cold, sweeps) as temperature:
            sweep(mine, s, w, b, temperature)
        code.matmul(h, s, w)
        code.muladd(h, h, 0.5, b)
        code.contract("ci,ci->c", mine.of(energies), s, h)
        code.activate("neg", mine.of(energies), mine.of(energies))
        code.copy(mine.of(samples), s)
    state = lowest(code, energies, samples)

    for name, x in {"state": state, "samples": samples, "energies": energies}.items():
        collectives.collect(code, builder.output(name, x.fixed_shape, x.dtype), x)
    builder.notes |= {"hot": hot, "cold": cold}
    return builder.image()


def check_weights(w: Any) -> None:
    """Only symmetric weights without loops have an energy that the updates follow."""
    for i in np.flatnonzero(np.diag(w))[:1]:
        raise nm.InputError(
            f"the diagonal of weights must be 0, but weights[{i}, {i}] is {w[i, i]:g}; "
            "for the same energy, add half of it to the bias"
        )
    for i, j in np.argwhere(abs(w - w.T) > 1e-6 * abs(w).max())[:1]:
        raise nm.InputError(
            f"weights must be symmetric, but weights[{i}, {j}] is {w[i, j]:g} "
            f"and weights[{j}, {i}] is {w[j, i]:g}"
        )


def temperatures(w: Any, b: Any, hot: float | None, cold: float | None) -> tuple[float, float]:
    """By default, hot enough to free the most tightly held neuron, and cold enough to fix all."""
    terms = abs(np.column_stack([w, b]).astype(np.float64))
    largest = float(np.linalg.norm(terms, axis=1).max()) or 1.0
    smallest = float(terms.min(where=terms > 0, initial=largest))
    hot = hot or max(largest, cold or 0)
    cold = cold or min(hot, max(smallest / 20, largest / 1e6))
    if cold > hot:
        raise nm.InputError(f"cold is {cold:g}, which is above hot, {hot:g}")
    return hot, cold


def example(random: np.random.Generator, neurons: int) -> dict[str, Any]:
    """The largest cut of a random graph: minus the energy counts the edges between 0s and 1s."""
    edges = np.triu(random.random((neurons, neurons)) < 0.3, 1).astype(int)
    edges += edges.T
    return {"weights": -2 * edges, "bias": edges.sum(axis=1)}


def report(job: nm.Job, outputs: dict[str, Any]) -> dict[str, Any]:
    return {
        "energy": float(outputs["energies"].min()),
        "mean_energy": float(outputs["energies"].mean()),
    }
