import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import plain_fabric

import neuromachine as nm
from neuromachine.simulation import replay

TOPOLOGIES = [
    "torus:2x2",
    "torus:1x8",
    "torus:3x5",
    "torus:4x4x4",
    "ring:6",
    "grid:3x5",
    "grid:2x1x3",
    "hypercube:4",
]
LINKS = st.fixed_dictionaries(
    {
        "bandwidth_mb_s": st.sampled_from([1000, 1.74, 333, 64000]),
        "latency_ns": st.sampled_from([0.001, 4, 100, 100_000]),
        "packet_bytes": st.sampled_from([7, 96, 256]),
        "header_bytes": st.sampled_from([0, 4]),
        "switching": st.sampled_from(["store-and-forward", "cut-through"]),
    }
)


def run(topology, rows, **link):
    machine = nm.Machine(topology=topology, settings={"link": link})
    return replay(machine.settings, *np.array(rows).T)


def test_the_worked_example_of_the_manual():
    # Packets of 260, 260 and 92 bytes. The last waits at node 1 until 880 ns, behind the second.
    assert run("torus:4x4", [(0, 0, 2, 600)]).delivered_ps[0] == 880_000 + 92_000 + 100_000
    cut_through = run("torus:4x4", [(0, 0, 2, 600)], switching="cut-through")
    assert cut_through.delivered_ps[0] == 104_000 + 612_000 + 100_000


def test_passing_traffic_interleaves_with_a_long_message():
    # Node 0's packet is ready at node 1 at 360 ns, during the long message's second packet.
    result = run("grid:3", [(0, 1, 2, 1024), (0, 0, 2, 256)])
    assert result.delivered_ps.tolist() == [5 * 260_000 + 100_000, 3 * 260_000 + 100_000]


def test_a_message_to_its_own_node_arrives_at_once():
    result = run("ring:4", [(5000, 2, 2, 999)])
    assert (result.delivered_ps[0], result.time_ps, result.traffic.packet_hops) == (5000, 5000, 0)


@pytest.mark.parametrize("topology", TOPOLOGIES)
@settings(max_examples=25, derandomize=True, deadline=None)
@given(link=LINKS, data=st.data())
def test_deliveries_and_link_counts_equal_the_plain_model(topology, link, data):
    node = st.integers(0, nm.Machine(topology=topology).topology.count - 1)
    # Few times and sizes, which are multiples of a packet's time, make packets tie.
    time = st.sampled_from([0, 0, 100_000, 200_000, 360_000, 720_000, 10**12])
    row = st.tuples(time, node, node, st.sampled_from([0, 1, 96, 96, 256, 300]))
    rows = data.draw(st.lists(row, min_size=12, max_size=60))

    result = run(topology, rows, **link)
    delivered, use = plain_fabric.deliver(topology, link, rows)

    assert result.delivered_ps.tolist() == delivered
    assert result.time_ps == max(delivered)
    links = result.links
    for number, name in enumerate(zip(links.source.tolist(), links.target.tolist(), strict=True)):
        for column in ("packets", "bytes", "busy_ps"):
            assert getattr(links, column)[number] == use[name][column]
    assert result.traffic.packet_hops == sum(each["packets"] for each in use.values())
    assert result.traffic.wire_bytes == sum(each["bytes"] for each in use.values())
    assert result.traffic.payload_bytes == sum(size for *_, size in rows)


@pytest.mark.parametrize("topology", TOPOLOGIES)
def test_all_pairs_at_once_equal_the_plain_model(topology):
    nodes = range(0, count := nm.Machine(topology=topology).topology.count, 1 + count // 30)
    rows = [(0, source, target, 96) for source in nodes for target in nodes]
    link = {"bandwidth_mb_s": 1000, "latency_ns": 100, "packet_bytes": 256, "header_bytes": 4}
    link["switching"] = "store-and-forward"
    expected, _ = plain_fabric.deliver(topology, link, rows)
    assert run(topology, rows, **link).delivered_ps.tolist() == expected


@pytest.mark.parametrize(
    ("topology", "links"), [("torus:2x2", 8), ("torus:1x8", 16), ("grid:3x5", 44), ("ring:1", 0)]
)
def test_neighbours_have_one_link_each_way(topology, links):
    result = run(topology, [(0, 0, 0, 1)])
    assert len(set(zip(result.links.source, result.links.target, strict=True))) == links
    assert len(result.links.source) == links


def test_a_node_outside_the_machine_is_refused():
    with pytest.raises(nm.InputError, match="message 2: target is 4, not from 0 to 3"):
        run("ring:4", [(0, 0, 1, 8), (0, 0, 4, 8)])


def test_time_cannot_overflow():
    with pytest.raises(nm.InputError, match="outlasts"):
        run("ring:4", [(0, 0, 1, 2**30)], bandwidth_mb_s=1e-6, packet_bytes=2**30)
