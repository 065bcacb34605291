"""Each limit of docs/limits.md is a quick refusal that gives the estimate."""

import io
import pickle
import zipfile
from dataclasses import replace

import numpy as np
import onnx
import pytest
from support.small_models import save_classifier

import neuromachine as nm
from neuromachine.isa import image_file, limits
from neuromachine.isa.assembler import assemble
from neuromachine.isa.image_file import load_image, save_image
from neuromachine.report.plan import describe_image

RING = nm.Machine(topology="ring:4")
ECHO = ".host\n.input x: int8[samples, 2]\n.output y: int8[samples, 2]\n"


@pytest.fixture(autouse=True)
def small_computer(monkeypatch):
    monkeypatch.setattr(limits, "usable_memory_bytes", lambda: 10**8)


def refusal(program, machine=RING, kind=nm.InputError, **options):
    with pytest.raises(kind) as caught:
        machine.run(program, **options)
    return str(caught.value)


def test_a_fabric_that_does_not_fit_this_computer():
    with pytest.raises(nm.InputError, match=r"links of hypercube:22 would take \d\d\.\d GB"):
        nm.Machine(topology="hypercube:22").traffic()


def test_tensors_that_do_not_fit_this_computer():
    machine, params = nm.Machine(topology="torus:8x4"), {"bytes": 10**7, "steps": 0}
    assert "32 nodes would take 0.3 GB" in refusal("ring", machine, params=params)
    assert machine.run("ring", params=params, timing_only=True).time_ps > 0


def test_tensors_that_only_some_nodes_use_are_counted_as_they_are_used():
    text = ".param users = 1\n.tensor x: int8[4 * 10**7]\nbranch.ge id, users, z\ncopy x[0], 1\nz:"
    assert RING.run(assemble(text)).nodes.compute_ps.nonzero()[0].tolist() == [0]
    assert "so far would take 0.1 GB" in refusal(assemble(text, params={"users": 4}))


def test_a_host_that_posts_for_ever():
    text = ".host\n.tensor x: int8[10**6]\nagain: post x, 0\njump again"
    assert "messages so far would take" in refusal(assemble(text))


@pytest.mark.parametrize("body", ["", "sleep 0", "post x, host\nreceive x, host"])
def test_a_host_loop_that_takes_no_time(monkeypatch, body):
    monkeypatch.setattr(limits, "MAX_HOST_STEPS", 200_000)
    image = assemble(f".host\n.tensor x: int8\nagain: {body}\njump again")
    assert "200,000 instructions at one instant" in refusal(image, kind=nm.TrapError)
    RING.run(assemble(".host\nagain: sleep 1\nloop r0, 200000, again"))


@pytest.mark.parametrize("timing_only", [False, True])
def test_an_instruction_with_enormous_extents_of_stride_zero(timing_only):
    image = assemble(".tensor x: float32\nreduce.sum x, x.broadcast_to(2**47), axis=0")
    message = refusal(image, kind=nm.TrapError, timing_only=timing_only)
    assert f"has {2**47:,} elements, and the limit is {2**40:,}" in message


def test_samples():
    assert "1,000,000,000,000 samples" in refusal(assemble(ECHO + ".samples 10**12"))
    wide = ".host\n.output y: int8[samples, 10**6]\n.samples 10**6"
    assert "outputs would take 2,000.0 GB" in refusal(assemble(wide))


def test_lists_that_double_with_every_line():
    lines = [".let a0 = range(2**20)", *(f".let a{n + 1} = [a{n}, a{n}]" for n in range(60))]
    with pytest.raises(nm.InputError, match=r":4:\d+: a list has at most"):
        assemble("\n".join([*lines, '.note "all", a60']))


def test_the_data_of_a_program_in_all():
    with pytest.raises(nm.InputError, match=r":2:1: the program's data would take 4\.0 GB"):
        assemble(".const a: int8[9] = 1\n.const b: float32[10**9] = 1")


@pytest.mark.parametrize("suffix", [".nmx", ".npz"])
@pytest.mark.parametrize(
    ("method", "message"),
    [(zipfile.ZIP_DEFLATED, "unpacking it would take 0.0 GB"), (zipfile.ZIP_BZIP2, "deflate")],
)
def test_zip_bombs(tmp_path, monkeypatch, suffix, method, message):
    monkeypatch.setattr(limits, "usable_memory_bytes", lambda: 10**6)
    bomb = tmp_path / f"bomb{suffix}"
    with zipfile.ZipFile(bomb, "w", method) as archive:
        archive.writestr("image.json", bytes(2 * 10**6))
    found = refusal(bomb) if suffix == ".nmx" else refusal(assemble(ECHO), inputs=bomb)
    assert message in found


