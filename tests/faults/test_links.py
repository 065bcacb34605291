"""Cut links and link errors, against times worked out by hand. A hop of 96 bytes takes 200 ns."""

from math import sqrt

import numpy as np
import onnx
import pytest
from support.models import seeded_inputs, shared_model

import neuromachine as nm

ACKNOWLEDGED = {"link.acknowledge": "overlapped", "link.latency_ns": 0.1}
WORMHOLE = {"link.switching": "wormhole"}


def delivered_ns(faults, *rows, topology=None, settings=None):
    result = nm.Machine("reference", topology, settings, faults).replay(rows)
    return (result.delivered_ps / 1000).tolist()


def test_a_cut_holds_in_both_directions_and_for_its_own_link_only():
    rows = (0, 0, 1, 96), (0, 1, 0, 96), (0, 8, 9, 96)
    assert delivered_ns(["link:1-0"], *rows) == [600, 600, 200]


@pytest.mark.parametrize("routing", ["dimension-order", "adaptive"])
def test_the_source_goes_round_and_not_the_node_at_the_cut(routing):
    settings = {"link.routing": routing}
    assert delivered_ns(["link:3-4"], (0, 1, 4, 96), topology="ring:8", settings=settings) == [1000]


def test_a_packet_under_way_turns_where_it_hears_of_the_cut():
    assert delivered_ns(["link:3-4@150ns"], (0, 1, 4, 96), topology="ring:8") == [(1 + 6) * 200]


def test_the_packet_on_the_wire_is_finished_and_one_that_waits_goes_round():
    on_wire, waiting = (150, 1, 2, 256), (0, 0, 2, 96)  # The first has link 1-2 until 410 ns.
    assert delivered_ns(["link:1-2@300ns"], on_wire, waiting) == [510, 410 + 3 * 200]
    assert delivered_ns(["link:1-2@410ns"], on_wire, waiting) == [510, 410 + 3 * 200]
    assert delivered_ns(["link:1-2@410.001ns"], on_wire, waiting) == [510, 410 + 200]


def test_so_it_is_on_acknowledged_links():
    rows = (50, 1, 2, 256), (0, 0, 2, 96)
    assert delivered_ns(["link:1-2@200ns"], *rows, settings=ACKNOWLEDGED) == [310.1, 610.3]


def test_a_message_waits_for_an_earlier_one_that_was_turned_back():
    rows = (0, 1, 4, 96), (150, 1, 4, 96)  # Alone, the second would arrive at 1,150 ns.
    assert delivered_ns(["link:3-4@150ns"], *rows, topology="ring:8") == [1400, 1400]


def test_opposed_networks_stand_in_for_each_other():
    opposed = {"link.directions": "opposed"}
    assert delivered_ns(["link:0-1"], (0, 0, 1, 96), topology="ring:4", settings=opposed) == [600]


def test_a_worm_is_taken_in_at_the_cut_and_at_each_turn():
    cut = nm.Machine("noc", faults=["link:1-2"]).replay([(0, 0, 4, 256)])
    legs = [1, 1, 3, 1]  # To the cut, aside, along, and back. Each as in an empty fabric.
    assert cut.traffic.packet_hops == sum(legs)
    assert cut.delivered_ps[0] == sum(5 * hops + 22 for hops in legs) * 1000


def test_a_loading_tree_grows_round_a_cut():
    sound, cut = (nm.Machine(topology="ring:8", faults=f).run("ring") for f in ([], ["link:0-1"]))
    assert cut.io.packet_hops == sound.io.packet_hops
    assert cut.phases.load_ps > sound.phases.load_ps


def test_one_cut_in_a_large_torus():
    row = (0, 5, 256 * 100 + 5, 96)
    assert delivered_ns(["link:261-517"], row, topology="torus:256x256") == [102 * 200]


