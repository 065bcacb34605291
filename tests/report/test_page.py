"""A run's page, read back with an XML parser, and the ways to ask for it."""

import re
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from support.commands import run_command
from support.small_models import LABELS, SAMPLES, classifier

import neuromachine as nm
from neuromachine.cli.status import exit_status
from neuromachine.report.page.colours import HEAT, UNUSED
from neuromachine.report.page.layout import directions, lay_out

STORED = Path(__file__).parent / "format1"
SHAPES = ["grid:2x2", "torus:3x4", "torus:2x3", "ring:7", "ring:70", "grid:5", "hypercube:5"]
SHAPES += ["torus:3x1x3x4", "grid:3x2x2x3", "grid:3x2x2x2x2", "edges:0-1,1-2,2-0,2-3"]


def body(html):
    return ElementTree.fromstring(html[html.index('<div class="nm">') :].split("</body>")[0])


def section(html, heading):
    return next(each for each in body(html).iter("section") if each.findtext("h2") == heading)


def headings(html):
    return [heading.text for heading in body(html).iter("h2")]


def shades_of_links(html):
    """By the name that each link shows to the pointer."""
    return {
        path.findtext("title").split(":")[0]: group.get("stroke")
        for group in section(html, "The machine").iterfind(".//g[@stroke]")
        for path in group
    }


@pytest.fixture(scope="module")
def result():
    return nm.Machine(topology="ring:3").run(classifier(), SAMPLES, mapping="tensor")


def test_the_page_leads_with_the_verdict(result):
    assert headings(nm.to_html(result)) == [
        result.verdict.headline,
        *("The machine", "Each node's time", "Layers", "Traffic matrix", "Traffic over time"),
        *("Roofline", "Summary"),
    ]


def test_solving_fills_the_timeline_even_after_long_loading():
    result = nm.Machine(topology="ring:4").run("mlp", params={"samples": 1}, mapping="tensor")
    assert result.phases.load_ps > 30 * result.phases.solve_ps
    assert len(result.table("timeline")) > 128
    assert result.table("timeline").start_ps[0] == result.phases.load_ps
    text = "".join(section(nm.to_html(result), "Traffic over time").itertext())
    assert "Loading is left out" in text


def test_each_direction_has_the_shade_of_its_own_load():
    rows = [(0, 0, 3, 2560), (0, 5, 9, 1280)]  # The first goes round the back.
    shades = shades_of_links(nm.to_html(nm.Machine().replay(rows)))
    assert (shades.pop("0 → 3"), shades.pop("5 → 9")) == (HEAT[9], HEAT[4])
    assert list(shades.values()) == [UNUSED] * 62


@pytest.mark.parametrize("topology", SHAPES)
def test_every_link_leaves_its_source_and_no_nodes_overlap(topology):
    result = nm.Machine(topology=topology).replay([(0, 0, 1, 1)])
    links, layout = result.links, lay_out(result.machine.fabric, result.links)
    gaps = np.abs(layout.places[:, None] - layout.places)
    assert (gaps > 2 * layout.radius).sum() == gaps.size - len(gaps)
    starts = layout.strokes.starts[: len(links.source)]
    assert (np.abs(starts[:, None] - layout.places).argmin(axis=1) == links.source).all()
    assert len(shades_of_links(nm.to_html(result))) == len(links.source)


def test_a_link_that_wraps_round_keeps_its_direction():
    result = nm.Machine(topology="torus:3x1x4").replay([(0, 0, 1, 1)])
    links = result.links
    ways = np.stack(directions(result.machine.fabric, links), axis=1)[links.source == 2]
    assert dict(zip(links.target[links.source == 2].tolist(), ways.tolist(), strict=True)) == {
        0: [0, 1],
        1: [0, -1],
        5: [2, 1],
        11: [2, -1],
    }


def test_a_large_machine_is_a_map_that_shows_where_its_one_busy_link_is():
    node = 150 * 256 + 20
    html = nm.to_html(nm.Machine(topology="grid:256x256").replay([(0, node, node + 1, 100)]))
    hottest = section(html, "The machine").find(f".//path[@fill='{HEAT[-1]}']")
    assert hottest.get("d") == "M10 75h1v1h-1z"
    assert len(html) < 500_000


def test_failed_parts_are_crossed_out():
    machine = nm.Machine(topology="grid:4x4", faults=["node:5", "link:10-11", "node:9@1s"])
    picture = section(nm.to_html(machine.replay([(0, 0, 15, 100)])), "The machine")
    places = [complex(float(c.get("cx")), float(c.get("cy"))) for c in picture.iter("circle")]
    crosses = re.findall(r"M(\S+) (\S+?)l(\S+)", picture.find(".//*[@class='failed']").get("d"))
    middles = {complex(float(x), float(y)) + float(side) * (0.5 + 0.5j) for x, y, side in crosses}
    expected = [places[5], (places[10] + places[11]) / 2]
    assert sorted(middles, key=abs) == pytest.approx(expected, abs=0.2)


def test_the_matrix_has_sources_in_rows():
    html = nm.to_html(nm.Machine().replay([(0, 2, 7, 1000)]))
    matrix = section(html, "Traffic matrix")
    assert matrix.find(f".//path[@fill='{HEAT[-1]}']").get("d") == "M7 2h1v1h-1z"
    assert matrix.findtext(".//rect/title") == "2 → 7: 1 kB"


