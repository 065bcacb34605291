import sys

from neuromachine.cli.progress import ProgressBar


def run_for(seconds):
    """A run of 100 s, reported every half second, and cut short."""
    now = 0
    with ProgressBar(lambda: now) as progress:
        for step in range(int(2 * seconds) + 1):
            now = step / 2
            progress(step, 200, step * 10**6)


def test_a_short_run_shows_nothing(capsys):
    run_for(0.5)
    assert capsys.readouterr() == ("", "")


def test_a_log_gets_few_lines(capsys):
    run_for(70)
    out, err = capsys.readouterr()
    assert (out, err.count("\n"), "\r" in err) == ("", 7, False)
    assert err.endswith(" 64%  128 µs simulated in 64 s, about 36 s left\n")


def test_a_terminal_gets_one_line_that_is_erased(capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    run_for(2)
    err = capsys.readouterr().err
    assert (err.count("\n"), err.count("simulated")) == (0, 3)
    assert err.endswith("\r\x1b[K")
