import io
import json
import time
import zipfile
from pathlib import Path

import numpy as np
import pytest
from support.images import contents

import neuromachine as nm
from neuromachine.isa.assembler import assemble
from neuromachine.isa.image import Image, Section, Segment
from neuromachine.isa.image_file import load_image, save_image

HERE = Path(__file__).parent
STORED = HERE / "format1.nmx"


def everything():
    return assemble((HERE / "everything.asm").read_text(), "everything.asm")


def saved(image):
    file = io.BytesIO()
    save_image(image, file)
    return file.getvalue()


@pytest.fixture
def load(tmp_path):
    def load(data):
        (tmp_path / "a.nmx").write_bytes(data)
        return load_image(tmp_path / "a.nmx")

    return load


def with_entry(name, change):
    file = io.BytesIO()
    with zipfile.ZipFile(STORED) as old, zipfile.ZipFile(file, "w") as new:
        for each in old.namelist():
            new.writestr(each, change(old.read(each)) if each == name else old.read(each))
    return file.getvalue()


def with_index(change):
    def rewrite(text):
        index = json.loads(text)
        change(index)
        return json.dumps(index)

    return with_entry("image.json", rewrite)


def test_format_one_still_opens_and_runs():
    result = nm.Machine(topology="ring:3").run(STORED)
    y = np.array([[1, 0], [0.5, -1]]) @ [[1, 2, 3], [4, 5, 6]] + [10, 20, 30]
    assert result.outputs["total"].tolist() == (np.rint(y @ [3, 2, 1]) / 2).tolist()
    assert [layer.name for layer in result.layers] == ["sum", "product"]
    assert result.result["about"] == {"sizes": [2, 3], "exact": True}


def test_an_image_comes_back_whole_with_its_sharing(load):
    image = load(saved(everything()))
    assert contents(image) == contents(everything())
    assert image.sections[0].segments[0].data[0] is image.sections[1].segments[0].data[0]


def test_bytes_depend_on_the_image_alone(load, monkeypatch):
    first = saved(everything())
    monkeypatch.setattr(time, "time", lambda: 2e9)
    assert saved(load(first)) == first


def test_blocks_of_any_layout_and_empty_images_come_back(load):
    matrix = np.arange(6, dtype=np.int32).reshape(2, 3)
    blocks = [matrix.T, matrix[::-1, ::2], matrix[:0], np.array(np.nan, np.float32)]
    segments = tuple(Segment("s", x.dtype.name, x.shape, (x,)) for x in blocks)
    for image in (Image((Section(None, np.array([1]), segments, [""], [""]),)), Image(())):
        assert contents(load(saved(image))) == contents(image)


def test_a_large_image_is_compact(load):
    weights, count = np.random.default_rng(0).random((3000, 16), np.float32), 200_000
    segments = tuple(Segment(f"w{n}", "float32", (16,), (w,)) for n, w in enumerate(weights))
    code, places = np.tile([0x05_00_11, 6, 6, 1], count), [f"a.py:{n % 50}" for n in range(count)]
    data = saved(Image((Section(None, code, segments, places, ["layer"] * count),)))
    assert len(data) < weights.nbytes + 60_000
    assert load(data).sections[0].places[-1] == "a.py:49"


def test_damage_is_refused_or_harmless(load):
    data, refused = STORED.read_bytes(), 0
    expected = contents(load(data))
    for at in range(0, len(data), 5):
        with pytest.raises(nm.InputError, match="is damaged"):
            load(data[:at])
        try:
            image = load(data[:at] + bytes([data[at] ^ 0x11]) + data[at + 1 :])
        except nm.InputError:
            refused += 1
        else:
            assert contents(image) == expected
    assert refused > len(data) / 10


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda x: x.update(format=2, sections=0), "has image format 2.*upgrade"),
        (lambda x: x.pop("format"), "missing required field `format`"),
        (lambda x: x.update(samples=-1), "samples"),
        (lambda x: x["host"].update(words=10**12), "code.npy is too short"),
        (lambda x: x["host"].update(words=1), "more than its index lists"),
        (lambda x: x["inputs"][0].update(name="z"), "the host has no tensor 'z'"),
        (lambda x: x["sections"][0]["segments"][0][3].append(99), "is damaged"),
        (lambda x: x["sections"][0]["segments"][0][3].append(1), "the data of w do not fit"),
    ],
)
def test_a_wrong_index_is_refused(load, change, message):
    with pytest.raises(nm.InputError, match=message):
        load(with_index(change))


def test_foreign_missing_and_pickled_files_are_refused(load, tmp_path):
    arrays, pickled = io.BytesIO(), io.BytesIO()
    np.savez(arrays, x=np.zeros(3))
    np.save(pickled, np.array([{}], object))
    for data in (
        arrays.getvalue(),
        b"halt\n",
        with_entry("code.npy", lambda _: pickled.getvalue()),
    ):
        with pytest.raises(nm.InputError, match=r"a\.nmx is damaged, or is not an image"):
            load(data)
    with pytest.raises(nm.InputError, match=r"cannot read .*No such file"):
        load_image(tmp_path / "absent.nmx")
