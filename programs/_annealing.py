"""What `boltzmann` and `tsp` share: stochastic neurons, cooling, and the best of many runs."""

from collections.abc import Iterator
from contextlib import contextmanager

import neuromachine as nm
from neuromachine import collectives


@contextmanager
def cooling(code: nm.Code, hot: float, cold: float, steps: int) -> Iterator[nm.View]:
    """Run a block at `steps` temperatures, which fall geometrically from `hot` to `cold`."""
    temperature = code.tensor((), name="temperature")
    with code.repeat(steps) as step:
        code.muladd(temperature, step, -1 / max(steps - 1, 1), float(steps > 1))
        code.lane("pow", temperature, hot / cold, temperature)
        code.lane("mul", temperature, temperature, cold)
        yield temperature


def sweep(runs: nm.Share, s: nm.View, w: nm.View, bias: nm.View, temperature: nm.View) -> None:
    """In each row of `s`, set one neuron after another to 1 with chance sigmoid((w s + bias) / T).

    That is the chance that `w s` exceeds `T log(u / (1 - u)) - bias` for a uniform `u`, so all
    the random numbers can be drawn at once.
    """
    code, neurons = runs.code, w[0].size
    threshold, u, h = runs.tensor(neurons), runs.tensor(neurons), runs.tensor()
    code.random(u)
    code.lane("sub", threshold, 1, u)
    code.lane("div", threshold, u, threshold)
    code.activate("log", threshold, threshold)
    code.lane("mul", threshold, threshold, temperature)
    code.lane("sub", threshold, threshold, bias)
    with code.repeat(neurons) as i:
        code.matmul(h, w[i], s.T)
        code.compare(s[:, i], h, ">", threshold[:, i])


def randomise(code: nm.Code, s: nm.View) -> None:
    code.random(s)
    code.compare(s, s, "<", 0.5)


def lowest(code: nm.Code, scores: nm.View, rows: nm.View) -> nm.View:
    """Bring all nodes' shares of both to node 0, where the result is the row of least score."""
    best, row = code.tensor((), "int64"), code.tensor(rows[0].fixed_shape, rows.dtype, "best")
    collectives.gather(code, scores)
    collectives.gather(code, rows)
    with code.when(code.id, "==", 0):
        code.reduce("argmin", best, scores)
        code.gather(row, rows, best)
    return row
