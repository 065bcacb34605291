"""Names the faulty neurons of a threshold network, by comparing its paths with the healthy ones."""

from typing import Any

import numpy as np

import neuromachine as nm
from neuromachine import collectives
from neuromachine.programs._bench import DIAGNOSIS_EXAMPLE, Bench
from neuromachine.programs._campaign import FaultTable, flat
from neuromachine.programs._cases import Cases
from neuromachine.programs._network import Network, Plan

NOBODY = -1


class Examiner:
    """Keeps the healthy paths of this node's cases, to hold other networks against them."""

    def __init__(self, healthy: Network, cases: Cases, x: nm.View) -> None:
        self.healthy, self.cases = healthy, cases
        self.stored, self.seen = cases.paths(x), cases.paths(x)
        self.right = healthy.run(self.stored)
        self.unequal = cases.tensor(healthy.plan.neurons, dtype="int8")

    def blame(self, suspect: Network) -> nm.View:
        """For each case with a wrong answer, the first neuron whose bit differs."""
        code, neurons = suspect.code, slice(suspect.plan.inputs, None)
        wrong = self.cases.differ(suspect.run(self.seen), self.right)
        code.compare(self.unequal, self.seen[neurons], "!=", self.stored[neurons])
        code.reduce("argmax", blamed := self.cases.tensor(dtype="int32"), self.unequal, axis=0)
        code.select(blamed, wrong, blamed, NOBODY)
        return blamed


def build(job: nm.Job) -> nm.Image:
    bench = Bench(job, DIAGNOSIS_EXAMPLE)
    rows, cases, x = bench.shared_cases()
    examiner = Examiner(bench.healthy, cases, x)
    if bench.damaged:
        bench.collect_shares("blamed", rows, examiner.blame(bench.damaged))
        bench.collect("found", repair(examiner, bench.damaged))
    else:
        try_every_fault(examiner).collect(bench, "named")
    return bench.image()


def repair(examiner: Examiner, suspect: Network) -> nm.View:
    """Restore the blamed neurons until all answers are right. Gives each one's pass, or 0."""
    code, plan = suspect.code, suspect.plan
    found, marks = code.tensor(plan.neurons, "int32"), code.tensor(plan.neurons + 1, "int8")
    named = marks[1:]  # The mark before these takes the blame on nobody.
    with code.repeat(plan.neurons + 1, start=1) as this_pass:
        code.lane("sub", blamed := examiner.blame(suspect), blamed, NOBODY)
        code.copy(marks, 0)
        code.scatter(marks, blamed, 1)
        collectives.all_reduce(code, named, "max")
        code.leave_if(code.holds(named, "==", 0), "==", 1)
        code.select(found, named, this_pass, found)
        for layer in plan.layers:
            table, chosen = suspect.tables[layer.name], named.window(layer.first, layer.neurons)
            code.select(table, chosen[:, None], examiner.healthy.tables[layer.name], table)
    return found


def try_every_fault(examiner: Examiner) -> FaultTable:
    """Inject each single stuck-at fault, and note the last neuron that any case blames.

    No neuron before the faulty one can differ, so if this is the right one, all cases agree.
    """
    healthy = examiner.healthy
    code, suspect, named = healthy.code, healthy.copy(), FaultTable(healthy.code, healthy.plan)
    for _, layer, neuron in healthy.each_neuron():
        with code.repeat(layer.sites) as site, code.repeat(2) as bit:
            suspect.stick(layer, neuron, site, bit)
            code.reduce("max", named.layers[layer.name][neuron, site, bit], examiner.blame(suspect))
            code.copy(suspect.tables[layer.name][neuron], healthy.tables[layer.name][neuron])
    collectives.all_reduce(code, named.all, "max")
    return named


def report(job: nm.Job, outputs: dict[str, Any]) -> dict[str, Any]:
    plan = Plan(job.inputs)
    if "found" in outputs:
        return {
            "wrong_cases": int(np.count_nonzero(outputs["blamed"] != NOBODY)),
            "faulty": plan.neuron_names(np.flatnonzero(outputs["found"])),
            "repair_passes": int(outputs["found"].max()),
        }
    named = flat(plan, outputs, "named")
    faults_each = [2 * layer.sites for layer in plan.layers for _ in range(layer.neurons)]
    return {
        "single_faults": len(named),
        "critical_faults": int(np.count_nonzero(named != NOBODY)),
        "located": int(np.count_nonzero(named == np.repeat(range(plan.neurons), faults_each))),
    }
