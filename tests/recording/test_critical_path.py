"""The critical path, against times worked out by hand for the reference machine.

A message instruction takes 200 ns, a full packet 260 ns on a link, and the latency is 100 ns.
"""

import re

import numpy as np
import pytest
from msgspec.structs import astuple
from support.models import shared_model

import neuromachine as nm
from neuromachine.report.stored import read_result

MAPPINGS = ("data", "tensor", "pipeline")


def times(result):
    """Compute, control, sleep and links by layer; wire, latency, stall and loading by link."""
    path = result.critical_path
    assert path.length_ps == result.time_ps
    layers = {each.name: tuple(ps / 1000 for ps in astuple(each)[1:]) for each in path.layers}
    links = {astuple(each)[:2]: tuple(ps / 1000 for ps in astuple(each)[2:]) for each in path.links}
    return layers, links


def run(program, topology="grid:3", **settings):
    settings = {f"link.{key}": value for key, value in settings.items()}
    return nm.Machine(topology=topology, settings=settings).run(program, critical_path=True)


def relay(node):
    if node.id == 0:
        yield node.work(10)
        yield node.send(2, bytes(256))
    elif node.id == 1:
        yield node.work(50)  # Busy, but nobody waits for it.
    else:
        yield node.receive(0)
        yield node.coprocessor.dot(np.ones(6, np.float32), np.ones(6, np.float32))


@pytest.mark.parametrize(
    ("switching", "first_ns"), [("store-and-forward", 260), ("cut-through", 4)]
)
@pytest.mark.parametrize("routing", ["dimension-order", "adaptive"])
def test_the_path_follows_a_message(switching, first_ns, routing):
    layers, links = times(run(relay, switching=switching, routing=routing))
    assert layers == {"(no layer)": (100, 300, 0, first_ns + 460)}
    assert links == {(0, 1): (first_ns, 100, 0, 0), (1, 2): (260, 100, 0, 0)}


def late_receiver(node):
    if node.id == 0:
        yield node.send(1, bytes(256))
        yield node.work(10)
    else:
        yield node.sleep(2000)
        yield node.receive(0)


def test_a_message_that_is_there_in_time_is_not_on_the_path():
    assert times(run(late_receiver, "grid:2")) == ({"(no layer)": (0, 200, 2000, 0)}, {})


def test_a_rendezvous_leads_back_to_the_receiver():
    layers, links = times(run(late_receiver, "grid:2", channels="rendezvous"))
    assert layers == {"(no layer)": (0, 300, 2000, 104)}
    assert links == {(1, 0): (4, 100, 0, 0)}


@pytest.mark.parametrize("routing", ["dimension-order", "adaptive"])
def test_a_shared_link_takes_the_blame_for_both_its_messages(routing):
    machine = nm.Machine(topology="grid:4", settings={"link.routing": routing})
    result = machine.replay([(50, 0, 3, 2560), (50, 1, 2, 2560)], critical_path=True)
    layers, links = times(result)
    assert layers == {"(no layer)": (0, 0, 50, 5300)}
    assert links == {(1, 2): (20 * 260, 100, 0, 0)}


def test_a_slow_link_takes_the_blame_for_a_stream():
    overrides = [{"source": 1, "target": 2, "bandwidth_mb_s": 100}]
    machine = nm.Machine(topology="grid:4", settings={"link.overrides": overrides})
    _, links = times(machine.replay([(0, 0, 3, 2560)], critical_path=True))
    assert links == {(1, 2): (26000, 100, 0, 0), (0, 1): (260, 100, 0, 0), (2, 3): (260, 100, 0, 0)}


def test_time_in_a_node_s_interface_is_a_stall():
    machine = nm.Machine(topology="grid:2", settings={"link.injection_setup_ns": 70})
    assert times(machine.replay([(0, 0, 1, 256)], critical_path=True))[1] == {
        (0, 1): (260, 100, 70, 0)
    }


def test_a_signal_is_due_at_its_own_time():
    def listener(node):
        yield node.receive()

    def alarm(node):
        yield node.sleep(900)
        node.signal(b"")

    result = nm.Machine(topology="grid:1").run(listener, processes={0: alarm}, critical_path=True)
    assert times(result) == ({"(no layer)": (0, 0, 900, 0)}, {})


