"""Steers a network with delays to a target. Its weights are bounded controls that vary in time."""

from dataclasses import dataclass
from math import inf
from typing import Annotated, Any

import numpy as np
from msgspec import Meta

import neuromachine as nm
from neuromachine import collectives

MOST_HALVINGS = 60


@dataclass(frozen=True)
class Network:
    """This node's neurons. Time is the first axis, and `lagged[k]` is `max(k - delays, 0)`."""

    mine: nm.Share
    steps: int
    h: float
    effort: float
    penalty: float
    target: nm.View
    lagged: nm.View
    x: nm.View
    z: nm.View
    miss: nm.View

    def forward(self, w: nm.View, cost: nm.View) -> None:
        """Fill `x`, `z` and `miss` for these weights, and give every node their `cost`."""
        code, x, z, miss = self.mine.code, self.x, self.z, self.miss
        drive, spent = self.mine.tensor(), code.tensor(())
        with code.layer("forward"), code.repeat(self.steps) as k:
            own = self.mine.of(z[k])
            code.emit("gather", own, x, self.lagged[k])
            code.activate("tanh", own, own)
            collectives.all_gather(code, z[k])
            code.matmul(drive, z[k], w[k].T)
            code.lane("sub", drive, drive, x[k])
            code.muladd(x[1:][k], drive, self.h, x[k])
        code.lane("sub", miss, x[-1], self.target)
        code.matmul(cost, miss, miss)
        code.lane("mul", cost, cost, self.penalty)
        code.contract("kij,kij->", spent, w, w)
        code.muladd(cost, spent, self.effort * self.h, cost)
        collectives.all_reduce(code, cost)

    def backward(self, w: nm.View, gradient: nm.View) -> None:
        """The cost's gradient over `h`, from the adjoint equations. It follows `forward(w)`."""
        code, mine, z = self.mine.code, self.mine, self.z
        adjoint, slope = in_time(mine, self.steps + 1), in_time(mine, self.steps)
        back = code.tensor(z[0].size)
        code.lane("mul", slope, mine.of(z, axis=1), mine.of(z, axis=1))
        code.muladd(slope, slope, -self.h, self.h)
        code.copy(adjoint, 0)
        code.lane("mul", adjoint[-1], self.miss, 2 * self.penalty)
        with code.layer("adjoint"), code.repeat(self.steps) as turn:
            k = self.steps - 1 - turn
            code.muladd(adjoint[k], adjoint[1:][k], 1 - self.h, adjoint[k])
            code.matmul(back, adjoint[1:][k], w[k])
            collectives.reduce_scatter(code, back)
            code.lane("mul", mine.of(back), mine.of(back), slope[k])
            code.emit("scatter.add", adjoint, self.lagged[k], mine.of(back))
        code.lane("mul", gradient, w, 2 * self.effort)
        code.contract("ki,kj->kij", gradient, adjoint[1:], z, add=True)


def build(
    job: nm.Job,
    *,
    steps: nm.Rows = 100,
    h: Annotated[float, Meta(gt=0, le=1)] = 0.01,
    bound: nm.Positive = 3.0,
    effort: Annotated[float, Meta(ge=0, le=1e30)] = 0.01,
    penalty: nm.Positive = 10.0,
    iterations: nm.Whole = 100,
    neurons: nm.Side = 3,
) -> nm.Image:
    """`delays` count steps of length `h`. `neurons` sizes the example."""
    data = nm.take_inputs(
        job,
        lambda random: example(random, neurons),
        start="neurons",
        target="neurons",
        delays=nm.Input("neurons", "int32", low=0),
        initial=nm.Input("neurons neurons", optional=True, low=-bound, high=bound),
    )
    n = len(data["start"])
    builder = nm.Builder(job.settings)
    code = builder.code()
    mine = nm.Share(code, n)
    fed = {name: collectives.feed_shares(mine, x) for name, x in builder.inputs(data).items()}
    x, lagged = in_time(mine, steps + 1), in_time(mine, steps, dtype="int32")
    w, times = in_time(mine, steps, n), code.tensor((steps, 1), "int32")
    z, miss = code.tensor((steps, n)), mine.tensor()
    network = Network(mine, steps, h, effort, penalty, fed["target"], lagged, x, z, miss)

    code.copy(x[0], fed["start"])
    code.copy(w, fed.get("initial", 0))
    code.enumerate(times)
    code.lane("sub", lagged, times, fed["delays"])
    code.lane("max", lagged, lagged, 0)
    cost = descend(network, w, bound, iterations)

    weights = builder.output("weights", (steps, n, n)).transpose(1, 0, 2)
    collectives.collect_shares(mine, weights, w.transpose(1, 0, 2))
    collectives.collect_shares(mine, builder.output("trajectory", (steps + 1, n)).T, x.T)
    collectives.collect_shares(mine, builder.output("miss", (n,)), miss)
    collectives.collect(code, builder.output("cost", ()), cost)
    return builder.image()


def descend(network: Network, w: nm.View, bound: float, iterations: int) -> nm.View:
    """Gradient projection. The step is halved until the cost falls, and grows after a success."""
    mine, code = network.mine, network.mine.code
    gradient, trial = (in_time(mine, network.steps, mine.split.rows) for _ in range(2))
    cost, trial_cost, alpha = (code.tensor(()) for _ in range(3))
    network.forward(w, cost)
    code.require(cost, "<", inf, "the cost is too large for float32; scale start and target down")
    code.copy(alpha, -1)
    with code.repeat(iterations):
        network.backward(w, gradient)
        with code.repeat(MOST_HALVINGS):
            code.muladd(trial, gradient, alpha, w)
            code.clamp(trial, trial, -bound, bound)
            network.forward(trial, trial_cost)
            fell = code.holds(trial_cost, "<", cost)
            code.leave_if(fell, "==", 1)
            code.lane("div", alpha, alpha, 2)
        code.leave_if(fell, "==", 0)
        code.copy(w, trial)
        code.copy(cost, trial_cost)
        code.lane("mul", alpha, alpha, 1.5)
    network.forward(w, cost)  # The last trial may have been refused.
    return cost


def in_time(mine: nm.Share, steps: int, *row: int, dtype: str = "float32") -> nm.View:
    """A tensor that has this node's neurons along its second axis."""
    whole = mine.code.tensor((steps, mine.split.longest, *row), dtype)
    return whole.window(0, mine.length, axis=1)


def example(random: np.random.Generator, neurons: int) -> dict[str, Any]:
    """Every state is to change its sign. The first three neurons are always the same."""
    start = np.append([-1, 1, -0.5], random.uniform(-1, 1, neurons))[:neurons]
    delays = np.append([20, 0, 0], random.integers(0, 21, neurons))[:neurons]
    return {"start": start, "target": -start, "delays": delays}


def report(job: nm.Job, outputs: dict[str, Any]) -> dict[str, Any]:
    return {"cost": float(outputs["cost"]), "terminal_error": float(abs(outputs["miss"]).max())}
