"""`diff`, from Python and as a command."""

import copy
import json
from pathlib import Path

import pytest
from support.commands import run_command

import neuromachine as nm
from neuromachine.cli.status import exit_status

STORED = Path(__file__).parent / "format1"


def ring(topology="ring:4", **settings):
    machine = nm.Machine(topology=topology, settings={"host.preloaded": True, **settings})
    return machine.run("ring", params={"steps": 1})


@pytest.fixture
def save(tmp_path):
    def save(name, result):
        text = json.dumps(result) if isinstance(result, dict) else nm.to_json(result)
        (tmp_path / name).write_text(text)
        return str(tmp_path / name)

    return save


def words(comparison):
    return " ".join(str(comparison).split())


def test_two_runs_alike_are_identical_although_their_wall_times_differ(save, capsys):
    first, second = ring(), ring()
    assert first.simulator != second.simulator
    assert nm.diff(first, second).identical
    assert nm.diff(first, save("b.json", second)).identical
    assert exit_status(["diff", save("a.json", first), save("b.json", second)]) == 0
    assert capsys.readouterr().out == "identical\n"


def test_settings_come_first_then_figures_with_ratios_then_columns(save, capsys):
    # 100 ns to start, 200 to post, 260 on the wire, the latency, and 20 to loop and halt.
    paths = save("a.json", ring()), save("b.json", ring(**{"link.latency_ns": 780}))
    assert exit_status(["diff", *paths]) == 1
    text = words(capsys.readouterr().out)
    assert "Settings machine.link.latency_ns 100.0 → 780.0 Figures" in text
    assert "Figures time_ps 680 ns → 1.36 µs (\N{MULTIPLICATION SIGN}2)" in text
    assert "Columns nodes.wait_ps 4 of 4 rows, most at node 0: 160 ns → 840 ns" in text
    assert nm.diff(*paths).settings == [("machine.link.latency_ns", 100, 780)]


def leaves(value, path=()):
    if isinstance(value, dict | list) and value:
        for key in list(value) if isinstance(value, dict) else {0, len(value) - 1}:
            yield from leaves(value[key], (*path, key))
    else:
        yield path


def test_a_change_to_any_one_value_is_found_or_refused(save):
    original = json.loads((STORED / "model.json").read_text())
    found = 0
    for *parents, last in leaves({k: x for k, x in original.items() if k != "simulator"}):
        holder = changed = copy.deepcopy(original)
        for key in parents:
            holder = holder[key]
        value = holder[last]
        holder[last] = value + 1 if type(value) in (int, float) else not value
        try:
            comparison = nm.diff(STORED / "model.json", save("changed.json", changed))
        except nm.InputError:
            continue
        assert not comparison.identical, (*parents, last)
        assert (parents or [last])[0] in str(comparison)
        found += 1
    assert found > 100


def test_a_difference_too_small_to_round_is_shown_in_full(save):
    document = json.loads(nm.to_json(ring()))
    paths = [save(f"{n}.json", document | {"result": {"end_ps": 10**12 + n}}) for n in (0, 1)]
    assert "1,000,000,000,000 → 1,000,000,000,001" in words(nm.diff(*paths))
    assert "1.000000000001)" in words(nm.diff(*paths))


@pytest.mark.parametrize(
    ("first", "second", "told"),
    [
        ({"accuracy": 0.5}, {}, "result.accuracy 0.5 → absent"),
        ({"x": None}, {}, "result.x null → absent"),
        ({"x": [[1], []]}, {"x": [[1]]}, "result.x [[1], []] → [[1]]"),
        ({"x": [{"name": "a"}, {"name": "b"}]}, {"x": [{"name": "b"}, {"name": "a"}]}, "result.x"),
        ({"x": [0] * 20}, {"x": [0] * 19 + [None]}, "1 of 20 rows, first at [19]: 0 → null"),
        ({"x": 10**400}, {"x": 1}, "result.x 1000000000000000000… → 1"),
        ({"\x1b[2J": 1}, {}, r"result.\x1b[2J"),
        ({"x": "-" * 500 + "a"}, {"x": "-" * 500 + "b"}, '…---------a" → …---------b"'),
    ],
)
def test_a_programs_own_figures(save, first, second, told):
    document = json.loads(nm.to_json(ring()))
    a, b = (
        save("a.json", document | {"result": first}),
        save("b.json", document | {"result": second}),
    )
    assert told in words(nm.diff(a, b))


def test_large_machines_take_a_few_lines():
    machine = nm.Machine(topology="torus:64x64")
    first, second = (machine.traffic("neighbour", messages=2, seed=seed) for seed in (0, 1))
    text = words(comparison := nm.diff(first, second))
    assert len(str(comparison).splitlines()) < 45
    assert "nodes.idle_ps 4,096 of 4,096 rows" in text
    assert "nodes.idle_ps 4 → 4,096 rows; largest" in words(nm.diff(ring(), second))


