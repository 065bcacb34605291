"""Pages in Chromium, which is cut off from the network."""

import shutil

import pytest
from support.small_models import SAMPLES, classifier

import neuromachine as nm

pytestmark = pytest.mark.slow

HOSTILE = "<img src=x onerror=alert(1)>\"'&amp;<script>alert(2)<script>"
SPILLING = """() => [...document.querySelectorAll("svg, .verdict, .tiles, .scrolls")]
    .filter(each => each.getBoundingClientRect().right > innerWidth).length"""
CLIPPED = """() => [...document.querySelectorAll("svg text, svg circle")].filter(each => {
    const own = each.getBoundingClientRect(), all = each.closest("svg").getBoundingClientRect();
    return own.left < all.left - 2 || own.right > all.right + 2
        || own.top < all.top - 2 || own.bottom > all.bottom + 2;
}).map(each => each.outerHTML)"""


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium)


@pytest.fixture
def opened(browser):
    """Opens a file. Afterwards, nothing may have been fetched, logged or run."""
    # Without the page's own policy, so that it cannot hide a lapse in escaping.
    context = browser.new_context(offline=True, bypass_csp=True)
    tab, events = context.new_page(), []
    for event in ("request", "console", "pageerror"):
        tab.on(event, events.append)
    tab.on("dialog", lambda dialog: (events.append(dialog), dialog.dismiss()))

    def open_file(path):
        tab.goto(path.as_uri())
        assert events.pop(0).url == path.as_uri()
        return tab

    yield open_file
    context.close()
    assert events == []


@pytest.mark.parametrize("topology", ["grid:2x2", "torus:8x8", "hypercube:6", "torus:64x64"])
def test_a_page_shows_whole_in_wide_and_narrow_windows(opened, topology, tmp_path):
    path, machine = tmp_path / "page.html", nm.Machine(topology=topology)
    result = machine.run("mlp", params={"layers": [64, 32, 8]}, mapping="tensor", html=path)
    assert path.stat().st_size < 10e6
    tab = opened(path)
    assert tab.locator("h2").first.inner_text() == result.verdict.headline
    assert tab.locator("svg").count() == 5
    assert tab.locator("svg").first.locator("circle").count() == machine.topology.count
    assert tab.evaluate(CLIPPED) == []
    tab.set_viewport_size({"width": 1024, "height": 800})
    assert tab.locator("pre").evaluate("text => text.scrollWidth <= text.clientWidth")
    for width in (1280, 400):
        tab.set_viewport_size({"width": width, "height": 800})
        assert tab.evaluate(SPILLING) == 0


def test_hostile_names_stay_text(opened, tmp_path):
    model, path = classifier(), tmp_path / f"{HOSTILE}.onnx"
    model.graph.node[0].name = f"</title></svg></pre>{HOSTILE}"
    path.write_bytes(model.SerializeToString())
    nm.Machine(topology="ring:3").run(path, SAMPLES, html=tmp_path / "page.html")
    tab = opened(tmp_path / "page.html")
    assert tab.title() == tab.locator("h1").inner_text() == f"{path.name} on ring:3 (3 nodes)"
    assert tab.locator(".name").first.get_attribute("title") == model.graph.node[0].name
    assert tab.locator("img, script").count() == 0


def test_the_page_of_a_million_nodes_is_small(opened, tmp_path):
    machine = nm.Machine(topology="torus:1024x1024")
    machine.traffic("neighbour", messages=1, html=tmp_path / "page.html")
    assert (tmp_path / "page.html").stat().st_size < 1e6
    assert "A cell is 8 by 8 nodes" in opened(tmp_path / "page.html").inner_text("body")
