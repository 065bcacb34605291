import hashlib
import json

import numpy as np
import pytest
from msgspec.structs import replace
from support.small_models import LABELS, SAMPLES, SCORES, classifier

import neuromachine as nm
from neuromachine.report.text import WIDTH

EXCHANGE = {"messages", "payload_bytes", "packet_hops", "wire_bytes"}


@pytest.fixture(scope="module")
def result():
    machine = nm.Machine(topology="ring:3")
    return machine.run(classifier(), SAMPLES, mapping="tensor", labels=LABELS, check=True)


def test_the_keys_of_the_json(result):
    found = json.loads(nm.to_json(result))
    assert (found["format"], found["seed"], found["machine"]["topology"]) == (1, 0, "ring:3")
    digest = hashlib.sha256(SCORES.tobytes()).hexdigest()
    assert found["outputs"] == {"scores": {"shape": [4, 3], "dtype": "float32", "sha256": digest}}
    assert found["phases"]["load_ps"] + found["phases"]["solve_ps"] == found["time_ps"]
    assert found["traffic"].keys() == found["io"].keys() == EXCHANGE
    columns = {"source", "target", "packets", "bytes", "busy_ps", "load_busy_ps"}
    assert found["links"].keys() == found["host_links"].keys() == columns
    assert found["links"]["target"] == [1, 2, 0, 2, 0, 1]
    times = [found["nodes"][f"{name}_ps"] for name in ("compute", "control", "wait", "idle")]
    assert np.sum(times, axis=0).tolist() == [found["time_ps"]] * 3
    assert found["throughput"]["macs"] == sum(found["nodes"]["macs"]) == 24
    assert found["simulator"].keys() >= {"version", "ranks", "wall_s", "simulate_s", "peak_rss_mb"}


def test_any_returned_value_becomes_json(result):
    returns = [np.float32(1.5), {(0, 1): np.arange(2)}, object(), float("nan"), 2**70, 1j]
    found = json.loads(nm.to_json(replace(result, returns=returns)))["returns"]
    assert found == [1.5, {"(0, 1)": [0, 1]}, "<object>", None, 2**70, "<complex>"]


def test_the_summary_of_a_model(result):
    text = nm.summary(result)
    assert max(map(len, text.splitlines())) <= WIDTH
    for phrase in ("ring:3 (3 nodes)", "24 MACs", "Latency", "75.00%: 3 of 4 right", "\ndense "):
        assert phrase in text


def test_the_summary_of_one_message():
    # 104 bytes hold the link for 104 ns of the 204, and it is one link of six.
    lines = nm.summary(nm.Machine(topology="ring:3").replay([(0, 1, 2, 100)])).splitlines()
    assert lines[2:5] == [
        "Time           204 ns",
        "Exchange       100 B in 1 message; 104 B over 1 packet hop",
        "Busiest link   1 → 2: 104 B, busy 51.0% of the time (the mean is 8.5%)",
    ]


def test_a_run_that_takes_no_time_has_a_summary():
    assert "0 ps" in nm.summary(nm.Machine(topology="ring:1").replay([(0, 0, 0, 1)]))


def test_of_many_layers_the_costliest_are_shown_in_their_order(result):
    layers = [replace(result.layers[0], name=f"L{n}", compute_ps=n % 20) for n in range(40)]
    lines = nm.summary(replace(result, layers=layers)).splitlines()
    shown = [line.split()[0] for line in lines if line[:1] == "L" and line[1].isdigit()]
    assert shown == [f"L{n}" for n in range(40) if n % 20 >= 14]
    assert any("12 costliest of 40 layers" in line for line in lines)
