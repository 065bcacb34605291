"""A topology's edges, from a table."""

from dataclasses import dataclass

import numpy as np

from neuromachine.errors import InputError

from .access import FilePath
from .cells import Table, floats
from .table import read_table

ENDS = ("source", "target")
FIGURES = ("bandwidth_mb_s", "latency_ns")


@dataclass(frozen=True)
class Edge:
    source: int
    target: int
    figures: dict[str, float]  # Those in which it differs from the machine's other links.


def read_edges(path: FilePath, most_nodes: int) -> list[Edge]:
    table = read_table(path)
    titles = _titles(table)
    places = [titles.index(name) for name in ENDS]
    sources, targets = (
        table.whole(place, values, "a node", most_nodes - 1)
        for place, values in zip(places, table.numbers(places).T, strict=True)
    )
    table.require(places[1], sources != targets, "another node than the source")
    edges = [Edge(*ends, {}) for ends in zip(sources.tolist(), targets.tolist(), strict=True)]
    for name in FIGURES:
        if name in titles:
            _read_figure(table, titles.index(name), name, edges)
    return edges


def _titles(table: Table) -> list[str]:
    """Two columns are the ends, whatever they are called. A column that is not read is refused."""
    if table.width == len(ENDS) and not {*ENDS, *FIGURES} & {*table.plain_header()}:
        return list(ENDS)
    titles = table.titles(ENDS, FIGURES)
    for title in titles:
        if title not in ENDS + FIGURES and title.lower().startswith(("band", "lat", "weight")):
            raise InputError(f"{table.name}: name the column {title!r} {' or '.join(FIGURES)}")
    return titles


def _read_figure(table: Table, column: int, name: str, edges: list[Edge]) -> None:
    """An empty cell leaves the machine's own figure."""
    (cells,) = table.numerals([column])
    values = floats([cell.strip() or "1" for cell in cells])
    table.require(column, (values > 0) & np.isfinite(values), "a number above 0, or empty")
    for edge, cell, value in zip(edges, cells, values.tolist(), strict=True):
        if cell.strip():
            edge.figures[name] = value
