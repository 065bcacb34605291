import json

import numpy as np
import pytest

import neuromachine as nm
from neuromachine.machine import load_settings


@pytest.fixture
def edges(tmp_path):
    def write(text):
        (tmp_path / "Net.csv").write_text(text)
        return tmp_path / "Net.csv"

    return write


@pytest.mark.parametrize(
    "text",
    [
        "0,1\n1,2\n",
        "from;to\r\n0;1\r\n\r\n1;2\r\n",
        "Target,Source,note\n1,0,a\n2,1,b\n",
        "# A line\n0 1\n1 2\n",
    ],
)
def test_a_file_of_edges_becomes_a_topology_that_needs_no_file(edges, text):
    assert nm.Machine(topology=edges(text)).settings.topology == "edges:0-1,1-2"


def test_a_machine_file_finds_its_edges_beside_it(edges, tmp_path):
    edges("0,1\n")
    (tmp_path / "m.toml").write_text('topology = "Net.csv"')
    assert load_settings(tmp_path / "m.toml").fabric.count == 2


def test_the_results_machine_repeats_the_run(edges):
    path = edges("source,target,bandwidth_mb_s,latency_ns\n0,1,100,\n1,2,,7\n2,1,,9\n")
    first = nm.Machine("tpu-v5e", path, {"link.switching": "store-and-forward"})
    result = first.replay([(0, 0, 2, 450), (0, 2, 0, 450)])
    assert result.delivered_ps.tolist() == [5_517_000, 5_519_000]
    path.unlink()
    for preset in ("reference", "tpu-v5e"):
        again = nm.Machine(preset, settings=json.loads(nm.to_json(result))["machine"])
        assert again.settings == first.settings


def test_distances_on_one_way_edges():
    fabric = load_settings("reference", {"topology": "edges:0-1,1-2,2-0,1-0"}).fabric
    assert fabric.distance(np.array([0, 2]), np.array([2, 1])).tolist() == [1, 1]
    changes = {"topology": fabric.name, "link.directions": "one-way"}
    fabric = load_settings("reference", changes).fabric
    assert fabric.distance(np.array([0, 2, 1]), np.array([2, 1, 0])).tolist() == [2, 2, 1]


@pytest.mark.parametrize(
    ("text", "directions", "message"),
    [
        ("0,1\n2,3\n", "both", "Net.csv: nodes 2, 3 cannot be reached from node 0"),
        ("0,1\n1,0\n1,2\n", "one-way", "node 0 cannot be reached from node 2"),
        ("1,2\n2,3\n", "both", "no edge leads to node 0; nodes are numbered from 0"),
        ("0,1\n1,20\n", "both", "nodes 2, 3, 4, 5, 6, 7, 8, 9 and 10 more"),
        ("0,1\n1,1\n", "both", "Net.csv:2: column 2 is '1'; it must be another node"),
        ("0,1\n1,4096\n", "both", "it must be a node from 0 to 4,095"),
        ("0,1,5\n", "both", "needs one column named source"),
        ("source,target,latency_us\n0,1,5\n", "both", "name the column 'latency_us'"),
        ("source,target,latency_ns\n0,1,0\n", "both", "Net.csv:2: latency_ns is '0'"),
        ("0,1\n", "opposed", "opposed networks need a torus"),
    ],
)
def test_bad_edges_are_named(edges, text, directions, message):
    with pytest.raises(nm.InputError, match=message):
        nm.Machine(topology=edges(text), settings={"link.directions": directions})


def test_overrides_add_to_the_bases_unless_they_are_empty():
    text = "{source=0, target=1, latency_ns=5}, {dimension=1, bandwidth_mb_s=9}"
    link = load_settings("tpu-v5e", {"link.overrides": text}).link
    assert [each.source for each in link.overrides] == ["host", None, 0, None]
    assert link.lookahead_ps == 5000
    assert load_settings("tpu-v5e", {"link.overrides": "[]"}).link.overrides == ()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"link.overrides": "0-1"}, "must be tables such as"),
        ({"link.overrides": "{source=0, speed=1}"}, "unknown field `speed`"),
        ({"link.overrides": "{source=0}"}, "needs a bandwidth_mb_s or a latency_ns"),
        ({"link.overrides": "{source=16, latency_ns=1}"}, "has nodes 0 to 15"),
        ({"link.overrides": "{source=0, target=2, latency_ns=1}"}, "has no such link"),
        ({"link.overrides": "{source=3, target='host', latency_ns=1}"}, "host has no such link"),
        ({"link.overrides": "{dimension=2, latency_ns=1}"}, "those links are: 0, 1"),
        ({"host.other_nodes": "3,16"}, "host.other_nodes is 16"),
        ({"link.directions": "one-way", "topology": "grid:3"}, "no way back on grid:3"),
        ({"link.acknowledge": "overlapped", "link.switching": "cut-through"}, "acknowledge=none"),
        ({"topology": "edges:0-1,2"}, "an edge is two nodes"),
    ],
)
def test_settings_that_name_no_link_are_refused(changes, message):
    with pytest.raises(nm.InputError, match=message):
        load_settings("reference", changes)
