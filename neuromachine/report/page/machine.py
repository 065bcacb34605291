"""The machine, drawn with its links shaded by their load and its nodes by their work."""

from collections.abc import Iterator
from math import ceil

import numpy as np

from neuromachine.machine.fabric_faults import CutLink
from neuromachine.report.html import Content, Markup, figure, section, table, tag
from neuromachine.report.html.chart import drawing
from neuromachine.report.text import percent, size
from neuromachine.report.usage import Usage, link_name, solving_bytes
from neuromachine.simulation.result import Column

from .colours import BLUES, HEAT, Ramp, cells, meter
from .layout import Layout, Points, dimension_name, directions, lay_out

_MOST_HINTS = 2048  # With more links, those of one shade are one path, and have no hints.
_MOST_BLOCKS, _MAP_SIDE = 128, 640
_BUSIEST_LISTED = 8


def machine_section(usage: Usage) -> Markup:
    layout = lay_out(usage.result.machine.fabric, usage.result.links)
    ramp = Ramp(HEAT, float(usage.links.max(initial=0)))
    picture = _picture(usage, layout, ramp) if layout else _map(usage, ramp)
    tables = tag("div", _busiest(usage, ramp), _by_direction(usage, ramp), class_="columns")
    note = (
        f"A link's load is the share of {usage.period} for which it was sending. "
        "The darkest shade is the busiest link's, however light its load."
    )
    return section("The machine", tag("div", picture, tables, class_="beside"), note=note)


def _picture(usage: Usage, layout: Layout, ramp: Ramp) -> Markup:
    settings, work = usage.result.machine, Ramp(BLUES, 1)
    strokes = layout.strokes
    every = np.concatenate(
        [layout.places, strokes.starts, strokes.ends, [at for at, _ in layout.labels]]
    )
    margin = max(layout.radius, strokes.bends.max(initial=0), 10) + 10
    left, top = every.real.min() - margin, every.imag.min() - margin
    width, height = every.real.max() + margin - left, every.imag.max() + margin - top
    labels = (
        tag("text", text, x=place.real, y=place.imag + 4, text_anchor="middle")
        for place, text in layout.labels
    )
    crosses = _crosses(usage, layout)
    parts = (_links(usage, layout, ramp), _nodes(usage, layout, work), labels, crosses)
    moved = tag("g", parts, transform=f"translate({-left:.1f} {-top:.1f})")
    keys = [ramp.key("Link's load", percent)]
    if usage.nodes.any():
        keys.append(work.key("Node's work", percent))
    if usage.result.io.messages:
        keys.append(tag("span", tag("i", class_="host"), "Linked to the host"))
    if crosses:
        keys.append(tag("span", "✕ Failed"))
    caption = f"Each direction is drawn apart, and keeps to the right. {layout.caption}"
    picture = drawing(f"The links of {settings.fabric.label}", width, height, moved)
    return _framed(picture, keys, caption, width)


def _framed(picture: Markup, keys: Content, caption: str, width: float) -> Markup:
    framed = figure((picture, tag("div", keys, class_="legend")), caption)
    return tag("div", framed, style=f"flex:0 1 {max(width, 460):.0f}px")


def _links(usage: Usage, layout: Layout, ramp: Ramp) -> Markup:
    """The busier ones are drawn last, so that they lie on top."""
    links, rows = usage.result.links, layout.strokes.rows
    thickness = min(max(layout.pitch / 15, 2.6), 6)
    outlines, steps = _outlines(layout, thickness), ramp.steps(usage.links)[rows]

    def hinted(piece: int) -> Markup:
        hint = f"{link_name(links, rows[piece])}: {percent(usage.links[rows[piece]])}"
        return tag("path", tag("title", hint), d=outlines[piece])

    groups = []
    for step in np.unique(steps).tolist():
        pieces = np.flatnonzero(steps == step).tolist()
        paths: Content = map(hinted, pieces)
        if len(links.source) > _MOST_HINTS:
            paths = tag("path", d="".join(outlines[piece] for piece in pieces))
        # Arcs cross each other, so the light ones must be thin for the rest to show.
        thinnest = 0.2 if layout.strokes.bends.any() else 0.55
        width = thickness * (thinnest + (1 - thinnest) * step / len(ramp.shades))
        groups.append(tag("g", paths, stroke=ramp.shade(step), stroke_width=width))
    return tag("g", groups, class_="links")


def _outlines(layout: Layout, thickness: float) -> list[str]:
    """SVG paths, with half an arrowhead where there is room."""
    strokes = layout.strokes
    right = 1j * _unit(strokes.ends - strokes.starts)
    aside = right * (thickness / 2 + min(layout.pitch / 50, 1.5))
    starts, ends = strokes.starts + aside, strokes.ends + aside
    controls = (starts + ends) / 2 + 2 * right * strokes.bends
    parts = [_spelled("M", starts), _spelled("L", ends)]
    if strokes.bends.any():
        parts[1:] = [_spelled("Q", controls), _spelled(" ", ends)]
    if layout.pitch >= 36:
        parts.append(_spelled("L", ends + _unit(ends - controls) * (-1.9 + 1.1j) * thickness))
    return list(map("".join, zip(*parts, strict=True)))


def _unit(vectors: Points) -> Points:
    return vectors / np.abs(vectors)


