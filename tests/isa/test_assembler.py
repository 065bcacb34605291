from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import neuromachine as nm
from neuromachine.isa.assembler import assemble, description, parameters
from neuromachine.isa.encoding import decode
from neuromachine.isa.operands import Register, View
from neuromachine.isa.source import AssemblyError

R0, R1 = Register(6), Register(7)
TENSORS = ".tensor x: float32[3, 4]\n.tensor v: float32[4]\n"
A, B = np.arange(12.0).reshape(3, 4) ** 2 % 7, np.arange(8.0).reshape(4, 2) - 3


def operands(line):
    return next(decode(assemble(TENSORS + line).sections[0].code.tolist())).operands


def test_a_small_program_word_for_word():
    text = "# Count.\r\n.let i = r1\r\n\r\ntop: sleep 2 * 5 ; ns\r\n\tloop i, nodes, top"
    (section,) = assemble(text, "some/folder/count.asm").sections
    assert section.code.tolist() == [0x09, 10, 0x05_00_05, 7, 1, 0, 0x01]
    assert section.places == ("count.asm:4", "count.asm:5", "count.asm:5")
    assert description(text) == "Count."


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("-7 // 2 + 7 % 4 * 2 ** 3", 20),
        ("(1 << 70 >> 66) | 0b11 ^ ~0 & 1", 18),
        ("ceil(log2(1000)) + floor(7 / 2) + abs(-1)", 14),
        ("max(1, min(5, 9)) if 1 < 2 <= 2 and not 0 else 1 // 0", 5),
        ("len(x) * 100 + x.shape[1] * 10 + x[0, :2].size", 342),
        ("host + any", -3),
        ("sqrt(2.25) / 2", 0.75),
        ("-inf", -np.inf),
    ],
)
def test_expressions(expression, value):
    assert operands(f"copy v, {expression}")[1] == value


@pytest.mark.parametrize(
    ("text", "layout"),
    [
        ("x[-1, ::-2]", ((2,), (-2,), 11)),
        ("x[r0]", ((4,), (1,), 0, ((R0, 4),))),
        ("x[..., 3 - 2 * r0 + r1, None]", ((3, 1), (4, 0), 3, ((R0, -2), (R1, 1)))),
        ("x[r0 + 1 : r0 + 3, 1]", ((2,), (4,), 5, ((R0, 4),))),
        ("x[r0 : r1 + r0].T", ((4, R1), (1, 4), 0, ((R0, 4),))),
        ("x[:, :r1][1:, 1:3]", ((2, 2), (4, 1), 5)),
        ("x.reshape(2, -1, 2).transpose(2, 0, 1)", ((2, 2, 3), (1, 6, 2))),
        ("v.broadcast_to(r1, 4)", ((R1, 4), (0, 1))),
        ("view(x[1], [2, r1], [-1, 0], 3 * r0 + 2)", ((2, R1), (-1, 0), 6, ((R0, 3),))),
    ],
)
def test_views(text, layout):
    assert operands(f"post {text}, 0")[0] == View(int(text[:2] == "v."), "float32", *layout)


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("matmul y, a, b", A @ B),
        ("matmul.add y, a[0], a.T", 1 + A[0] @ A.T),
        ("matmul y, view(a, [3, 2], [1, 1]), b[0]", np.correlate(A[0], B[0])),
        ("outer y, a[1], b[2]", np.outer(A[1], B[2])),
        ('contract.add y, a, b, "ik,kj->ji"', 1 + (A @ B).T),
        ("reduce.sum y, a, axis=0", A.sum(axis=0)),
        ("reduce.argmax y, a, axis=-1", A.argmax(axis=1)),
        ("reduce.max y, a", A.max()),
        ("take y, a, rows", A[[2, 0, 2]]),
        ("put.add y, rows, a", 1 + np.array([A[1], [0] * 4, A[0] + A[2]])),
        ("lane.sub y, a, b[:, 0]", A - B[:, 0]),
        ("enumerate y", np.arange(5)),
    ],
)
def test_short_forms_compute_what_numpy_does(line, expected):
    image = assemble(f"""
        .const a: float32[3, 4] = {A.tolist()}
        .const b: float32[4, 2] = range(-3, 5)
        .const rows: int8[3] = [2, 0,  ; A comment, with a stray ] in it.
                                2]
        .tensor y: float32[{expected.shape}] = 1
        {line}
        send y, host
        .host
        .output y: float32[{expected.shape}]
        receive y, any
    """)
    assert np.array_equal(nm.Machine(topology="ring:1").run(image).outputs["y"], expected)


PARAMETERS = """.param n = 4
.param rate = 1 / n
.require n > 0, "n must be positive; try 1"
.tensor x: float32[n] = rate
"""


def test_parameters():
    assert parameters(PARAMETERS) == {"n": 4, "rate": 0.25}
    for params, data in [({"n": "2"}, [0.5] * 2), ({"n": np.int64(1), "rate": 3}, [3])]:
        assert assemble(PARAMETERS, params=params).sections[0].segments[0].data[0].tolist() == data


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"m": 1}, "unknown parameter 'm'; choose from: n, rate"),
        ({"n": "many"}, "parameter n must be an integer, not 'many'"),
        ({"n": 2.5}, "parameter n must be an integer, not 2.5"),
        ({"rate": "fast"}, "parameter rate must be a number"),
        ({"n": -1}, "p.asm:3:1: n must be positive; try 1"),
    ],
)
def test_bad_parameters(params, message):
    with pytest.raises(nm.InputError, match=message):
        assemble(PARAMETERS, "p.asm", params)


