"""Chooses a few cases that expose every detectable stuck output of a threshold network."""

from typing import Any

import numpy as np

import neuromachine as nm
from neuromachine import collectives
from neuromachine.programs._bench import DIAGNOSIS_EXAMPLE, Bench
from neuromachine.programs._campaign import count_errors, fault_names, flat
from neuromachine.programs._cases import Cases, case_name
from neuromachine.programs._network import Plan

NAMED = 32  # A report names no more cases or faults than this. The outputs have all.


def build(job: nm.Job) -> nm.Image:
    bench = Bench(job, DIAGNOSIS_EXAMPLE)
    code, plan, network = bench.code, bench.plan, bench.healthy
    rows, cases, x = bench.shared_cases()

    with code.layer("choose"):
        answers = network.run(paths := cases.paths(x))
        kept = first_of_each_kind(cases, cases.numbers(rows.start), paths[plan.layers[0].outputs])
    with code.layer("cover"):
        code.copy(every_case := cases.tensor(), 1)
        exposing, detecting = count_errors(network, cases, paths, answers, every_case, kept)
    if bench.damaged:
        with code.layer("test"):
            wrong = cases.differ(bench.damaged.run(cases.paths(x)), answers)
            code.select(failed := cases.tensor(dtype="int8"), kept, wrong, 0)
        bench.collect_shares("failed", rows, failed)

    bench.collect_shares("kept", rows, kept)
    exposing.collect(bench, "exposing")
    detecting.collect(bench, "detecting")
    return bench.image()


def first_of_each_kind(cases: Cases, numbers: nm.View, bits: nm.View) -> nm.View:
    """Marks the first of all cases that have the same bits.

    Each bit in turn divides every group in two. A group goes by the number of its first case.
    """
    code, total = cases.code, cases.plan.cases
    group, firsts = cases.tensor(dtype="int32"), code.tensor(2 * total, "int32")
    with code.repeat(bits.shape[0]) as neuron:
        code.copy(bit := cases.tensor(dtype="int32"), bits[neuron])
        code.muladd(group, group, 2, bit)
        code.copy(firsts, total)
        with code.when(cases.length, ">", 0):  # Of several writes, the last stays.
            code.scatter(firsts, backwards(cases, group), backwards(cases, numbers))
        collectives.all_reduce(code, firsts, "min")
        code.gather(group, firsts, group)
    code.compare(kept := cases.tensor(dtype="int8"), group, "==", numbers)
    return kept


def backwards(cases: Cases, x: nm.View) -> nm.View:
    return x[cases.length - 1].strided(x.shape, [-1])


def report(job: nm.Job, outputs: dict[str, Any]) -> dict[str, Any]:
    def inputs_of(name: str) -> list[str]:
        return [case_name(job.inputs, case) for case in np.flatnonzero(outputs[name])[:NAMED]]

    plan = Plan(job.inputs)
    critical, detected = (flat(plan, outputs, name) > 0 for name in ("exposing", "detecting"))
    return {
        "cases": plan.cases,
        "tests": int(np.count_nonzero(outputs["kept"])),
        "test_inputs": inputs_of("kept"),
        "critical_faults": int(critical.sum()),
        "detected": int(detected.sum()),
        "missed": fault_names(plan)[critical & ~detected][:NAMED].tolist(),
        **({"failed_tests": inputs_of("failed")} if "failed" in outputs else {}),
    }
