"""A simplex tableau, as two layers of neurons that face each other across one matrix of weights.

The tableau `t` gives the basic variables as `values - t @ nonbasic`. The dual problem has the same
form with `-t.T`, so one `Side` serves both, and one kind of pivot.
"""

import neuromachine as nm

REFINEMENTS = 3


class Side:
    """The constraints `sign * a @ x <= b` with `x >= 0`, and their basic variables.

    Variables are numbered with `x` first and the slacks after it. Every node has all vectors.
    `sizes` holds the magnitudes of `a`, `work` is a spare matrix, and `peaks` has the largest term
    that went into each value. `limits` holds two shares of such terms: the noise, below which a
    value counts as zero, and the tolerance by which an answer may miss a condition.
    """

    def __init__(self, matrices: list[nm.Matrix], b: nm.View, sign: int, limits: nm.View) -> None:
        self.a, self.sizes, self.t, self.work = matrices
        self.b, self.sign, self.noise, self.tolerance = b, sign, limits[0], limits[1]
        self.code = code = self.a.code
        m, n = self.a.shape
        self.values, self.peaks, self.line, self.spare = (code.tensor(m) for _ in range(4))
        self.basic, self.nonbasic = code.tensor(m, "int32"), code.tensor(n, "int32")
        self.variables, self.terms = code.tensor(n + m), code.tensor(n + m)
        self.x, self.slacks = self.variables[:n], self.variables[n:]
        self.start_from_slacks()

    def start_from_slacks(self) -> None:
        self.code.enumerate(self.basic, self.x.size)
        self.code.enumerate(self.nonbasic)

    def read(self, values: nm.View) -> None:
        """Give the basic variables these values, and the others zero."""
        self.code.copy(self.variables, 0)
        self.code.scatter(self.variables, self.basic, values)

    def evaluate(self, b: nm.View | float) -> None:
        """Work out the slacks of `x` from the data, and the size of each variable's terms."""
        code, n = self.code, self.x.size
        self.a.times(self.slacks, self.x)
        code.muladd(self.slacks, self.slacks, -self.sign, b)
        code.activate("abs", self.terms[:n], self.x)
        self.sizes.times(self.terms[n:], self.terms[:n])
        code.activate("abs", self.spare, b)
        code.lane("add", self.terms[n:], self.terms[n:], self.spare)

    def satisfies(self, b: nm.View | float) -> nm.Variable:
        """Whether `x` meets the constraints with this `b`, by the data and not by the tableau."""
        self.evaluate(b)
        self.code.muladd(self.terms, self.terms, self.tolerance, self.variables)
        return self.code.holds(self.terms, ">=", 0)

    def is_feasible(self) -> nm.Variable:
        self.read(self.values)
        return self.satisfies(self.b)

    def refresh(self) -> None:
        """Find the values anew from the data, and refine them, so that no rounding builds up."""
        code, outside = self.code, self.code.tensor(self.x.size)
        code.copy(self.values, 0)
        with code.repeat(REFINEMENTS):
            self.read(self.values)
            self.evaluate(self.b)
            code.gather(outside, self.variables, self.nonbasic)
            self.t.times(self.spare, outside)
            code.gather(self.values, self.variables, self.basic)
            code.muladd(self.values, self.spare, self.sign, self.values)
            code.gather(outside, self.terms, self.nonbasic)
            self.lengths(self.spare, outside)
            code.gather(self.peaks, self.terms, self.basic)
            code.lane("add", self.peaks, self.peaks, self.spare)
            self.flush(self.values, self.peaks)

    def lengths(self, y: nm.View, weights: nm.View) -> None:
        """The Euclidean lengths of the tableau's rows, with these weights, which it spoils."""
        code, unit = self.code, self.code.tensor(())
        code.reduce("max", unit, weights)
        code.select(unit, unit, unit, 1)
        code.lane("div", weights, weights, unit)
        code.lane("mul", weights, weights, weights)
        code.lane("mul", self.work.part, self.t.part, self.t.part)
        self.work.times(y, weights)
        code.activate("sqrt", y, y)
        code.lane("mul", y, y, unit)

    def fetch(self, k: nm.Variable) -> None:
        """Make `line` the tableau's column `k`: its response to that neuron alone."""
        choice = self.code.tensor(self.x.size)
        self.code.copy(choice, 0)
        self.code.copy(choice[k], 1)
        self.t.times(self.line, choice)

    def replace(self, i: nm.Variable, j: nm.Variable, pivot: nm.View) -> None:
        """Raise nonbasic variable `j` along `line` until basic variable `i` is zero; swap them."""
        code, step = self.code, self.code.tensor(())
        code.lane("div", step, self.values[i], pivot)
        code.lane("mul", self.spare, self.line, step)
        code.lane("sub", self.values, self.values, self.spare)
        code.lane("mul", self.values[i], step, self.sign)
        code.lane("div", self.peaks[i], self.peaks[i], pivot)
        code.activate("abs", self.peaks[i], self.peaks[i])
        code.activate("abs", self.spare, self.spare)
        code.lane("max", self.peaks, self.peaks, self.spare)
        self.flush(self.values, self.peaks)
        leaving = code.load(self.basic[i])
        code.store(self.basic[i], code.load(self.nonbasic[j]))
        code.store(self.nonbasic[j], leaving)

    def flush(self, x: nm.View, sizes: nm.View) -> None:
        """Make zero what is only noise beside these sizes."""
        code = self.code
        code.activate("abs", self.spare, x)
        code.lane("div", self.spare, self.spare, self.noise)
        code.compare(self.spare, self.spare, ">", sizes)
        code.select(x, self.spare, x, 0)


def exchange(own: Side, p: nm.Variable, other: Side, q: nm.Variable) -> None:
    """Pivot where the two lines cross. The weights gain an outer product, as by Hebb's rule."""
    code, pivot = own.code, own.code.tensor(())
    code.copy(pivot, other.line[q])
    own.replace(p, q, pivot)
    other.replace(q, p, pivot)

    (primal, i), (dual, j) = ((own, p), (other, q))[:: own.sign]
    rows, t, u, v = primal.t.rows, primal.t.part, primal.line, dual.line
    code.copy(t[:, j], 0)
    row = i - rows.start
    with code.when(row, ">=", 0), code.when(row, "<", rows.length):
        code.copy(t[row], 0)
    code.activate("neg", u, u)
    code.copy(u[i], 1)
    code.copy(v[j], 1)
    code.lane("div", u, u, pivot)
    code.muladd(t, rows.of(u)[:, None], v, t)
