"""Self-learning: the criterion is the spread of the samples about the centres of their classes."""

import neuromachine as nm

from .risk import decide
from .samples import Rows
from .signals import Signals


def _sums_by_class(rows: Rows, sums: nm.View, classes: nm.View, terms: nm.View | float) -> None:
    """Each class's part in the block's mean of `terms`."""
    rows.code.copy(sums, 0)
    rows.code.scatter(sums, classes, terms, add=True)
    rows.combine(sums)
    rows.code.lane("div", sums, sums, rows.size)


class NearestCentre:
    """A network whose weights are the centres, and which decides for the nearest."""

    def __init__(self, weights: nm.View, rows: Rows) -> None:
        self.code, self.rows = rows.code, rows
        self.centres = weights.reshape(-1, rows.x[0].size)
        self.offsets, self.nearest = rows.tensor(rows.x[0].size), rows.tensor(dtype="int32")
        self._assign()

    def descent(self, direction: nm.View) -> None:
        pulls = direction.reshape(*self.centres.fixed_shape)
        _sums_by_class(self.rows, pulls, self.nearest, self.offsets)
        self.code.lane("mul", direction, direction, 2)

    def value(self) -> nm.View:
        self._assign()
        squares = self.rows.tensor()
        self.code.contract("bk,bk->b", squares, self.offsets, self.offsets)
        return self.rows.mean(squares)

    def curvature(self, hessian: nm.View) -> None:
        """It is diagonal, so that a second-order step takes each centre to its class's mean."""
        (classes, features), along = self.centres.fixed_shape, sum(hessian.strides)
        shares = self.code.tensor(classes)
        _sums_by_class(self.rows, shares, self.nearest, 2.0)
        self.code.copy(hessian, 0)
        diagonal = hessian.strided((classes, features), (features * along, along))
        self.code.copy(diagonal, shares[:, None])

    def _assign(self) -> None:
        code, rows, classes = self.code, self.rows, self.centres.fixed_shape[0]
        distances = rows.tensor(classes)
        with code.repeat(classes) as k:
            code.lane("sub", self.offsets, rows.x, self.centres[k])
            code.contract("bk,bk->b", distances[:, k], self.offsets, self.offsets)
        code.reduce("argmin", self.nearest, distances, axis=1)
        code.gather(self.offsets, self.centres, self.nearest)
        code.lane("sub", self.offsets, rows.x, self.offsets)


class TwoCentres:
    """The centres of a neuron's two classes. `b(y)` runs from one to the other as `y` does."""

    def __init__(self, signals: Signals, centres: nm.View) -> None:
        self.code, self.rows, self.signals = signals.code, signals.rows, signals
        self.centres = centres.reshape(2, -1)

    def settle(self) -> None:
        """Put each centre at the mean of its class."""
        classes, shares = decide(self.signals)[:, 0], self.code.tensor(2)
        _sums_by_class(self.rows, self.centres, classes, self.rows.x)
        _sums_by_class(self.rows, shares, classes, 1.0)
        self.code.select(shares, shares, shares, 1.0)
        self.code.lane("div", self.centres, self.centres, shares[:, None])

    def follow(self) -> None:
        code, rows, classes = self.code, self.rows, decide(self.signals)[:, 0]
        offsets, pulls = rows.tensor(rows.x[0].size), code.tensor(self.centres.fixed_shape)
        code.gather(offsets, self.centres, classes)
        code.lane("sub", offsets, rows.x, offsets)
        _sums_by_class(rows, pulls, classes, offsets)
        code.muladd(self.centres, pulls, self.signals.design.dual_rate, self.centres)

    def error(self) -> nm.View:
        """`(x - b(y)) · db/dy`, which stands where the teacher's `e - y` would."""
        error = self.rows.tensor(1)
        self.code.matmul(error[:, 0], *self._offsets_and_slope())
        return error

    def squares(self) -> nm.View:
        squares, (offsets, _) = self.rows.tensor(1), self._offsets_and_slope()
        self.code.contract("bk,bk->b", squares[:, 0], offsets, offsets)
        return squares

    def _offsets_and_slope(self) -> tuple[nm.View, nm.View]:
        code, low, high = self.code, self.centres[0], self.centres[1]
        offsets, slope = self.rows.tensor(low.size), code.tensor(low.size)
        code.lane("sub", slope, high, low)
        code.lane("mul", slope, slope, 0.5)
        code.muladd(offsets, self.signals.outputs[-1], slope, slope)
        code.lane("add", offsets, offsets, low)
        code.lane("sub", offsets, self.rows.x, offsets)
        return offsets, slope
