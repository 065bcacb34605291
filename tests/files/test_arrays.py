import pickle
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from neuromachine.builder.job import UNNAMED
from neuromachine.errors import InputError
from neuromachine.files.arrays import read_array, read_arrays, write_arrays

SAVED_FORMS = {
    "clean": "1.5,-2,3\n4,5.25,6\n",
    "header": "a,b,c\n1.5,-2,3\n4,5.25,6",
    "windows": "\ufeffA,B,C\r\n1.5,-2,3\r\n4,5.25,6\r\n",
    "byte-order mark without a header": "\ufeff1.5,-2,3\n4,5.25,6\n",
    "semicolons": "1.5;-2;3\n4;5.25;6\n",
    "decimal commas": "a;b;c\n1,5;-2;3\n4;5,25;6\n",
    "quoted decimal commas": '"1,5",-2,3\n4,"5,25",6\n',
    "tabs": "1,5\t-2\t3\n4\t5,25\t6\n",
    "padded": " 1.5, -2, 3 \n 4, 5.25, 6 \n",
    "empty rows": "\n1.5,-2,3\n\n,,\n  \n4,5.25,6\n,,\n",
    "an empty row of cells": "1.5,-2,3\n,,\n4,5.25,6\n",
    "trailing delimiters": "a,b,c,\n1.5,-2,3,\n4,5.25,6,\n",
    "title and units": "sep=,\nRun of 3 May\n\na,b,c\nm,s,kg\n1.5,-2,3\n4,5.25,6\n",
    "np.savetxt": "# a b c\n1.5e+00 -2.0e+00 3.0e+00\n4.0e+00 5.25e+00 6.0e+00\n# end\n",
    "pandas index": ",a,b,c\n0,1.5,-2,3\n1,4,5.25,6\n",
    "pandas index and column numbers": ",0,1,2\n0,1.5,-2,3\n1,4,5.25,6\n",
    "the same with semicolons": ";0;1;2\n7;1,5;-2;3\n3;4;5,25;6\n",
    "typographic minus": "1.5,\u22122,3\n4,5.25,6\n",
}
BAD_FORMS = {
    "a,b\n1,2\n\n3,x\n": r"x\.csv:4: b is 'x'; it must be a number",
    "1,2.x\n3,4\n": r":1: column 2 is '2\.x'",
    "1,2\n3\n": ":2: column 2 is ''",
    "1,2\n3,nan\n": ":2: column 2 is 'nan'",
    "#N/A,2\n3,4\n": ":1: column 1 is '#N/A'",
    "1,2\n#DIV/0!,4\n": ":2: column 1 is '#DIV/0!'",
    "label\nabout 3\n1\n": ":2: 'about 3' is not a number",
    "a,b\n1,5,2,5\n": ":2: this row has 4 cells.*semicolons",
    '1,"1,234"\n': ":1: column 2 is '1,234'; ',' may mark decimals or thousands",
    "1;1.234\n2;12.500\n": r":1: column 2 is '1\.234'; '\.' may mark decimals or thousands",
    "0,5;1\n2;1.5\n": r":2: column 2 is '1\.5'",
    "0,1,2\n0.5,0.25,1.0\n": ":1: .*looks like column numbers",
    '1,2\n3,"4\n5,6\n': "check the quotes",
    "a,b,c\n,0,1\n1,1,0\n": ":2: a is ''",
    "a,b\n": "no rows of numbers",
    "": "no rows of numbers",
}


def read_csv(folder, text):
    (folder / "x.csv").write_bytes(text.encode())
    return read_array(folder / "x.csv", "x")


@pytest.mark.parametrize("form", SAVED_FORMS)
def test_csv_as_people_save_it(tmp_path, form):
    assert read_csv(tmp_path, SAVED_FORMS[form]).tolist() == [[1.5, -2, 3], [4, 5.25, 6]]


@pytest.mark.parametrize(("text", "message"), BAD_FORMS.items())
def test_bad_or_ambiguous_csv_is_named(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read_csv(tmp_path, text)


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        (f"{2**53 + 1},-1\n", [[2**53 + 1, -1]]),
        ("0,1\n1,0\n", [[0, 1], [1, 0]]),
        ("1.234\n2.345\n", [[1.234], [2.345]]),
        ("x\n1,5\n2\n", [[1.5], [2]]),
        (",0\n0,1\n1,2\n", [[1], [2]]),
        ("1,234;2\n", [[1.234, 2]]),
    ],
)
def test_csv_that_only_looks_doubtful(tmp_path, text, rows):
    assert read_csv(tmp_path, text).tolist() == rows


def test_inputs_get_their_names(tmp_path):
    np.save(tmp_path / "one.npy", [1])
    np.savez(tmp_path / "bare.npz", [2])
    np.savez(tmp_path / "two.npz", a=[3], b=[4])

    def read(sources):
        return {name: array.item() for name, array in read_arrays(sources).items()}

    assert read(None) == {}
    assert read(tmp_path / "one.npy") == {UNNAMED: 1}
    assert read(tmp_path / "bare.npz") == {UNNAMED: 2}
    assert read({UNNAMED: tmp_path / "two.npz", "c": [5]}) == {"a": 3, "b": 4, "c": 5}
    assert read({"b": tmp_path / "two.npz", "x": tmp_path / "bare.npz"}) == {"b": 4, "x": 2}
    with pytest.raises(InputError, match="unknown array 'x'; choose from: a, b"):
        read({"x": tmp_path / "two.npz"})
    with pytest.raises(InputError, match="'a' is given twice"):
        read({UNNAMED: tmp_path / "two.npz", "a": [5]})


def test_any_output_name_survives(tmp_path):
    arrays = {"file": np.arange(3), "/head/Add:0": np.eye(2).T, "größe.npy": np.float32(1)}
    write_arrays(tmp_path / "out.npz", arrays)
    with np.load(tmp_path / "out.npz") as loaded:
        assert list(loaded) == list(arrays)
        for name, array in arrays.items():
            assert_array_equal(loaded[name], array, strict=True)


def test_files_that_are_not_plain_arrays_are_refused(tmp_path):
    np.save(tmp_path / "objects.npy", np.array([{}]))
    np.savez(tmp_path / "objects.npz", x=np.array([{}]))
    np.save(tmp_path / "words.npy", ["a"])
    np.savez(tmp_path / "whole.npz", x=np.arange(100))
    (tmp_path / "cut.npz").write_bytes((tmp_path / "whole.npz").read_bytes()[:200])
    (tmp_path / "pickle.npy").write_bytes(pickle.dumps([1]))
    (tmp_path / "empty.npy").touch()
    names = ["objects.npy", "objects.npz", "words.npy", "cut.npz", "pickle.npy", "empty.npy"]
    for name in [*names, "absent.npy", "table.xlsx"]:
        with pytest.raises(InputError, match=name):
            read_arrays(tmp_path / name)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.lists(st.sampled_from([*'12,;. \t"#a-', "\n", "\n", "# ", "sep="]), max_size=14))
def test_any_text_gives_numbers_or_a_message(tmp_path_factory, pieces):
    with suppress(InputError):
        array = read_csv(tmp_path_factory.getbasetemp(), "".join(pieces))
        assert array.ndim == 2
        assert array.size
