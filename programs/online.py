"""On-line back-propagation in fixed point, on one node, as neurocomputers were benchmarked."""

from itertools import pairwise
from typing import Annotated, Any

import numpy as np
from msgspec import Meta

import neuromachine as nm

Count = Annotated[int, Meta(ge=1)]

WEIGHT_BITS, ERROR_BITS = 12, 15  # The fractions of int16 weights and hidden errors.
TABLE_BITS = 4  # The sigmoid's table has 256 entries, from -8 up in steps of 1/16.
SIGMOID = 1 / (1 + np.exp(-np.arange(-128, 128) / 2**TABLE_BITS))
_BYTES_MADE = 32  # For each number of an example or a weight, on its way into the machine.
AHEAD = 2  # The host keeps one pattern in transit while the node works on another.


def build(
    job: nm.Job,
    *,
    layers: tuple[Count, Count, Count] = (153, 200, 56),
    samples: Count = 64,
    halvings: Annotated[int, Meta(ge=0, le=15)] = 4,
    transposed: bool = False,
) -> nm.Image:
    """The learning rate is 2^-halvings. With `transposed`, the output weights are held twice."""
    size = (layers[0] + layers[2]) * (samples + layers[1]) + layers[0] * layers[2]
    nm.check_samples(samples)
    nm.check_memory(_BYTES_MADE * size, "the example and the weights")
    data = nm.take_inputs(
        job,
        lambda random: example(random, samples, layers[0], layers[2]),
        x=nm.Input("samples? inputs", low=-1, high=1),
        targets=nm.Input("samples outputs?", low=0, high=1),
    )
    builder = nm.Builder(job.settings)
    builder.samples = len(data["x"])
    x, targets = (
        builder.input(name, (1, rows.shape[1]), example=rows, streamed=True)
        for name, rows in data.items()
    )
    inputs, outputs = (rows.shape[1] for rows in data.values())
    y = builder.output("y", (1, outputs), streamed=True)
    node, host = job.settings.host.node, builder.host
    with host.repeat(host.samples + AHEAD) as number:
        with host.when(number, ">=", AHEAD):
            host.receive(y[number - AHEAD], node)
        with host.when(number, "<", host.samples):
            host.post(x[number], node)
            host.post(targets[number], node)

    dtype = "int8" if job.settings.coprocessor.format == "int8" else "int16"
    weights = first_weights(job, (inputs, layers[1], outputs))
    learn(builder.code(node), weights, dtype, halvings, transposed)
    return builder.image()


def learn(code: nm.Code, first: list[Any], dtype: str, halvings: int, transposed: bool) -> None:
    """Activations are fractions of `dtype`. Each layer's last input is always on, for the bias."""
    one = int(np.iinfo(dtype).max)
    bits = one.bit_length()
    w, v = (code.constant(each, writable=True) for each in first)
    back = code.constant(first[1][:-1].T, writable=True) if transposed else v[:-1].T
    x, h = (code.constant(np.full(len(each), one, dtype), writable=True) for each in first)
    sigmoid, slope = (
        code.constant(np.rint(f * one).astype(dtype)) for f in (SIGMOID, SIGMOID * (1 - SIGMOID))
    )
    y, error = (code.tensor(v[0].size, dtype) for _ in range(2))
    fed, shown = code.tensor(x.size - 1), code.tensor(y.size)
    slopes, blame = code.tensor(h.size - 1, dtype), code.tensor(h.size - 1, "int32")
    hidden_error = code.tensor(h.size - 1, "int16")

    def forward(y: nm.View, x: nm.View, w: nm.View) -> nm.View:
        sums, entry = code.tensor(y.size, "int32"), code.tensor(y.size, "int16")
        code.matmul(sums, x, w)
        code.emit("convert", entry, sums, 1, bits + WEIGHT_BITS - TABLE_BITS, len(SIGMOID) // 2)
        code.clamp(entry, entry, 0, len(SIGMOID) - 1)
        code.gather(y, sigmoid, entry)
        return entry

    def update(w: nm.View, down: nm.View, across: nm.View, product_bits: int) -> None:
        factors = down.reshape(-1, 1).broadcast_to(w.shape), across.broadcast_to(w.shape)
        code.emit("convert", w, *factors, product_bits - WEIGHT_BITS + halvings, w)

    with code.repeat(code.samples):
        with code.layer("forward"):
            code.receive(fed, nm.HOST)
            code.lane("mul", x[:-1], fed, one)
            entry = forward(h[:-1], x, w)
            forward(y, h, v)
        with code.layer("backward"):
            code.receive(shown, nm.HOST)
            code.emit("convert", error, shown, one, 0, 0)
            code.lane("sub", error, error, y)
            code.matmul(blame, error, back)
            code.gather(slopes, slope, entry)
            code.emit(
                "convert", hidden_error, blame, slopes, 2 * bits + WEIGHT_BITS - ERROR_BITS, 0
            )
        with code.layer("update"):
            update(w, x, hidden_error, bits + ERROR_BITS)
            update(v, h, error, 2 * bits)
            if transposed:
                update(back, error, h[:-1], 2 * bits)
        code.lane("mul", shown, y, 1 / one)
        code.post(shown, nm.HOST)


def first_weights(job: nm.Job, layers: tuple[int, ...]) -> list[Any]:
    random = job.generator("weights")
    return [
        np.rint(random.normal(0, 2**WEIGHT_BITS / (n + 1) ** 0.5, (n + 1, m))).astype(np.int16)
        for n, m in pairwise(layers)
    ]


def example(random: np.random.Generator, samples: int, inputs: int, outputs: int) -> dict[str, Any]:
    """Each output tells on which side of a random plane a pattern lies."""
    x = random.uniform(-1, 1, (samples, inputs))
    return {"x": x, "targets": (x @ random.normal(size=(inputs, outputs)) > 0) * 1.0}


def report(job: nm.Job, outputs: dict[str, Any]) -> dict[str, Any]:
    errors = np.square(outputs["y"] - job.inputs["targets"]).mean(axis=1)
    quarter = max(len(errors) // 4, 1)
    return {"first_error": errors[:quarter].mean(), "last_error": errors[-quarter:].mean()}
