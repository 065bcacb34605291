"""Routings and links that are not plain, against hand calculations and the plain model."""

from collections import defaultdict

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import plain_fabric

import neuromachine as nm
from neuromachine.simulation import replay

EDGES = "edges:0-1,1-2,2-3,3-0,0-2,3-4,4-5,5-0"
FABRICS = [
    ("torus:4x4", "both"),
    ("torus:6x3", "both"),
    ("grid:3x4", "both"),
    ("hypercube:3", "both"),
    ("torus:3x4", "one-way"),
    ("torus:4x3", "opposed"),
    (EDGES, "both"),
    (EDGES, "one-way"),
]
ROUTINGS = ["dimension-order", "adaptive", "valiant"]
SWITCHINGS = ["store-and-forward", "cut-through"]
SLOW_LINK = {"source": 0, "target": 1, "bandwidth_mb_s": 50}
TRANSPUTER = {"bandwidth_mb_s": 1 / 0.55, "latency_ns": 5, "header_bytes": 0, "turnaround_ns": 250}


def machine(topology, **link):
    return nm.Machine(topology=topology, settings={"link": link})


def delivered_ns(topology, rows, **link):
    return (machine(topology, **link).replay(rows).delivered_ps / 1000).tolist()


def draw_link(data, topology, directions, routings):
    overrides = [SLOW_LINK, {"source": 2, "latency_ns": 3}, {"target": 3, "bandwidth_mb_s": 8000}]
    if not topology.startswith("edges"):
        overrides.append({"dimension": 1, "bandwidth_mb_s": 250, "latency_ns": 300})
    choices = {
        "bandwidth_mb_s": [1000, 333],
        "latency_ns": [4, 100],
        "packet_bytes": [32, 96],
        "header_bytes": [0, 4],
        "switching": SWITCHINGS,
        "routing": routings,
        "directions": [directions],
        "ports": ["all", "one"],
        "injection_mb_s": [0, 0, 400, 3000],
        "injection_setup_ns": [0, 0, 100],
    }
    link = {key: data.draw(st.sampled_from(values)) for key, values in choices.items()}
    link["overrides"] = data.draw(st.lists(st.sampled_from(overrides), max_size=3, unique_by=id))
    return link


def draw_rows(data, fabric):
    """Few times and sizes make packets tie, and few nodes make them meet."""
    node = st.integers(0, fabric.count - 1)
    time, size = st.sampled_from([0, 0, 100_000, 360_000]), st.sampled_from([0, 1, 96, 96, 700])
    row = st.tuples(time, node, node, size, st.integers(0, fabric.networks - 1))
    return data.draw(st.lists(row, min_size=10, max_size=30)) * 2


@pytest.mark.parametrize(("topology", "directions"), FABRICS)
@settings(max_examples=15, derandomize=True, deadline=None)
@given(data=st.data())
def test_deliveries_and_link_counts_equal_the_plain_model(topology, directions, data):
    link = draw_link(data, topology, directions, ROUTINGS[:2])
    tested = machine(topology, **link)
    rows = draw_rows(data, tested.topology)
    result = replay(tested.settings, *np.array(rows).T)
    delivered, use = plain_fabric.deliver_over_any_links(topology, link, rows)

    assert result.delivered_ps.tolist() == delivered
    links = result.links
    for number, name in enumerate(zip(links.source.tolist(), links.target.tolist(), strict=True)):
        for column in ("packets", "bytes", "busy_ps"):
            assert getattr(links, column)[number] == use[name][column]


@pytest.mark.parametrize("routing", ROUTINGS)
@settings(max_examples=40, derandomize=True, deadline=None)
@given(fabric=st.sampled_from(FABRICS), data=st.data())
def test_no_link_is_overfull_and_no_message_early_or_out_of_order(routing, fabric, data):
    link = draw_link(data, *fabric, [routing])
    if link["switching"] == "store-and-forward":
        link["acknowledge"] = data.draw(st.sampled_from(["none", "overlapped", "after-byte"]))
    tested = machine(fabric[0], **link)
    rows = draw_rows(data, tested.topology)
    result = replay(tested.settings, *np.array(rows).T)

    assert result.traffic.messages == len(rows)
    assert result.links.busy_ps.max() <= result.time_ps == result.delivered_ps.max()
    fastest = max(each.get("bandwidth_mb_s", 0) for each in (link, *link["overrides"]))
    fastest = min(fastest, link["injection_mb_s"] or fastest)
    latest = defaultdict(int)
    for row, delivered in sorted(
        zip(rows, result.delivered_ps, strict=True), key=lambda x: x[0][0]
    ):
        sent, source, target, size, network = row
        assert delivered == sent if source == target else delivered > sent + size * 1e6 / fastest
        assert delivered >= latest[source, target, network]
        latest[source, target, network] = delivered


