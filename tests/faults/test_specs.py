import json

import pytest
from support.commands import run_json

import neuromachine as nm


def test_faults_of_the_file_the_settings_and_the_argument_add_up(tmp_path):
    (tmp_path / "m.toml").write_text('Faults = ["Link:0-1 @ 2 us", "node:5"]')
    machine = nm.Machine(tmp_path / "m.toml", None, {"faults": "node:6"}, [" node:5 ", "node:7"])
    assert machine.settings.faults == ("Link:0-1 @ 2 us", "node:6", "node:5", "node:7")
    assert nm.Machine(tmp_path / "m.toml", settings={"faults": []}).settings.faults == ()


def test_a_result_names_its_faults_and_can_be_repeated():
    result = nm.Machine(faults=["link:0-1", "link:all:errors=0.1"]).run("ring")
    assert "with the faults link:0-1, link:all:errors=0.1" in nm.summary(result)
    again = nm.Machine(settings=json.loads(nm.to_json(result))["machine"]).run("ring")
    assert again.time_ps == result.time_ps != nm.Machine().run("ring").time_ps


def test_a_setting_lists_faults_in_brackets():
    listed = '[node:3, "weights:1:0=1,2e3", Link:0-1@1us]'
    faults = nm.Machine(settings={"faults": listed}).settings.faults
    assert faults == ("node:3", "weights:1:0=1,2e3", "Link:0-1@1us")


def test_numbers_may_be_spelled_as_people_do():
    faults = ["neuron:1:00=+3.", "weights:2:0=.5,-.25e1,+1", "input:2:0:1=02"]
    result = nm.Machine(faults=faults).run("mlp", [[1, 2]], {"layers": "2,2,1"})
    assert result.outputs["y"] == 0.5 * 3 - 2.5 * 2 + 1


def test_the_option_is_repeatable():
    document = run_json("traffic", "--messages", 5, "--fault", "node:3", "--fault", "link:0-1@1us")
    assert document["machine"]["faults"] == ["node:3", "link:0-1@1us"]
    assert document["traffic"]["messages"] == 5 * 15


@pytest.mark.parametrize(
    ("faults", "message"),
    [
        (["wire:3-4"], r"unknown fault 'wire:3-4'; choose from: link:A-B\[@TIME\], .*node:N"),
        (["link:3"], r"choose from: link:A-B\[@TIME\], link:A-B\|all:errors=RATE$"),
        (["link:3-4"], "torus:4x4 has no such link; those of node 3 lead to: 0, 2, 7, 15"),
        (["link:3-3"], "has no such link"),
        (["node:16"], "fault 'node:16': torus:4x4 has nodes 0 to 15"),
        (["node:1@20"], "what follows @ must be a time such as 20us"),
        (["link:all:errors=1"], "rate must be a number from 0 up to 0.99"),
        (["link:all:errors=nan"], "rate must be a number"),
        (["link:all:errors=0.1@1us"], "takes no time"),
        (["weights:1:0=1,,2"], "weights must be values with commas between them"),
        ([5], "faults must be a list such as"),
        (["node:1"] * 70_000, "the limit is 65,536"),
    ],
)
def test_bad_specs_name_the_cause(faults, message):
    with pytest.raises(nm.InputError, match=message):
        nm.Machine(faults=faults)


@pytest.mark.parametrize("setting", [{"link.directions": "one-way"}, {"host.other_nodes": "all"}])
def test_wormhole_machines_that_cannot_go_round_faults_are_refused(setting):
    with pytest.raises(nm.InputError, match="wormhole routers go round faults only with"):
        nm.Machine(settings={"link.switching": "wormhole"} | setting, faults=["node:1"])