def test_a_recorded_critical_path_is_on_the_page():
    result = nm.Machine().replay([(0, 2, 3, 96)], critical_path=True)
    row = section(nm.to_html(result), "Critical path").findall(".//tr")[-1]
    assert list(row.itertext()) == ["2 → 3", "100 ns", "100 ns", "-", "-", "100.0%"]


def test_the_roofline_of_a_run_by_hand():
    def node(node):
        yield node.coprocessor.dot(np.ones((1, 1000)), np.ones((1000, 64)))
        yield node.send(1 - node.id, np.zeros(15, np.float32))

    # 64,000 MACs for 64 bytes, in 10.04 µs of compute, 0.2 to send and 0.164 on the way.
    roofline = section(nm.to_html(nm.Machine(topology="ring:2").run(node)), "Roofline")
    assert roofline.findtext(".//circle/title") == "The whole run: 1 k, 6.151 G"


@pytest.mark.parametrize("name", sorted(path.stem for path in STORED.glob("*.txt")))
def test_a_result_of_the_first_release_has_a_page(name, tmp_path, capsys):
    assert exit_status(["report", f"{STORED / name}.json", "--html", f"{tmp_path}/p.html"]) == 0
    html = (tmp_path / "p.html").read_text("utf-8")
    assert "stored without a traffic matrix" in html
    assert headings(html)[0] in capsys.readouterr().out
    assert ("Latency and load" in headings(html)) == (name == "curve")


@pytest.mark.parametrize(
    "run",
    [
        lambda machine, html: machine.run("ring", params={"steps": 2}, html=html),
        lambda machine, html: machine.train(classifier(), SAMPLES, LABELS, epochs=1, html=html),
        lambda machine, html: machine.traffic(load="0.5,2", messages=50, html=html),
        lambda machine, html: machine.replay([(0, 0, 0, 0)], html=html),
    ],
)
def test_the_page_of_a_stored_result_is_that_of_the_run(run, tmp_path):
    result = run(nm.Machine(topology="ring:2"), tmp_path / "page.html")
    (tmp_path / "result.json").write_text(nm.to_json(result), "utf-8")
    again = nm.to_html(nm.read_result(tmp_path / "result.json"))
    assert again == (tmp_path / "page.html").read_text("utf-8")


@pytest.mark.parametrize(
    "command",
    [
        "run ring --machine KEPT.toml --html KEPT.toml",
        "run ring --json KEPT.toml --html KEPT.toml",
        "run mlp --input KEPT.toml --html KEPT.toml",
        "traffic --replay KEPT.toml --html KEPT.toml",
        "run ring --trace KEPT.toml --html KEPT.toml",
        "traffic --messages-csv KEPT.toml --html KEPT.toml",
        "report KEPT.toml --html KEPT.toml",
    ],
)
def test_the_page_replaces_no_other_file_of_the_run(command, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("KEPT.toml").write_text('topology = "ring:2"')
    assert exit_status(command.split()) == 2
    assert "uses that file for something else" in capsys.readouterr().err
    assert Path("KEPT.toml").read_text() == 'topology = "ring:2"'


def test_damaged_figures_are_bad_input_and_leave_no_page(tmp_path, capsys):
    text = (STORED / "curve.json").read_text("utf-8").replace('"accepted_margin"', '"margin"')
    (tmp_path / "r.json").write_text(text, "utf-8")
    assert exit_status(["report", f"{tmp_path}/r.json", "--html", f"{tmp_path}/p.html"]) == 2
    assert "its figures are damaged (KeyError: 'accepted_margin')" in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["r.json"]


@pytest.mark.slow
def test_ranks_write_the_same_page(tmp_path):
    def page(*arguments, ranks):
        finished = run_command(*arguments, "--html", "p.html", ranks=ranks, cwd=tmp_path)
        assert finished.stdout.count("Verdict") == 1, finished.stderr
        return (tmp_path / "p.html").read_text("utf-8")

    run = ("run", "fourier", "--set", "host.other_nodes=15", "--json", "r.json")
    assert page(*run, ranks=None) == page(*run, ranks=2) == page("report", "r.json", ranks=2)


def test_in_a_notebook_a_result_shows_itself_and_styles_nothing_else(result):
    cell = body(result._repr_html_())
    assert result.verdict.headline in headings(result._repr_html_())
    rules = re.sub(r"/\*.*?\*/", "", cell.findtext("style"))
    selectors = ",".join(re.findall(r"([^{}]+)\{", rules)).split(",")
    assert all(selector.strip().startswith(".nm") for selector in selectors)


def test_tables_for_pandas(result):
    assert result.table("nodes").set_index("node").macs.sum() == 24
    assert result.table("links").busy_ps.tolist() == result.links.busy_ps.tolist()
    assert result.table("host_links").source.tolist() == [-1, 0]
    assert result.table("layers").name.tolist() == [layer.name for layer in result.layers]
    sent = result.traffic.payload_bytes
    assert result.table("layers").payload_bytes.sum() == sent > 0
    assert result.table("matrix").payload_bytes.sum() == sent
    assert result.table("timeline").traffic_bytes.sum() == sent
    assert nm.read_result(STORED / "curve.json").table("curve").load.tolist() == [0.2, 0.6, 1]


def test_a_table_that_cannot_be_had_says_why(result, monkeypatch):
    with pytest.raises(nm.InputError, match="nodes, links"):
        result.table("lnks")
    with pytest.raises(nm.InputError, match="no table of curve"):
        result.table("curve")
    monkeypatch.setitem(sys.modules, "pandas", None)
    with pytest.raises(nm.InputError, match="pip install pandas"):
        result.table("nodes")
