"""What instructions cost, and which operands they refuse."""

from math import ceil, log2, prod

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided
from support.views import random_shape, repeated, run, unit

from neuromachine.isa.table import MNEMONICS, Cost

ON_COPROCESSOR = [name for name, (row, _) in MNEMONICS.items() if row.on_coprocessor]


def ones(*shape, dtype=np.int32):
    return np.ones(shape, dtype)


def operands_for(mnemonic, shape):
    names = MNEMONICS[mnemonic][0].operands
    return [ones(2, *shape) if name == "table" else ones(*shape) for name in names]


@pytest.mark.parametrize("mnemonic", [name for name in ON_COPROCESSOR if "contract" not in name])
def test_cost_by_elements(mnemonic):
    for lanes in (1, 5, 64, 65):
        tree = ceil(log2(lanes)) if MNEMONICS[mnemonic][0].cost is Cost.REDUCTION else 0
        for shape in [(), (64,), (5, 13), (3, 0, 2)]:
            cycles, macs, _ = run(mnemonic, *operands_for(mnemonic, shape), lanes=lanes)
            assert (cycles, macs) == (ceil(prod(shape) / lanes) + tree, 0)


def test_cost_of_a_product():
    rng = np.random.default_rng(0)
    for _ in range(200):
        shape, lanes = np.array(random_shape(rng), int), int(rng.choice([1, 3, 64]))
        in_y, _, in_w = present = rng.random((3, len(shape))) < 0.6
        operands = [repeated(ones(*np.where(axes, shape, 1)), shape) for axes in present]
        b, n, k = (prod(shape[axes]) for axes in (in_y & ~in_w, in_y & in_w, ~in_y))
        cycles, macs, _ = run("contract.set", *operands, lanes=lanes)
        assert (cycles, macs) == (b * ceil(n / lanes) * k, b * n * k)


@pytest.mark.parametrize("mnemonic", [name for name in ON_COPROCESSOR if "random" not in name])
@pytest.mark.parametrize(("shape", "fault"), [((3, 5), "in shape"), ((12,), "number of axes")])
def test_every_operand_must_have_the_shape(mnemonic, shape, fault):
    for slot, misfit in enumerate(operands_for(mnemonic, shape)):
        operands = operands_for(mnemonic, (3, 4))
        operands[slot] = misfit
        with pytest.raises(ValueError, match=fault):
            run(mnemonic, *operands)


@pytest.mark.parametrize(
    ("mnemonic", "operands", "fault"),
    [
        ("copy", [repeated(ones(1), (3,)), 1], "stride 0"),
        ("copy", [ones(), ones(3)], "stride 0"),
        ("copy", [as_strided(ones(9), (3, 3), (4, 8)), 1], "overlap"),
        ("reduce.sum", [as_strided(ones(9), (3, 3), (4, 4)), ones(3, 3)], "overlap"),
        ("gather", [ones(3), ones(), ones(3)], "table lacks an axis"),
        ("gather", [ones(3), ones(2, 3), ones(3, dtype="f")], "index must have an integer"),
        ("scatter.add", [ones(2, 3), ones(3, dtype="f"), 1], "index must have an integer"),
        ("convert", [ones(3), 1, 1, 0.5, 0], "shift must be an integer"),
        ("enumerate", [ones(3), 0.5], "must be an integer"),
        ("add", [ones(), 1, 1], "no such instruction"),
        ("copy", [ones(3)], "takes 2 operands"),
        ("copy", [ones(3), ones(3, dtype="float64")], "array of float32, int8"),
        ("copy", [ones(3), ones(3, dtype="uint8")], "array of float32, int8"),
        ("copy", [ones(3), ones(13, dtype="int8")[1:].view("int32")], "aligned"),
        ("copy", [ones(*[1] * 9), 1], "more than 8 axes"),
        ("copy", [np.broadcast_to(ones(3), 3), 1], "read-only"),
        ("copy", [ones(3), 2**63], "does not fit 64 bits"),
    ],
)
def test_faults(mnemonic, operands, fault):
    with pytest.raises(ValueError, match=fault):
        run(mnemonic, *operands)


def test_an_unknown_function_is_a_fault():
    with pytest.raises(ValueError, match="no such instruction"):
        unit().apply(MNEMONICS["copy"][0].opcode, 1, [ones(3), 1], 0, set())
