from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from neuromachine.isa import table
from neuromachine.isa.encoding import decode, encode
from neuromachine.isa.errors import InputError
from neuromachine.isa.operands import Label, Register, View
from neuromachine.isa.reference import reference_page
from neuromachine.isa.writer import SectionWriter

ID, NEXT, R0, R1 = map(Register, (0, 2, 6, 7))
VECTOR = View.dense(0, "float32", [4])
VECTOR_WORDS = [0x100, 0, 4, 1]


@pytest.mark.parametrize(
    ("mnemonic", "operands", "words"),
    [
        ("halt", [], [0x01]),
        ("add", [R1, ID, -5], [0x05_00_11, 7, 0, -5]),
        ("branch.ge", [R0, 3, Label(position=9)], [0x01_05_04, 6, 3, 9]),
        ("post", [VECTOR, NEXT, 2], [0x07_00_21, *VECTOR_WORDS, 2, 2]),
        ("activate.tanh", [VECTOR, 1.5], [0x0B_0A_31, *VECTOR_WORDS, 0x3FC00000]),
        (
            "reduce.argmax",
            [VECTOR, View(3, "int16", (2, R1), (-8, 0), 40, ((R0, 16),))],
            [0x0F_03_39, *VECTOR_WORDS, 0x3_02_01_02_02, 40, 6, 16, 2, -8, 7, 0],
        ),
    ],
)
def test_pinned_encodings(mnemonic, operands, words):
    assert encode(mnemonic, operands) == words
    (statement,) = decode(words)
    assert statement.mnemonic == mnemonic
    assert repr(list(statement.operands)) == repr(operands)


def test_opcodes_of_format_one_stay():
    names = {
        0x01: "halt trap jump branch loop load store clock sleep fail",
        0x10: "set add sub mul div mod min max and or xor shl shr",
        0x20: "send post receive",
        0x30: "contract activate lane muladd clamp compare select copy convert reduce gather "
        "scatter enumerate random",
    }
    for first, run in names.items():
        for opcode, name in enumerate(run.split(), first):
            assert table.BY_OPCODE[opcode].name == name
    assert len(table.TABLE) <= 48


@pytest.mark.parametrize(
    "change", [{"name": "other"}, {"opcode": 0x77}, {"name": "x", "opcode": 256}]
)
def test_the_table_refuses_rows_that_clash_or_do_not_fit(change):
    with pytest.raises(ValueError, match=r"repeats|does not fit"):
        table.index_by_opcode([*table.TABLE, replace(table.TABLE[0], **change)])


def test_the_reference_page_is_current():
    page = Path(__file__).parents[2] / "docs" / "instruction-set.md"
    advice = "run: python -m neuromachine.isa.reference > docs/instruction-set.md"
    assert page.read_text(encoding="utf-8") == reference_page(), advice


@pytest.mark.parametrize(
    ("mnemonic", "operands", "message"),
    [
        ("lane.hypot", [], "choose from: lane.add, lane.sub"),
        ("add", [R0, 1], "add takes 3 operands, got 2"),
        ("add", [R0, 1, 0.5], "operand b of add must be an integer or a register"),
        ("set", [ID, 1], "register id is read-only"),
        ("set", [R0, 2**63], "does not fit 64 bits"),
        ("jump", [3], "must be a label"),
        ("random.normal", [View.dense(0, "int8", [1] * 9)], "at most 8 axes"),
        ("random.normal", [replace(VECTOR, indices=((R0, 1),) * 256)], "at most 255 index"),
    ],
)
def test_bad_operands(mnemonic, operands, message):
    with pytest.raises(InputError, match=message):
        encode(mnemonic, operands)


@pytest.mark.parametrize(
    "words", [[0], [0xFF], [0x0101], [0x05_00_11, 7], [0x01_00_08, 70], [8, 6]]
)
def test_illegal_code_is_not_decoded(words):
    with pytest.raises(InputError, match="instruction 1 is illegal"):
        list(decode([0x01, *words]))


def test_the_writer_places_labels_and_ends_with_a_halt():
    writer, end = SectionWriter(), Label("end")
    writer.emit("jump", end)
    writer.emit("halt")
    writer.mark(end)
    assert writer.finish().code.tolist() == [0x03, 2, 0x01, 0x01]


def test_the_writer_refuses_what_could_not_run():
    writer = SectionWriter([0, 1, 2])
    with pytest.raises(InputError, match="one for each node"):
        writer.declare("w", "int8", [1], [np.zeros(1, np.int8)] * 2)
    with pytest.raises(InputError, match="negative shape"):
        writer.declare("w", "int8", [-1])
    writer.emit("jump", Label("nowhere"))
    with pytest.raises(InputError, match="'nowhere' is not defined"):
        writer.finish()
