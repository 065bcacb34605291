import io
import os
import zipfile
from pathlib import Path

import pytest

import neuromachine as nm
from fuzz import assembler, image_loader, interpreter
from fuzz.campaign import READERS, inputs_per_case, run
from neuromachine.ext import coprocessor, engine
from neuromachine.files.arrays import read_array
from neuromachine.isa.assembler import assemble
from neuromachine.isa.disassembler import disassemble
from neuromachine.isa.image_file import load_image, save_image

INPUTS = 3000


@pytest.mark.parametrize("reader", READERS)
def test_mutated_inputs_are_accepted_or_refused(reader, tmp_path):
    outcomes, faults = run(reader, range(INPUTS // inputs_per_case(reader)), tmp_path)
    assert not faults
    assert outcomes["accepted"] > INPUTS / 20  # Or they would test only the first check.


@pytest.mark.parametrize(("start", "text"), assembler.PROGRAMS)
def test_the_assemblers_seeds_are_sound(start, text):
    image = assemble(start + text)
    assert image.sections or image.host


@pytest.mark.parametrize("text", interpreter.PROGRAMS[:-1])
def test_the_interpreters_seeds_run_to_their_end(text):
    assert nm.Machine(topology="ring:2").run(assemble(text)).phases.solve_ps > 0


@pytest.mark.skipif("NEUROMACHINE_CHECKED" not in os.environ, reason="for `make test-checked`")
def test_the_checked_build_is_the_one_under_test():
    for module in (coprocessor, engine):
        assert b"__asan_report_load" in Path(module.__file__).read_bytes()


def test_a_shown_type_is_not_handed_to_numpys_parser():
    with pytest.raises(nm.InputError, match="unknown type 'bool,,'"):
        assemble('.host\n.output o: int8[2].shown_as("bool,,")')


@pytest.mark.parametrize(
    "header",
    [
        b"{b'descr': '<i8', 'shape': ()}",
        b"{'descr':'<i8','fortran_order':False,'shape':(%d,)}" % 2**70,
    ],
    ids=["a key of bytes", "an endless extent"],
)
def test_an_array_header_that_upsets_numpy_is_damage(tmp_path, header):
    save_image(assemble("halt"), sound := io.BytesIO())
    members = {
        "image.json": zipfile.ZipFile(sound).read("image.json"),
        "places.npy": b"\x93NUMPY\x01\x00" + len(header).to_bytes(2, "little") + header,
    }
    (tmp_path / "odd.nmx").write_bytes(image_loader.zipped(members))
    with pytest.raises(nm.InputError, match="damaged"):
        load_image(tmp_path / "odd.nmx")


@pytest.mark.filterwarnings("error")
def test_arrays_that_python_2_saved_are_read_without_a_warning(tmp_path):
    save_image(assemble("halt"), sound := io.BytesIO())
    with zipfile.ZipFile(sound) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    old = members["code.npy"].replace(b"(1,), } ", b"(1L,), }")
    assert old != members["code.npy"]
    (tmp_path / "old.nmx").write_bytes(image_loader.zipped(members | {"code.npy": old}))
    (tmp_path / "old.npz").write_bytes(image_loader.zipped({"x.npy": old}))
    (tmp_path / "old.npy").write_bytes(old)
    assert load_image(tmp_path / "old.nmx").sections[0].code.tolist() == [1]
    for name in ("old.npy", "old.npz"):
        assert read_array(tmp_path / name, "x").tolist() == [1]


def test_a_slice_of_an_endless_tensor_is_disassembled():
    listing = disassemble(assemble(".tensor x: int8[2**64]\npost x[:2], 0"))
    assert "x[:2]" in listing
