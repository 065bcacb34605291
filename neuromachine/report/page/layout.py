"""Where a machine's nodes and links lie in its picture. A point is a complex number, in pixels."""

from dataclasses import dataclass
from math import ceil, pi, sqrt
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from neuromachine.machine import Topology
from neuromachine.simulation.result import Column, Links

Points: TypeAlias = NDArray[np.complex128]

MOST_NODES = 4096
_MOST_ON_A_CIRCLE, _MOST_CHORDS, _MOST_WITH_ARCS, _LONGEST_RING = 256, 4096, 256, 48
_SIDE, _WIDEST, _LEAST_PITCH, _MOST_PITCH = 620, 1400, 17, 220
_DIRECTIONS = np.array([1, 1j, (1 - 1j) / sqrt(2), (-1 - 1j) / sqrt(2)])


@dataclass(frozen=True)
class Strokes:
    """Links are drawn in pieces. `rows` has each one's link, and `bends` how far it bulges."""

    rows: Column
    starts: Points
    ends: Points
    bends: NDArray[np.float64]


@dataclass(frozen=True)
class Layout:
    """`pitch` is the distance between neighbouring nodes."""

    places: Points
    pitch: float
    strokes: Strokes
    caption: str
    labels: tuple[tuple[complex, str], ...] = ()

    @property
    def radius(self) -> float:
        return _radius(self.pitch)


def lay_out(fabric: Topology, links: Links) -> Layout | None:
    """`None` if the links are too many to tell apart."""
    sides = [side for side in fabric.sides if side > 1]
    if not fabric.is_regular:
        fits = fabric.count <= _MOST_ON_A_CIRCLE and len(links.source) <= _MOST_CHORDS
        return _circle(fabric, links) if fits else None
    if len(sides) == 1 and fabric.wraps and 2 < fabric.count <= _LONGEST_RING:
        return _circle(fabric, links)
    if len(sides) > len(_DIRECTIONS) or (len(sides) > 2 and max(sides) == 2):
        return _nested(fabric, links) if fabric.count <= _MOST_WITH_ARCS else None
    return _lattice(fabric, links) if fabric.count <= MOST_NODES else None


def directions(fabric: Topology, links: Links) -> tuple[Column, Column]:
    """Each link's dimension, and its step along that: 1 or -1."""
    moves = links.target - links.source
    dimensions = np.searchsorted(fabric.strides, np.abs(moves), side="right") - 1
    wraps = np.abs(moves) > np.array(fabric.strides)[dimensions]
    return dimensions, np.where(wraps, -1, 1) * np.sign(moves)


def dimension_name(fabric: Topology, dimension: int) -> str:
    return "xyzw"[dimension] if len(fabric.sides) <= 4 else f"dimension {dimension}"


def _radius(pitch: float) -> float:
    return min(0.2 * pitch, 22) if pitch > 24 else 0.15 * pitch


def _pitch(extent: float) -> float:
    return min(max(_SIDE / extent, _LEAST_PITCH), _MOST_PITCH)


def _whole(places: Points, links: Links, pitch: float, bend: float = 0) -> Strokes:
    starts, ends = places[links.source], places[links.target]
    lengths = np.abs(ends - starts)
    inset = (ends - starts) / lengths * (_radius(pitch) + 1)
    bends = bend * lengths * (lengths > 1.01 * pitch)
    return Strokes(np.arange(len(starts)), starts + inset, ends - inset, bends)


def _circle(fabric: Topology, links: Links) -> Layout:
    count = fabric.count
    radius = min(max(28 * count, 120), max(_SIDE / 2 - 30, 2 * count))
    places = np.array(-1j * radius * np.exp(2j * pi * np.arange(count) / count), complex)
    pitch = min(abs(places[1] - places[0]), _MOST_PITCH)
    caption = "Nodes are in order, clockwise from the top."
    return Layout(places, pitch, _whole(places, links, pitch), caption)


def _nested(fabric: Topology, links: Links) -> Layout:
    """Dimensions go across and down in turn, so that a hypercube is squares within squares."""
    places: Points = np.zeros(fabric.count, np.complex128)
    spans = [0.0, 0.0]
    coordinates = zip(fabric.coordinates(np.arange(fabric.count)), fabric.sides, strict=True)
    for turn, (coordinate, side) in enumerate(each for each in coordinates if each[1] > 1):
        step = spans[turn % 2] + 1 + 0.3 * (turn // 2)
        places += coordinate * step * _DIRECTIONS[turn % 2]
        spans[turn % 2] += step * (side - 1)
    pitch = max(_pitch(max(spans)), 44)
    places *= pitch
    caption = "Dimensions run across and down in turn, and the higher ones are the longer arcs."
    return Layout(places, pitch, _whole(places, links, pitch, 0.085), caption)


def _lattice(fabric: Topology, links: Links) -> Layout | None:
    """Planes side by side. A link that does not end next door is cut short."""
    used = [dimension for dimension, side in enumerate(fabric.sides) if side > 1]
    cells, corners = _cells([fabric.sides[dimension] for dimension in used], fabric.count)
    extent = max(cells.real.max(), cells.imag.max()) + 1
    pitch = _pitch(extent) if len(used) < 3 else max(_pitch(extent), min(1100 / extent, 64))
    if pitch * extent > _WIDEST:
        return None
    places = cells * pitch
    dimensions, steps = directions(fabric, links)
    ranks = np.searchsorted(used, dimensions)
    ahead = _DIRECTIONS[ranks] * steps
    starts, ends = places[links.source], places[links.target]
    cut = np.abs(starts + ahead * pitch - ends) > 1
    returns = np.flatnonzero(cut & (ranks < 2))
    inset, stub = ahead * (_radius(pitch) + 1), ahead * pitch * 0.55
    strokes = Strokes(
        np.concatenate([np.arange(len(starts)), returns]),
        np.concatenate([starts + inset, (ends - stub)[returns]]),
        np.concatenate([np.where(cut, starts + stub, ends - inset), (ends - inset)[returns]]),
        np.zeros(len(starts) + len(returns)),
    )
    caption = "Links wrap from edge to edge." * bool(len(returns))
    if len(used) == 1 and cells.imag.any():
        caption = "The nodes are in one line, which is read like text."
    labels = []
    if len(used) > 2:
        caption += " The diagonal links lead to the next plane (upwards) and the one before."
        labels = [(places[n] - 0.6j * pitch - 10j, _plane_name(fabric, used, n)) for n in corners]
    elif pitch >= 60:
        far = zip((starts + stub + 13 * ahead)[returns], links.target[returns], strict=True)
        labels = [(place, str(node)) for place, node in far]
    return Layout(places, pitch, strokes, caption.strip(), tuple(labels))


def _cells(sides: list[int], count: int) -> tuple[Points, range]:
    """Each node's column and row, and the first node of each plane. A long line is folded."""
    if len(sides) < 2:
        columns = count if count <= 12 else 2 ** ceil((count - 1).bit_length() / 2)
        sides = [columns, ceil(count / columns)]
    columns, rows = sides[:2]
    planes, within = np.divmod(np.arange(count), columns * rows)
    abreast = sides[2] if len(sides) == 4 else ceil(sqrt((planes[-1] + 1) * rows / columns))
    across = within % columns + planes % abreast * (columns + 0.8)
    down = within // columns + planes // abreast * (rows + 1.4)
    return across + 1j * down, range(0, count, columns * rows)


def _plane_name(fabric: Topology, used: list[int], node: int) -> str:
    coordinates = fabric.coordinates(node)
    return ", ".join(f"{dimension_name(fabric, d)} = {coordinates[d]}" for d in used[2:])
