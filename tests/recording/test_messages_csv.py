"""A run's messages, recorded for a replay."""

import random

import numpy as np
from support import recordings, scenarios
from support.traces import Timeline

import neuromachine as nm


def test_the_rows_are_in_order_of_time_and_exact(tmp_path):
    rows = [(7, 2, 1, 9), (0.05, 3, 3, 0), (7, 0, 1, 2**20), (7, 2, 0, 1), (1234.567, 0, 3, 5)]
    nm.Machine(topology="ring:4").replay(rows, messages_csv=tmp_path / "rows.csv")
    assert (tmp_path / "rows.csv").read_text().split() == [
        "time_ns,source,target,bytes",
        "0.050,3,3,0",
        "7,0,1,1048576",
        "7,2,1,9",
        "7,2,0,1",
        "1234.567,0,3,5",
    ]


def test_a_replay_of_a_pattern_is_the_same_run(tmp_path):
    for seed in range(16):
        rng = random.Random(seed)
        if seed % 4:
            settings = scenarios.random_settings(rng, ["torus:3x4", "hypercube:2"])
        else:
            settings = scenarios.wormhole_settings(rng)
        machine = nm.Machine.of(settings)
        files = {"messages_csv": tmp_path / "rows.csv", "trace": tmp_path / "first"}
        first = machine.traffic(load=0.5, bytes=100, messages=10, seed=seed, **files)
        again = machine.replay(tmp_path / "rows.csv", seed, trace=tmp_path / "again")
        assert (again.traffic, again.time_ps) == (first.traffic, first.time_ps)
        assert (tmp_path / "again").read_bytes() == (tmp_path / "first").read_bytes()


def test_a_replay_of_a_program_delivers_when_its_nodes_received(tmp_path):
    machine = nm.Machine(topology="grid:3x2", settings={"host.preloaded": True})
    files = {"messages_csv": tmp_path / "rows.csv", "trace": tmp_path / "trace"}
    first = machine.run("ring", params={"steps": 4, "bytes": 600}, **files)
    again = machine.replay(tmp_path / "rows.csv")
    assert again.traffic == first.traffic
    assert np.array_equal(again.links.busy_ps, first.links.busy_ps)
    arrows = sorted(Timeline(tmp_path / "trace").arrows, key=lambda a: (a[0].start_ns, a[0].track))
    assert again.delivered_ps.tolist() == [1000 * received.start_ns for _, received in arrows]


def test_a_replay_has_the_traffic_between_nodes_of_any_run(tmp_path):
    for seed in range(20):
        first = recordings.record(seed, tmp_path)
        machine, link = nm.Machine.of(first.machine), first.machine.link
        again = machine.replay(tmp_path / "messages.csv", seed)
        assert again.traffic.messages == first.traffic.messages
        assert np.array_equal(
            again.activity.matrix.payload_bytes, first.activity.matrix.payload_bytes
        )
        if link.channels == "buffered" and link.routing != "valiant":
            assert again.traffic == first.traffic
