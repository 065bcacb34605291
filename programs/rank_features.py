"""Orders features by how well they tell the classes apart."""

from dataclasses import replace
from typing import Annotated, Any, Literal

import numpy as np
from msgspec import Meta

import neuromachine as nm
from neuromachine import collectives
from neuromachine.programs._samples import FEATURES, LABELS, Samples, held_out
from neuromachine.programs._tree import HELD_OUT, Tree

LEVELS = 2**24  # A feature's range is cut into as many steps as float32 can count.


def build(
    job: nm.Job,
    *,
    method: Literal["weight", "growth", "omission"] = "weight",
    neurons: nm.Rows = 32,
    holdout: nm.ProperFraction = 0.3,
    samples: Annotated[int, Meta(ge=2, le=10**6)] = 2000,
    gaps: tuple[float, ...] = (0.5, 2, 0, 1),
) -> nm.Image:
    """`neurons` and `holdout` are for the trees. `samples` and `gaps` shape the example."""
    data = nm.take_inputs(job, lambda random: example(random, samples, gaps), x=FEATURES, y=LABELS)
    labels = data["y"]
    if labels.min() == labels.max():
        raise nm.InputError(f"input 'y' needs at least two classes, but all are {labels[0]}")
    held = held_out(job, labels, 0 if method == "weight" else holdout)
    builder = nm.Builder(job.settings)
    code = builder.code()
    mine = Samples.feed(code, builder.inputs(data, fixed=["y"]), labels, held)

    with code.layer("score"):
        if method == "weight":
            scores = by_weight(mine)
        else:
            judge = by_growth if method == "growth" else by_omission
            scores = judge(mine, min(neurons, len(labels)), int(held.sum()))
    with code.layer("rank"):
        ranking = best_first(code, scores)

    for name, x in (("ranking", ranking), ("scores", scores)):
        collectives.collect(code, builder.output(name, x.fixed_shape, x.dtype), x)
    return builder.image()


def by_weight(mine: Samples) -> nm.View:
    """The typical gap between two classes' means, over the deviation within a class."""
    code, count = mine.rows.code, mine.rows.split.rows
    shares, means, within = class_statistics(mine)
    scores, pairs = code.tensor(mine.features), code.tensor(())
    code.matmul(scores, shares, means)
    code.lane("sub", means, means, scores)
    code.lane("mul", means, means, means)
    code.matmul(scores, shares, means)
    code.lane("sub", others := code.tensor(mine.classes), 1, shares)
    code.matmul(pairs, shares, others)
    code.lane("div", scores, scores, pairs)
    code.lane("max", within, within, count)  # No deviation is known to be below one level.
    code.lane("div", scores, scores, within)
    code.lane("mul", scores, scores, 2 * count)
    code.activate("sqrt", scores, scores)
    return scores


def class_statistics(mine: Samples) -> tuple[nm.View, nm.View, nm.View]:
    """Each class's share of the samples and its means, and the sums of squares about them."""
    code, features = mine.rows.code, mine.features
    low, span = mine.ranges()
    z, levels = mine.rows.tensor(features), mine.rows.tensor(features, dtype="int32")
    code.lane("sub", z, mine.x, low)
    code.lane("div", z, z, span)
    code.lane("mul", levels, z, LEVELS)  # Sums of integers lose nothing, however long.

    totals = code.tensor((mine.classes, features + 1), "int64")
    sums, counts = totals[:, 1:], totals[:, 0]
    code.scatter(sums, mine.y, levels, add=True)
    code.scatter(counts, mine.y, 1, add=True)
    collectives.all_reduce(code, totals)
    shares, means = code.tensor(mine.classes), code.tensor(sums.fixed_shape)
    code.lane("max", shares, counts, 1)
    code.lane("div", means, sums, shares[:, None])
    code.lane("div", shares, counts, float(mine.rows.split.rows))

    code.gather(z, means, mine.y)
    code.lane("sub", z, levels, z)
    code.lane("mul", z, z, z)
    code.reduce("sum", within := code.tensor(features), z, axis=0)
    collectives.all_reduce(code, within)
    return shares, means, within


def by_growth(mine: Samples, neurons: int, held: int) -> nm.View:
    """The accuracy of a tree that has only this feature."""
    code = mine.rows.code
    scores = code.tensor(mine.features)
    with code.repeat(mine.features) as j:
        alone = replace(mine, x=mine.x.window(j, 1, axis=1))
        code.lane("sub", scores[j], held, fewest_errors(alone, neurons))
    code.lane("div", scores, scores, held)
    return scores


def by_omission(mine: Samples, neurons: int, held: int) -> nm.View:
    """The accuracy that a tree loses without this feature."""
    code = mine.rows.code
    scores, saved = code.tensor(mine.features), mine.rows.tensor()
    with_all = fewest_errors(mine, neurons)
    with code.repeat(mine.features) as j:
        code.copy(saved, mine.x[:, j])
        code.copy(mine.x[:, j], 0)
        code.lane("sub", scores[j], fewest_errors(mine, neurons), with_all)
        code.copy(mine.x[:, j], saved)
    code.lane("div", scores, scores, held)
    return scores


def fewest_errors(mine: Samples, neurons: int) -> nm.View:
    """Grow a tree, and count its errors on the held-out samples at its best size."""
    code = mine.rows.code
    tree, fewest = Tree(code, neurons, mine.features), code.tensor((), "int32")
    tree.grow(mine)
    tree.test(mine)
    _, curve = tree.admit(neurons, tolerated=0)
    code.reduce("min", fewest, curve[:, HELD_OUT].window(0, tree.size + 1))
    return fewest


def best_first(code: nm.Code, scores: nm.View) -> nm.View:
    ranking, waiting = code.tensor(scores.size, "int32"), code.tensor(scores.size)
    code.copy(waiting, scores)
    with code.repeat(scores.size) as place:
        best = code.winner("argmax", waiting)
        code.store(ranking[place], best)
        code.copy(waiting[best], -np.inf)
    return ranking


def example(random: np.random.Generator, samples: int, gaps: tuple[float, ...]) -> dict[str, Any]:
    """Two Gaussian classes of unit variance, whose means differ by `gaps`."""
    y = np.arange(samples) % 2
    return {"x": random.normal(np.outer(y, gaps)), "y": y}


def report(job: nm.Job, outputs: dict[str, Any]) -> dict[str, Any]:
    ranking = outputs["ranking"].tolist()
    titles = job.titles.get("x", [])
    names = {"titles": [titles[j] for j in ranking]} if len(titles) == len(ranking) else {}
    return {"ranking": ranking, **names}
