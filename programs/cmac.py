"""CMAC, an associative memory that learns a function from samples and predicts it elsewhere."""

from dataclasses import dataclass
from itertools import accumulate
from math import prod
from typing import Annotated, Any

import numpy as np
from msgspec import Meta

import neuromachine as nm
from neuromachine import collectives

MOST_STEPS = 2**24  # Beyond this, float32 cannot tell neighbouring grid points apart.


@dataclass(frozen=True)
class Grid:
    """Argument `l` is at level `round(x[l] / step[l]) - origin[l]`, from 1, and has `tiles[l]`."""

    p: int
    step: Any
    origin: Any
    tiles: list[int]
    cells: int

    @property
    def strides(self) -> list[int]:
        """How far the address moves with each argument's tile. Arguments are its digits."""
        places = list(accumulate(self.tiles[:0:-1], lambda a, b: a * b % self.cells, initial=1))
        return places[::-1]


def build(
    job: nm.Job,
    *,
    p: nm.Side = 16,
    step: tuple[nm.Positive, ...] = (),
    epochs: nm.Count = 20,
    rate: Annotated[float, Meta(gt=0, lt=2)] = 1.0,
    cells: Annotated[int, Meta(ge=1, lt=2**31)] = 1_048_573,
    samples: nm.Rows = 300,
) -> nm.Image:
    """Each point has `p` cells, in a table of at most `cells`. `samples` sizes the example."""
    data = nm.take_inputs(
        job,
        lambda random: example(random, samples),
        x="samples arguments?",
        y=nm.Input("samples", low=-1e30, high=1e30),
        query="queries arguments?",
    )
    grid = fit_grid(data["x"], data["query"], p, step, cells)
    samples, queries = len(data["x"]), len(data["query"])
    orders = job.generator("order").permuted(np.tile(np.arange(samples), (epochs, 1)), axis=1)
    builder = nm.Builder(job.settings)
    code = builder.code()
    inputs = builder.inputs(data, fixed=["x", "query"])
    x, y, query = (collectives.feed(code, each) for each in inputs.values())
    mine = nm.Share(code, grid.cells)
    # Other nodes' cells all fall on one spare cell, which is cleared after each write.
    table = code.tensor(mine.split.longest + 1, name="table")
    active, order = addresses(mine, grid, x), code.constant(orders.astype(np.int32).ravel())

    start_at_mean(code, table, y, p)
    with code.layer("learn"), code.repeat(epochs * samples) as turn:
        sample = code.load(order[turn])
        error = recall(code, table, active[sample][None])
        code.lane("sub", error, y[sample], error)
        code.lane("mul", error, error, rate / p)
        code.scatter(table, active[sample], error, add=True)
        code.copy(table[-1], 0)
    with code.layer("recall"):
        prediction = recall(code, table, addresses(mine, grid, query))
        residuals = recall(code, table, active)
        code.lane("sub", residuals, y, residuals)

    collectives.collect(code, builder.output("prediction", (queries,)), prediction)
    collectives.collect(code, builder.output("residuals", (samples,)), residuals)
    own = table.window(0, mine.length)
    collectives.collect_shares(mine, builder.output("table", (grid.cells,)), own)
    builder.notes |= {"cells": grid.cells, "hashed": grid.cells < p * prod(grid.tiles)}
    return builder.image()


def start_at_mean(code: nm.Code, table: nm.View, y: nm.View, p: int) -> None:
    """Cells that no sample reaches then answer with the mean of `y`, whatever its offset.

    Equal values, such as a lone sample's, start from 0, and so show the memory's response.
    """
    level, varies = code.tensor(()), code.tensor(())
    differs = code.tensor(y.size)
    code.compare(differs, y, "!=", y[0])
    code.reduce("max", varies, differs)
    code.reduce("sum", level, y)
    code.lane("div", level, level, float(y.size * p))
    code.lane("mul", table[:-1], level, varies)


