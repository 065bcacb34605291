from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.images import contents

import neuromachine as nm
from neuromachine.isa.assembler import assemble
from neuromachine.isa.disassembler import disassemble
from neuromachine.isa.image import Image
from neuromachine.isa.operands import Label, Register, View
from neuromachine.isa.table import ELEMENT_TYPES, MNEMONICS, Kind
from neuromachine.isa.writer import SectionWriter


def assert_round_trip(image, **options):
    again = assemble(disassemble(image, **options))
    assert contents(again, places=False) == contents(image, places=False)


TENSORS = """
.tensor x: float32[4, 2]
.tensor w: float32[2, 3]
.tensor y: float32[4, 3]
.tensor i: int8[4]
.tensor arena: float32[100]
"""
READABLE = """
matmul y, x, w
matmul.add x[r0], y[r0 + 1], w.T
matmul y[:r1], x[r0 : r0 + r1], w
outer w, x[0], y[1]
contract w[0], y, y, "ji,ji->i"
reduce.sum w[0], y, axis=0
reduce.max arena[7], y, axis=(0, 1)
take y, w, i
put.add w, i, y
lane.add y, y, w[1]
lane.mul y[::-1, 1:], x[:, 0, None], 0.1
copy arena[10:22].reshape(3, 4).T, y
copy y.reshape(2, 6), view(arena.int8, [2, 6], [1, 1], 2 * r0 - r1 + 3)
copy arena.int16[196:], i
post x[1, None].broadcast_to(5, 2), host
receive y[::2, r3], any, 7
clamp i, i, -inf, nan
"""


@pytest.mark.parametrize("line", READABLE.strip().split("\n"))
def test_listings_read_as_people_write(line):
    listing = disassemble(assemble(TENSORS + line, "a.asm"))
    assert listing.split("\n")[6].split() == [*line.split(), ";", "a.asm:7"]


def test_every_part_of_an_image_comes_back():
    assert_round_trip(assemble((Path(__file__).parent / "everything.asm").read_text()))


@pytest.mark.parametrize(
    ("program", "params"),
    [
        ("ring", {}),
        *(("collective", {"kind": kind}) for kind in ("all-reduce", "all-to-all", "farm")),
        ("mlp", {"layers": "20,9,3"}),
    ],
)
def test_shipped_programs_come_back(program, params):
    assert_round_trip(nm.Machine(topology="grid:3x2").compile(program, params=params))


def test_large_blocks_are_left_out_unless_asked_for():
    builder = nm.Builder(nm.Machine().settings)
    builder.code().constant(np.random.default_rng(0).random((300, 100)), "w")
    listing = disassemble(builder.image())
    assert ".data block0: float32[300, 100] = ...\n.const w: float32[300, 100] = block0" in listing
    with pytest.raises(nm.InputError, match="--full-data"):
        assemble(listing)
    assert_round_trip(builder.image(), full_data=True)


def test_awkward_names_and_values_come_back():
    builder = nm.Builder(nm.Machine().settings)
    code = builder.code([5, 6, 7, 8, 9, 1])
    odd_reals = np.array([7.038531e-26, -0.0, 1e-45, np.inf, 3.4028235e38], np.float32)
    for name in ["w", "w", "w_1", "id", "for", "3", "block0", 'a"; b\\\n', "é/ü", "view"]:
        with code.layer(name):
            code.copy(code.tensor(5), code.constant(odd_reals, name))
    code.constant(np.array([0x7FC00123, 0], np.int32).view(np.float32))
    code.constant(np.array([[-(2**63)], [2**63 - 1]]))
    code.constant(np.zeros((0, 3, 2), np.int8))
    code.shares([np.arange(n * 40).reshape(n, 5, 8) for n in range(6)])
    builder.input("mask:0", (2, 3), "int8", streamed=True, shown_as="bool", example=[[1, 0, 1]] * 4)
    builder.notes["plan"] = {"rows": [{"name": "x" * 70, "time": None}] * 3, "rate": 0.1}
    assert_round_trip(builder.image())


SHAPES = [(), (7,), (3, 4), (2, 1, 6), (0, 2)]
registers = st.integers(6, 8).map(Register)
steps = st.sampled_from([0, 1, 1, 2, 4, 6, 12, -1, -4])


@st.composite
def views(draw, shape):
    strides = tuple(draw(steps) for _ in shape)
    indices = tuple(draw(st.lists(st.tuples(registers, steps), max_size=2)))
    dtype = draw(st.sampled_from(["float32"] * 9 + list(ELEMENT_TYPES)))
    segment = draw(st.integers(0, len(SHAPES) - 1))
    return View(segment, dtype, shape, strides, draw(st.integers(-1, 8)), indices)


@settings(max_examples=400, derandomize=True, deadline=None, database=None)
@given(
    st.data(), st.sampled_from(sorted({row.name: m for m, (row, _) in MNEMONICS.items()}.values()))
)
def test_any_instruction_comes_back(data, mnemonic):
    writer, operands = SectionWriter(), []
    for number, shape in enumerate(SHAPES):
        writer.declare(f"t{number}", "float32", shape)
    shape = tuple(data.draw(st.lists(st.integers(0, 3) | registers, max_size=3)))
    for name, kind in MNEMONICS[mnemonic][0].operands.items():
        choices = {
            Kind.INTEGER: st.integers(-(2**63), 2**63 - 1) | st.just(0),
            Kind.REGISTER: registers,
            Kind.REAL: st.floats(width=32, allow_nan=False),
            Kind.VIEW: views((2, *shape) if name == "table" else shape),
        }
        operands.append(data.draw(st.one_of(x for mode, x in choices.items() if kind & mode)))
        if kind & Kind.LABEL:
            operands[-1] = Label()
            writer.mark(operands[-1])
    writer.emit(mnemonic, *operands)
    assert_round_trip(Image((writer.finish(),)))


def test_code_that_names_a_missing_segment_is_refused():
    (section,) = assemble(TENSORS + "post y, 0").sections
    with pytest.raises(nm.InputError, match="segment 2, which does not exist"):
        disassemble(Image((replace(section, segments=()),)))
