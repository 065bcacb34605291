"""Wormhole timings that can be worked out on paper."""

import numpy as np
import pytest
from support.wormholes import ROUTINGS, SHAPES, fewest_channels

import neuromachine as nm


def noc(topology=None, **link):
    return nm.Machine("noc", topology, {f"link.{key}": value for key, value in link.items()})


def cycles(machine, *rows):
    return (machine.replay(rows).delivered_ps / 1000).tolist()


@pytest.mark.parametrize("routing", ["dimension-order", "adaptive"])
@pytest.mark.parametrize("topology", ["grid:8x8", "torus:8x8", "hypercube:6", "edges:0-1,1-2,2-3"])
def test_a_lone_packet_takes_five_cycles_a_hop_and_22(topology, routing):
    machine = noc(topology, routing=routing)
    targets = np.arange(1, machine.topology.count)
    latencies = cycles(machine, *((1000 * t, 0, t, 256) for t in targets)) - 1000 * targets
    assert np.array_equal(latencies, 5 * machine.topology.distance(0 * targets, targets) + 22)


def test_a_light_pattern_has_the_zero_load_latency():
    assert noc().traffic("neighbour", load=1e-6, messages=9).result["mean_latency_ps"] == 27_000


@pytest.mark.parametrize("router", [1, 2, 3, 4, 9])
@pytest.mark.parametrize(("size", "flits"), [(0, 1), (12, 1), (13, 2), (256, 17)])
def test_the_formula_of_a_lone_packet(router, size, flits):
    machine = noc(router_cycles=router, latency_ns=2.5, header_bytes=4, buffer_flits=32)
    assert cycles(machine, (0.2, 0, 3, size)) == [1 + 3 * (router + 3) + router + flits + 2]


@pytest.mark.parametrize(("buffer", "each"), [(1, 5), (2, 2.5), (4, 1.25), (5, 1)])
def test_credits_take_five_cycles_to_come_round(buffer, each):
    machine = noc(buffer_flits=buffer, packet_bytes=2**20)
    short, long = (cycles(machine, (0, 0, 2, 16 * flits))[0] for flits in (100, 200))
    assert long - short == 100 * each


def test_one_ejection_port_serves_all_links():
    # The flits of four packets take turns, where one packet alone would end at 27.
    assert sorted(cycles(noc(), *((0, source, 9, 256) for source in (1, 8, 10, 17))))[-1] == 27 + 48


def test_one_injection_port_serves_all_links():
    assert cycles(noc(), *((0, 9, target, 256) for target in (1, 8, 10, 17))) == [27, 43, 59, 75]


def test_a_blocked_worm_holds_up_others_unless_they_have_a_channel_to_pass_it():
    # 0 -> 3 waits for the link 2 -> 3, and meanwhile lies across the link that 1 -> 2 needs.
    rows = (0, 2, 3, 16_000), (0, 0, 3, 16_000), (50, 1, 2, 16)
    stuck, passing = (
        cycles(noc("grid:4", packet_bytes=16_000, virtual_channels=count), *rows)[2]
        for count in (1, 2)
    )
    assert stuck > 1900
    assert passing < 70


@pytest.mark.parametrize(
    "limit", [{"overrides": [{"source": 1, "bandwidth_mb_s": 6400}]}, {"injection_mb_s": 6400}]
)
def test_a_slower_link_or_interface_need_not_take_whole_cycles(limit):
    short, long = (cycles(noc(**limit), (0, 0, 2, 16 * flits))[0] for flits in (160, 320))
    assert long - short == 160 * 2.5


def test_a_message_leaves_its_senders_memory_as_it_is_injected():
    def program(node, *, pause_ns: int):
        for _ in range(10 * (node.id == 0)):
            yield node.post(1, np.zeros(16_000, np.int8))
            yield node.sleep(pause_ns)
        for _ in range(10 * (node.id == 1)):
            yield node.receive(0)

    runs = (noc("ring:2").run(program, params={"pause_ns": pause}) for pause in (0, 1100))
    assert [run.nodes.peak_memory_bytes[0] for run in runs] == [160_000, 16_000]


def test_shared_code_crosses_each_link_of_its_tree_once():
    result = nm.Machine("noc", "grid:3x3").run("ring")
    packets = nm.Machine("noc", "grid:3x3", {"link.switching": "cut-through"}).run("ring")
    assert result.io == packets.io
    assert result.io.packet_hops == 9 * -(-result.io.payload_bytes // 256) > 0


@pytest.mark.parametrize("routing", ROUTINGS)
@pytest.mark.parametrize(("topology", "directions", "classes"), SHAPES)
def test_long_worms_never_deadlock_with_the_fewest_channels(topology, directions, classes, routing):
    link = {"routing": routing, "directions": directions, "buffer_flits": 2}
    fewest = fewest_channels(classes, routing)
    machine = noc(topology, virtual_channels=fewest, **link)
    count = machine.topology.count
    rows = [(0, n, (n + step) % count, 512) for step in range(1, count) for n in range(count)]
    assert min(cycles(machine, *rows)) > 32
    if fewest > 1:
        with pytest.raises(nm.InputError, match=f"could deadlock.*it needs {fewest}$"):
            noc(topology, virtual_channels=fewest - 1, **link)


@pytest.mark.parametrize("routing", ROUTINGS)
def test_both_opposed_networks_deliver_a_flood(routing):
    link = {"routing": routing, "directions": "opposed", "buffer_flits": 2}
    machine = noc("torus:5x4", virtual_channels=fewest_channels(2, routing), **link)
    rows = [(0, n, (n + step) % 20, 512, step % 2) for step in range(1, 20) for n in range(20)]
    result = machine.replay(rows)
    assert result.delivered_ps.min() > 32_000
    assert result.links.packets.all()


def test_other_routings_spread_a_pattern_that_dimension_order_piles_up():
    ordered, adaptive, valiant = (
        noc(routing=routing).traffic("transpose", 0.18, messages=200).result["mean_latency_ps"]
        for routing in ROUTINGS
    )
    assert adaptive < valiant < ordered


@pytest.mark.parametrize(
    ("topology", "link", "message"),
    [
        (None, {"overrides": [{"source": 0, "bandwidth_mb_s": 32000}]}, "fastest link's 32000"),
        (None, {"acknowledge": "overlapped"}, "link.acknowledge=none"),
        ("torus:2x4", {"directions": "opposed"}, "share a link"),
        ("edges:" + ",".join(f"0-{n}" for n in range(1, 32)), {}, "30 links, and one has 31"),
        ("edges:" + ",".join(f"{n}-{n + 1}" for n in range(40)), {}, "40, and the limit is 32"),
    ],
)
def test_what_routers_cannot_serve_is_refused(topology, link, message):
    with pytest.raises(nm.InputError, match=message):
        noc(topology, **link)
