"""A layered network of threshold neurons on the nodes, for the programs that study its faults.

A case is one vector of input bits. Its path is those bits and then every neuron's, layer by layer.
Tensors of paths have a row for each bit and a column for each case, so that lanes span the cases.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import count, takewhile
from typing import Any

import neuromachine as nm

Arrays = Mapping[str, Any]
Whole = int | nm.Variable


@dataclass(frozen=True)
class Layer:
    """`inputs` and `outputs` are rows of a path. `first` counts the neurons of earlier layers."""

    name: str
    inputs: slice
    outputs: slice
    first: int

    @property
    def neurons(self) -> int:
        return int(self.outputs.stop - self.outputs.start)

    @property
    def sites(self) -> int:
        """What can stick in one neuron: each input, and last the output."""
        return int(self.inputs.stop - self.inputs.start) + 1


class Plan:
    """The sizes of a network and of its cases, from arrays that fit each other."""

    def __init__(self, arrays: Arrays) -> None:
        self.inputs = arrays["layer1"].shape[1] - 1
        self.cases = len(arrays["x"]) if "x" in arrays else 2**self.inputs
        self.layers: list[Layer] = []
        rows = slice(0, self.inputs)
        for name in takewhile(arrays.__contains__, (f"layer{k}" for k in count(1))):
            outputs = slice(rows.stop, rows.stop + len(arrays[name]))
            self.layers.append(Layer(name, rows, outputs, rows.stop - self.inputs))
            rows = outputs
        self.answer, self.outputs = rows, self.layers[-1].neurons
        self.bits, self.neurons = rows.stop, rows.stop - self.inputs

    def neuron_names(self, numbers: Iterable[int]) -> list[str]:
        """`LAYER:N`, as in a fault, for neurons that are numbered through all the layers."""
        names = [f"{layer.name}:{n}" for layer in self.layers for n in range(layer.neurons)]
        return [names[number] for number in numbers]


@dataclass(frozen=True)
class Network:
    """Each layer's table has a row for each neuron: its weights, then its threshold.

    Tables and paths may have one more axis in front, for many copies of the network.
    """

    code: nm.Code
    plan: Plan
    tables: dict[str, nm.View]

    def copy(self) -> "Network":
        tables = {name: self.code.tensor(table.fixed_shape) for name, table in self.tables.items()}
        for name, table in tables.items():
            self.code.copy(table, self.tables[name])
        return Network(self.code, self.plan, tables)

    def make_sums_exact(self) -> None:
        """Round each neuron's numbers to a grid on which float32 adds them without rounding.

        Otherwise a sum that meets its threshold would fire or not by the order of its terms,
        and so by the number of nodes, and a healthy neuron could be blamed for it.
        """
        code = self.code
        for table in self.tables.values():
            sizes, large = code.scratch(table.fixed_shape, "float32"), code.tensor(table[:, 0].size)
            code.activate("abs", sizes, table)
            code.reduce("sum", large, sizes, axis=1)
            code.lane("mul", large, large, 4)
            code.lane("add", table, table, large[:, None])
            code.lane("sub", table, table, large[:, None])

    def fire(self, layer: Layer, paths: nm.View) -> None:
        """Work out one layer's bits: 1 where `weights · x > threshold`."""
        table, y = self.tables[layer.name], paths[..., layer.outputs, :]
        formula = "nk,kc->nc" if table.rank == 2 else "tnk,tkc->tnc"
        self.code.contract(formula, y, table[..., :-1], paths[..., layer.inputs, :])
        self.code.lane("sub", y, y, table[..., -1:])
        self.code.activate("step", y, y)

    def run(self, paths: nm.View, start: int = 0) -> nm.View:
        """Complete the paths from this layer on, and return their last rows, the answers."""
        for layer in self.plan.layers[start:]:
            self.fire(layer, paths)
        return paths[..., self.plan.answer, :]

    def stick(self, layer: Layer, neuron: Whole, site: nm.Variable, bit: Whole) -> None:
        """Make one of a neuron's inputs, or its output, a constant."""
        code, row = self.code, self.tables[layer.name][neuron]
        with code.when(site, "<", layer.sites - 1):
            code.muladd(row[-1], row[site], -bit, row[-1])
            code.copy(row[site], 0)
        with code.when(site, "==", layer.sites - 1):
            code.copy(row, 0)
            code.copy(row[-1], -bit)

    def each_neuron(self) -> Iterator[tuple[int, Layer, nm.Variable]]:
        """A loop on the nodes over all neurons. It gives the next layer's place as well."""
        for following, layer in enumerate(self.plan.layers, 1):
            with self.code.repeat(layer.neurons) as neuron:
                yield following, layer, neuron


def require_voice(code: nm.Code, reason: str) -> None:
    """Fail if this node has fallen silent, where a program's own figures depend on it."""
    code.activate("step", bit := code.tensor((), "int8"), 1)
    code.require(bit, "==", 1, reason)
