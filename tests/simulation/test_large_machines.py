"""Machines on which the engine reads ahead. The checked build sees where it reads."""

import pytest

import neuromachine as nm


@pytest.mark.parametrize("routing", ["dimension-order", "adaptive"])
@pytest.mark.parametrize("size", [0, 256, 1000])
def test_a_ring_takes_as_long_on_ten_thousand_nodes_as_on_sixteen(size, routing):
    settings = {"host.preloaded": True, "link.routing": routing}
    small, large = (
        nm.Machine(topology=each, settings=settings).run("ring", params={"steps": 4, "bytes": size})
        for each in ("torus:4x4", "torus:100x100")
    )
    assert large.time_ps == small.time_ps
    assert (large.traffic.messages, large.traffic.payload_bytes) == (40_000, 40_000 * size)


@pytest.mark.parametrize("fault", ["link:0-1", "node:77", "link:all:errors=0.01"])
def test_traffic_gets_round_a_fault_on_a_large_machine(fault):
    result = nm.Machine(topology="hypercube:14", faults=[fault]).traffic(load=0.5, messages=2)
    assert result.traffic.messages == 2 * (2**14 - (fault == "node:77"))
    assert result.result["mean_hops"] == pytest.approx(7, abs=0.05)
