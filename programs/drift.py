"""Estimates how often a threshold network is right when all its weights and thresholds drift."""

from math import sqrt
from typing import Annotated, Any

from msgspec import Meta

import neuromachine as nm
from neuromachine import collectives
from neuromachine.programs._bench import Bench
from neuromachine.programs._network import Network

Variance = Annotated[float, Meta(ge=0, le=1e30)]
Real = Annotated[float, Meta(ge=-1e30, le=1e30)]

BITS_AT_ONCE = 2**16  # Small networks run many trials side by side, to fill the lanes.


def build(
    job: nm.Job,
    *,
    variance: Annotated[tuple[Variance, ...], Meta(min_length=1, max_length=1000)] = (0.2,),
    shift: Real = 0.0,
    threshold_shift: Real = 0.0,
    trials: Annotated[int, Meta(ge=2, le=10**9)] = 10_000,
    threshold: Real = 1.5,
) -> nm.Image:
    """The errors have the shifts as means. `threshold` is the example's."""
    majority = {"layer1": [[1, 1, 1, threshold]], "y": [z.bit_count() >= 2 for z in range(8)]}
    bench = Bench(job, majority, answers=True)
    if bench.damaged:
        raise nm.InputError("drift makes its own faults of neurons: set --param variance and shift")
    code, plan, inputs, network = bench.code, bench.plan, bench.inputs, bench.healthy
    mine, (cases, x) = nm.Share(code, trials), bench.all_cases()
    right = collectives.feed(code, inputs["y"]).T if "y" in inputs else network.run(cases.paths(x))

    size = plan.bits * plan.cases + sum(table.size for table in network.tables.values())
    batch = min(max(BITS_AT_ONCE // size, 1), mine.split.longest)
    tables = {name: code.tensor((batch, *t.fixed_shape)) for name, t in network.tables.items()}
    paths, errors = cases.paths(x, batch), code.tensor(batch, "int64")
    deviations = code.constant([sqrt(each) for each in variance])
    totals = code.tensor((2, len(variance)), "int64")

    with code.repeat(len(variance)) as v, code.repeat(-(-mine.length // batch)) as turn:
        for name, table in tables.items():
            code.random(table, "normal")
            code.muladd(table, table, deviations[v], network.tables[name])
            code.lane("add", table[..., :-1], table[..., :-1], shift)
            code.lane("add", table[..., -1], table[..., -1], threshold_shift)
        answers = Network(code, plan, tables).run(paths)
        code.reduce("sum", errors, cases.differ(answers, right), axis=1)
        counted = errors.window(0, code.calculate("min", batch, mine.length - turn * batch))
        code.matmul(totals[0, v], counted, code.constant(1).broadcast_to(counted.shape), add=True)
        code.matmul(totals[1, v], counted, counted, add=True)
    collectives.all_reduce(code, totals)

    for name, value in estimate(code, totals, trials, plan.cases).items():
        bench.collect(name, value)
    return bench.image()


def estimate(code: nm.Code, totals: nm.View, trials: int, cases: int) -> dict[str, nm.View]:
    """The mean and its standard error, from the sums of the trials' errors and of their squares."""
    mean, spread, reliability = (code.tensor(totals[0].size) for _ in range(3))
    code.lane("div", mean, totals[0], float(trials * cases))
    code.lane("sub", reliability, 1, mean)
    code.lane("div", spread, totals[1], float(trials * cases**2))
    code.lane("mul", mean, mean, mean)
    code.lane("sub", spread, spread, mean)
    code.activate("relu", spread, spread)
    code.lane("div", spread, spread, trials - 1)
    code.activate("sqrt", spread, spread)
    return {"reliability": reliability, "standard_error": spread}


def report(job: nm.Job, outputs: dict[str, Any]) -> dict[str, Any]:
    return {name: values.tolist() for name, values in outputs.items()}