@pytest.mark.parametrize("routing", ROUTINGS)
@pytest.mark.parametrize("switching", SWITCHINGS)
@settings(max_examples=6, derandomize=True, deadline=None)
@given(fabric=st.sampled_from(FABRICS), data=st.data())
def test_every_message_is_received_once_and_in_the_order_sent(routing, switching, fabric, data):
    link = draw_link(data, *fabric, [routing]) | {"switching": switching}
    link["channels"] = data.draw(st.sampled_from(["buffered", "rendezvous"]))
    tested = machine(fabric[0], **link)
    rows = [row[1:4] for row in draw_rows(data, tested.topology)]

    def main(node):
        for number, (source, target, size) in enumerate(rows):
            if source == node.id:
                yield node.post(target, np.full(size + 1, number, np.int8))
        received = defaultdict(list)
        for _ in range(sum(target == node.id for _, target, _ in rows)):
            payload = yield node.receive(nm.ANY)
            received[node.sender].append(payload.tolist())
        return received

    expected = [defaultdict(list) for _ in range(tested.topology.count)]
    for number, (source, target, size) in enumerate(rows):
        expected[target][source].append([number] * (size + 1))
    result = tested.run(main)
    assert result.returns == expected
    assert result.traffic.payload_bytes == sum(size + 1 for *_, size in rows)


def test_a_short_message_does_not_overtake_a_long_one_of_another_tag():
    def main(node):
        if node.id == 0:
            yield node.post(5, np.zeros(256, np.int8), 1)
            yield node.post(5, np.zeros(1, np.int8), 2)
        if node.id == 5:
            yield node.receive(0, 2)
            return node.env.now

    # The long one goes by node 1, whose link is faster, and then crawls. For one byte, the
    # latency counts more, so that goes by node 4.
    overrides = [
        {"source": 0, "target": 4, "bandwidth_mb_s": 500, "latency_ns": 10},
        {"source": 1, "target": 5, "bandwidth_mb_s": 10},
    ]
    result = machine("torus:4x4", routing="adaptive", overrides=overrides).run(main)
    assert result.links.bytes[result.links.source == 4].sum() == 5
    assert result.returns[5] == (200 + 260 + 100 + 26_000 + 100) * 1000


@pytest.mark.parametrize("routing", ROUTINGS)
@pytest.mark.parametrize("switching", SWITCHINGS)
def test_a_slow_link_changes_no_sum(routing, switching):
    link = {"routing": routing, "switching": switching}
    usual = machine("torus:3x3", **link).run("collective")
    slowed = machine("torus:3x3", **link, overrides=SLOW_LINK).run("collective")
    assert slowed.outputs["y"].tolist() == [36 + 9 * k for k in range(8)]
    assert slowed.time_ps > usual.time_ps
    assert slowed.traffic.payload_bytes == usual.traffic.payload_bytes == 2 * 8 * 4096
    if routing != "valiant":  # Its waypoints follow the packets' numbers.
        assert slowed.traffic == usual.traffic


def test_adaptive_routing_goes_round_a_slow_link():
    message = [(0, 0, 5, 96)]
    assert delivered_ns("torus:4x4", message, overrides=SLOW_LINK) == [2000 + 100 + 200]
    assert delivered_ns("torus:4x4", message, overrides=SLOW_LINK, routing="adaptive") == [400]


def test_valiant_doubles_the_hops_and_spreads_a_tornado():
    options = {"pattern": "tornado", "load": 0.2, "messages": 200}
    direct = machine("ring:16").traffic(**options).result
    valiant = machine("ring:16", routing="valiant").traffic(**options).result
    assert (direct["mean_hops"], direct["saturated"]) == (7, True)
    assert valiant["mean_hops"] == pytest.approx(2 * 16 / 4, rel=0.03)
    assert not valiant["saturated"]


def test_a_packet_cuts_through_to_a_fast_link_no_sooner_than_its_tail_comes():
    # 100 bytes end on the slow link at 2,000 ns, so on the next at 2,100.
    link = {"switching": "cut-through", "overrides": SLOW_LINK}
    assert delivered_ns("grid:3", [(0, 0, 2, 96)], **link) == [2200]


def test_an_injection_limit_is_shared_by_a_nodes_links():
    rows = [(0, 0, 1, 96), (0, 0, 4, 96)]
    assert delivered_ns("torus:4x4", rows) == [200, 200]
    assert delivered_ns("torus:4x4", rows, injection_mb_s=500) == [300, 500]
    assert delivered_ns("torus:4x4", rows, injection_setup_ns=30) == [230, 260]


def test_one_port_takes_turns_in_both_directions():
    assert delivered_ns("torus:4x4", [(0, 0, 1, 96), (0, 0, 4, 96)], ports="one") == [200, 300]
    assert delivered_ns("torus:4x4", [(0, 1, 0, 96), (0, 4, 0, 96)], ports="one") == [200, 300]


