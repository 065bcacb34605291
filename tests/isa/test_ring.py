from importlib.resources import files

import numpy as np
import pytest

import neuromachine as nm
from neuromachine.isa.assembler import assemble


@pytest.mark.parametrize("channels", ["buffered", "rendezvous"])
@pytest.mark.parametrize("topology", ["ring:1", "ring:2", "grid:3x5", "torus:4x4", "hypercube:3"])
@pytest.mark.parametrize(("steps", "size"), [(0, 8), (3, 0), (7, 1001)])
def test_every_node_sends_one_message_a_step(topology, channels, steps, size):
    machine = nm.Machine(topology=topology, settings={"link.channels": channels})
    result = machine.run("ring", params={"steps": steps, "bytes": size})
    assert result.traffic.messages == machine.topology.count * steps
    assert result.traffic.payload_bytes == result.traffic.messages * size
    assert result.overflows == 0


def test_a_step_takes_one_hop_and_the_loop():
    machine = nm.Machine(topology="ring:8", settings={"host.preloaded": True})
    ten, eleven = (machine.run("ring", params={"steps": n}).time_ps for n in (10, 11))
    # post, 260 bytes on the wire, latency and loop. The cycles of receive pass meanwhile.
    assert eleven - ten == 200_000 + 260_000 + 100_000 + 10_000


def test_payloads_travel_round_the_ring():
    text = (files("neuromachine.programs") / "ring.asm").read_text()
    ending = "send message, host\n.host\n.output y: int8[5, bytes]\nagain: receive y[r0], r0\n"
    image = assemble(text.replace("halt", ending + "loop r0, 5, again"), params={"steps": 7})
    y = nm.Machine(topology="ring:5").run(image).outputs["y"]
    assert (y == np.roll(np.arange(5), 7)[:, None]).all()


@pytest.mark.parametrize("name", ["steps", "bytes"])
def test_negative_parameters_are_refused(name):
    with pytest.raises(nm.InputError, match=f"{name} cannot be negative"):
        nm.Machine().run("ring", params={name: -1})
