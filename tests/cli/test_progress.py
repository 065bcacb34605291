import sys

import pytest

from neuromachine.cli.progress import Pace, ProgressBar


def run_for(seconds, steps=200, memory_bytes=123_456_789, is_known=True):
    """A run of 100 s by default, reported every half second, and cut short."""
    now = 0
    with ProgressBar(lambda: now) as progress:
        progress.begin("solving", lambda: memory_bytes)
        for step in range(int(2 * seconds) + 1):
            now = step / 2
            progress(step, steps if is_known else None, step * 10**6)


def test_a_short_run_shows_nothing(capsys):
    run_for(0.5)
    assert capsys.readouterr() == ("", "")


def test_a_log_gets_few_lines(capsys):
    run_for(70)
    out, err = capsys.readouterr()
    assert (out, err.count("\n"), "\r" in err) == ("", 8, False)
    assert err.endswith(" 64%  128 µs simulated in 64 s, about 36 s left\n")


def test_a_terminal_gets_one_line_that_is_erased(capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    run_for(2)
    err = capsys.readouterr().err
    assert (err.count("\n"), err.count("simulated")) == (1, 3)
    assert err.endswith("\r\x1b[K")


@pytest.mark.parametrize(
    ("run", "length", "memory"),
    [
        ({"seconds": 1, "steps": 100}, "about 50 s", "120 MB"),
        ({"seconds": 9, "steps": 2400}, "about 20 min", "120 MB"),
        ({"seconds": 1, "steps": 72_000}, "about 10 h", "120 MB"),
        ({"seconds": 5, "is_known": False}, "an unknown time", "120 MB"),
        ({"seconds": 1, "steps": 4, "memory_bytes": 2.46e9}, "about 2 s", "2.5 GB"),
    ],
)
def test_a_long_or_large_run_is_announced_once(capsys, run, length, memory):
    run_for(**run)
    estimates = [line for line in capsys.readouterr().err.splitlines() if "Estimate" in line]
    assert estimates == [f"Estimate: solving takes {length}, and memory peaks at about {memory}."]


@pytest.mark.parametrize("run", [{"steps": 8}, {"is_known": False}])
def test_a_run_of_a_few_seconds_is_not_announced(capsys, run):
    run_for(4, **run)
    assert "Estimate" not in capsys.readouterr().err


def test_the_pace_forgets_a_slow_start_and_is_steady_between_waves():
    pace = Pace(0)
    shares = {10: 0.1, 12: 0.2, 14: 0.3, 16: 0.4, 18: 0.5, 20: 0.6, 21: 0.6}
    left = [pace.left_s(now_s, share) for now_s, share in shares.items()]
    assert [left[0], *left[-2:]] == pytest.approx([90, 8, 8])


def test_the_pace_drops_a_share_that_proves_wrong():
    pace = Pace(0)
    pace.left_s(1, 0.9)
    assert pace.left_s(2, 0.1) == pytest.approx(18)
