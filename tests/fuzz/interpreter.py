"""Machine code with mutated words, on the real engine.

Starting an engine costs far more than a short program does. So a case is a machine whose host and
nodes each run another mutant, and send one another messages. A trap ends only its own node.
"""

from contextlib import contextmanager
from dataclasses import replace
from itertools import product
from unittest.mock import patch

import numpy as np

from neuromachine.isa import limits
from neuromachine.isa.assembler import assemble
from neuromachine.isa.table import MNEMONICS
from neuromachine.machine import load_settings
from neuromachine.simulation.host import Host
from neuromachine.simulation.loader import Loader
from neuromachine.simulation.part import Part
from neuromachine.simulation.ranks import SOLO
from neuromachine.simulation.sections import Assignment

from .mutation import WORD_EDGES, spliced, times

NODES = 31
INPUTS_PER_CASE = NODES + 1
MAX_TIME_PS = 3 * 10**8
# Each extent is a number of its own, so that replacing it everywhere keeps the shapes matched.
A, B = ".tensor a: float32[11, 13]\n", ".const b: int8[13, 17] = 1\n"
LONG = ".tensor a: float32[2100]\n"
PROGRAMS = (
    A + "random.normal a\nactivate.tanh a, a[::-1]\nlane.pow a, a[0], a[:, :1]",
    A + B + "muladd a, a, b[:11, 4:], 0.5\nconvert a, a, 3, r0, 2\ncompare.lt a.int8, 1, r1",
    A + B + "select a.T, b[:, 6:], 1.5, a.T\nclamp a, a, -1, b[0, 4:]\nlane.div a.int16, 7, 2",
    A + B + ".tensor y: int32[11, 17]\nmatmul y, a, b\nmatmul.add a, y, b.T",
    A + B + 'outer a, b[2:, 0], b[:, 16]\ncontract a[0], b, b, "ij,ij->i"',
    ".tensor a: float32[29, 29]\nenumerate a\nmatmul a, a.T, a",
    ".tensor a: int16[3, 29, 23]\nmatmul a[2, :23], a[0].T, a[1]",
    '.tensor a: int8[19, 5, 5]\ncontract a, a, a, "bij,bjk->bik"',
    A + "enumerate a, 5\nreduce.argmax a[0], a, axis=0\nreduce.sum a[:, 12], a, axis=1",
    A + ".tensor i: int64[11]\nenumerate i\ntake a, a, i\nput.add a, i[::-1], a",
    A + ".tensor i: int8[13] = 10\ngather a[10], a, i\nscatter a, i, 2.0",
    A + "set r0, 10\nset r1, 13\ncopy view(a, [r1], [1], 13 * r0), view(a, [r1], [-1], 12)",
    LONG + "random.uniform a\ncopy a[1:], a[:-1]\nreduce.max a[2099], a, axis=0",
    LONG + "copy a.reshape(3, 7, 100).transpose(2, 0, 1), a.int16[2100:].reshape(100, 3, 7)",
    ".tensor a: int8[23]\ncopy a, 1\nlane.add a[::-1], a, a[22]\nstore a[22], 5\npost a, id",
    ".tensor a: int64[11]\nl: store a[r0], r0\nload r1, a[10 - r0]\ndiv r2, r1, 3\nloop r0, 11, l",
    A + "l: post a[r0], next\nreceive a[10 - r0], any\nloop r0, 11, l",
    A + "post a.T, id, 5\nreceive a[::-1], id, 5\nsend a[10], host",
    B + "clock r0\nmod r1, r0, 7\nsleep r1\nshl r2, r1, 9\nbranch.lt r2, 0, l\nfail b\nl: trap r2",
)
HOST_PROGRAM = """.host
.input x: float32[samples, 13]
.output y: float32[samples, 13]
.samples 3
l: post x[r0], r0
post x[r0, ::-1], host
receive y[r0], any
loop r0, samples, l
"""
VARIED = {
    "link.channels": ("buffered", "rendezvous"),
    "node.clock_mhz": (1, 10),
    "coprocessor.kind": ("lanes", "systolic", "bit-serial", "analog", "none"),
}
LINKS = (
    {},
    {"link.switching": "cut-through", "link.routing": "valiant"},
    {"link.routing": "adaptive"},
    {"link.switching": "wormhole", "link.flit_bytes": 64},
    {"link.routing": "valiant", "faults": ["link:3-4@9us", "node:9@60us", "link:all:errors=0.1"]},
    {"link.switching": "wormhole", "link.flit_bytes": 64, "faults": ["link:0-1", "node:2@90us"]},
)
HEADERS = [row.opcode | function << 8 for row, function in MNEMONICS.values()]
SMALL = (*range(-3, 20), 23, 29, 64, 100, 1024, 1025, 2100)


@contextmanager
def small_limits():
    """Work up to the real limits is allowed, and would take all the time."""
    lowered = {"MAX_POSITIONS": 2**18, "MAX_HOST_STEPS": 2000, "MAX_SAMPLES": 1000}
    with patch.multiple(limits, usable_memory_bytes=lambda: 2**26, **lowered):
        yield


@contextmanager
def fuzzer(folder):
    sections = [assemble(text).sections[0] for text in PROGRAMS]
    frame = assemble(HOST_PROGRAM)
    constants = [x.data[0] for each in sections for x in each.segments if not x.writable]
    before = [block.tobytes() for block in constants]
    common = {"topology": f"ring:{NODES}", "node.memory_kib": 64, "coprocessor.rows": 8}
    machines = [
        load_settings(overrides=common | dict(zip(VARIED, values, strict=True)) | link)
        for link, *values in product(LINKS, *VARIED.values())
    ]

    def attempt(random):
        mutants = [mutated(random, random.choice(sections), (node,)) for node in range(NODES)]
        image = replace(frame, sections=mutants, host=mutated(random, frame.host, (-1,)))
        run(random.choice(machines), image, timing_only=random.random() < 0.1)
        assert [block.tobytes() for block in constants] == before

    with small_limits():
        yield attempt


def mutated(random, section, nodes):
    words = section.code.tolist()
    for _ in times(random):
        at, way = random.randrange(len(words)), random.random()
        old = words[at]
        # A step of one takes a view that ends with its segment just past it.
        near = (max(old - 1, -(2**63)), min(old + 1, 2**63 - 1))
        new = random.choice(random.choice((near, near, SMALL, SMALL, WORD_EDGES)))
        if way < 0.25:
            words = [new if word == old else word for word in words]
        elif way < 0.5:
            words[at] = new
        elif way < 0.6:
            words[at] = ~old if way < 0.53 else old ^ 1 << random.randrange(40)
        elif way < 0.8:  # In a view's first word, this is the element type.
            words[at] = old & ~255 | random.randrange(5)
        elif way < 0.95:  # In a header, this is another instruction with the same operands.
            at = random.choice([at for at, word in enumerate(words) if word >> 16 & 255] or [0])
            words[at] = words[at] & ~0xFFFF | random.choice(HEADERS)
        else:
            words = spliced(random, words, [new]) or [new]
    return replace(section, nodes=nodes, code=np.array(words, np.int64))


def run(settings, image, timing_only):
    part = Part(settings, SOLO, 0, timing_only=timing_only)
    part.limit_time(MAX_TIME_PS)
    host = Host(image, {}, 0, timing_only)
    loaded = Loader(Assignment(image, settings.fabric, ()), part, host.samples).load(host)
    part.engine.boot(loaded, 0, driven_by_simpy=False)
    while part.engine.earliest() < MAX_TIME_PS:
        part.engine.advance(MAX_TIME_PS)
