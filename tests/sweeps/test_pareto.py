"""The Pareto front, against its definition, and on the page."""

import re
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import neuromachine as nm
from neuromachine.report.pareto import on_front, read_objectives

SCORES = st.lists(st.tuples(*[st.integers(0, 3) | st.none()] * 3), max_size=25)


@settings(derandomize=True, deadline=None, database=None)
@given(SCORES)
def test_the_front_is_what_nothing_beats(scores):
    def beats(one, other):
        return one != other and one[0] <= other[0] and one[1] >= other[1] and one[2] <= other[2]

    rows = [{"status": "ok", "a": a, "b": b, "c": c} for a, b, c in scores]
    whole = [score for score in scores if None not in score]
    expected = [s in whole and not any(beats(other, s) for other in whole) for s in scores]
    assert on_front(rows, {"a": "min", "b": "max", "c": "min"}) == expected


def test_rates_are_better_large_unless_told_otherwise():
    columns = ["price", "macs_per_s", "samples_per_s", "nodes"]
    found = read_objectives("price, macs_per_s,min:samples_per_s,max:nodes", columns)
    assert list(found.values()) == ["min", "max", "min", "max"]


def test_the_page_draws_and_marks_the_front():
    """Lanes cost and do nothing here, so the front is the fewest at each bandwidth."""
    vary = {"link.bandwidth_mb_s": [10, 100, 1000], "coprocessor.lanes": [8, 64]}
    found = nm.sweep("noted.py", vary, html="page.html", jobs=1)
    assert [row["pareto"] for row in found.rows] == [True, False] * 3
    assert [row["bound_by"] for row in found.rows[::4]] == ["link", "imbalance"]
    page = Path("page.html").read_text("utf-8")
    assert page.count('class="marked"') == 3
    front, _, effects = page.partition("What each key does")
    named = re.findall(r"<title>link.bandwidth_mb_s=(\d+) coprocessor.lanes=(\d+):", front)
    assert named == [(rate, lanes) for rate in ("10", "100", "1000") for lanes in ("8", "64")]
    (line,) = re.findall(r'<polyline points="([^"]*)" stroke-dasharray', front)
    circles = re.findall(r'<circle cx="([^"]*)" cy="([^"]*)"', front)
    corners = np.array([corner.split(",") for corner in line.split()], float)
    assert corners == pytest.approx(np.array(circles[::2], float), abs=0.1)
    assert effects.count("<circle") == 12


def test_the_page_shows_a_front_of_one_point_and_puts_the_objectives_first():
    nm.sweep("noted.py", {"coprocessor.lanes": [8, 64]}, html="page.html", jobs=1)
    page = Path("page.html").read_text("utf-8")
    assert re.search(r'<g fill="#000000"[^>]*><circle', page)
    titles = re.findall(r"<th\b[^>]*>([^<]*)", page)
    assert titles[:4] == ["coprocessor.lanes", "Solve", "Price", "Bound by"]
