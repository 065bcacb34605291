"""Machines on which every shipped program must give its answer."""

import pytest

import neuromachine as nm

ONE_NODE = nm.Machine(topology="grid:1x1")
RENDEZVOUS = {"link.channels": "rendezvous"}

on_any_machine = pytest.mark.parametrize(
    "machine",
    [
        pytest.param(ONE_NODE, id="one node"),
        pytest.param(nm.Machine(topology="grid:3x5", settings={"host.node": 7}), id="grid"),
        pytest.param(nm.Machine(topology="ring:3", settings=RENDEZVOUS), id="rendezvous ring"),
        pytest.param(nm.Machine(topology="hypercube:2"), id="hypercube"),
    ],
)
