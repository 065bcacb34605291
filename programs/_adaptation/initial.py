"""Initial conditions, and the scale of the inputs on which a search begins."""

from dataclasses import replace

import numpy as np

import neuromachine as nm

from .samples import Rows
from .structure import Structure


class Scaling:
    """The search sees `rows`: if the design standardises, each feature has mean 0 and spread 1."""

    def __init__(self, structure: Structure, raw: Rows) -> None:
        self.structure, self.code, self.rows = structure, raw.code, raw
        if not structure.design.standardise:
            return
        code, features = raw.code, raw.x[0].size
        x, squares, floor = raw.tensor(features), raw.tensor(features), code.tensor(features)
        self.mean = raw.mean(raw.x)
        code.lane("sub", x, raw.x, self.mean)
        code.lane("mul", squares, x, x)
        self.spread = raw.mean(squares)
        code.activate("sqrt", self.spread, self.spread)
        # A constant feature's spread is only the rounding of its mean, and must not be magnified.
        code.activate("abs", floor, self.mean)
        code.lane("mul", floor, floor, 1e-5)
        code.compare(floor, self.spread, ">", floor)
        code.select(self.spread, floor, self.spread, np.inf)
        code.lane("div", x, x, self.spread)
        self.rows = replace(raw, x=x)

    def restore(self, weights: nm.View) -> None:
        """Change weights so that they give the same sums on the inputs as they came."""
        if not self.structure.design.standardise:
            return
        for layer in self.structure.layers:
            if layer.links[0].source == 0:
                matrix = layer.of(weights)
                direct = matrix[:, layer.links[0].columns]
                self.code.lane("div", direct, direct, self.spread)
                shift = self.code.tensor(layer.neurons)
                self.code.matmul(shift, direct, self.mean)
                self.code.muladd(matrix[:, -1], shift, -layer.links[0].spacing, matrix[:, -1])


def initialise(structure: Structure, rows: Rows, weights: nm.View, given: nm.View | None) -> None:
    """Set the adjustable weights as the design says. The others are `given`, if any are."""
    code, design = rows.code, structure.design
    if design.initial in ("random", "samples"):
        low, high = design.span
        code.random(weights)
        code.muladd(weights, weights, high - low, low)
        rows.agree(weights)
    else:
        code.copy(weights, given if given and design.initial == "given" else 0)
    if not (adjustable := structure.adjustable()).all():
        fixed = given or code.constant(structure.fixed_values())
        code.select(weights, code.constant(adjustable), weights, fixed)
    if design.initial == "samples":
        _at_samples(structure, rows, weights)
    if design.initial == "means":
        _between_means(structure, rows, weights)


def _at_samples(structure: Structure, rows: Rows, weights: nm.View) -> None:
    """Put each centre on a sample, or each plane of the first layer through one."""
    code = rows.code
    if not structure.layers:
        points = _some_samples(rows, structure.design.classes)
        code.copy(weights, points.reshape(-1))
        return
    layer = structure.layers[0]
    matrix, link = layer.of(weights), layer.links[0]
    points = _some_samples(rows, layer.neurons)
    code.contract("nk,nk->n", matrix[:, -1], matrix[:, link.columns], points)
    code.lane("mul", matrix[:, -1], matrix[:, -1], -link.spacing)


def _some_samples(rows: Rows, count: int) -> nm.View:
    """One at random from each of `count` stretches of the samples, on every node."""
    assert isinstance(rows.size, int)
    code, edges = rows.code, np.arange(count + 1) * rows.size // count
    chance, index = code.tensor(count), code.tensor(count, "int32")
    code.random(chance)
    code.lane("mul", chance, chance, code.constant(np.diff(edges)))
    code.activate("floor", index, chance)
    code.lane("add", index, index, code.constant(edges[:-1]))
    rows.agree(index)

    points, is_here = code.tensor((count, rows.x[0].size)), code.tensor(count, "int32")
    code.lane("mod", is_here, index, rows.hands)
    code.compare(is_here, is_here, "==", rows.seat)
    code.lane("div", index, index, rows.hands)
    code.gather(points, rows.x.window(0, rows.longest), index)
    code.select(points, is_here[:, None], points, 0.0)
    rows.combine(points)
    return points


def _between_means(structure: Structure, rows: Rows, weights: nm.View) -> None:
    """The planes that decide for the nearest class mean."""
    assert rows.y
    code, classes, features = rows.code, structure.design.classes, rows.x[0].size
    table = code.tensor((classes, features + 1))
    means, last = table[:, :-1], table[:, -1]
    code.copy(table, 0)
    code.scatter(means, rows.y[:, 0], rows.x, add=True)
    code.scatter(last, rows.y[:, 0], 1.0, add=True)
    rows.combine(table)
    code.lane("max", last, last, 1)
    code.lane("div", means, means, last[:, None])
    code.contract("ck,ck->c", last, means, means)
    code.lane("mul", last, last, -0.5)
    if classes == 2:
        code.lane("sub", table[1], table[1], table[0])
    matrix, neurons = structure.layers[0].of(weights), structure.design.output_neurons
    code.copy(matrix[:, :features], means[-neurons:])
    code.copy(matrix[:, -1], last[-neurons:])
