import gc

import pytest

import neuromachine as nm
from neuromachine.ext.engine import Fabric


@pytest.mark.parametrize(
    "machine",
    [
        {},
        {"machine": "noc"},
        {"machine": "t800"},
        {"settings": {"link.routing": "valiant"}},
        {"faults": ["link:0-1"]},
    ],
)
def test_a_finished_run_frees_its_engine_without_the_collector(machine):
    gc.collect()
    gc.disable()
    try:
        before = fabrics()
        nm.Machine(**machine).run("ring", params={"steps": 1})
        assert fabrics() == before
    finally:
        gc.enable()


def fabrics():
    return sum(isinstance(each, Fabric) for each in gc.get_objects())