def test_constants_outlive_their_section_and_tensors_do_not():
    text = TENSORS + ".let n = 3\n.let i = r0\n.host\n.let i = r1\nset i, n\n"
    assert assemble(text).host.code.tolist() == [0x01_00_10, 7, 3, 0x01]
    with pytest.raises(nm.InputError, match="unknown name 'v'"):
        assemble(text + "post v, 0")


ERRORS = r"""
         lane.max x, x         | 3:10: lane.max takes 3 operands, got 2
send x                         | 3:1: send takes 2 or 3 operands, got 1
top: lane.most x, x, x         | 3:6: unknown instruction 'lane.most'; choose from: lane.add
matmull x, x, x                | 3:1: unknown instruction 'matmull'; choose from: halt
.tensors y: int8               | 3:1: unknown directive '.tensors'; choose from: .param
copy v, 1 + vv                 | 3:13: unknown name 'vv'; choose from: v
.note "é", [1,\n  "ü", z]      | 4:8: unknown name 'z'
copy v v                       | 3:6: invalid syntax
copy v, x[1                    | 3:1: a bracket is never closed
copy v, x)                     | 3:1: a bracket is closed that was never opened
@                              | 3:1: expected a label, an instruction or a directive
copy v, x[3]                   | 3:9: index 3 is outside an axis of 3
copy v, x[[0, 1]]              | 3:9: a position is a sum of integers
copy v, x[r0 * r1]             | 3:11: an index cannot multiply two registers
copy v, x[r0:r1]               | 3:9: a slice's length must be a count or one register
copy v, x[::0]                 | 3:9: a slice's step cannot be 0
copy v, x                      | 3:1: cannot broadcast shape (3, 4) to (4,)
copy v, x[1].int8              | 3:9: only a whole tensor can be seen as another type
copy v, v + 1                  | 3:9: expected a number, got a view
copy v, 1e39                   | 3:1: 1e+39 does not fit float32
copy v, "1"                    | 3:1: text in quotes cannot be an operand
set r0, r1 + 1                 | 3:1: registers can be combined only in an index
set id, 1                      | 3:1: register id is read-only
set r0, 1 // 0                 | 3:9: integer division or modulo by zero
set r0, 9 ** 9 ** 9 ** 9       | 3:14: the result does not fit 128 bits
set r0, 1 << 10 ** 18          | 3:9: the result does not fit 128 bits
set r0, open("f")              | 3:9: unknown function 'open'; choose from: abs
set r0, x.__class__            | 3:9: unknown property '__class__'; choose from: T, shape, size
set r0, [n for n in x]         | 3:9: assembly has no such expression
set r0, sqrt()                 | 3:9: sqrt does not take these arguments
matmul v, v, x                 | 3:1: axis 'k' is both 4 and 3 long
contract x, x, v               | 3:1: contract needs views of one shape, not (3, 4) and (4,); add
reduce.sum v, x                | 3:1: reduce needs views of one shape, not (4,) and (3, 4); name
reduce.sum v, x, axis=2        | 3:1: shape (3, 4) does not have the axes (2,)
post v, 0, tag=1               | 3:1: operands are given by position
jump end\n.host\nend:          | 3:6: this section has no label 'end'
a: halt\n a:                   | 4:2: label 'a' is defined twice
.let next = 1                  | 3:1: the name 'next' is built in
.let x = 1                     | 3:1: 'x' is already defined
.let y                         | 3:1: expected .let NAME = VALUE
.tensor y float32[2]           | 3:11: invalid syntax
.tensor y: float64[2]          | 3:12: unknown name 'float64'; choose from: float32
.tensor y: int8[-1]            | 3:12: the shape (-1,) has a negative extent
.tensor y: int8[samples]       | 3:1: only an input or an output can be streamed
.const y: int8[2] = [1, 128]   | 3:1: 128 does not fit int8
.const y: int8[2] = 0.5        | 3:1: 0.5 does not fit int8
.const y: int8[2] = [1, 2, 3]  | 3:1: data of shape (3,) do not fit shape (2,)
.const y: int8[2] = [1, [2]]   | 3:1: the rows of the data differ in length
.const y: int8[10 ** 12] = 1   | 3:1: a tensor with data has at most
.const y: int8[2] = ...        | 3:1: the listing left these values out
.const y: int8 = shares(1, 2)  | 3:1: y needs one array, or one for each node
.input y: int8                 | 3:1: inputs and outputs are in the host's memory
.host\n.tensor y: int8\ncopy y, 1 | 5:1: the host only feeds and collects
.nodes 1, 2\n.nodes 2          | 4:1: there is already a section for node 2
.nodes range(10 ** 12)         | 3:8: a range has at most
.nodes host                    | 3:1: nodes are numbered from 0
.layer                         | 3:1: expected .layer "NAME"
"""


@pytest.mark.parametrize("case", ERRORS.strip("\n").split("\n"))
def test_errors_name_their_place_and_cause(case):
    text, message = case.replace(r"\n", "\n").split(" | ")
    with pytest.raises(nm.InputError) as caught:
        assemble(TENSORS + text, "xor.asm")
    assert str(caught.value).startswith(f"xor.asm:{message}")


EVERYTHING = (Path(__file__).parent / "everything.asm").read_text()
PIECES = [*"[](),:.=*-\"'\n\\\0é0", "r0", "x", "w0", "None", "...", "1e999", "2**99", "int8", "{}"]


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(
    st.integers(85, len(EVERYTHING)),
    st.integers(0, 6),
    st.lists(st.sampled_from(PIECES), max_size=3),
)
def test_any_typing_mistake_is_a_located_error(at, removed, pieces):
    with suppress(AssemblyError):
        assert assemble(EVERYTHING[:at] + "".join(pieces) + EVERYTHING[at + removed :]).sections
