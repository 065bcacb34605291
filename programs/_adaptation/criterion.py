"""The functional that a network of neurons minimises, measured from its own signals."""

import neuromachine as nm

from . import teacher
from .risk import Costs
from .samples import Rows
from .self_learning import TwoCentres
from .signals import Signals
from .structure import Structure


class Functional:
    """A moment of the error on one block of samples. Making it runs the network forward.

    `state` adapts beside the weights: two centres for self-learning, or else a multiplier.
    """

    def __init__(self, structure: Structure, weights: nm.View, state: nm.View, rows: Rows) -> None:
        design = self.design = structure.design
        self.code, self.rows = rows.code, rows
        self.signals = Signals(structure, weights, rows)
        self.signals.start()
        self.labels = teacher.told(design, rows)
        self.targets = self.labels and teacher.targets(design, rows, self.labels)
        self.centres = None if design.trust == 1 else TwoCentres(self.signals, state)
        is_weighted = design.has_risk and not design.decides_by_losses
        self.costs = Costs(self.code, design, state) if is_weighted else None

    def follow(self) -> None:
        """Adapt the state to this block."""
        if self.centres:
            self.centres.follow()
        if self.costs and self.labels and self.design.criterion == "constrained":
            self.costs.follow(self.signals, self.labels)

    def error(self, *, analogue: bool) -> nm.View:
        """`e - g` or `e - y`. With no teacher it is 0."""
        error = self.rows.tensor(self.design.output_neurons)
        given = (self.signals.sums if analogue else self.signals.outputs)[-1]
        self.code.lane("sub", error, self.targets or given, given)
        return error

    def descent(self, direction: nm.View) -> None:
        code, error = self.code, self.error(analogue=self.design.is_analogue)
        if self.design.is_first_moment:
            mean = self.rows.mean(error)
            code.activate("sign", error, mean)
            code.select(error, mean, error, 0.0)
        else:
            if self.centres:
                self._mix(error, self.centres.error())
            code.lane("mul", error, error, 2)
        code.lane("mul", error, error, self._emphasis())
        self.signals.correlate(direction, error)
        self.rows.combine(direction)

    def value(self) -> nm.View:
        self.signals.forward()
        code, value = self.code, self.code.tensor(())
        terms = self.error(analogue=self.design.is_analogue)
        if self.design.is_first_moment:
            mean = self.rows.mean(terms)
            code.activate("abs", mean, mean)
            code.reduce("sum", value, mean)
            return value
        code.lane("mul", terms, terms, terms)
        if self.centres:
            self._mix(terms, self.centres.squares())
        code.contract("bn,b->", value, terms, self._emphasis()[:, 0])
        self.rows.combine(value)
        return value

    def curvature(self, hessian: nm.View) -> None:
        """`2 <∇y ∇yᵀ>`. The term in `∇²y` is left out: far from a minimum it points uphill."""
        code, rows, outputs = self.code, self.rows, self.design.output_neurons
        seed, slopes = rows.tensor(outputs), rows.tensor(hessian[0].size)
        root = self._emphasis()
        code.lane("mul", root, root, 2)
        code.activate("sqrt", root, root)
        code.copy(hessian, 0)
        with code.repeat(outputs) as output:
            code.copy(seed, 0)
            code.copy(seed[:, output], root[:, 0])
            self.signals.differentiate(slopes, seed)
            code.contract("bi,bj->ij", hessian, slopes, slopes, add=True)
        rows.combine(hessian)

    def _emphasis(self) -> nm.View:
        emphasis = teacher.portions(self.design, self.rows)
        if self.costs and self.labels:
            self.code.lane("mul", emphasis, emphasis, self.costs.of(self.rows, self.labels))
        return emphasis

    def _mix(self, taught: nm.View, untaught: nm.View) -> None:
        trust = self.design.trust
        self.code.lane("mul", taught, taught, trust)
        self.code.muladd(taught, untaught, 1 - trust**2, taught)
