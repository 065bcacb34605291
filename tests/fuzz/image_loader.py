"""Image files with a mutated index, member or container. Some of those that load are also run."""

import io
import json
import zipfile
from contextlib import contextmanager

from neuromachine import Machine, summary
from neuromachine.isa.assembler import assemble
from neuromachine.isa.disassembler import disassemble
from neuromachine.isa.image_file import load_image, save_image
from neuromachine.report.plan import describe_image

from .campaign import rewritable
from .interpreter import small_limits
from .mutation import mutated_bytes, mutated_json, times

PROGRAM = """
.note "mapping", {"name": "data", "replicas": 1, "stages": 1, "width": 1, "samples_a_step": 1}
.note "plan", []
.note "bound_inputs", []
.nodes 0, 1
.tensor v: int8[2] = shares([1, 2], [3, 4])
.layer "sum"
        receive v, host
        lane.add v, v, 1
        send v, host
.host
.input x: int8[samples, 2] = [[1, 2]]
.output y: int8[samples, 2].scaled(0.5)
        post x[0], 0
        post x[0], 1
        receive y[0], 0
        receive y[0], 1
"""
TEXTS = ("", "x", "y", "v", "sum", "ring:2", "int8", "int64", "float32", "bool", "O", "U9", "../x")


@contextmanager
def fuzzer(folder):
    machine = Machine(topology="ring:2")
    save_image(assemble(PROGRAM), file := io.BytesIO())
    with zipfile.ZipFile(file) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    index = json.loads(members["image.json"])

    def mutant(random):
        way = random.random()
        if way < 0.5:
            return mutated_bytes(random, file.getvalue())
        if way < 0.65:
            name = random.choice(list(members))
            return zipped(members | {name: mutated_bytes(random, members[name])})
        changed = index
        for _ in times(random):
            changed = mutated_json(random, changed, TEXTS)
        return zipped(members | {"image.json": json.dumps(changed)})

    def attempt(random):
        image = load_image(rewrite(mutant(random)))
        use = random.random()
        if use < 0.2:
            summary(machine.run(image, max_time="10us"))
        elif use < 0.3:
            describe_image(image)
            disassemble(image)

    with small_limits(), rewritable(folder / "image.nmx") as rewrite:
        yield attempt


def zipped(members):
    """An archive whose checksums are right, so that the reader looks inside."""
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, data in members.items():
            archive.writestr(zipfile.ZipInfo(name), data)
    return file.getvalue()
