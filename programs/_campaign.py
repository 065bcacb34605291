"""What every single stuck-at fault does to a threshold network's answers."""

from collections.abc import Mapping
from typing import Any

import numpy as np

import neuromachine as nm
from neuromachine import collectives
from neuromachine.programs._bench import Bench
from neuromachine.programs._cases import Cases
from neuromachine.programs._network import Layer, Network, Plan


class FaultTable:
    """A number for each single fault: by layer, neuron, site, and the bit at which it sticks."""

    def __init__(self, code: nm.Code, plan: Plan, dtype: str = "int32") -> None:
        self.layers: dict[str, nm.View] = {}
        self.all = code.tensor(sum(2 * each.neurons * each.sites for each in plan.layers), dtype)
        start = 0
        for layer in plan.layers:
            rows = self.all.window(start, 2 * layer.neurons * layer.sites)
            self.layers[layer.name] = rows.reshape(layer.neurons, layer.sites, 2)
            start += rows.size

    def collect(self, bench: Bench, name: str) -> None:
        """Make an output for each layer: `name1`, `name2` and so on."""
        for number, x in enumerate(self.layers.values(), 1):
            bench.collect(f"{name}{number}", x)


def count_errors(
    network: Network, cases: Cases, paths: nm.View, right: nm.View, *sets: nm.View
) -> list[FaultTable]:
    """For each set of cases, given as a mask, how many each fault makes the network get wrong.

    A fault can do only one thing to a case: invert its neuron's bit. So the later layers run
    once for each neuron, with that bit inverted, and not once for each of its faults.
    """
    code, plan = network.code, network.plan
    tables = [FaultTable(code, plan) for _ in sets]
    wrong = cases.differ(paths[plan.answer], right)
    inverted, cost = cases.tensor(plan.bits), cases.tensor()
    for following, layer, neuron in network.each_neuron():
        code.copy(inverted[layer.outputs], paths[layer.outputs])
        code.lane("sub", inverted[layer.outputs][neuron], 1, paths[layer.outputs][neuron])
        more_wrong = cases.differ(network.run(inverted, following), right)
        code.lane("sub", more_wrong, more_wrong, wrong)
        inverts = _inversions(network, cases, paths, layer, neuron)
        for table, counted in zip(tables, sets, strict=True):
            code.lane("mul", cost, more_wrong, counted)
            code.contract("c,sbc->sb", table.layers[layer.name][neuron], cost, inverts)
    for table, counted in zip(tables, sets, strict=True):
        code.matmul(wrong_anyway := code.tensor((), "int32"), wrong, counted)
        code.lane("add", table.all, table.all, wrong_anyway)
        collectives.all_reduce(code, table.all)
    return tables


def _inversions(
    network: Network, cases: Cases, paths: nm.View, layer: Layer, neuron: nm.Variable
) -> nm.View:
    """For each site, bit and case, whether that fault inverts the neuron.

    With input `k` stuck at `b`, it fires if `w · x - w[k] x[k] + w[k] b > t`.
    """
    code, row, x = network.code, network.tables[layer.name][neuron], paths[layer.inputs]
    weights, fires = row[:-1, None], cases.tensor(layer.sites, 2)
    at_0, at_1 = fires[:-1, 0], fires[:-1, 1]
    code.matmul(sums := cases.tensor(), row[:-1], x)
    code.lane("mul", at_0, weights, x)
    code.lane("sub", at_0, sums, at_0)
    code.lane("add", at_1, at_0, weights)
    code.compare(fires[:-1], fires[:-1], ">", row[-1])
    for bit in (0, 1):
        code.copy(fires[-1, bit], bit)
    code.compare(fires, fires, "!=", paths[layer.outputs][neuron])
    return fires


def flat(plan: Plan, outputs: Mapping[str, Any], name: str) -> Any:
    """A collected `FaultTable` as one array."""
    return np.concatenate([outputs[f"{name}{k + 1}"].ravel() for k in range(len(plan.layers))])


def fault_names(plan: Plan) -> Any:
    """Each fault of a `FaultTable`, as `--fault` takes it."""
    return np.array(
        [
            f"neuron:{layer.name}:{neuron}={bit}"
            if site == layer.sites - 1
            else f"input:{layer.name}:{neuron}:{site}={bit}"
            for layer in plan.layers
            for neuron, site, bit in np.ndindex(layer.neurons, layer.sites, 2)
        ]
    )
