"""A least-mean-squares filter on a stream, whose weights pass from node to node."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

import neuromachine as nm
from neuromachine import collectives

BLOCK = 64
LARGEST = 1e15  # Of a sample: sums of squares still fit float32.
SAMPLES, PEAK, WEIGHTS = range(3)  # Tags.
CAUTION = 0.5  # The automatic step, as a share of one that cancels the loudest sample's error.
DIVERGED = "the filter diverged: its error is far above the desired signal; give a smaller step"


def build(
    job: nm.Job, *, taps: nm.Side = 16, step: nm.Positive | None = None, n: nm.Rows = 4096
) -> nm.Image:
    """Without `step`, it follows the signal's power. `n` is the length of the example."""
    form = nm.Input("n", low=-LARGEST, high=LARGEST)
    arrays = nm.take_inputs(job, lambda random: example(random, n, taps), signal=form, desired=form)
    builder = nm.Builder(job.settings)
    stream(builder, arrays, taps)
    code = builder.code()
    past, d, e = code.tensor(taps - 1 + BLOCK), code.tensor(BLOCK), code.tensor(BLOCK)
    x = past.strided((BLOCK, taps), (1, -1), taps - 1)  # Row t holds samples t, t - 1, ...
    w, mu, squares = code.tensor(taps), code.tensor(()), code.tensor(2)

    with blocks(code, code.id, code.topology.count, taps) as (start, length, history):
        code.copy(past, 0)
        code.receive(past.window(taps - 1 - history, history + length), nm.HOST, SAMPLES)
        code.receive(d.window(0, length), nm.HOST, SAMPLES)
        code.copy(mu, step or automatic_step(code, x, start))
        response = prepare(code, x, d, mu)
        with relayed(code, w, start, WEIGHTS):
            code.matmul(e, w, response[:, :-1].T)
            code.lane("sub", e, response[:, -1], e)
            code.lane("mul", response[:, -1], e, mu)
            code.matmul(w, response[:, -1].window(0, length), x.window(0, length), add=True)
        with code.when(start + length, "==", code.samples):
            code.post(w, nm.HOST, WEIGHTS)
        add_squares(code, squares, e, d, start, length)
        code.lane("sub", d, d, e)
        code.post(d.window(0, length), nm.HOST, SAMPLES)

    collectives.all_reduce(code, squares)
    code.lane("div", squares[0], squares[0], last_tenth(code))
    code.lane("div", squares[1], squares[1], code.samples)
    code.activate("sqrt", squares, squares)
    code.muladd(squares[1], squares[1], -100, squares[0])
    code.require(squares[1], "<=", 0, DIVERGED)
    collectives.collect(code, builder.output("error", ()), squares[0])
    return builder.image()


def stream(builder: nm.Builder, arrays: dict[str, Any], taps: int) -> None:
    """The host deals blocks to the nodes in turn, and collects them."""
    host, nodes = builder.host, builder.settings.fabric.count
    builder.samples = len(arrays["signal"])
    signal, desired = (
        builder.input(name, (1,), example=x, streamed=True) for name, x in arrays.items()
    )
    filtered = builder.output("filtered", (), streamed=True)
    with blocks(host, 0, 1, taps) as (start, length, history):
        node = start // BLOCK % nodes
        host.post(signal.window(start - history, history + length), node, SAMPLES)
        host.post(desired.window(start, length), node, SAMPLES)
    with blocks(host, 0, 1, taps) as (start, length, _):
        host.receive(filtered.window(start, length), start // BLOCK % nodes, SAMPLES)
    host.receive(builder.output("weights", (taps,)), nm.ANY, WEIGHTS)


@contextmanager
def blocks(
    code: nm.Code, first: nm.Variable | int, stride: int, taps: int
) -> Iterator[tuple[nm.Variable, nm.Variable, nm.Variable]]:
    """A loop over blocks: each one's start and length, and how many earlier samples it needs."""
    start = code.variable(first * BLOCK)
    with code.forever():
        code.leave_if(start, ">=", code.samples)
        length = code.calculate("min", code.samples - start, BLOCK)
        yield start, length, code.calculate("min", start, taps - 1)
        start += BLOCK * stride


@contextmanager
def relayed(code: nm.Code, x: nm.View, start: nm.Variable, tag: int) -> Iterator[None]:
    """Take `x` from the node of the block before, and afterwards hand it to that of the next."""
    with code.when(start, ">", 0):
        code.receive(x, nm.ANY, tag)
    following = (code.id + 1) % code.count
    yield
    with code.when(start + BLOCK, "<", code.samples):
        code.post(x, following, tag)


def automatic_step(code: nm.Code, x: nm.View, start: nm.Variable) -> nm.View:
    powers, peak, mu = code.tensor(BLOCK), code.tensor(()), code.tensor(())
    code.contract("tk,tk->t", powers, x, x)
    code.reduce("max", mu, powers)
    with relayed(code, peak, start, PEAK):
        code.lane("max", peak, peak, mu)
    code.lane("div", mu, CAUTION, peak)
    code.select(mu, peak, mu, 0)
    return mu


def prepare(code: nm.Code, x: nm.View, d: nm.View, mu: nm.View) -> nm.View:
    """A matrix `[r, c]` such that the block's errors are `c - r w`, whatever `w` it starts with.

    Each error lessens the later ones: e[t] = d[t] - x[t]·w - mu Σ x[t]·x[s] e[s], for s < t.
    """
    response, overlaps = code.tensor((BLOCK, x[0].size + 1)), code.tensor((BLOCK, BLOCK))
    code.copy(response[:, :-1], x)
    code.copy(response[:, -1], d)
    code.matmul(overlaps, x, x.T)
    code.lane("mul", overlaps, overlaps, mu)
    code.activate("neg", overlaps, overlaps)
    with code.repeat(BLOCK, 1) as t:
        code.matmul(response[t], overlaps[t].window(0, t), response.window(0, t), add=True)
    return response


def add_squares(
    code: nm.Code, sums: nm.View, e: nm.View, d: nm.View, start: nm.Variable, length: nm.Variable
) -> None:
    """Add up the squares of the error in the stream's last tenth, and of all of `d`."""
    late = code.calculate("max", start + length - code.samples + last_tenth(code), 0)
    late = code.calculate("min", late, length)
    for total, x in ((sums[0], e.window(length - late, late)), (sums[1], d.window(0, length))):
        code.matmul(total, x, x, add=True)


def last_tenth(code: nm.Code) -> nm.Variable:
    return (code.samples + 9) // 10


def example(random: np.random.Generator, n: int, taps: int) -> dict[str, Any]:
    """An unknown echo of white noise, with a little more noise."""
    signal, echo = random.normal(size=n), random.normal(size=taps) * 0.8 ** np.arange(taps)
    return {"signal": signal, "desired": np.convolve(signal, echo)[:n] + random.normal(0, 0.01, n)}


def report(job: nm.Job, outputs: dict[str, Any]) -> dict[str, Any]:
    return {"remaining_error": outputs["error"].item()}
