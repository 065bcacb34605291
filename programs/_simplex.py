"""The simplex method in float32. The tableau only proposes: the data confirm every verdict."""

from math import inf

import neuromachine as nm
from neuromachine.programs._scaling import equilibrate, magnitudes
from neuromachine.programs._tableau import Side, exchange

# The noise and the tolerance of each attempt. Degenerate problems need the looser ones, because
# rounding their data may leave no point that meets all constraints.
STRICT, LOOSE = 5e-6, 2e-5
ATTEMPTS = [(3e-7 / 3**k, STRICT) for k in range(4)] + [(2e-6 / 2**k, LOOSE) for k in range(8)]
PIVOTS_PER_VARIABLE = 5  # In one phase of one attempt.
JITTER = 100  # How far above their noise tied values are raised.
PIVOT_MARGIN = 10  # How far above the noise of its line a pivot must be.
NOT_CONVERGED = (
    "the simplex method did not converge: the problem is too ill-conditioned for float32; "
    "remove nearly parallel constraints, or rescale the data"
)


def minimise(a: nm.Matrix, b: nm.View, c: nm.View, infeasible: str, unbounded: str) -> nm.View:
    """The `x >= 0` with `a @ x <= b` that has the least `c @ x`. All three are spoilt."""
    code = a.code
    r, s = equilibrate(a)
    code.lane("mul", b, b, r)
    code.lane("mul", c, c, s)
    matrices = [a, magnitudes(a), a.like(), a.like()]
    limits = code.tensor(2)
    primal, dual = Side(matrices, b, 1, limits), Side([each.T for each in matrices], c, -1, limits)
    code.copy(primal.t.part, a.part)

    # Any positive costs lead to a feasible vertex, and unequal ones avoid ties.
    code.enumerate(dual.values, c.size)
    code.activate("sqrt", dual.values, dual.values)
    with code.repeat(len(ATTEMPTS)) as attempt:
        code.copy(limits, code.constant(ATTEMPTS)[attempt])
        make_feasible(primal, dual, infeasible)
        with code.when(primal.is_feasible(), "==", 1):
            make_feasible(dual, primal, unbounded)
            code.leave_if(is_optimal(primal, dual), "==", 1)
        rebuild(primal, dual)
    with code.when(attempt, "==", len(ATTEMPTS)):
        code.fail(NOT_CONVERGED)
    code.lane("mul", primal.x, primal.x, s)
    code.require(primal.x, "<", inf, NOT_CONVERGED)
    return primal.x


def make_feasible(own: Side, other: Side, impossible: str) -> None:
    """Pivot until no value of `own` is negative, keeping those of `other` from becoming so."""
    code = own.code
    own.refresh()
    code.activate("relu", other.values, other.values)
    loosen_ties(other)
    with code.repeat(PIVOTS_PER_VARIABLE * own.variables.size):
        code.leave_if(code.holds(own.values, ">=", 0), "==", 1)
        p = steepest(own)
        other.fetch(p)
        q, is_free = first_to_block(other)
        with code.when(is_free, "==", 0):
            own.fetch(q)
            exchange(own, p, other, q)
        with code.when(is_free, "==", 1):
            with code.when(gains_for_ever(other, p, own.b), "==", 1):
                code.fail(impossible)
            code.copy(own.values[p], 0)  # Only rounding made it negative.


def loosen_ties(side: Side) -> None:
    """Raise the values a little and unequally, or pivots on zeros could go round in circles."""
    code, shares = side.code, side.spare
    sizes, least = code.tensor(shares.size), code.tensor(())
    code.select(sizes, side.peaks, side.peaks, 1)  # An exact zero takes the smallest other size.
    code.reduce("min", least, sizes)
    code.select(sizes, side.peaks, side.peaks, least)
    code.enumerate(shares, shares.size)
    code.lane("mul", shares, shares, JITTER / shares.size)
    code.lane("mul", shares, shares, side.noise)
    code.muladd(side.values, shares, sizes, side.values)


