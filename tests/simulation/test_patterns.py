import numpy as np
import pytest

import neuromachine as nm
from neuromachine.simulation import PATTERNS, run_pattern
from neuromachine.simulation.patterns import BY_NAME, partner_ids


def run(topology, pattern="uniform", load=0.1, messages=400, size_bytes=256, seed=0):
    settings = nm.Machine(topology=topology).settings
    return run_pattern(
        settings, pattern, load=load, size_bytes=size_bytes, messages=messages, seed=seed
    )


@pytest.mark.parametrize(
    ("topology", "hops"), [("grid:8x8", 16 / 3), ("torus:8x8", 256 / 63), ("hypercube:6", 192 / 63)]
)
def test_mean_hops_between_distinct_nodes(topology, hops):
    assert run(topology).result["mean_hops"] == pytest.approx(hops, rel=0.01)
    assert run(topology, "all-to-all", messages=63).result["mean_hops"] == pytest.approx(hops)


@pytest.mark.parametrize(
    ("pattern", "topology", "source", "target"),
    [
        ("transpose", "torus:4x4", 1 + 4 * 3, 3 + 4 * 1),
        ("transpose", "hypercube:4", 0b0111, 0b1101),
        ("bit-complement", "hypercube:4", 0b0110, 0b1001),
        ("tornado", "torus:8x5", 7 + 8 * 1, 2 + 8 * 3),
        ("neighbour", "torus:4x4", 7, 4),
        ("neighbour", "grid:4x4", 7, 6),
    ],
)
def test_partners(pattern, topology, source, target):
    assert partner_ids(BY_NAME[pattern], nm.Machine(topology=topology).topology)[source] == target


@pytest.mark.parametrize("pattern", PATTERNS)
def test_no_node_addresses_itself(pattern):
    # On this torus, every other node is one or two hops away, and a lone packet takes 360 ns a hop.
    result = run("torus:3x3", pattern, load=1e-6, messages=1)
    senders = {"transpose": 6, "bit-complement": 8}.get(pattern, 9)
    assert result.traffic.messages == senders <= result.traffic.packet_hops
    assert result.result["mean_latency_ps"] == pytest.approx(360_000 * result.result["mean_hops"])


def test_the_hot_spot_gets_a_quarter_and_its_uniform_share():
    links = run("ring:3", "hotspot", messages=4000).links
    assert links.packets[links.target == 0].sum() / 8000 == pytest.approx(0.625, abs=0.02)


def test_one_link_is_a_queue_with_poisson_arrivals():
    # Pollaczek and Khinchine: the mean wait is service * use / (2 * (1 - use)).
    use = 0.5 * 260 / 256
    expected = 360_000 + 260_000 * use / (2 * (1 - use))
    figures = run("ring:2", load=0.5, messages=100_000).result
    assert figures["mean_latency_ps"] == pytest.approx(expected, rel=0.01)
    assert figures["accepted_load"] == pytest.approx(0.5, rel=0.01)
    assert not figures["saturated"]


def test_overload_is_saturated_at_the_link_rate():
    figures = run("ring:2", load=2, messages=5000).result
    assert figures["accepted_load"] == pytest.approx(256 / 260, rel=0.01)
    assert figures["saturated"]


@pytest.mark.parametrize("messages", [1, 5, 30])
def test_a_short_light_run_is_not_saturated(messages):
    assert not run("torus:16x16", messages=messages).result["saturated"]


def test_a_short_heavy_run_is_saturated():
    assert run("grid:8x8", load=0.9, messages=50).result["saturated"]


def test_the_seed_decides_the_traffic():
    first, again, other = (run("torus:4x4", seed=seed).links.packets for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"pattern": "unifrom"}, "choose from: uniform, transpose"),
        ({"pattern": "transpose", "topology": "grid:3x5"}, "needs a square"),
        ({"topology": "ring:1"}, "at least two nodes"),
        ({"load": 0}, "above 0"),
        ({"load": 1e-30}, "outlast"),
        ({"size_bytes": 0}, "1 to"),
        ({"messages": 0}, "at least 1"),
        ({"messages": 10**15}, "the limit is"),
    ],
)
def test_bad_traffic_is_refused(arguments, message):
    with pytest.raises(nm.InputError, match=message):
        run(**{"topology": "torus:4x4"} | arguments)
