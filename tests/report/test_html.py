"""Elements and charts, read back with an XML parser."""

from xml.etree import ElementTree

import pytest

from neuromachine.report.html import Axis, Series, chart, page, table, tag

HOSTILE = "</svg><script>alert('&')</script>\""


def drawn(*series, x=None, y=None):
    return ElementTree.fromstring(chart(series, x or Axis("x"), y or Axis("y")))


def texts(root):
    return [text.text for text in root.iter("text")]


def places(root, key):
    return [float(circle.get(key)) for circle in root.iter("circle")]


def test_text_stays_text():
    element = ElementTree.fromstring(tag("p", [HOSTILE, None, tag("b", "\x1b")], title=HOSTILE))
    assert (element.text, element.get("title"), element[0].text) == (HOSTILE, HOSTILE, "\\x1b")
    series = Series(HOSTILE, [HOSTILE], [1], notes=[HOSTILE])
    everywhere = [table([HOSTILE], [[HOSTILE]]), chart([series], Axis(HOSTILE), Axis(HOSTILE))]
    assert b"<script" not in page(HOSTILE + "\udcff", everywhere).encode()


def test_points_lie_in_proportion_on_linear_and_log_axes():
    root = drawn(Series("", [1, 10, 1000], [0, 1, 3]), x=Axis("x", log=True))
    for key in ("cx", "cy"):
        first, second, third = places(root, key)
        assert third - first == pytest.approx(3 * (second - first), abs=0.05)
    assert texts(root)[:8] == ["0", "1", "2", "3", "1", "10", "100", "1,000"]


def test_what_an_axis_cannot_hold_leaves_a_gap():
    y = [1, 2, None, 3, float("nan"), 0, 4]
    root = drawn(Series("", range(7), y), y=Axis("y", log=True))
    assert [len(line.get("points").split()) for line in root.iter("polyline")] == [2, 1, 1]


def test_a_band_encloses_its_line():
    root = drawn(Series("a", [0, 1], [2, 2], low=[1, 1], high=[3, 3]))
    corners = [float(p.split(",")[1]) for p in next(root.iter("polygon")).get("points").split()]
    assert (min(corners) + max(corners)) / 2 == pytest.approx(places(root, "cy")[0], abs=0.1)
    assert min(corners) < max(corners)


def test_names_are_spaced_evenly_in_the_order_met():
    root = drawn(Series("a", ["ring", "grid"], [1, 2]), Series("b", ["torus", "ring"], [1, 2]))
    ring, grid, torus, ring_again = places(root, "cx")
    assert ring == ring_again < grid
    assert torus - grid == pytest.approx(grid - ring, abs=0.05)
    assert ["".join(key.itertext()) for key in root.iter("span")] == ["a", "b"]


@pytest.mark.parametrize("log", [False, True])
@pytest.mark.parametrize("values", [[], [0], [5], [-3, -3], [1e-12, 1e15], [999, 1000]])
def test_any_range_has_ticks(values, log):
    root = drawn(Series("", values, values), y=Axis("y", log=log))
    assert 6 <= len(texts(root)) <= 24
