"""Learns to name a threshold network's faulty neuron from one path, and then watches it run."""

from typing import Any

import numpy as np

import neuromachine as nm
from neuromachine.programs._bench import Bench
from neuromachine.programs._cases import Cases, Teams
from neuromachine.programs._network import Network, Plan, require_voice
from neuromachine.programs._samples import Samples
from neuromachine.programs._tree import FullTree

XNOR = {"layer1": [[1, -1, -0.5], [-1, 1, -0.5]], "layer2": [[1, 1, 1.5]]}
MOST_LESSONS = 2**16
HEALTHY = 0  # The other classes are the neurons, from 1.
SILENT_LEARNER = (
    "this node is silent, and the watchdog learns on all nodes; "
    "let it fall silent after the learning, as node:N:silent@TIME"
)
SILENT_WATCHDOG = "this node is silent, and it holds a watchdog, which nothing watches"


def build(job: nm.Job, *, batch: nm.Side = 64) -> nm.Image:
    """The network sends the watchdog `batch` paths at a time."""
    bench = Bench(job, XNOR)
    code, plan = bench.code, bench.plan
    if (count := plan.cases * (plan.neurons + 1)) > MOST_LESSONS:
        raise nm.InputError(
            f"the watchdog learns up to {MOST_LESSONS:,} paths, and {plan.cases:,} cases of "
            f"{plan.neurons:,} neurons make {count:,}; choose fewer cases with --input x=FILE"
        )
    rows, tree = nm.Share(code, count), FullTree(code, count - 1, plan.bits)
    _, x = bench.all_cases()

    with code.layer("learn"):
        require_voice(code, SILENT_LEARNER)
        samples = lessons(rows, bench.healthy, x)
        tree.grow(samples)
        bench.collect_shares("learnt", rows, tree.predict(rows, samples.x))
        code.copy(paths := rows.tensor(plan.bits, dtype="int8"), samples.x)
        bench.collect_shares("paths", rows, paths)
        code.store(size := code.tensor((), "int32"), tree.size)
        bench.collect("neurons", size)
        require_voice(code, SILENT_LEARNER)

    teams, network = Teams(code, plan, 2), bench.damaged or bench.healthy
    with teams.working():
        verdicts = watch(teams, network, tree, teams.of(x), min(batch, teams.cases.longest))
    teams.collect(bench.builder, "verdicts", verdicts)
    return bench.builder.image()


def lessons(rows: nm.Share, healthy: Network, x: nm.View) -> Samples:
    """Each case's healthy path, then its path with the first neuron's bit inverted, and so on.

    Whatever is wrong with a single neuron, a path is one of these.
    """
    code, plan = rows.code, healthy.plan
    cases = Cases(code, plan, rows.split.longest, rows.length)
    case, label = cases.numbers(rows.start), cases.tensor(dtype="int32")
    code.lane("div", label, case, plan.cases)
    code.lane("mod", case, case, plan.cases)
    code.gather(inputs := rows.tensor(plan.inputs), x.T, case)
    paths = cases.paths(inputs.T)
    for layer in plan.layers:
        healthy.fire(layer, paths)
        code.enumerate(classes := code.tensor(layer.neurons, "int32"), layer.first + 1)
        code.compare(inverted := cases.tensor(layer.neurons), classes[:, None], "==", label)
        code.compare(paths[layer.outputs], paths[layer.outputs], "!=", inverted)
    code.copy(points := rows.tensor(plan.bits), paths.T)
    return Samples(rows, points, label, rows.tensor(dtype="int8"), plan.neurons + 1)


def watch(teams: Teams, network: Network, tree: FullTree, x: nm.View, batch: int) -> nm.View:
    """A team's first node runs the network, while its last judges the paths that came before."""
    code, plan, mine = teams.code, network.plan, teams.cases.length
    paths, verdicts = code.tensor((plan.bits, batch)), teams.cases.tensor(dtype="int32")
    message = code.tensor((batch, plan.bits), "int8")
    with code.repeat(-(-mine // batch)) as turn:
        start = turn * batch
        length = code.calculate("min", batch, mine - start)
        with code.layer("run"), code.when(code.id, "==", teams.first):
            code.copy(paths[: plan.inputs].window(0, length, 1), x.window(start, length, 1))
            network.run(paths)
            code.copy(message, paths.T)
            code.post(message, teams.last)
        with code.layer("watch"), code.when(code.id, "==", teams.last):
            code.receive(message, teams.first)
            whole_batch = nm.Share(code, batch * code.topology.count)
            classes = tree.predict(whole_batch, message)
            code.copy(verdicts.window(start, length), classes.window(0, length))
            require_voice(code, SILENT_WATCHDOG)
    return verdicts


def report(job: nm.Job, outputs: dict[str, Any]) -> dict[str, Any]:
    plan, learnt = Plan(job.inputs), outputs["learnt"]
    alarms = outputs["verdicts"][outputs["verdicts"] != HEALTHY]
    return {
        "paths": len(learnt),
        "learnt": int(np.count_nonzero(learnt == np.arange(len(learnt)) // plan.cases)),
        "watchdog_neurons": int(outputs["neurons"]),
        "alarms": len(alarms),
        "faulty": plan.neuron_names(np.unique(alarms) - 1),
    }
