"""A statement or two of assembly, mutated, after the declarations that it needs."""

from contextlib import contextmanager
from unittest.mock import patch

from neuromachine.isa import values
from neuromachine.isa.assembler import assemble
from neuromachine.isa.table import MNEMONICS

from .mutation import mutated_text, tokens

X, W = ".tensor x: float32[4]\n", ".tensor w: int8[4, 4]\n"
PROGRAMS = (
    ("", "a: loop r0, samples, a"),
    ("", "branch.ne id, 0, b\nb:"),
    ("", "add r1, r2, ~3"),
    ("", "sleep 2 ** 5 // 3 % 7 << 1"),
    ("", ".param n = 1 if 2 < 3.5 and not 0 else 4"),
    (".param n = 3\n", '.require n >= max(0, floor(log2(n))), "text"'),
    ("", ".let a = [1, (2, 3), range(4)][2][1]"),
    ("", '.note "about", {"sizes": [2, 3.5], "exact": True}'),
    ("", '.topology "ring:3"'),
    ("", '.layers "a", "b"\n.layer "a"'),
    ("", ".samples len(range(1, 9, 2))"),
    ("", ".data d: float32[2, 2] = [[1, 2],\n[4, inf]]"),
    ("", '.const c: int16[2].named("a/b") = base64("AQACAA==")'),
    (".nodes 0, 2\n", ".tensor b: int16[3] = shares([10, 20, 30], [1])"),
    ("", ".nodes range(2), 5\n.nodes"),
    (".host\n", ".input i: float32[samples, 2] = [[1, 0], [0.5, -1]]"),
    (".host\n", '.output o: int8[2 * samples].scaled(0.5).shown_as("bool")'),
    (".host\n.input i: int8[samples, 2]\n", "post i[r0], 0"),
    (X, "receive x[::-1], any, 5"),
    (X, "send x[r1 + 1 : r1 + 3], next"),
    (X, "load r3, x.int32[2 * r0 - 1]"),
    (X, "muladd x, x[0], 0.5, r1"),
    (X, "copy view(x, [2, r1], [1, 0], r2 + 1, int8), 1"),
    (X, "activate.tanh x[None, ...], x.broadcast_to(1, 4)"),
    (X, "reduce.sum x[0], x.reshape(2, -1), axis=(0, 1)"),
    (W, "matmul w[0], w[1], w.T"),
    (W, 'contract.add w[0], w.transpose(1, 0), w[:, 1], "ij,j->i"'),
    (W, "take w[:2], w, w[0, :2]"),
    (W, "put.add w, w[0, :w.shape[0] - 2], w.size"),
    (W, "fail w[0] ; a comment"),
)
VOCABULARY = sorted(
    {token for _, text in PROGRAMS for token in tokens(text)}
    | {*MNEMONICS, *values.FUNCTIONS, *values.PROPERTIES, "None", "...", "[]", "()", '""', "x", "w"}
)


@contextmanager
def fuzzer(folder):
    def attempt(random):
        start, text = random.choice(PROGRAMS)
        if random.random() < 0.1:
            start, text = "", start + text + "\n" + random.choice(PROGRAMS)[1]
        assemble(start + mutated_text(random, text, VOCABULARY))

    # Filling gigabytes is allowed, and would take all the time.
    with patch.object(values, "MAX_DATA_ELEMENTS", 2**16), patch.object(values, "MAX_RANGE", 2**10):
        yield attempt