def test_a_result_of_the_first_release_is_identical_to_its_repetition():
    stored = json.loads((STORED / "pattern.json").read_text())
    request = {key: value for key, value in stored["request"].items() if key != "command"}
    machine = nm.Machine(settings=stored["machine"] | {"cost.node_mw": 1})
    comparison = nm.diff(STORED / "pattern.json", machine.traffic(**request, seed=stored["seed"]))
    assert comparison.identical
    assert "energy" in comparison.uncompared
    assert str(comparison).startswith(
        "identical\nNot compared, since they are not recorded in both"
    )


def test_a_note_that_only_a_later_compiler_makes_is_no_difference(save):
    machine = nm.Machine(topology="ring:2", settings={"coprocessor.format": "int8"})
    result = machine.run("mlp", params={"layers": [8, 4]})
    earlier = json.loads(nm.to_json(result))
    del earlier["result"]["fixed_point"]["zero_points"]
    comparison = nm.diff(save("earlier.json", earlier), result)
    assert (comparison.identical, comparison.uncompared) == (
        True,
        ["result.fixed_point.zero_points"],
    )
    earlier["result"]["fixed_point"]["scales"].popitem()
    assert not nm.diff(save("earlier.json", earlier), result).identical


def test_costs_are_compared_only_where_both_record_them(save):
    stored = json.loads((STORED / "compiled.json").read_text())
    stored["machine"]["cost"] = {"node_mw": 1.0}
    comparison = nm.diff(STORED / "compiled.json", save("priced.json", stored))
    assert (comparison.identical, comparison.uncompared) == (True, ["machine.cost"])
    assert not nm.diff(ring(), ring(**{"cost.node_mw": 0})).identical


def test_a_setting_newer_than_a_stored_result_is_compared_with_its_default(save):
    stored = json.loads((STORED / "pattern.json").read_text())
    stored["machine"]["faults"] = ["link:0-1"]
    comparison = nm.diff(STORED / "pattern.json", save("faulty.json", stored))
    assert comparison.settings == [("machine.faults", [], ["link:0-1"])]


@pytest.mark.parametrize("path", sorted(STORED.glob("*.json")), ids=lambda path: path.stem)
def test_every_kind_of_stored_result_is_compared(path):
    assert str(nm.diff(path, path)) == "identical"
    assert "Settings" in str(nm.diff(path, ring()))


def test_bad_input_exits_with_2(save, capsys):
    good = json.loads(nm.to_json(ring()))
    damaged = {key: value for key, value in good.items() if key != "traffic"}
    for bad, cause in [
        (save("other.json", {"a": 1}), "not a result"),
        (save("damaged.json", damaged), "damaged"),
        ("missing.json", "missing.json"),
    ]:
        assert exit_status(["diff", save("good.json", good), bad]) == 2
        assert cause in capsys.readouterr().err
    with pytest.raises(nm.InputError, match="not a dict"):
        nm.diff(good, good)


def test_under_mpirun_it_prints_once_and_keeps_its_status():
    finished = run_command("diff", STORED / "model.json", STORED / "edges.json", ranks=2)
    assert (finished.returncode, finished.stdout.count("Settings")) == (1, 1)


def test_replays_that_differ_only_in_their_deliveries_are_not_identical():
    def replay(time_ns):
        return nm.Machine().replay([(0, 0, 1, 8), (time_ns, 0, 1, 8), (10**7, 0, 1, 8)])

    assert nm.diff(replay(500), replay(500)).identical
    assert [each.key for each in nm.diff(replay(500), replay(600)).measured] == ["delivered_ps"]


def test_objects_of_which_only_the_type_is_kept_are_named_as_not_compared():
    def returning(value):
        def main(node):
            yield node.work(1)
            return {"found": [value]}

        return nm.Machine(topology="grid:1").run(main)

    assert nm.diff(returning(b"a"), returning(b"b")).uncompared == ["returns"]
    assert nm.diff(returning("a"), returning("a")).uncompared == []


def test_sweeps_are_compared_apart_from_their_wall_times(save, capsys):
    first = json.loads(nm.sweep("ring", {"steps": [1, 2]}, jobs=1).to_json())
    second = copy.deepcopy(first)
    second["rows"][1]["wall_s"] += 1
    assert nm.diff(save("a.json", first), save("b.json", second)).identical
    second["rows"][1]["solve_ps"] += 1
    (difference,) = nm.diff(save("a.json", first), save("b.json", second)).measured
    assert difference.key == "rows.solve_ps"
    assert not nm.diff(save("a.json", first), ring()).identical
    assert exit_status(["report", save("a.json", first)]) == 2
    assert "it holds no single run" in capsys.readouterr().err
