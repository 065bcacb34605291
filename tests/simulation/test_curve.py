"""The curve and its statistics, on one link: a queue whose mean wait is known."""

import json

import numpy as np
import pytest

import neuromachine as nm
from neuromachine.simulation.batches import batch_mean

PAIR = nm.Machine(topology="ring:2")


def latency_ps(load):
    use = load * 260 / 256
    return 360_000 + 260_000 * use / (2 * (1 - use))


def test_equal_batches_give_students_interval():
    means = np.array([3, 5, 4, 4, 6, 2, 5, 3, 4, 7])
    mean = batch_mean((20 * means).tolist(), [20] * 10)
    assert mean == pytest.approx((means.mean(), 2.262 * means.std(ddof=1) / 10**0.5))


def test_nineteen_intervals_in_twenty_hold_the_true_mean():
    runs = [PAIR.traffic(load=0.5, messages=4000, seed=seed).result for seed in range(200)]
    latencies = sum(
        abs(run["mean_latency_ps"] - latency_ps(0.5)) < run["latency_margin_ps"] for run in runs
    )
    loads = sum(abs(run["accepted_load"] - 0.5) < run["accepted_margin"] for run in runs)
    assert 180 <= latencies <= 198
    assert 180 <= loads <= 198


def test_the_warm_up_is_left_out():
    # All is offered at once, so message k is delivered after k packets. Those from 1/4 on count.
    figures = PAIR.traffic(load=10_000, messages=40_000).result
    assert figures["mean_latency_ps"] == pytest.approx(260_000 * 40_000 * 5 / 8, rel=0.02)


def test_a_few_messages_give_no_interval():
    figures = PAIR.traffic(messages=10).result
    assert (figures["latency_margin_ps"], figures["accepted_margin"]) == (None, None)


def test_saturation_is_where_the_latency_triples():
    result = PAIR.traffic(load="0.05:1:0.05", messages=20_000)
    figures = result.result
    assert [point["load"] for point in figures["curve"]] == [n / 20 for n in range(1, 21)]
    assert [point["saturated"] for point in figures["curve"]] == [False] * 16 + [True] * 4
    assert figures["zero_load_latency_ps"] == 360_000
    assert figures["saturation_load"] == pytest.approx(72 / 85 * 256 / 260, rel=0.02)
    assert result.time_ps == PAIR.traffic(load=figures["counted_load"], messages=20_000).time_ps
    assert json.loads(nm.to_json(result))["result"] == figures


def test_saturation_may_lie_below_or_above_all_loads():
    below, above = (PAIR.traffic(load=loads).result for loads in ([3, 2], "0.1,0.2"))
    assert below["saturation_load"] == pytest.approx(0.83, rel=0.1)
    assert above["saturation_load"] is None


def test_the_curve_is_drawn_within_eighty_columns():
    lines = nm.summary(PAIR.traffic(load=np.array([0.1, 0.5, 2]), messages=20_000)).splitlines()
    bars = [line for line in lines if "█" in line]
    assert [line.count("█") for line in bars] == [8, 11, 24]
    assert [line.endswith("saturated") for line in bars] == [False, False, True]
    assert any(line.startswith("Saturation     at load 0.8") for line in lines)
    assert max(map(len, lines)) <= 80


@pytest.mark.parametrize(
    ("load", "message"),
    [
        ("fast", "a number above 0, a range FIRST:LAST:STEP"),
        ("0:1:0.1", "above 0"),
        ("0.1:1:0", "above 0"),
        ("0.1,nan", "above 0"),
        ("0.1:1", "as in 0.05:1:0.05"),
        ("1:0.1:0.1", "as in 0.05:1:0.05"),
        ("0.1:1:1e-12", "1 to 1,000 loads"),
        ([], "1 to 1,000 loads"),
    ],
)
def test_bad_loads_are_refused(load, message):
    with pytest.raises(nm.InputError, match=message):
        PAIR.traffic(load=load)