def _spelled(command: str, points: Points) -> list[str]:
    return [f"{command}{point.real:.1f} {point.imag:.1f}" for point in points.tolist()]


def _nodes(usage: Usage, layout: Layout, ramp: Ramp) -> Iterator[Markup]:
    result, radius = usage.result, layout.radius
    hosts = set(result.machine.host_nodes if result.io.messages else ())
    steps = ramp.steps(usage.nodes).tolist()
    for node, (place, step) in enumerate(zip(layout.places.tolist(), steps, strict=True)):
        hint = tag("title", f"Node {node}: at work for {percent(usage.nodes[node])}")
        ring = "host" if node in hosts else None
        shade = ramp.shade(step)
        yield tag("circle", hint, cx=place.real, cy=place.imag, r=radius, fill=shade, class_=ring)
        if radius >= 8.5:
            style, kind = f"font-size:{0.55 * radius + 4:.0f}px", "id" + " on-dark" * (step > 5)
            yield tag("text", str(node), x=place.real, y=place.imag, style=style, class_=kind)


def _cut(usage: Usage) -> set[frozenset[int]]:
    """The ends of each cut link."""
    return {frozenset((fault.one, fault.other)) for fault in usage.struck(CutLink)}


def _crosses(usage: Usage, layout: Layout) -> Markup | None:
    links, strokes = usage.result.links, layout.strokes
    cut = _cut(usage)
    ends = zip(
        links.source[strokes.rows].tolist(), links.target[strokes.rows].tolist(), strict=True
    )
    is_cut = [frozenset(pair) in cut for pair in ends]
    bulges = 1j * _unit(strokes.ends - strokes.starts) * strokes.bends
    middles = ((strokes.starts + strokes.ends) / 2 + bulges)[is_cut]
    reach = max(layout.radius, 6)
    return _crossed({reach: layout.places[usage.dead], 0.6 * reach: middles})


def _crossed(places_by_reach: dict[float, Points]) -> Markup | None:
    outline = "".join(
        f"M{at.real - r:.1f} {at.imag - r:.1f}l{2 * r:.1f} {2 * r:.1f}"
        f"m0 {-2 * r:.1f}l{-2 * r:.1f} {2 * r:.1f}"
        for r, places in places_by_reach.items()
        for at in places.tolist()
    )
    return tag("path", d=outline, class_="failed") if outline else None


def _map(usage: Usage, ramp: Ramp) -> Markup:
    """For a machine too large to draw: blocks of nodes, each shaded by its busiest link."""
    fabric = usage.result.machine.fabric
    is_flat = len(fabric.sides) == 2
    columns = fabric.sides[0] if is_flat else 2 ** ceil((fabric.count - 1).bit_length() / 2)
    shape = np.array([ceil(fabric.count / columns), columns])
    block = -(-shape // _MOST_BLOCKS)
    busiest = np.zeros(-(-shape // block))

    def blocks(nodes: Column) -> tuple[Column, Column]:
        return nodes // columns // block[0], nodes % columns // block[1]

    np.maximum.at(busiest, blocks(usage.result.links.source), usage.links)
    height, width = np.maximum(_MAP_SIDE * shape / shape.max(), _MAP_SIDE / 8).tolist()
    down, across = blocks(np.array([*usage.dead, *map(min, _cut(usage))], np.int64))
    places = (across + 0.5) * width / busiest.shape[1] + 1j * (down + 0.5) * height / len(busiest)
    crosses = _crossed({5: np.unique(places)})
    shaded = cells(busiest, ramp, width, height)
    picture = drawing(f"The load of {fabric.label}", width, height, shaded, crosses)
    each = "a node" if block.max() == 1 else f"{block[1]} by {block[0]} nodes"
    caption = (
        f"The nodes are in rows of {columns:,}. A cell is {each}, "
        "shaded by the busiest link that leaves from there."
    )
    keys = (ramp.key("Link's load", percent), crosses and tag("span", "✕ Failed"))
    return _framed(picture, keys, caption, width)


def _busiest(usage: Usage, ramp: Ramp) -> Markup | None:
    links, loads = usage.result.links, usage.links
    if not loads.any():
        return None
    sent = solving_bytes(links)
    rows = [
        (link_name(links, row), *_load_cells(loads[row], ramp), size(sent[row]))
        for row in np.argsort(-loads, kind="stable")[:_BUSIEST_LISTED].tolist()
        if loads[row]
    ]
    return table(("Busiest links", "", "Load", "Sent"), rows)


def _by_direction(usage: Usage, ramp: Ramp) -> Markup | None:
    fabric, loads = usage.result.machine.fabric, usage.links
    if not (fabric.is_regular and loads.any()):
        return None
    dimensions, steps = directions(fabric, usage.result.links)
    ways, rows = 2 * dimensions + (steps < 0), []
    for way in np.flatnonzero(np.bincount(ways)).tolist():
        name, along = f"{dimension_name(fabric, way // 2)} {'+-'[way % 2]}", loads[ways == way]
        rows.append((name, *_load_cells(along.mean(), ramp), percent(along.max())))
    return table(("Direction", "", "Mean", "Most"), rows)


def _load_cells(load: float, ramp: Ramp) -> tuple[Markup, str]:
    return meter({ramp.shade(int(ramp.steps(np.array(load)))): load}), percent(load)
