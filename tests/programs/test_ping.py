import pytest

import neuromachine as nm

# Each packet takes 1 ms, beside which the processors' cycles vanish.
SLOW = {"link.bandwidth_mb_s": 0.1, "link.header_bytes": 0}


@pytest.mark.parametrize(
    ("kind", "receivers", "size", "time_ms"),
    [
        ("stream", 1, 300, 3),
        ("exchange", 2, 300, 3),
        ("round-trip", 2, 300, 6),
        ("fan-out", 2, 300, 3),
        ("fan-in", 1, 600, 3),
    ],
)
def test_each_kind_moves_its_bytes_in_the_time_of_its_links(kind, receivers, size, time_ms):
    params = {"kind": kind, "bytes": 100, "messages": 3}
    result = nm.Machine(topology="ring:3", settings=SLOW).run("ping", params=params)
    assert result.outputs["received"][:, 1].tolist() == [size] * receivers
    assert result.result["time_ns"] == pytest.approx(time_ms * 1e6, rel=1e-3)
    assert result.result["mb_s"] == pytest.approx(receivers * size / time_ms / 1000, rel=1e-3)


@pytest.mark.parametrize("kind", ["stream", "round-trip", "fan-in"])
def test_a_lone_node_talks_to_itself(kind):
    machine = nm.Machine(topology="grid:1", settings={"link.channels": "rendezvous"})
    assert machine.run("ping", params={"kind": kind}).traffic.messages == 100


def test_a_missing_node_is_refused():
    with pytest.raises(nm.InputError, match="nodes from 0 to 15"):
        nm.Machine().run("ping", params={"target": 16})
