"""Runs that are built to be bound by each cause. Relieving it must help, and nothing else much."""

import json

import numpy as np
import pytest

import neuromachine as nm
from neuromachine.report.usage import Usage

RELIEFS = {
    "coprocessor": {"coprocessor.clock_mhz": 400},
    "processor": {"node.clock_mhz": 400},
    "links": {"link.overrides": [{"dimension": 0, "bandwidth_mb_s": 4000}]},
    "host": {
        "link.overrides": [{end: "host", "bandwidth_mb_s": 4000} for end in ("source", "target")]
    },
    "latency": {"link.latency_ns": 25},
}


def multiply(node, times=1):
    for _ in range(times):
        yield node.coprocessor.dot(np.ones((4, 256)), np.ones((256, 64)))


def computing(node):
    yield from multiply(node)


def lopsided(node):
    yield from multiply(node, 5 if node.id == 2 else 1)


def chattering(node):
    for _ in range(50):
        yield node.send((node.id + 1) % node.count, np.zeros(1, np.float32))
    for _ in range(50):
        yield node.receive((node.id - 1) % node.count)


def flooding(node):
    if node.id == 1:
        yield node.send(2, np.zeros(25_600, np.float32))
    if node.id == 2:
        yield node.receive(1)


def relaying(node):
    if node.id:
        yield node.receive(node.id - 1)
    yield from multiply(node)
    if node.id < node.count - 1:
        yield node.send(node.id + 1, np.zeros(1, np.float32))


def bouncing(node, words=1):
    """Between the two ends of a long line."""
    ends = (0, node.count - 1)
    for turn in range(10 * (node.id in ends)):
        if node.id == ends[turn % 2]:
            yield node.send(ends[1 - turn % 2], np.zeros(words, np.float32))
        else:
            yield node.receive(ends[turn % 2])


CASES = [
    ("compute", "coprocessor", computing, "ring:4"),
    ("processor", "processor", chattering, "ring:4"),
    ("imbalance", "coprocessor", lopsided, "ring:4"),
    ("link", "links", flooding, "ring:4"),
    ("latency", "latency", bouncing, "grid:40"),
    ("waiting", "coprocessor", relaying, "ring:4"),
]


def solve_ps(topology, settings, program, **options):
    return nm.Machine(topology=topology, settings=settings).run(program, **options).phases.solve_ps


@pytest.mark.parametrize(("cause", "relief", "program", "topology"), CASES)
def test_only_relieving_the_named_cause_helps(cause, relief, program, topology):
    result = nm.Machine(topology=topology).run(program)
    assert result.verdict.cause == cause
    for name, settings in RELIEFS.items():
        gain = result.time_ps / solve_ps(topology, settings, program)
        assert gain > 2 if name == relief else gain < 1.2, name


def test_links_that_are_slow_in_turn_are_the_bound():
    def heavy(node):
        yield from bouncing(node, words=64)

    slow = {"link.bandwidth_mb_s": 100}
    result = nm.Machine(topology="grid:40", settings=slow).run(heavy)
    assert (result.verdict.cause, result.verdict.share < 0.05) == ("link", True)
    assert result.time_ps > 5 * solve_ps("grid:40", {}, heavy)
    assert result.time_ps < 1.1 * solve_ps("grid:40", slow | RELIEFS["latency"], heavy)


def test_a_fast_node_is_bound_by_the_host():
    fast = {"coprocessor.clock_mhz": 10_000, "node.clock_mhz": 1000}
    machine = nm.Machine(topology="grid:1", settings=fast)
    image = machine.compile("mlp", params={"layers": [256, 2]})
    result = machine.run(image)
    assert result.verdict.cause == "host"
    assert result.verdict.finding.startswith("Link host → 0 is busy for 9")
    assert result.phases.solve_ps > 3 * solve_ps("grid:1", fast | RELIEFS["host"], image)
    faster = fast | {"coprocessor.clock_mhz": 40_000}
    assert result.phases.solve_ps < 1.1 * solve_ps("grid:1", faster, image)


def test_a_host_that_feeds_and_then_collects_is_the_bound_although_neither_link_is_half_full():
    result = nm.Machine().run("fourier")
    assert (result.verdict.cause, result.verdict.share < 0.5) == ("host", True)
    assert result.phases.solve_ps > 1.5 * solve_ps(None, {"host.other_nodes": "all"}, "fourier")


def test_even_shares_relieve_imbalance():
    verdict = nm.Machine(topology="ring:4").run(lopsided).verdict
    assert verdict.finding == "Node 2 is busy for 100.0% of the run, and the mean node for 40.0%."
    balanced_ps = solve_ps("ring:4", {}, lambda node: (yield from multiply(node, 2)))
    assert balanced_ps == 0.4 * solve_ps("ring:4", {}, lopsided)


