"""A classifier of variable structure: grows a tree of neurons, prunes it, and predicts."""

from dataclasses import replace
from math import floor
from typing import Annotated, Any

import numpy as np
from msgspec import Meta

import neuromachine as nm
from neuromachine import collectives
from neuromachine.programs._samples import FEATURES, LABELS, Holdout, Samples, held_out
from neuromachine.programs._tree import HELD_OUT, TRAINING, Tree

QUERY = replace(FEATURES, axes="queries features?", optional=True)


def build(
    job: nm.Job,
    *,
    neurons: nm.Rows = 2000,
    keep: nm.Count | None = None,
    accuracy: nm.Fraction = 1.0,
    holdout: Holdout = 0.0,
    samples: nm.Rows = 200,
    sigma: Annotated[float, Meta(ge=0, le=1000)] = 0.3,
) -> nm.Image:
    """`keep`, `accuracy` and `holdout` prune. `samples` and `sigma` shape the example."""
    data = nm.take_inputs(
        job, lambda random: example(random, samples, sigma), x=FEATURES, y=LABELS, query=QUERY
    )
    held = held_out(job, data["y"], holdout)
    trained = int(np.count_nonzero(~held))
    tolerated = floor(round((1 - accuracy) * trained, 6))  # 1 - 0.9 is a little under 0.1.
    builder = nm.Builder(job.settings)
    inputs, code = builder.inputs(data, fixed=["y"]), builder.code()
    mine = Samples.feed(code, inputs, data["y"], held)
    queries, points = mine.rows, mine.x
    if "query" in data:
        queries = nm.Share(code, len(data["query"]))
        points = collectives.feed_shares(queries, inputs["query"])
    tree = Tree(code, min(neurons, max(trained - 1, 1)), mine.features)
    sizes = code.tensor(2, "int32")

    with code.layer("grow"):
        tree.grow(mine)
        code.store(sizes[0], tree.size)
    with code.layer("prune"):
        if holdout:
            tree.test(mine)
        order, curve = tree.admit(min(keep or neurons, tree.budget), tolerated)
        judged = curve[:, HELD_OUT if holdout else TRAINING].window(0, tree.size + 1)
        tree.prune(order, code.winner("argmin", judged))
        code.store(sizes[1], tree.size)
    with code.layer("predict"):
        classes = tree.predict(queries, points)

    prediction = builder.output("prediction", (queries.split.rows,), "int32")
    collectives.collect_shares(queries, prediction, classes)
    outputs = {"grown": sizes[0], "neurons": sizes[1], "tree": table(tree)}
    outputs["training_errors"] = curve[:, TRAINING]
    if holdout:
        outputs["held_out_errors"] = curve[:, HELD_OUT]
        builder.notes["held_out_samples"] = len(held) - trained
    for name, x in outputs.items():
        collectives.collect(code, builder.output(name, x.fixed_shape, x.dtype), x)
    collect_neurons(builder, tree)
    return builder.image()


def table(tree: Tree) -> nm.View:
    """Each row's class and its two children."""
    code = tree.code
    rows = code.tensor((tree.left.size, 3), "int32")
    code.copy(rows[:, 0], tree.label)
    code.copy(rows[:, 1], tree.left)
    code.activate("step", rows[:, 2], tree.left)
    code.lane("add", rows[:, 2], rows[:, 2], tree.left)
    return rows


def collect_neurons(builder: nm.Builder, tree: Tree) -> None:
    """The budget may be far above the size, so only the neurons in use travel."""
    code, host = tree.code, builder.host
    code.store(size := code.tensor((), "int32"), tree.size)
    collectives.collect(code, told := host.tensor((), "int32"), size)
    for name, layer in (("weights", tree.weights), ("origins", tree.origins)):
        with code.when(code.id, "==", 0):
            code.post(layer.window(0, tree.size), nm.HOST)
        host.receive(builder.output(name, layer.fixed_shape).window(0, host.load(told)), 0)


def example(random: np.random.Generator, samples: int, sigma: float) -> dict[str, Any]:
    """Clusters at (±1, ±1), labelled as XOR. The queries are their centres."""
    centres = np.array([[-1, -1], [-1, 1], [1, -1], [1, 1]])
    x = centres[np.arange(samples) % 4]
    return {"x": random.normal(x, sigma), "y": x[:, 0] != x[:, 1], "query": centres}


def report(job: nm.Job, outputs: dict[str, Any]) -> dict[str, Any]:
    neurons = int(outputs["neurons"])
    return {
        "grown": int(outputs["grown"]),
        "neurons": neurons,
        "rows": int(np.count_nonzero(outputs["tree"][:, 0] >= 0)),
        **{name: int(x[neurons]) for name, x in outputs.items() if name.endswith("_errors")},
    }