def test_an_images_index(tmp_path, monkeypatch):
    monkeypatch.setattr(image_file, "MAX_INDEX_BYTES", 100)
    RING.compile("ring", output=tmp_path / "ring.nmx")
    assert "bytes, and the limit is 100" in refusal(tmp_path / "ring.nmx")


def test_an_array_whose_header_claims_too_much(tmp_path):
    with open(tmp_path / "x.npy", "wb") as file:
        header = {"descr": "<f4", "fortran_order": False, "shape": (2**55,)}
        np.lib.format.write_array_header_1_0(file, header)
    assert "cannot read" in refusal(assemble(ECHO), inputs=tmp_path / "x.npy")


class Trojan:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


@pytest.mark.parametrize("name", ["x.npy", "x.npz", "pickle.npy", "image.nmx"])
def test_no_file_is_unpickled(tmp_path, name):
    objects, path = np.array([Trojan(tmp_path / "opened")]), tmp_path / name
    np.save(tmp_path / "x.npy", objects)
    np.savez(tmp_path / "x.npz", x=objects)
    (tmp_path / "pickle.npy").write_bytes(pickle.dumps(objects[0]))
    save_image(assemble("halt"), sound := io.BytesIO())
    with zipfile.ZipFile(sound) as old, zipfile.ZipFile(tmp_path / "image.nmx", "w") as new:
        new.writestr("image.json", old.read("image.json"))
        new.write(tmp_path / "x.npy", "places.npy")
    found = refusal(path) if name == "image.nmx" else refusal(assemble(ECHO), inputs=path)
    assert "damaged" in found
    assert not (tmp_path / "opened").exists()


@pytest.mark.parametrize("location", ["own", "../outside", "{root}/outside", "link", "up/outside"])
@pytest.mark.parametrize("as_object", [False, True])
def test_a_model_reads_only_its_own_folder(tmp_path, monkeypatch, location, as_object):
    (folder := tmp_path / "model").mkdir()
    save_classifier(folder)
    model = onnx.load(folder / "model.onnx")
    weights = model.graph.initializer[0]
    for path in (tmp_path / "outside", folder / "own"):
        path.write_bytes(weights.raw_data)
    (folder / "link").symlink_to(tmp_path / "outside")
    (folder / "up").symlink_to(tmp_path)
    onnx.external_data_helper.set_external_data(weights, location.format(root=tmp_path))
    weights.ClearField("raw_data")
    (folder / "model.onnx").write_bytes(model.SerializeToString())
    monkeypatch.chdir(folder)
    program = model if as_object else folder / "model.onnx"
    if location == "own" and not as_object:
        assert RING.run(program).outputs
    else:
        assert "cannot read" in refusal(program)


def odd_ports():
    image = assemble(ECHO + "post x[0], host\nreceive y[0], host\n.samples 2")
    host, (x,), (y,) = image.host, image.inputs, image.outputs
    yield replace(image, host=replace(host, segments=host.segments * 2)), "2 tensors for the port"
    yield replace(image, outputs=(replace(x, streamed=False),)), "both streamed and not"
    yield replace(image, outputs=(replace(y, dtype="O"),)), "unknown type"
    yield replace(image, outputs=(replace(y, scale=-1.0),)), "scale above 0"
    yield replace(image, sections=(replace(host, nodes=(2**63,)),)), "which ring:4 lacks"
    yield replace(image, notes={"bound_inputs": 3}), "the note bound_inputs"


@pytest.mark.parametrize(("image", "message"), list(odd_ports()))
def test_an_image_that_contradicts_itself(tmp_path, image, message):
    with open(tmp_path / "odd.nmx", "wb") as file:
        save_image(image, file)
    assert message in refusal(load_image(tmp_path / "odd.nmx"))


def test_notes_may_have_the_compilers_names():
    image = assemble('.note "plan", [3]\n.note "mapping", {"replicas": "many"}')
    assert "replicas many" in describe_image(image)
    assert "replicas many" in nm.summary(RING.run(image))
