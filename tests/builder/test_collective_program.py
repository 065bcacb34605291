import numpy as np
import pytest

import neuromachine as nm

# On six nodes with 32 elements, the shares start at 0, 6, 12, 17, 22 and 27.
K, OWNERS = np.arange(8), np.array([0, 0, 0, 0, 0, 0, 1, 1])
EXPECTED = {
    "all-reduce": (15 + 6 * K, 10 * 128),
    "broadcast": (K, 5 * 128),
    "scatter": (np.arange(27, 32), 4 * (6 + 5 + 5 + 2 * 5 + 2 * 5)),
    "gather": (OWNERS + K, 4 * (2 * 6 + 2 * 6 + 5 + 5 + 5)),
    "all-gather": (OWNERS + K, 5 * 128),
    "reduce-scatter": (15 + 6 * np.arange(27, 32), 5 * 128),
    "all-to-all": (27 + np.arange(6), 4 * 6 * 36 * (2 / 3 + 1 / 2)),
    "barrier": ([], 0),
    "farm": ((5 + K) ** 2, 64 * (2 * 2 + 5)),
}


@pytest.mark.parametrize("kind", EXPECTED)
def test_values_and_traffic_with_and_without_arithmetic(kind):
    machine, params = nm.Machine(topology="grid:3x2"), {"kind": kind, "bytes": 128}
    full, timed = (machine.run("collective", params=params, timing_only=x) for x in (False, True))
    values, payload_bytes = EXPECTED[kind]
    assert list(full.outputs.get("y", [])) == list(values)
    assert full.traffic.payload_bytes == round(payload_bytes)
    assert (timed.time_ps, timed.traffic) == (full.time_ps, full.traffic)


@pytest.mark.parametrize("kind", EXPECTED)
@pytest.mark.parametrize(("topology", "size"), [("ring:1", 12), ("torus:3x3", 8), ("ring:4", 0)])
def test_one_node_and_tiny_vectors(kind, topology, size):
    machine = nm.Machine(topology=topology, settings={"link.channels": "rendezvous"})
    result = machine.run("collective", params={"kind": kind, "bytes": size})
    if topology == "ring:1":
        assert result.traffic.messages == 0
    elif kind != "farm":
        assert (result.traffic.payload_bytes > 0) == (size > 0 and kind != "barrier")


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"kind": "sum"}, "unknown kind 'sum'; choose from: all-reduce, broadcast"),
        ({"bytes": 6}, "multiple of 4, not 6"),
        ({"bytes": -4}, "0 or more"),
    ],
)
def test_bad_parameters(params, message):
    with pytest.raises(nm.InputError, match=message):
        nm.Machine().run("collective", params=params)