def test_the_network_column_chooses_between_opposed_tori(tmp_path):
    path = tmp_path / "rows.csv"
    path.write_text("time_ns,source,target,bytes,Network\n0,11,0,96,\n0,11,0,96,1\n")
    result = machine("torus:10x12", directions="opposed").replay(path)
    assert result.delivered_ps.tolist() == [20 * 200_000, 2 * 200_000]
    assert result.result["mean_hops"] == 11
    links, busy = result.links, result.links.packets > 0
    used = set(zip(links.source[busy], links.target[busy], strict=True))
    assert {(11, 12), (10, 20), (11, 1), (1, 0)} <= used
    with pytest.raises(nm.InputError, match=r"rows.csv:3: Network is '1'; .* is opposed"):
        nm.Machine().replay(path)


@pytest.mark.parametrize("acknowledge", ["overlapped", "after-byte"])
@pytest.mark.parametrize("both_ways", [False, True])
@pytest.mark.parametrize(("bit_ns", "latency_ns"), [(50, 5), (100, 5), (200, 5), (50, 95)])
def test_acknowledged_links_keep_the_pace_of_single_bytes(
    acknowledge, both_ways, bit_ns, latency_ns
):
    link = TRANSPUTER | {"bandwidth_mb_s": 1000 / (11 * bit_ns), "latency_ns": latency_ns}
    rows = [(0, 0, 1, 2000), (0, 1, 0, 2000)][: 1 + both_ways]
    expected = plain_fabric.acknowledged_bytes_ps(
        2001, both_ways, acknowledge == "overlapped", bit_ns * 1000, (250 + latency_ns) * 1000
    )
    delivered = delivered_ns("ring:2", rows, **link, acknowledge=acknowledge)
    assert delivered[0] * 1000 == pytest.approx(expected, rel=1e-3)


def test_the_pace_changes_in_the_middle_of_a_packet():
    # Bytes take 610 ns alone and 905 opposed. Node 1's ten bytes are opposed from the start,
    # at 10,000, to 19,050. Node 0 hears 5 ns later: it has begun 17 bytes, and slows ten.
    rows = [(0, 0, 1, 100), (10_000, 1, 0, 10)]
    delivered = delivered_ns("ring:2", rows, **TRANSPUTER, acknowledge="overlapped")
    assert delivered == pytest.approx([90 * 610 + 10 * 905 + 5, 19_055], abs=0.2)


@pytest.mark.parametrize("link", [{}, {"routing": "adaptive"}, {"acknowledge": "overlapped"}])
def test_several_host_links_load_feed_and_collect_side_by_side(link):
    def build(job):
        builder = nm.Builder(job.settings)
        code = builder.code()
        x = builder.input("x", (4, 4096), example=np.arange(4 * 4096.0).reshape(4, -1))
        weights = code.shares(np.ones((4, 4096), np.float32))
        share = nm.Share(code, 4)
        own = nm.collectives.feed_shares(share, x)
        code.lane("add", own, own, weights)
        nm.collectives.collect_shares(share, builder.output("y", (4, 4096)), own)
        return builder.image()

    one, two, four = (
        nm.Machine(topology="grid:4", settings={"link": link, "host.other_nodes": others}).run(
            build
        )
        for others in ([], "3", "all")
    )
    for result in (one, two, four):
        assert result.outputs["y"].ravel().tolist() == list(range(1, 4 * 4096 + 1))
    assert two.phases.load_ps < 0.55 * one.phases.load_ps
    assert two.phases.solve_ps < 0.7 * one.phases.solve_ps
    assert four.phases.load_ps < 0.3 * one.phases.load_ps
    assert not four.links.packets.any()
    assert two.links.packets[(two.links.source + two.links.target) == 3].tolist() == [0, 0]


@pytest.mark.parametrize(("topology", "directions"), [*FABRICS[4:], ("torus:2x5", "one-way")])
def test_collectives_and_compiled_networks_run_on_any_fabric(topology, directions):
    tested = machine(topology, directions=directions, routing="adaptive")
    usual = machine(f"ring:{tested.topology.count}")
    for kind in ("all-reduce", "broadcast", "scatter", "gather", "all-to-all", "farm"):
        results = [each.run("collective", params={"kind": kind}) for each in (tested, usual)]
        assert results[0].outputs["y"].tolist() == results[1].outputs["y"].tolist()
    params = {"layers": (12, 24, 5), "samples": 3}
    outputs = [each.run("mlp", params=params, mapping="tensor").outputs for each in (tested, usual)]
    np.testing.assert_allclose(outputs[0]["y"], outputs[1]["y"], atol=1e-5)


@pytest.mark.parametrize("kind", ["all-gather", "reduce-scatter"])
def test_ring_collectives_follow_one_way_links(kind):
    params = {"kind": kind, "bytes": 5 * 256}
    result = machine("ring:5", directions="one-way").run("collective", params=params)
    assert result.traffic.packet_hops == result.traffic.messages == 20
    assert len(result.links.source) == 5
