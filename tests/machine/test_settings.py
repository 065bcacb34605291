from fractions import Fraction

import msgspec
import numpy as np
import pytest

from neuromachine.errors import InputError
from neuromachine.machine import load_settings


def test_the_reference_preset():
    assert msgspec.to_builtins(load_settings()) == {
        "topology": "torus:4x4",
        "node": {
            "clock_mhz": 100,
            "memory_kib": 262144,
            "message_cycles": 20,
            "send_byte_cycles": 0,
            "memory_mb_s": 0,
        },
        "link": {
            "bandwidth_mb_s": 1000,
            "latency_ns": 100,
            "packet_bytes": 256,
            "header_bytes": 4,
            "switching": "store-and-forward",
            "channels": "buffered",
            "routing": "dimension-order",
            "directions": "both",
            "overrides": (),
            "ports": "all",
            "injection_mb_s": 0,
            "injection_setup_ns": 0,
            "acknowledge": "none",
            "turnaround_ns": 0,
            "flit_bytes": 16,
            "virtual_channels": 4,
            "buffer_flits": 16,
            "router_cycles": 4,
        },
        "coprocessor": {
            "clock_mhz": 100,
            "lanes": 64,
            "startup_cycles": 4,
            "format": "float32",
            "batch": 128,
            "kind": "lanes",
            "input_bits": 64,
            "weight_bits": 64,
            "fused": True,
            "packed": True,
            "rows": 32,
            "columns": 32,
            "double_buffered": False,
            "settling_ns": 100,
            "write_ns": 1000,
            "converter_bits": 32,
            "noise": 0,
        },
        "host": {"node": 0, "other_nodes": (), "preloaded": False},
        "faults": (),
        "cost": {
            "cycle_pj": 50,
            "mac_pj": 2,
            "link_byte_pj": 20,
            "node_mw": 10,
            "processor_price": 100,
            "lane_price": 2,
            "one_bit_lane_price": 0.05,
            "cell_price": 0.5,
            "mib_price": 0.125,
            "link_gb_s_price": 5,
            "priced_at_mhz": 100,
            "speed_exponent": 2,
        },
    }


def test_overrides_beat_the_file_which_beats_its_base(tmp_path):
    text = '\ufeffbase = "reference"\r\n[Link]\r\nlatency_ns = 5\r\nSwitching = "Cut-Through"\r\n'
    (tmp_path / "m.toml").write_bytes(text.encode())
    overrides = {"link.latency_ns": "7.5", "host": {"preloaded": "True", "node": np.int64(3)}}
    settings = load_settings(tmp_path / "m.toml", overrides)
    assert (settings.link.latency_ps, settings.link.switching) == (7500, "cut-through")
    assert (settings.host.preloaded, settings.host.node) == (True, 3)
    assert settings.link.packet_bytes == 256


def test_times_are_exact():
    link = load_settings(overrides={"link.bandwidth_mb_s": 0.3, "link.latency_ns": 2.007}).link
    assert link.byte_ps == Fraction(10**7, 3)
    assert link.latency_ps == 2007


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("link.latency", 1, "unknown setting 'link.latency'; choose from: link.bandwidth_mb_s"),
        ("lanes", 1, "coprocessor.lanes"),
        ("link.latency_ns", 0, "must be a number above 0"),
        ("link.latency_ns", "nan", "must be a number"),
        ("coprocessor.lanes", "1.5", "must be a whole number from 1"),
        ("link.switching", "fast", "one of cut-through, store-and-forward, wormhole, not 'fast'"),
        ("host.preloaded", "maybe", "true or false"),
        ("host.node", 16, "torus:4x4 has nodes 0 to 15"),
        ("topology", "mesh:4x4", "choose from: grid:XxY"),
    ],
)
def test_bad_settings_name_the_choices(key, value, message):
    with pytest.raises(InputError, match=message):
        load_settings(overrides={key: value})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[link\n", "line 1"),
        ('base = "other"', "unknown base 'other'; choose from: .*reference"),
        ("[links]\nlatency_ns = 1", "unknown setting"),
        ("", "it holds no settings"),
    ],
)
def test_bad_files_are_named(tmp_path, text, message):
    (tmp_path / "m.toml").write_text(text)
    with pytest.raises(InputError, match=rf"m\.toml: .*{message}"):
        load_settings(tmp_path / "m.toml")


def test_an_unknown_machine_lists_the_presets():
    with pytest.raises(InputError, match=r"unknown machine 'fast'; .*reference.*FILE\.toml"):
        load_settings("fast")


def test_letter_case_does_not_matter_in_a_links_overrides(tmp_path):
    text = '[[Link.Overrides]]\nSource = 0\nTARGET = "Host"\nLatency_ns = 3'
    (tmp_path / "m.toml").write_text(text)
    (override,) = load_settings(tmp_path / "m.toml").link.overrides
    assert (override.source, override.target, override.latency_ns) == (0, "host", 3)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[link]\nlatency_ns = 1\nLATENCY_NS = 2", "link.latency_ns is set twice"),
        ("[host]\npreloaded = True", "line 2.*true and false are in lower case"),
        ("a = " + "[" * 5000, "nested too deeply"),
    ],
    ids=["twice", "True", "nested"],
)
def test_a_file_that_cannot_be_taken_as_it_is_typed(tmp_path, text, message):
    (tmp_path / "m.toml").write_text(text)
    with pytest.raises(InputError, match=message):
        load_settings(tmp_path / "m.toml")
