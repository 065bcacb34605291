"""Routes round faults, on seeded random machines, against breadth-first search."""

import json
import random
from pathlib import Path

import numpy as np
import pytest
from msgspec.structs import replace
from support import damage, scenarios
from support.commands import run_python

import neuromachine as nm
from neuromachine.simulation import replay

SEEDS = [range(40), pytest.param(range(40, 400), marks=pytest.mark.slow)]


def surviving_hops(settings, source):
    """The fewest hops to each node that can be reached once all faults have struck."""
    specs = {spec.partition("@")[0] for spec in settings.faults}
    links = [
        (one, other)
        for one, other in damage.links_of(settings)
        if specs.isdisjoint({f"link:{one}-{other}", f"link:{other}-{one}", f"node:{other}"})
    ]
    hops, queue = {source: 0}, [source]
    for node in queue:
        for other in (other for one, other in links if one == node and other not in hops):
            hops[other] = hops[node] + 1
            queue.append(other)
    return hops


def send(settings, source, target):
    return replay(settings, *np.array([[0, source, target, 8]]).T)


def used_links(result):
    links = result.links
    return set(map(tuple, np.c_[links.source, links.target][links.packets > 0].tolist()))


@pytest.mark.parametrize("seeds", SEEDS)
def test_a_packet_finds_a_way_exactly_if_there_is_one(seeds):
    found = []
    for seed in seeds:
        rng = random.Random(seed)
        sound = damage.sound_settings(rng)
        faults = damage.random_faults(rng, sound, [""], 2) + damage.random_faults(rng, sound, [""])
        settings, link = replace(sound, faults=faults), sound.link
        for source, target in (rng.choices(damage.spared(settings) or [0], k=2) for _ in "abcd"):
            hops = surviving_hops(settings, source)
            found.append(target in hops and bool(damage.spared(settings)))
            if not found[-1]:
                with pytest.raises(
                    nm.FaultError, match=f"node {target} (cannot be reached|is dead)"
                ):
                    send(settings, source, target)
                continue
            result = send(settings, source, target)
            for one, other in used_links(result):
                assert {f"link:{one}-{other}", f"link:{other}-{one}"}.isdisjoint(faults), seed
                assert f"node:{other}" not in faults, seed
            plans_ahead = link.routing == "dimension-order" and link.switching != "wormhole"
            if plans_ahead and link.directions != "opposed":
                assert result.traffic.packet_hops == hops[target], seed
    assert len(found) / 2 < sum(found) < len(found)


def holds_together(settings):
    """Whether every node can reach all that do not die."""
    nodes = set(damage.spared(settings))
    return all(nodes <= set(surviving_hops(settings, n)) for n in range(settings.fabric.count))


@pytest.mark.parametrize("seeds", SEEDS)
def test_loading_and_the_hosts_traffic_get_through_if_the_fabric_holds_together(seeds):
    tried = 0
    for seed in seeds:
        settings = damage.damaged_settings(random.Random(seed))
        if holds_together(settings) and set(settings.host_nodes) & set(damage.spared(settings)):
            tried += 1
            assert damage.loading_scenario(seed).io.payload_bytes >= 4 * 1200, seed
    assert tried > len(seeds) / 3


@pytest.mark.parametrize("seeds", SEEDS)
def test_under_load_all_messages_arrive_in_order_if_the_fabric_holds_together(seeds):
    tried = 0
    for seed in seeds:
        rng = random.Random(seed)
        settings = damage.damaged_settings(rng)
        if not holds_together(settings):
            continue
        tried += 1
        rows = damage.random_rows(rng, damage.spared(settings))
        result, latest = replay(settings, *rows.T), {}
        for row in np.argsort(rows[:, 0], kind="stable"):
            time_ps, source, target, _ = rows[row]
            least_ps = max(latest.get((source, target), 0), time_ps + (source != target))
            assert result.delivered_ps[row] >= least_ps, seed
            latest[source, target] = result.delivered_ps[row]
        assert result.links.packets.sum() == result.traffic.packet_hops, seed
        assert result.links.bytes.sum() == result.traffic.wire_bytes, seed
    assert tried > len(seeds) / 3


def without_machine(result):
    return replace(result, machine=None)


@pytest.mark.parametrize("seeds", SEEDS)
def test_a_fault_on_a_link_that_no_packet_takes_changes_nothing(seeds):
    for seed in seeds:
        rng = random.Random(seed)
        settings = scenarios.random_settings(rng, damage.TOPOLOGIES)
        columns = damage.random_rows(rng, range(settings.fabric.count))[:5].T
        sound = replay(settings, *columns)
        used = used_links(sound)
        idle = [(a, b) for a, b in damage.links_of(settings) if used.isdisjoint({(a, b), (b, a)})]
        if settings.link.directions == "opposed" and settings.link.routing == "adaptive":
            continue  # A cut in dimension order's way opens the other network to a packet.
        faults = tuple(f"link:{one}-{other}" for one, other in idle)
        damaged = replay(replace(settings, faults=faults), *columns)
        assert damaged.delivered_ps.tolist() == sound.delivered_ps.tolist(), seed
        assert damaged.result == sound.result, seed


@pytest.mark.parametrize("seeds", [range(12), pytest.param(range(12, 120), marks=pytest.mark.slow)])
def test_faults_after_the_end_of_a_program_change_nothing(seeds):
    def run(seed, is_damaged):
        def make_settings(rng):
            settings = damage.sound_settings(rng)
            late = damage.random_faults(rng, settings, ["@1s"])
            return replace(
                settings, faults=tuple(spec for spec in late if "@" in spec) * is_damaged
            )

        return without_machine(scenarios.program_scenario(seed, True, make_settings))

    for seed in seeds:
        assert scenarios.digest(run, seed, True) == scenarios.digest(run, seed, False), seed


def test_direct_continuation_changes_nothing():
    for seed in range(12):
        direct, stepped = (
            scenarios.digest(damage.program_scenario, seed, x) for x in (True, False)
        )
        assert direct == stepped, seed


@pytest.mark.parametrize(
    ("ranks", "count"), [(2, 4), (3, 4), pytest.param(2, 30, marks=pytest.mark.slow)]
)
def test_results_and_failures_are_the_same_on_any_ranks(ranks, count):
    alone, tests = damage.digests(count), Path(__file__).parents[1]
    finished = run_python("-m", damage.__name__, count, ranks=ranks, cwd=tests, timeout=600)
    assert finished.returncode == 0, finished.stderr
    assert json.loads(finished.stdout) == [alone] * ranks
    failures = [digest for digest in alone.values() if "Error" in digest]
    assert 0 < len(failures) < len(alone) * 2 / 3
    assert all(failure.startswith("FaultError") for failure in failures)
