from fractions import Fraction
from math import ceil

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from neuromachine.errors import InputError
from neuromachine.files.messages import read_messages, write_deliveries

HEADER = "time_ns,source,target,bytes\n"


def read(folder, text):
    (folder / "m.csv").write_bytes(text.encode())
    return read_messages(folder / "m.csv", 16)


@pytest.mark.parametrize(
    "text",
    [
        HEADER + "10.5,1,2,64\n0,3,4,0\n",
        "10.5,1,2,64\n0,3,4,0\n",
        "\ufeffBytes; Target;note;SOURCE;Time (ns)\r\n64;2;a, b;1;10,5\r\n\r\n0;4;;3;0\r\n",
        HEADER.replace(",", "\t") + "1.05e1\t1.0\t2.0\t64.0\n0\t3\t4\t0\n",
    ],
)
def test_columns_are_found_by_name(tmp_path, text):
    messages = read(tmp_path, text)
    columns = [messages.time_ps, messages.source, messages.target, messages.size_bytes]
    assert np.transpose(columns).tolist() == [[10_500, 1, 2, 64], [0, 3, 4, 0]]


@settings(derandomize=True, deadline=None, max_examples=100)
@given(
    st.lists(st.from_regex(r"[0-9]{1,14}(\.[0-9]{1,3}0{0,30}[0-9]?)?", fullmatch=True), min_size=1)
)
@example(["0.07", "1.1", "2.007", "0.0001", "1e-400", "1.00000000000000000000000000000000000001"])
@example(["999999999999999", "9007199254740.993", "0", "4.35e2"])
def test_times_round_up_exactly(times):
    messages = read_messages([(time, 0, 1, 0) for time in times], 2)
    assert messages.time_ps.tolist() == [ceil(Fraction(time) * 1000) for time in times]


def test_a_time_may_have_any_exponent(tmp_path):
    times = [f"0e{'9' * 20}", f"1e-{'9' * 20}", "1_0.0001 "]
    messages = read(tmp_path, HEADER + "".join(f"{time},0,1,8\n" for time in times))
    assert messages.time_ps.tolist() == [0, 1, 10_001]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("-1,0,1,8", "time_ns is '-1'"),
        ("1e99,0,1,8", "time_ns is '1e99'"),
        ("soon,0,1,8", "time_ns is 'soon'"),
        ("0,16,1,8", "source is '16'; it must be a node from 0 to 15"),
        ("0,0,1.5,8", r"target is '1\.5'"),
        ("0,0,1,-8", "bytes is '-8'"),
        ("0,0,1", "bytes is ''"),
    ],
)
def test_a_bad_row_is_named_by_its_line(tmp_path, row, message):
    with pytest.raises(InputError, match=rf"m\.csv:3: {message}"):
        read(tmp_path, f"{HEADER}0,0,1,8\n{row}\n")
    with pytest.raises(InputError, match=rf"m\.csv:5: {message}"):
        read(tmp_path, f"{HEADER}\n0,0,1,8\n\n{row}\n")


def test_a_missing_column_is_named(tmp_path):
    with pytest.raises(InputError, match=r"needs one column named time_ns.*it has 'time_us'"):
        read(tmp_path, "time_us,source,target,bytes\n0,0,1,8\n")


def test_deliveries_are_plain_csv_with_no_formulas(tmp_path):
    text = "=Note;Time_NS;source;target;bytes;delivered_ps\n=1+1;0,5;0;1;8;1\n-3;1;1;0;8;2\n"
    messages = read(tmp_path, text + "a, b;2;1;0;8;3\n-1+A1;3;1;0;8;4\n")
    write_deliveries(tmp_path / "d.csv", messages, np.array([7, 8, 9, 10]))
    assert (tmp_path / "d.csv").read_text().splitlines() == [
        "'=Note,time_ns,source,target,bytes,delivered_ps",
        "'=1+1,0.5,0,1,8,7",
        "-3,1,1,0,8,8",
        '"a, b",2,1,0,8,9',
        "'-1+A1,3,1,0,8,10",
    ]


def test_a_long_file_is_repeated_row_for_row(tmp_path):
    rows = [f"{row}.5,{row % 16},{row % 7},{row % 300}" for row in range(80_000)]
    messages = read(tmp_path, HEADER + "\n".join(rows))
    assert (messages.time_ps == 1000 * np.arange(len(rows)) + 500).all()
    write_deliveries(tmp_path / "d.csv", messages, 3 * np.arange(len(rows)))
    written = (tmp_path / "d.csv").read_text().splitlines()
    assert written[1:] == [f"{row},{3 * number}" for number, row in enumerate(rows)]


_CELLS = ["0", "3", "7", "15", "+2", "2.", "1e1", "0.0001", "1.234", "1_0", "nan", "x", "9" * 20]


@settings(derandomize=True, deadline=None, max_examples=150)
@given(
    st.sampled_from(",;\t"),
    st.lists(st.sampled_from(_CELLS), min_size=1, max_size=2),
    st.integers(0, 3),
)
def test_plain_rows_are_read_as_quoted_ones_are(tmp_path_factory, delimiter, cells, column):
    def outcome(quote):
        rows = [["1"] * column + [cell] + ["1"] * (3 - column) for cell in cells]
        lines = [delimiter.join(f"{quote}{cell}{quote}" for cell in row) for row in rows]
        try:
            found = read(tmp_path_factory.getbasetemp(), "\n".join(lines))
        except InputError as error:
            return str(error)
        return np.stack([found.time_ps, found.source, found.target, found.size_bytes]).tolist()

    assert outcome("") == outcome('"')
