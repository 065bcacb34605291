"""The two-dimensional Fourier transform: along the rows, an all-to-all, then along the columns."""

from math import isqrt
from typing import Any

import numpy as np

import neuromachine as nm
from neuromachine import collectives

WEIGHT_BYTES = 16  # A complex weight is four real ones.


def build(job: nm.Job, *, n: nm.Side = 64) -> nm.Image:
    """`n` is the side of the example. Complex numbers are pairs along a last axis."""
    arrays = nm.take_inputs(job, lambda random: {"x": random.normal(size=(n, n))}, x="n? m")
    if np.abs(arrays["x"]).sum(dtype=np.float64) > np.finfo(np.float32).max:
        raise nm.InputError("the sum of the magnitudes of x is too large for float32; rescale it")
    shape, builder = arrays["x"].shape, nm.Builder(job.settings)
    code = builder.code()
    rows, columns = nm.Share(code, shape[0]), nm.Share(code, shape[1])
    by_rows, by_columns = rows.tensor(shape[1], 2), columns.tensor(shape[0], 2)
    weights = {length: layers(code, length) for length in shape}

    with code.layer("feed"):
        x = collectives.feed_shares(rows, builder.inputs(arrays)["x"])
        code.copy(by_rows[..., 0], x)
        collectives.barrier(code)  # So that the wait for the host is not put down to the exchange.
    with code.layer("rows"):
        transform(rows, by_rows, *weights[shape[1]])
    with code.layer("all-to-all"):
        collectives.all_to_all(code, by_columns.transpose(1, 0, 2), by_rows)
    with code.layer("columns"):
        transform(columns, by_columns, *weights[shape[0]])

    for part, name in enumerate(("real", "imag")):
        collectives.collect_shares(columns, builder.output(name, shape).T, by_columns[..., part])
    return builder.image()


def transform(share: nm.Share, z: nm.View, first: nm.View, turn: nm.View, last: nm.View) -> None:
    """Each row of `z`, of length `p * q`, takes transforms of length `p` and then of length `q`."""
    code, (p, q, _, _) = share.code, turn.fixed_shape
    y = share.tensor(p, q, 2)
    code.contract("rjqc,jcpd->rpqd", y, z.strided(y.shape, y.strides), first)
    code.contract("rpqc,pqcd->rpqd", y, y, turn)
    spectrum = z.strided((share.length, q, p, 2), (2 * p * q, 2 * p, 2, 1))
    code.contract("rpqc,qckd->rkpd", spectrum, y, last)


def layers(code: nm.Code, length: int) -> list[nm.View]:
    """The weights of the two short transforms, and of the rotation between them."""
    p = max(factor for factor in range(1, isqrt(length) + 1) if length % factor == 0)
    q = length // p
    if WEIGHT_BYTES * q * q > code.settings.node.memory_kib * 1024:
        raise nm.InputError(
            f"a side of {length:,} needs a layer of {q:,} by {q:,} weights, which a node cannot "
            "hold; pad x to a side with smaller factors, or raise node.memory_kib"
        )
    first, last = (rotations(side, side, side).transpose(0, 2, 1, 3) for side in (p, q))
    return [code.constant(weights) for weights in (first, rotations(p, q, length), last)]


def rotations(rows: int, columns: int, period: int) -> Any:
    """For each `j` and `k`, the 2 by 2 matrix that multiplies a pair by exp(-2πi jk / period)."""
    angle = 2 * np.pi / period * np.arange(period)
    table = np.stack([np.cos(angle), -np.sin(angle), np.sin(angle), np.cos(angle)], axis=1)
    return table.astype(np.float32).reshape(-1, 2, 2)[
        np.outer(range(rows), range(columns)) % period
    ]


def report(job: nm.Job, outputs: dict[str, Any]) -> dict[str, Any]:
    """The largest difference from NumPy's transform, as a share of its largest magnitude."""
    expected = np.fft.fft2(job.inputs["x"].astype(np.float64))
    error = np.abs(outputs["real"] + 1j * outputs["imag"] - expected).max()
    return {"relative_error": error / (np.abs(expected).max() or 1)}