def test_dead_nodes_are_no_imbalance():
    machine = nm.Machine(topology="ring:4", faults=["node:2", "node:3"])
    result = machine.run("mlp", params={"layers": [64, 256, 4]}, mapping="data")
    assert result.nodes.compute_ps[2:].tolist() == [0, 0]
    assert result.verdict.cause == "compute"


def test_the_share_is_the_links_time_by_hand():
    # 400 packets of 260 ns, after 200 ns of the processor and before 100 ns of latency.
    verdict = nm.Machine(topology="ring:4").run(flooding).verdict
    assert verdict.share == 104_000 / 104_300
    assert verdict.finding.startswith("Link 1 → 2 is busy for 99.7% of the run.")


def test_a_link_that_waits_for_acknowledgements_is_full():
    machine = nm.Machine(topology="ring:4", settings={"link.acknowledge": "after-byte"})
    verdict = machine.run(flooding).verdict
    assert (verdict.cause, verdict.share) == ("link", pytest.approx(1, abs=0.01))


def test_a_slow_interface_is_named():
    machine = nm.Machine(topology="ring:4", settings={"link.injection_mb_s": 100})
    verdict = machine.run("ring", params={"steps": 5, "bytes": 4096}).verdict
    assert verdict.cause == "link"
    assert "interface" in verdict.finding
    assert "link.injection_mb_s" in verdict.advice


@pytest.mark.parametrize(("load", "cause"), [(0.3, "offer"), (2, "link"), ("0.3,2", "link")])
def test_a_pattern_is_bound_by_a_link_only_in_saturation(load, cause):
    assert nm.Machine(topology="grid:4x4").traffic(load=load, messages=200).verdict.cause == cause


def test_a_short_burst_that_overloads_a_link_is_bound_by_it():
    # Each link into the diagonal is offered 0.4 of its bandwidth by each of up to 15 nodes.
    result = nm.Machine(topology="grid:16x16").traffic("transpose", load=0.4, messages=4)
    assert (result.result["saturated"], result.verdict.cause) == (False, "link")
    assert "does not count as saturated" in result.verdict.finding


def test_a_replay_with_long_pauses_is_bound_by_its_times():
    assert nm.Machine().replay([(0, 0, 1, 100), (10_000, 0, 1, 100)]).verdict.cause == "offer"


def test_a_run_in_which_nothing_works_blames_no_part():
    verdict = nm.Machine(topology="grid:1").replay([(0, 0, 0, 1)]).verdict
    assert (verdict.cause, verdict.share, verdict.advice) == ("offer", 0, "")


def test_loading_is_counted_apart():
    options = {"program": "ring", "params": {"steps": 2}}
    loaded = nm.Machine(topology="ring:4").run(**options)
    preloaded = nm.Machine(topology="ring:4", settings={"host.preloaded": True}).run(**options)
    assert loaded.links.load_busy_ps.any()
    assert (loaded.links.busy_ps - loaded.links.load_busy_ps == preloaded.links.busy_ps).all()
    assert (Usage(loaded).links == Usage(preloaded).links).all()
    assert loaded.verdict.share == preloaded.verdict.share


@pytest.mark.parametrize(
    ("settings", "layers", "cause"),
    [
        ({"link.bandwidth_mb_s": 200}, [16, 256, 256, 256, 2], "waiting"),
        ({"link.bandwidth_mb_s": 300, "link.latency_ns": 5000}, [4, 64, 64, 2], "latency"),
    ],
)
def test_the_weights_that_were_loaded_are_no_traffic_of_solving(settings, layers, cause):
    options = {"params": {"layers": layers, "samples": 1}, "mapping": "pipeline"}
    for preloaded in (True, False):
        machine = nm.Machine(topology="grid:4", settings=settings | {"host.preloaded": preloaded})
        result = machine.run("mlp", **options, critical_path=True)
        path = result.critical_path
        measured_ps = {
            "waiting": sum(layer.compute_ps + layer.control_ps for layer in path.layers),
            "latency": sum(link.latency_ps for link in path.links),
        }
        assert measured_ps[cause] > result.phases.solve_ps / 2
        assert result.verdict.cause == cause
        assert "--critical-path measures it" in result.verdict.finding


def test_the_hosts_links_carry_the_bytes_that_no_other_link_does():
    result = nm.Machine(topology="ring:4", settings={"host.other_nodes": [2]}).run("fourier")
    hosts = result.host_links
    assert (hosts.source.tolist(), hosts.target.tolist()) == ([-1, -1, 0, 2], [0, 2, -1, -1])
    everywhere = result.io.wire_bytes + result.traffic.wire_bytes
    assert hosts.bytes.sum() + result.links.bytes.sum() == everywhere


def test_the_summary_and_the_json_have_the_verdict():
    result = nm.Machine(topology="ring:4").run(computing)
    assert "\nVerdict        Bound by compute. Node 0 is busy for 100.0%" in nm.summary(result)
    assert json.loads(nm.to_json(result))["verdict"]["cause"] == "compute"
