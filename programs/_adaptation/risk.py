"""Average risk: decisions by a loss matrix, and costs of errors that a constraint can move."""

import numpy as np
from numpy.typing import NDArray

import neuromachine as nm

from .design import Design
from .samples import Rows
from .signals import Signals


def decide(signals: Signals) -> nm.View:
    """The number of each sample's class, level or other decision."""
    code, design, rows = signals.code, signals.design, signals.rows
    g, y = signals.sums[-1], signals.outputs[-1]
    decisions = rows.tensor(design.channels, dtype="int32")
    if design.outputs == "levels":
        code.copy(decisions, y)
    elif design.decides_by_losses:
        code.reduce("argmin", decisions[:, 0], _expected_losses(design, rows, y), axis=1)
    elif design.classes == 2:
        code.compare(decisions, g, ">=", 0)
    else:
        code.reduce("argmax", decisions[:, 0], g, axis=1)
    return decisions


def _expected_losses(design: Design, rows: Rows, y: nm.View) -> nm.View:
    """An output that minimises the squared error is twice its class's probability, less 1."""
    code, losses = rows.code, design.loss_matrix
    probabilities, expected = rows.tensor(design.classes), rows.tensor(losses.shape[1])
    code.muladd(probabilities, y, code.constant([-0.5, 0.5]) if design.classes == 2 else 0.5, 0.5)
    code.matmul(expected, probabilities, code.constant(losses))
    return expected


def mean_entry(rows: Rows, table: NDArray[np.float64], k: nm.View, j: nm.View) -> nm.View:
    """The mean of `table[k, j]`, for each sample's class `k` and decision `j`."""
    code, index, entries = rows.code, rows.tensor(dtype="int32"), rows.tensor()
    code.muladd(index, k[:, 0], table.shape[1], j[:, 0])
    code.gather(entries, code.constant(table.ravel()), index)
    return rows.mean(entries)


class Costs:
    """What a mistake on each of two classes costs, in a unit that makes the two average 1.

    A constraint multiplies them by `1 + λ` and `1 - λ`. So that neither turns negative, `λ` is the
    tanh of a `state`, which climbs the mean of `excess[class, decision]`.
    """

    def __init__(self, code: nm.Code, design: Design, state: nm.View) -> None:
        self.code, self.design, self.state = code, design, state
        losses = design.loss_matrix
        costs = losses[:, ::-1].diagonal() - losses.diagonal()
        self.base = costs / costs.mean()
        self.excess = losses * [[1], [-1]] / costs.mean()
        if design.cap is not None:
            # In standard deviations of a sample's loss, a tight cap is met as fast as a loose one.
            k = design.capped
            self.excess[k] = (1, -1)[k] * (losses[k] - design.cap) / np.sqrt(design.cap * costs[k])
            self.excess[1 - k] = 0

    def table(self) -> nm.View:
        code, table = self.code, self.code.tensor(2)
        code.activate("tanh", table, self.state)
        code.muladd(table, table, code.constant(self.base * [1, -1]), code.constant(self.base))
        return table

    def of(self, rows: Rows, labels: nm.View) -> nm.View:
        self.code.gather(costs := rows.tensor(1), self.table(), labels)
        return costs

    def follow(self, signals: Signals, labels: nm.View) -> None:
        excess = mean_entry(signals.rows, self.excess, labels, decide(signals))
        self.code.muladd(self.state, excess, self.design.dual_rate, self.state)
