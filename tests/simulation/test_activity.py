"""The traffic matrix and the traffic over time."""

import numpy as np
import pytest
from msgspec.structs import astuple
from support import scenarios

import neuromachine as nm
from neuromachine.api.models import without_loading


def test_a_long_message_is_spread_over_its_packets():
    rows = [(0, 0, 1, 600), (1000, 3, 2, 8), (1000, 2, 2, 5)]
    result = nm.Machine(topology="ring:4").replay(rows)
    matrix, timeline = result.activity.matrix, result.activity.timeline
    assert matrix.group == 1
    assert matrix.payload_bytes.tolist() == [[0, 600, 0, 0], [0] * 4, [0, 0, 5, 0], [0, 0, 8, 0]]
    assert (result.time_ps, timeline.bin_ps, len(timeline.traffic_bytes)) == (1_112_000, 8192, 136)
    sent = {0: 256, 260_000 // 8192: 256, 520_000 // 8192: 88, 1_000_000 // 8192: 13}
    assert {n: size for n, size in enumerate(timeline.traffic_bytes) if size} == sent
    assert not timeline.io_bytes.any()


def test_many_nodes_are_grouped():
    source, target, size = np.random.default_rng(0).integers(0, 130, (3, 500))
    rows = zip([0] * 500, source, target, size, strict=True)
    matrix = nm.Machine(topology="torus:10x13").replay(rows).activity.matrix
    expected = np.zeros((33, 33), np.int64)
    np.add.at(expected, (source // 4, target // 4), size)
    assert matrix.group == 4
    assert np.array_equal(matrix.payload_bytes, expected)


@pytest.mark.parametrize("scenario", [scenarios.program_scenario, scenarios.wormhole_scenario])
def test_the_sums_are_the_totals(scenario):
    for seed in range(12):
        result = scenario(seed)
        matrix, timeline = result.activity.matrix, result.activity.timeline
        assert matrix.payload_bytes.sum() == result.traffic.payload_bytes
        assert timeline.traffic_bytes.sum() == result.traffic.payload_bytes
        loaded_bytes = result.io.payload_bytes - timeline.io_bytes.sum()
        assert loaded_bytes > 0 if result.phases.load_ps else loaded_bytes == 0
        assert 128 < len(timeline.io_bytes) == result.phases.solve_ps // timeline.bin_ps + 1 <= 256


@pytest.mark.parametrize("make", [scenarios.random_settings, scenarios.wormhole_settings])
def test_the_timeline_has_all_that_the_host_feeds_and_collects(make):
    for seed in range(12):
        result, preloaded = (
            scenarios.program_scenario(seed, make_settings=each)
            for each in (make, lambda rng: without_loading(make(rng)))
        )
        assert result.activity.timeline.io_bytes.sum() == preloaded.io.payload_bytes > 0


def test_loading_does_not_change_the_timeline():
    loaded, preloaded = (
        nm.Machine(settings={"host.preloaded": each}).run("mlp", mapping="tensor")
        for each in (False, True)
    )
    assert loaded.activity.timeline.io_bytes.sum() == preloaded.io.payload_bytes > 0
    np.testing.assert_equal(*(astuple(each.activity.timeline) for each in (loaded, preloaded)))
