"""Energy and price, against calculations by hand."""

import json

import msgspec
import numpy as np
import pytest
from msgspec.structs import astuple

import neuromachine as nm
from neuromachine.machine import preset_names
from neuromachine.report.html.sweep import sweep_page
from neuromachine.report.sweep_summary import sweep_summary


def multiply_and_send(node):
    """Node 0 does 1,000 MACs, and sends 300 bytes over two links."""
    if node.id == 0:
        yield node.coprocessor.dot(np.ones((1, 100), np.float32), np.ones((100, 10), np.float32))
        yield node.send(2, np.zeros(300, np.int8))
    elif node.id == 2:
        yield node.receive(0)


def run(machine="reference", **settings):
    return nm.Machine(machine, "grid:3", settings).run(multiply_and_send)


def test_energy_by_hand():
    result = run()
    # 104 cycles of product and 20 to send; 260 bytes twice, 48 more behind them, and two latencies.
    assert result.time_ps == (1040 + 200 + 2 * 260 + 48 + 200) * 1000
    parts_pj = [40 * 50, 1000 * 2, 2 * 308 * 20, 3 * 10 * 2008]
    assert astuple(result.energy) == pytest.approx(np.array([76_560, *parts_pj]) / 1e12, abs=0)


def test_a_plain_processor_pays_cycles_for_its_arithmetic():
    energy = run(coprocessor={"kind": "none"}).energy
    # A MAC takes 8 cycles, and each of the 10 sums a store of 2.
    assert energy.processors_j == pytest.approx((8000 + 20 + 40) * 50e-12, abs=0)
    assert energy.coprocessors_j == 0


def test_loading_and_feeding_use_energy():
    result = nm.Machine(topology="grid:1").run("mlp", params={"layers": [8, 4], "samples": 1})
    assert result.traffic.wire_bytes == 0 < result.phases.load_ps
    assert result.energy.links_j == pytest.approx(result.io.wire_bytes * 20e-12, abs=0)
    assert result.energy.static_j == pytest.approx(0.01 * result.time_ps / 1e12, abs=0)


@pytest.mark.parametrize(
    ("settings", "parts"),
    [
        ({}, (300, 3 * 128, 96, 20)),
        ({"node": {"clock_mhz": 300, "memory_kib": 8192}}, (2700, 384, 3, 20)),
        ({"node": {"clock_mhz": 400}, "cost": {"speed_exponent": 1.5}}, (2400, 384, 96, 20)),
        ({"cost": {"priced_at_mhz": 200}}, (75, 96, 96, 20)),
        ({"coprocessor": {"clock_mhz": 50}, "link": {"bandwidth_mb_s": 250}}, (300, 96, 96, 5)),
        ({"coprocessor": {"kind": "none"}}, (300, 0, 96, 20)),
        ({"coprocessor": {"kind": "bit-serial", "lanes": 1000}}, (300, 150, 96, 20)),
        ({"coprocessor": {"kind": "systolic", "rows": 4}}, (300, 3 * (128 + 64), 96, 20)),
    ],
)
def test_price_by_hand(settings, parts):
    assert astuple(run(**settings).price) == pytest.approx((sum(parts), *parts))


def test_the_summary_and_the_json_show_both():
    result = run()
    assert "Energy, price  76.56 nJ and 800, by invented coefficients" in nm.summary(result)
    document = json.loads(nm.to_json(result))
    assert document["price"]["total"] == 800
    assert document["energy"]["total_j"] == result.energy.total_j


def test_figures_are_called_invented_until_no_coefficient_is_the_reference_s():
    invented = msgspec.structs.asdict(nm.Machine().settings.cost)
    own = {key: 2 * value for key, value in invented.items()} | {"speed_exponent": 0}
    text = nm.summary(run(cost=own))
    assert "Energy         153.1 nJ: processors 3%, coprocessors 3%," in text
    assert "Price          1,600: processors 38%, coprocessors 48%," in text
    for cost, is_invented in ((own, False), (own | {"mac_pj": 2}, True)):
        sweep = nm.sweep("ring", {"steps": [1]}, settings={"cost": cost})
        result = run(cost=cost)
        for text in (
            nm.summary(result),
            nm.to_html(result),
            sweep_page(sweep),
            sweep_summary(sweep),
        ):
            assert ("invented" in text) == is_invented


@pytest.mark.parametrize("preset", sorted(set(preset_names()) - {"reference"}))
def test_real_machines_do_not_borrow_the_invented_coefficients(preset):
    result = nm.Machine(preset).replay([(0, 0, 0, 1)])
    assert result.energy is result.price is None
    assert "Energy" not in nm.summary(result)
    assert "Price" not in nm.summary(result)
    again = nm.Machine(settings=json.loads(nm.to_json(result))["machine"])
    assert again.settings == result.machine


def test_a_file_on_a_real_preset_has_only_its_own_coefficients(tmp_path):
    (tmp_path / "own.toml").write_text('base = "noc"\n[cost]\nmac_pj = 3')
    result = run(tmp_path / "own.toml")
    assert result.energy.total_j == result.energy.coprocessors_j == pytest.approx(3e-9, abs=0)
    assert result.price is None


def test_settings_stored_without_coefficients_have_none():
    stored = msgspec.to_builtins(nm.Machine().settings)
    del stored["cost"]
    cost = msgspec.convert(stored, nm.Settings).cost
    assert (cost.has_energy, cost.has_price) == (False, False)
