import pytest

from neuromachine.report.text import WIDTH, duration, entry, percent, size, table


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (duration(0), "0 ps"),
        (duration(1500), "1.5 ns"),
        (duration(123_456_789), "123.5 µs"),
        (duration(999_999), "1 µs"),
        (duration(5 * 10**15), "5,000 s"),
        (size(8192), "8.192 kB"),
        (percent(1e-5), "<0.1%"),
    ],
)
def test_units(text, expected):
    assert text == expected


def test_a_long_name_keeps_its_ends():
    lines = table(["Layer", "Time"], [["/encoder" + "/block" * 20 + "/MatMul", "1 µs"]])
    assert [len(line) for line in lines] == [WIDTH, WIDTH]
    assert lines[1].startswith("/encoder/")
    assert lines[1].endswith("/MatMul  1 µs")


def test_users_text_cannot_drive_the_terminal():
    name, shown = "[red]\x1b[2J\n", r"[red]\x1b[2J\n"
    assert table([name], [[name]]) == [shown, shown]
    assert entry(name, name) == [f"{shown}  {shown}"]
