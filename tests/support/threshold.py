"""Layered threshold networks and their stuck-at faults in plain NumPy, one fault at a time."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

import neuromachine as nm

ONE_HOT = [[1, -1, -1, 0.5], [-1, 1, -1, 0.5], [-1, -1, 1, 0.5]]
DIAGNOSED = {
    "layer1": ONE_HOT,
    "layer2": [[-1, 0, -1, -0.5], [0, 1, 0, 0.5]],
    "layer3": [[-1, 1, -0.5]],
}


class Stuck(NamedTuple):
    """The last site of a neuron is its output."""

    layer: str
    neuron: int
    site: int
    bit: int


def random_network(seed, widths, cases=None):
    """Weights in eighths, so that sums are exact and some meet their thresholds."""
    random, network = np.random.default_rng(seed), {}
    for number, (inputs, neurons) in enumerate(pairwise(widths), 1):
        weights = random.integers(-8, 9, (neurons, inputs))
        network[f"layer{number}"] = np.c_[weights, weights.sum(1) // 2] / 8
    return network | ({"x": random.integers(0, 2, (cases, widths[0]))} if cases else {})


def layers(network):
    return {name: np.array(table) for name, table in network.items() if name.startswith("layer")}


def cases_of(network):
    n = len(network["layer1"][0]) - 1
    return (
        np.array(network["x"]) if "x" in network else np.arange(2**n)[:, None] >> np.arange(n) & 1
    )


def neurons_of(network):
    return [(name, n) for name, table in layers(network).items() for n in range(len(table))]


def single_faults(network):
    tables = layers(network).items()
    return [Stuck(name, *at) for name, table in tables for at in np.ndindex(*table.shape, 2)]


def bits(network, faults=()):
    """Every neuron's bit: a row for each case."""
    x, found = cases_of(network), []
    for name, table in layers(network).items():
        seen = np.repeat(x[:, None], len(table), axis=1)
        here = [fault for fault in faults if fault.layer == name]
        for _, neuron, site, bit in here:
            seen[:, neuron, site : site + 1] = bit
        y = ((seen * table[:, :-1]).sum(2) > table[:, -1]).astype(int)
        for _, neuron, site, bit in here:
            if site == x.shape[1]:
                y[:, neuron] = bit
        found.append(x := y)
    return np.hstack(found)


def answers(network, faults=()):
    *_, last = layers(network).values()
    return bits(network, faults)[:, -len(last) :]


def wrong(network, faults, right=None):
    """The cases whose answers are not the right ones, which by default are the healthy ones."""
    return (answers(network, faults) != (answers(network) if right is None else right)).any(1)


def by_fault(result, name):
    """The outputs `name1`, `name2`, ... in the order of `single_faults`."""
    return np.concatenate([x.ravel() for key, x in result.outputs.items() if key[:-1] == name])


def spec(network, fault):
    """A fault as `--fault` takes it."""
    layer, neuron, site, bit = fault
    is_output = site == len(network[layer][0]) - 1
    return f"neuron:{layer}:{neuron}={bit}" if is_output else f"input:{layer}:{neuron}:{site}={bit}"


def with_faults(machine, *specs):
    own = machine.settings
    settings = {"host.node": own.host.node, "link.channels": own.link.channels}
    return nm.Machine(topology=own.topology, settings=settings, faults=specs)