def addresses(mine: nm.Share, grid: Grid, points: nm.View) -> nm.View:
    """The `p` cells of each point, as positions in this node's part of the table."""
    code, p = mine.code, grid.p
    count, arguments = points.fixed_shape
    levels, k = code.tensor((count, arguments), "int64"), code.tensor(p, "int64")
    cell, tile = code.tensor((count, p), "int64"), code.tensor((count, p), "int64")
    step, origin, strides = map(code.constant, (grid.step, grid.origin, grid.strides))
    code.lane("div", levels, points, step)
    code.lane("sub", levels, levels, origin)
    code.enumerate(k)
    with code.repeat(arguments) as argument:
        code.lane("sub", tile, levels[:, argument, None], k)
        code.lane("add", tile, tile, p - 2)
        code.lane("div", tile, tile, p)
        with code.when(argument, "==", 0):
            code.muladd(tile, tile, p, k)
        code.muladd(cell, tile, strides[argument], cell)
        code.lane("mod", cell, cell, grid.cells)
    code.lane("sub", cell, cell, mine.start)
    for sign, limit in (("<", 0), (">=", mine.length)):
        code.compare(tile, cell, sign, limit)
        code.select(cell, tile, mine.split.longest, cell)
    return cell


def recall(code: nm.Code, table: nm.View, active: nm.View) -> nm.View:
    """The sum of each point's cells, over all nodes."""
    values, sums = code.tensor(active.fixed_shape), code.tensor(active.fixed_shape[0])
    code.gather(values, table, active)
    code.reduce("sum", sums, values, axis=1)
    collectives.all_reduce(code, sums)
    return sums


def fit_grid(x: Any, query: Any, p: int, given: tuple[float, ...], most_cells: int) -> Grid:
    """A grid over all points. Its steps depend on `x` alone, so that queries do not interact."""
    arguments = x.shape[1]
    if len(given) not in (0, 1, arguments):
        raise nm.InputError(f"step needs 1 or {arguments} numbers, not {len(given)}")
    step = np.broadcast_to(given or suitable_step(x, p), arguments).astype(np.float32)
    with np.errstate(all="ignore"):
        levels = np.rint(np.vstack([x, query]) / step)
    for argument in np.flatnonzero(~(abs(levels).max(axis=0) <= MOST_STEPS))[:1]:
        raise nm.InputError(
            f"argument {argument} is more than {MOST_STEPS:,} steps of {step[argument]:g} from 0; "
            "centre it, or raise step"
        )
    low, high = levels.min(axis=0).astype(np.int64), levels.max(axis=0).astype(np.int64)
    origin = (low - 1) // p * p
    tiles = ((high - origin + p - 2) // p + 1).tolist()
    return Grid(p, step, origin, tiles, min(p * prod(tiles), most_cells))


def suitable_step(x: Any, p: int) -> Any:
    """Tiles that narrow with more samples and widen with more arguments, so that points share them.

    Whole numbers fall on grid points where the grid is fine enough.
    """
    samples, arguments = x.shape
    tiles = samples ** (1 / (arguments + 2)) * min(1, 2 / arguments)
    span = np.ptp(x.astype(np.float64), axis=0)
    step = np.where(span > 0, span / max(tiles * p, 4), 1)
    whole_step = np.ceil(step) / np.maximum(1, np.floor(1 / step))
    return np.where((x == np.rint(x)).all(axis=0), whole_step, step)


def example(random: np.random.Generator, samples: int) -> dict[str, Any]:
    x = random.random((samples, 2))
    return {"x": x, "y": np.sin(np.pi * x).prod(axis=1), "query": random.random((50, 2))}


def report(job: nm.Job, outputs: dict[str, Any]) -> dict[str, Any]:
    return {"rms_error": float(np.sqrt(np.mean(np.square(outputs["residuals"], dtype=float))))}