def test_loading_the_host_and_layers_have_their_own_rows():
    def build(job):
        builder = nm.Builder(job.settings)
        x, y = builder.input("x", (64,)), builder.output("y", (64,))
        code = builder.code(1)
        data = code.tensor(64)
        code.receive(data, nm.HOST)
        with code.layer("double"):
            code.muladd(data, data, 2.0, 0.0)
        code.send(data, nm.HOST)
        builder.host.send(x, 1)
        builder.host.receive(y, 1)
        return builder.image()

    machine = nm.Machine(topology="grid:2")
    result = machine.run(build, critical_path=True)
    layers, links = times(result)
    load_ns = result.phases.load_ps / 1000
    assert layers == {
        "(loading)": (0, 0, 0, load_ns),
        "(host)": (0, 0, 0, 4 * 360),
        "double": (50, 0, 0, 0),
        "(no layer)": (0, 200, 0, 0),
    }
    down, up = (260, 100, 0, load_ns / 2), (260, 100, 0, 0)
    assert links == {(nm.HOST, 0): down, (0, 1): down, (1, 0): up, (0, nm.HOST): up}


def test_a_run_that_takes_no_time_has_an_empty_path():
    result = nm.Machine().replay([(0, 3, 3, 8)], critical_path=True)
    assert times(result) == ({}, {})
    assert "Critical path" not in nm.summary(result)


def check_model(model, mapping, channels, **options):
    machine = nm.Machine(topology="torus:2x3", settings={"link.channels": channels})
    result = machine.run(model, mapping=mapping, timing_only=True, critical_path=True, **options)
    layers, links = times(result)
    # Plain links and compiled code leave no time that the path cannot explain.
    assert not any(stall for _, _, stall, _ in links.values())
    assert not any(sleep for _, _, sleep, _ in layers.values())
    assert sum(link.load_ps for link in result.critical_path.links) == result.phases.load_ps
    computing_ps = {each.name: each.compute_ps for each in result.critical_path.layers}
    assert all(computing_ps.get(each.name, 0) <= each.compute_ps for each in result.layers)
    return result


@pytest.mark.parametrize("channels", ["buffered", "rendezvous"])
@pytest.mark.parametrize("mapping", MAPPINGS)
def test_the_path_of_a_model_is_as_long_as_its_run(mapping, channels):
    check_model("mlp", mapping, channels, params={"layers": [64, 96, 48, 10], "samples": 12})


@pytest.mark.slow
@pytest.mark.parametrize("channels", ["buffered", "rendezvous"])
@pytest.mark.parametrize("mapping", MAPPINGS)
def test_the_path_of_a_real_model_is_as_long_as_its_run(mapping, channels):
    check_model(shared_model("resnet8_cifar"), mapping, channels)


def test_a_slightly_longer_latency_costs_as_often_as_the_path_has_one():
    """An independent check that the chain found is the one that sets the time."""
    rng = np.random.default_rng(5)
    rows = [(rng.integers(2000) + n / 100, *rng.integers(0, [16, 16, 3000])) for n in range(90)]
    plain = nm.Machine().replay(rows, critical_path=True)
    slower = nm.Machine(settings={"link.latency_ns": 100.001}).replay(rows)
    crossings = sum(link.latency_ps for link in plain.critical_path.links) // 100_000
    assert slower.time_ps - plain.time_ps == crossings > 1


def test_the_path_is_in_the_summary_the_page_and_the_json(tmp_path):
    result = run(relay)
    for text in (nm.summary(result), re.sub(r"(?s)<pre.*</pre>|<.*?>", " ", nm.to_html(result))):
        assert "(no layer) 100 ns 300 ns - 720 ns 100.0%" in " ".join(text.split())
        assert "0 → 1 260 ns 100 ns - - 32.1%" in " ".join(text.split())
    (tmp_path / "result.json").write_text(nm.to_json(result))
    assert read_result(tmp_path / "result.json").critical_path == result.critical_path
