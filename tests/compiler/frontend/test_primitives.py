"""The primitives' printed form, their validation, and their meaning in NumPy."""

from dataclasses import replace

import numpy as np
import pytest

from neuromachine.compiler.evaluate import evaluate
from neuromachine.compiler.primitives import (
    Access,
    Contract,
    Copy,
    Index,
    Map,
    Network,
    Reduce,
    Tensor,
    validate,
)

X, Y = Tensor("x", (4,), "float32"), Tensor("y", (4,), "float32")
W = Tensor("w", (3,), "float32", np.float32([1, 10, 100]))


def at(tensor, *terms, offset=0, fill=0):
    return Access(tensor, (Index(terms, offset),), fill)


def network(*primitives, x=X):
    return Network({"x": x}, {"y": primitives[-1].result.tensor}, primitives, streamed=False)


COPY = Copy("layer", (4,), at(Y, (0, 1)), (at(X, (0, 1)),))
FILTER = Contract(
    "filter", (4, 3), at(Y, (0, 1)), (at(X, (0, 1), (1, -1), offset=1, fill=5), at(W, (1, 1)))
)


def test_the_printed_form():
    assert str(network(FILTER)).splitlines() == [
        "input x: x float32[4]",
        "filter: y[i0] = contract(x[i0-i1+1] else 5, w[i1]) for i0 < 4, i1 < 3",
        "output y: y float32[4]",
    ]


def test_a_read_outside_gives_the_fill():
    validate(network(FILTER))
    assert evaluate(network(FILTER), {"x": np.arange(4)})[Y].tolist() == [501, 12, 123, 235]


def test_positions_count_the_last_reduced_loop_first():
    y = Tensor("y", (), "int64")
    crosswise = Reduce("layer", (2, 2), Access(y, ()), (at(X, (0, 1), (1, 2)),), "argmax")
    assert evaluate(network(crosswise), {"x": np.array([0, 9, 0, 0])})[y] == 2


@pytest.mark.parametrize(
    ("mnemonic", "x", "numbers", "dtype", "expected"),
    [
        ("copy", np.float32([0.5, 1.5, -300, np.inf]), (), "int8", [0, 2, -128, 127]),
        ("lane.add", np.array([2**53, 0, 1, 2]), (1,), "int64", [2**53 + 1, 1, 2, 3]),
        ("lane.div", np.array([7, -7, 1, -1]), (2,), "int32", [3, -3, 0, 0]),
        ("convert", np.array([1, 3, -3, 2**40]), (2**30, 31, 1), "int16", [1, 3, -1, 32767]),
        ("convert", np.float32([1, 3, -3, 5]), (0.5, 0, 1), "int8", [1, 3, -1, 3]),
    ],
)
def test_the_machines_arithmetic(mnemonic, x, numbers, dtype, expected):
    source, y = Tensor("x", (4,), x.dtype.name), Tensor("y", (4,), dtype)
    primitive = Map("layer", (4,), at(y, (0, 1)), (at(source, (0, 1)), *numbers), mnemonic)
    assert evaluate(network(primitive, x=source), {"x": x})[y].tolist() == expected


@pytest.mark.parametrize(
    ("primitives", "fault"),
    [
        ([replace(COPY, extents=(3,))], "not a complete result"),
        ([replace(COPY, extents=(5,))], "writes outside"),
        ([replace(COPY, extents=(2,), result=at(Y, (0, 2)))], "leaves gaps"),
        ([replace(COPY, extents=(4, 2))], "its result leaves out"),
        ([replace(FILTER, extents=(4, 1))], "a loop of one turn"),
        ([replace(FILTER, extents=(4, *[2] * 7))], "too many loops"),
        ([replace(COPY, arguments=(at(Y, (0, 1)),))], "not complete"),
        ([replace(COPY, arguments=(Access(X, ()),))], "lacks an index"),
        ([replace(COPY, extents=(2,)), COPY], "elements that have a value"),
    ],
)
def test_broken_promises_are_found(primitives, fault):
    with pytest.raises(ValueError, match=fault):
        validate(network(*primitives))