def steepest(side: Side) -> nm.Variable:
    """The most negative value, for the length of its row."""
    code, ones, slopes = side.code, side.code.tensor(side.x.size), side.spare
    code.copy(ones, 1)
    side.lengths(slopes, ones)
    code.lane("add", slopes, slopes, 1)
    code.lane("div", slopes, side.values, slopes)
    return code.winner("argmin", slopes)


def first_to_block(side: Side) -> tuple[nm.Variable, nm.Variable]:
    """The fastest of the values that reach zero first, within noise; and whether none falls."""
    code, bound = side.code, side.code.tensor(())
    speeds, times = code.tensor(side.line.size), side.spare
    code.activate("abs", speeds, side.line)
    code.reduce("max", bound, speeds)
    code.lane("mul", bound, bound, PIVOT_MARGIN)
    code.lane("mul", speeds, side.line, side.sign)
    code.activate("relu", speeds, speeds)
    side.flush(speeds, bound)

    code.muladd(times, side.peaks, side.noise, side.values)
    code.lane("div", times, times, speeds)
    code.select(times, speeds, times, inf)
    code.reduce("min", bound, times)
    code.lane("div", times, side.values, speeds)
    code.compare(times, times, "<=", bound)
    code.lane("mul", times, times, speeds)
    return code.winner("argmax", times), code.holds(speeds, "==", 0)


def gains_for_ever(side: Side, k: nm.Variable, costs: nm.View) -> nm.Variable:
    """Whether `line` is a ray along which the cost falls. Then the other side is infeasible."""
    code, largest = side.code, side.code.tensor(())
    code.lane("mul", side.line, side.line, -side.sign)
    code.activate("relu", side.line, side.line)
    code.reduce("max", largest, side.line)
    side.flush(side.line, largest)
    side.read(side.line)
    code.copy(side.variables[code.load(side.nonbasic[k])], 1)
    cost, margin = total(code, STRICT, (side.x, costs))
    code.activate("neg", cost, cost)
    return side.satisfies(0.0) & code.holds(cost, ">", margin)


def is_optimal(primal: Side, dual: Side) -> nm.Variable:
    """Whether both sides are feasible, and their objectives meet."""
    code = primal.code
    primal.refresh()
    dual.refresh()
    feasible = primal.is_feasible() & dual.is_feasible()
    gap, margin = total(code, primal.tolerance, (primal.x, dual.b), (dual.x, primal.b))
    code.activate("abs", gap, gap)
    code.lane("sub", gap, gap, margin)  # If both have overflowed, this is NaN and does not pass.
    return feasible & code.holds(gap, "<=", 0)


def rebuild(primal: Side, dual: Side) -> None:
    """Make the same basis's tableau anew from the data, with the largest pivots."""
    code, (m, n) = primal.code, primal.a.shape
    settled, costs = code.tensor(n + m), code.tensor(n + m)
    for kept, side, values in ((settled, primal, 1.0), (costs, dual, dual.values)):
        code.copy(kept, 0)
        code.scatter(kept, side.basic, values)
        side.start_from_slacks()
    code.copy(primal.t.part, primal.a.part)

    with code.repeat(n) as j, code.when(code.holds(settled[j], "==", 1), "==", 1):
        primal.fetch(j)
        code.activate("abs", primal.spare, primal.line)
        code.select(primal.spare, settled[n:], 0, primal.spare)
        i = code.winner("argmax", primal.spare)
        with code.when(code.holds(primal.spare[i], ">", primal.noise), "==", 1):
            code.copy(settled[n:][i], 1)
            dual.fetch(i)
            exchange(primal, i, dual, j)
    code.gather(dual.values, costs, dual.basic)
    code.copy(dual.peaks, dual.values)


def total(
    code: nm.Code, share: nm.View | float, *pairs: tuple[nm.View, nm.View]
) -> tuple[nm.View, nm.View]:
    """The sum of some dot products `x @ w` with `x >= 0`, and a share of its terms' magnitudes."""
    value, margin = code.tensor(()), code.tensor(())
    for number, (x, w) in enumerate(pairs):
        code.activate("abs", sizes := code.scratch(w.fixed_shape, "float32"), w)
        code.matmul(value, x, w, add=number > 0)
        code.matmul(margin, x, sizes, add=number > 0)
    code.lane("mul", margin, margin, share)
    return value, margin
