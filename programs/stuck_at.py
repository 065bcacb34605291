"""Gives a threshold network's reliability under each of its single stuck-at faults."""

from typing import Any

import numpy as np

import neuromachine as nm
from neuromachine import collectives
from neuromachine.programs._bench import RELIABILITY_EXAMPLE, Bench
from neuromachine.programs._campaign import FaultTable, count_errors, fault_names, flat
from neuromachine.programs._network import Plan

WORST_NAMED = 5


def build(job: nm.Job, *, floor: nm.Fraction = 0.75) -> nm.Image:
    """A fault is dangerous if it leaves less reliability than `floor`."""
    bench = Bench(job, RELIABILITY_EXAMPLE, answers=True)
    code, plan, network = bench.code, bench.plan, bench.damaged or bench.healthy
    rows, cases, x = bench.shared_cases()
    if "y" in bench.inputs:
        right = collectives.feed_shares(rows, bench.inputs["y"]).T
    else:
        right = bench.healthy.run(cases.paths(x))

    network.run(paths := cases.paths(x))
    code.copy(every_case := cases.tensor(), 1)
    (errors,) = count_errors(network, cases, paths, right, every_case)

    reliability = FaultTable(code, plan, "float32")
    code.lane("sub", reliability.all, plan.cases, errors.all)
    code.lane("div", reliability.all, reliability.all, plan.cases)
    code.compare(errors.all, reliability.all, "<", floor)
    code.reduce("sum", dangerous := code.tensor((), "int32"), errors.all)

    reliability.collect(bench, "reliability")
    bench.collect("dangerous", dangerous)
    return bench.image()


def report(job: nm.Job, outputs: dict[str, Any]) -> dict[str, Any]:
    plan = Plan(job.inputs)
    reliability = flat(plan, outputs, "reliability")
    worst = np.argsort(reliability, kind="stable")[:WORST_NAMED]
    return {
        "single_faults": len(reliability),
        "harmless": int(np.count_nonzero(reliability == 1)),
        "dangerous": int(outputs["dangerous"]),
        "mean_reliability": float(reliability.mean()),
        "least_reliability": float(reliability.min()),
        "worst": fault_names(plan)[worst].tolist(),
    }
