import numpy as np
import pytest
from support.machines import ONE_NODE, on_any_machine

import neuromachine as nm

ECHO = [0.7, -0.4, 0.2]


def streams(n, scale=1.0):
    random = np.random.default_rng(n)
    signal = random.normal(size=n)
    desired = np.convolve(signal, ECHO)[:n] + random.normal(0, 0.01, n)
    return {"signal": signal * scale, "desired": desired * scale}


def plain_lms(signal, desired, taps, step):
    rows = np.lib.stride_tricks.sliding_window_view(np.pad(signal, (taps - 1, 0)), taps)[:, ::-1]
    powers, w, filtered = (rows**2).sum(axis=1), np.zeros(taps), []
    for t, x in enumerate(rows):
        filtered.append(w @ x)
        w += (step or 0.5 / powers[: t // 64 * 64 + 64].max()) * (desired[t] - filtered[-1]) * x
    return np.array(filtered), w


@on_any_machine
@pytest.mark.parametrize(
    ("n", "taps", "step"), [(1, 3, 0.1), (128, 1, None), (1234, 7, None), (333, 150, 0.004)]
)
def test_the_pipeline_is_plain_lms(machine, n, taps, step):
    inputs = streams(n)
    result = machine.run("adaptive-filter", inputs, {"taps": taps, "step": step})
    filtered, weights = plain_lms(*inputs.values(), taps, step)
    np.testing.assert_allclose(result.outputs["filtered"], filtered, atol=1e-5)
    np.testing.assert_allclose(result.outputs["weights"], weights, atol=1e-5)
    late = (inputs["desired"] - filtered)[n * 9 // 10 :]
    assert result.result["remaining_error"] == pytest.approx(np.mean(late**2) ** 0.5, rel=1e-3)
    assert result.throughput.samples == n


@pytest.mark.parametrize("scale", [1e-6, 1, 30_000])
def test_the_defaults_find_an_echo_at_any_scale_after_silence(scale):
    inputs = {name: np.pad(x, (200, 0)) for name, x in streams(2000, scale).items()}
    weights = nm.Machine().run("adaptive-filter", inputs).outputs["weights"]
    np.testing.assert_allclose(weights, np.pad(ECHO, (0, 13)), atol=5e-3)


def test_more_nodes_filter_faster():
    alone, eight = (m.run("adaptive-filter") for m in (ONE_NODE, nm.Machine(topology="ring:8")))
    assert alone.phases.solve_ps > 6 * eight.phases.solve_ps


def test_a_step_that_is_too_large_fails():
    with pytest.raises(nm.MachineError, match="diverged"):
        nm.Machine().run("adaptive-filter", streams(500), {"step": 0.5})


def test_samples_whose_squares_overflow_are_refused():
    with pytest.raises(nm.InputError, match=r"'signal' must be at (least -|most )1e\+15"):
        ONE_NODE.run("adaptive-filter", streams(100, 1e25))
