"""Finds one neuron that computes a truth table, or proves that there is none."""

from typing import Any

import numpy as np

import neuromachine as nm
from neuromachine import collectives

STAGES = ("chow vector", "threshold sweep", "perceptron")
NO_NEURON = (
    "no single neuron computes this table: its true and false rows are not linearly separable; "
    "the program grow builds a network for it"
)
UNDECIDED = (
    "{:,} perceptron steps found neither a neuron nor a proof that there is none; "
    "raise steps, or build a network with the program grow"
)


def build(job: nm.Job, *, steps: nm.Count = 200_000) -> nm.Image:
    """`steps` limits the perceptron."""
    data = take_table(job)
    builder = nm.Builder(job.settings)
    inputs, code = builder.inputs(data, fixed=["x"]), builder.code()
    rows = nm.Share(code, len(data["y"]))
    y = collectives.feed_shares(rows, inputs["y"])
    x = collectives.feed_shares(rows, inputs["x"]) if "x" in data else all_inputs(rows)
    signed = signed_rows(rows, x, y)
    b, a = (code.tensor(signed[0].size, "int64") for _ in range(2))
    stage, taken = code.tensor((), "int8"), code.tensor((), "int64")

    with code.layer("chow"):
        code.reduce("sum", b, signed, axis=0)
        collectives.all_reduce(code, b)
        code.copy(a, b)
        margin, _, _ = worst_row(rows, signed, a)
    with code.when(margin, "<=", 0):
        with code.layer("sweep"):
            code.store(stage, 1)
            gap = sweep(rows, signed, a)
        with code.layer("perceptron"), code.when(gap, "<=", 0):
            code.store(stage, 2)
            code.store(taken, train(rows, signed, a, steps))

    weights, threshold = a[1:], a[0]
    code.activate("neg", threshold, threshold)
    if "x" in data and (data["x"] == 0).any():  # The neuron takes 2x - 1.
        code.reduce("sum", threshold, a)
        code.lane("mul", weights, weights, 2)
    code.matmul(sums := rows.tensor(dtype="int64"), weights, x.T)
    outputs = {"weights": weights, "threshold": threshold, "chow": b, "stage": stage}
    for name, value in (outputs | {"steps": taken}).items():
        collectives.collect(code, builder.output(name, value.fixed_shape, value.dtype), value)
    collectives.collect_shares(rows, builder.output("sums", data["y"].shape, "int64"), sums)
    return builder.image()


def all_inputs(rows: nm.Share) -> nm.View:
    """This node's rows of a complete table: the bits of their numbers as ±1, lowest first."""
    code, n = rows.code, rows.split.rows.bit_length() - 1
    numbers, x = rows.tensor(dtype="int32"), rows.tensor(n, dtype="int32")
    code.enumerate(numbers, rows.start)
    code.lane("div", x, numbers[:, None], code.constant(2 ** np.arange(n)))
    code.lane("mod", x, x, 2)
    code.muladd(x, x, 2, -1)
    return x


def signed_rows(rows: nm.Share, x: nm.View, y: nm.View) -> nm.View:
    """`y * (1, x)` in ±1. A neuron is right on the rows whose product with it is positive."""
    code, signed = rows.code, rows.tensor(x[0].size + 1, dtype="int8")
    code.copy(signed[:, 0], y)
    code.copy(signed[:, 1:], x)
    code.select(signed, signed, signed, -1)
    code.lane("mul", signed[:, 1:], signed[:, 1:], signed[:, :1])
    return signed


def worst_row(rows: nm.Share, signed: nm.View, a: nm.View) -> tuple[nm.Variable, ...]:
    """The least margin in the table, the first node that has it, and its row on that node."""
    code, nodes = rows.code, rows.split.nodes
    margins, key = rows.tensor(dtype="int64"), code.tensor((), "int64")
    code.matmul(margins, a, signed.T)
    code.muladd(margins, margins, nodes, code.id)  # One exchange then finds the node as well.
    code.reduce("min", key, margins)
    collectives.all_reduce(code, key, "min")
    least = code.load(key)
    code.reduce("argmin", key, margins)
    return least // nodes, least % nodes, code.load(key)


def sweep(rows: nm.Share, signed: nm.View, a: nm.View) -> nm.Variable:
    """Put the threshold midway between the true rows' least sum and the false rows' greatest.

    Returns the gap between them. Sums have one parity, so their midpoint is a whole number.
    """
    code = rows.code
    margins, sides = rows.tensor(dtype="int64"), rows.tensor(2, dtype="int64")
    least = code.tensor(2, "int64")
    beyond = (a.size + 1) * rows.split.rows  # Stands for the sums of a class that has no rows.
    code.matmul(margins, a[1:], signed[:, 1:].T)
    code.compare(sides, signed[:, :1], "==", code.constant([1, -1]))
    code.select(sides, sides, margins[:, None], beyond)
    code.reduce("min", least, sides, axis=0)
    collectives.all_reduce(code, least, "min")
    true, false = code.load(least[0]), -code.load(least[1])
    code.store(a[0], -(true + false) // 2)
    return true - false


def train(rows: nm.Share, signed: nm.View, a: nm.View, steps: int) -> nm.Variable:
    """Add the worst row to `a` until none is wrong, and say how many steps that took.

    If `a` ever repeats, the rows added since then sum to 0, so no neuron is right on all of them.
    Without a neuron it must repeat, as it stays whole and bounded. Brent's method notices that.
    """
    code = rows.code
    row, earlier = code.tensor(a.size, "int8"), code.tensor(a.size, "int64")
    taken = code.variable(0)
    with code.forever():
        margin, owner, place = worst_row(rows, signed, a)
        code.leave_if(margin, ">", 0)
        with code.when(taken, "==", steps):
            code.fail(UNDECIDED.format(steps))
        with code.when(taken & (taken - 1), "==", 0):
            code.copy(earlier, a)
        with code.when(code.id, "==", owner):
            code.copy(row, signed[place])
        collectives.broadcast(code, row, owner)
        code.lane("add", a, a, row)
        with code.when(code.holds(a, "==", earlier), "==", 1):
            code.fail(NO_NEURON)
        taken += 1
    return taken


def take_table(job: nm.Job) -> dict[str, Any]:
    data = nm.take_inputs(
        job,
        lambda _: {"y": np.isin(np.arange(16), (5, 7, 9, 12, 13, 14, 15))},
        x=nm.Input("rows inputs?", "int8", optional=True, among=(-1, 0, 1)),
        y=nm.Input("rows", "int8", among=(-1, 0, 1)),
    )
    for name, values in data.items():
        if (values == 0).any() and (values == -1).any():
            raise nm.InputError(f"input {name!r} has both 0 and -1; write false in one way")
    if "x" not in data and ((rows := len(data["y"])) < 2 or rows.bit_count() > 1):
        raise nm.InputError(
            f"without x, y must be a complete table of 2, 4, 8, ... rows, not {rows}; "
            "add --input x=FILE"
        )
    return data


def report(job: nm.Job, outputs: dict[str, Any]) -> dict[str, Any]:
    fired = outputs["sums"] > outputs["threshold"]
    return {
        "weights": outputs["weights"].tolist(),
        "threshold": int(outputs["threshold"]),
        "found_by": STAGES[int(outputs["stage"])],
        "wrong_rows": int(np.count_nonzero(fired != (job.inputs["y"] > 0))),
    }
