import numpy as np
import pytest

import neuromachine as nm
from neuromachine.simulation import PATTERNS, driver

NESTED = """
outer:  set r1, 0
inner:  loop r1, 1000000, inner
        {extra}
        loop r0, 10, outer
done:   halt
"""


class Watcher:
    """Keeps each stage's reports."""

    def __init__(self):
        self.stages, self.expected_bytes = {}, None

    def begin(self, stage, expected_bytes):
        self.reports = self.stages[stage] = []
        self.expected_bytes = expected_bytes()

    def __call__(self, *report):
        self.reports.append(report)


@pytest.fixture
def watcher(monkeypatch):
    monkeypatch.setattr(driver, "_SECONDS_BETWEEN_REPORTS", 0)
    return Watcher()


def run_nested(folder, watcher, extra):
    (folder / "p.asm").write_text(NESTED.format(extra=extra))
    machine = nm.Machine(topology="grid:1", settings={"host.preloaded": True})
    return machine.run(folder / "p.asm", progress=watcher)


def test_nested_loops_tell_the_share_of_the_run(tmp_path, watcher):
    result = run_nested(tmp_path, watcher, "")
    done, total, now_ps = np.transpose([each for each in watcher.reports if each[1]])
    assert len(done) > 3
    # A report names the time at which its stretch began.
    assert (done / total)[:-1] == pytest.approx(now_ps[1:] / result.time_ps, abs=0.001)


def test_a_loop_that_may_be_left_early_tells_nothing(tmp_path, watcher):
    run_nested(tmp_path, watcher, "branch.eq r0, 7, done")
    assert len(watcher.reports) > 3
    assert {total for _, total, _ in watcher.reports} == {None}


def test_loading_and_samples_are_counted(watcher):
    result = nm.Machine().run("mlp", params={"samples": 20}, progress=watcher)
    assert list(watcher.stages) == ["loading", "solving"]
    assert watcher.stages["solving"][-1][:2] == (20, 20)
    preloaded = nm.Machine(settings={"host.preloaded": True}).run("mlp", params={"samples": 20})
    loading_hops = result.io.packet_hops - preloaded.io.packet_hops
    assert watcher.stages["loading"][-1][1] == loading_hops


@pytest.mark.parametrize("pattern", PATTERNS)
@pytest.mark.parametrize("topology", ["torus:8x8", "grid:6x6", "hypercube:6"])
def test_a_pattern_takes_about_the_hops_foreseen(watcher, topology, pattern):
    result = nm.Machine(topology=topology).traffic(pattern, 0.01, 600, 63, progress=watcher)
    assert watcher.reports[-1][1] == pytest.approx(result.traffic.packet_hops, rel=0.05)


def test_a_replay_takes_the_hops_foreseen(watcher):
    nm.Machine().replay([(0, 0, 5, 600), (9, 3, 3, 8), (9, 1, 2, 0)], progress=watcher)
    assert watcher.reports[-1][:2] == (7, 7)


def test_tensors_and_a_backlog_are_foreseen_before_they_take_memory():
    class StopError(Exception):
        pass

    class Stopper(Watcher):
        def begin(self, stage, expected_bytes):
            raise StopError(expected_bytes())

    def foreseen(run, *arguments, **options):
        with pytest.raises(StopError) as stop:
            run(*arguments, **options, progress=Stopper())
        return stop.value.args[0]

    machine = nm.Machine()
    small, large = (foreseen(machine.run, "ring", params={"bytes": n}) for n in (1, 10**7))
    assert large - small == pytest.approx(16e7, rel=0.1)
    idle, flooded = (foreseen(machine.traffic, load=x, messages=10**5) for x in (0.1, 100))
    assert flooded - idle > 16e5 * 80