def test_a_late_fault_is_no_unfinished_business():
    sound = nm.Machine().run("ring")
    late = nm.Machine(faults=["link:0-1@1s", "node:3@1e9s"])
    assert late.run("ring", max_time=f"{sound.time_ps}ps").time_ps == sound.time_ps


@pytest.mark.parametrize("step", [11, pytest.param(1, marks=pytest.mark.slow)])
def test_resnet_gives_the_same_outputs_with_any_one_link_cut(step):
    path, machine = shared_model("resnet8_cifar"), nm.Machine()
    inputs = seeded_inputs(onnx.load(path))
    image = machine.compile(path, inputs)
    sound = machine.run(image, inputs)
    middle_ps = sound.phases.load_ps + sound.phases.solve_ps // 2
    pairs = [f"{a}-{b}" for a, b in np.c_[sound.links.source, sound.links.target] if a < b]
    assert len(pairs) == 32
    specs = [f"link:{pair}{at}" for pair in pairs[::step] for at in ("", f"@{middle_ps}ps")]
    moved = 0
    for spec in specs:
        # Compiling takes longer than running, and does not heed links.
        cut = nm.Machine(faults=[spec]).run(path if spec == specs[0] else image, inputs)
        for name, output in sound.outputs.items():
            np.testing.assert_array_equal(cut.outputs[name], output, spec)
        moved += not np.array_equal(cut.links.packets, sound.links.packets)
    assert moved > len(specs) / 2


def test_each_spoilt_try_costs_its_wire_time_and_two_latencies():
    machine, counts = nm.Machine(faults=["link:0-1:errors=0.6"]), set()
    for seed in range(12):
        result = machine.replay([(0, 0, 2, 96), (0, 4, 5, 96)], seed)
        spoilt = result.retransmissions
        assert result.delivered_ps.tolist() == [400_000 + spoilt * 300_000, 200_000]
        assert (result.traffic.packet_hops, result.traffic.wire_bytes) == (3, 100 * (3 + spoilt))
        assert result.links.busy_ps[0] == 100_000 * (1 + spoilt)
        counts.add(spoilt)
    assert len(counts) > 2


@pytest.mark.parametrize(
    ("settings", "try_ps"),
    [
        (ACKNOWLEDGED, 100_000 + 2 * 100),
        (WORMHOLE | {"link.latency_ns": 96}, 7 * 16_000 + 2 * 96_000),
        ({"link.switching": "cut-through"}, 100_000 + 2 * 100_000),
    ],
)
def test_so_it_does_on_other_links(settings, try_ps):
    sound, noisy = (
        nm.Machine(settings=settings, faults=faults).replay([(0, 0, 1, 96)], seed=1)
        for faults in ([], ["link:all:errors=0.9"])
    )
    assert noisy.delivered_ps[0] - sound.delivered_ps[0] == noisy.retransmissions * try_ps > 0


@pytest.mark.parametrize("settings", [{}, ACKNOWLEDGED, WORMHOLE])
def test_retransmissions_are_as_many_as_expected(settings):
    rate = 0.2
    machine = nm.Machine(settings=settings, faults=[f"link:all:errors={rate}"])
    result = machine.traffic(messages=300, bytes=16)
    hops = result.traffic.packet_hops
    mean, deviation = hops * rate / (1 - rate), sqrt(hops * rate) / (1 - rate)
    assert abs(result.retransmissions - mean) < 3 * deviation
    assert f"{result.retransmissions:,} retransmissions" in nm.summary(result)


def test_a_later_rate_wins_and_loading_counts():
    faults = ["link:all:errors=0.5", "link:0-1:errors=0"]
    assert nm.Machine(topology="ring:2", faults=faults).run("ring").retransmissions == 0
    sound, noisy = (nm.Machine(faults=f).run("ring") for f in ([], faults))
    assert noisy.io.wire_bytes > sound.io.wire_bytes
    assert noisy.phases.load_ps > sound.phases.load_ps
