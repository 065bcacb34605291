"""Recorded traffic: the rows that a replay reads, and the deliveries that it writes."""

import csv
import decimal
import io
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from math import ceil
from os import PathLike

import numpy as np
from numpy.typing import NDArray

from neuromachine.errors import InputError

from .access import FilePath, write_whole
from .table import Table, read_table

COLUMNS = ("time_ns", "source", "target", "bytes")
NETWORK = "network"
DELIVERED = "delivered_ps"
MAX_TIME_NS = 10**15
MAX_BYTES = 2**40
# Rounding up at every step gives the exact ceiling of a number with any count of digits.
_UPWARDS = decimal.Context(rounding=decimal.ROUND_CEILING)
_FORMULA = re.compile(r"\s*([=@]|[-+](?![\d.,]+(e[-+]?\d+)?$).)", re.IGNORECASE)


@dataclass(frozen=True)
class Messages:
    """One row for each message, in file order. `text` holds the file's columns with titles."""

    time_ps: NDArray[np.int64]
    source: NDArray[np.int64]
    target: NDArray[np.int64]
    size_bytes: NDArray[np.int64]
    network: NDArray[np.int64]
    text: list[tuple[str, list[str]]]


def read_messages(
    rows: FilePath | Iterable[Sequence[float]], node_count: int, networks: int = 1
) -> Messages:
    """Read a CSV file, or rows of (time_ns, source, target, bytes), and perhaps a network."""
    table = read_table(rows) if isinstance(rows, str | PathLike) else _as_table(rows)
    titles = table.titles(COLUMNS, (NETWORK, DELIVERED))
    places = [titles.index(name) for name in COLUMNS]
    texts = table.numerals(places)
    time, source, target, size = zip(places, texts, strict=True)
    cleaned = dict(zip(places, texts, strict=True))
    return Messages(
        _picoseconds(table, *time),
        table.whole(*source, "a node", node_count - 1),
        table.whole(*target, "a node", node_count - 1),
        table.whole(*size, "a whole number", MAX_BYTES),
        _networks(table, titles, networks),
        [
            (title, cleaned.get(index) or table.column(index))
            for index, title in enumerate(titles)
            if title != DELIVERED
        ],
    )


def write_deliveries(path: FilePath, messages: Messages, delivered_ps: NDArray[np.int64]) -> None:
    """Repeat the rows as plain CSV, each with the time of its delivery."""
    columns = [cells if title in COLUMNS else map(inert, cells) for title, cells in messages.text]
    with write_whole(path) as file, io.TextIOWrapper(file, "utf-8", newline="") as text:
        writer = csv.writer(text, lineterminator="\n")
        writer.writerow([*(inert(title) for title, _ in messages.text), DELIVERED])
        writer.writerows(zip(*columns, delivered_ps.tolist(), strict=True))


def inert(cell: str) -> str:
    """Keep a spreadsheet from taking a user's text for a formula."""
    return f"'{cell}" if _FORMULA.match(cell) else cell


def _as_table(rows: Iterable[Sequence[float]]) -> Table:
    cells, titles = list[str](), list(COLUMNS)
    for number, row in enumerate(rows, 1):
        if number == 1 and len(row) > len(COLUMNS):
            titles.append(NETWORK)
        if len(row) != len(titles):
            raise InputError(f"row:{number}: a message is ({', '.join(titles)}), not {row!r}")
        cells += map(str, row)
    return Table("row", titles, len(titles), cells, range(1, len(cells) + 1))


def _networks(table: Table, titles: list[str], count: int) -> NDArray[np.int64]:
    """An empty cell, like a missing column, means network 0."""
    if NETWORK not in titles:
        return np.zeros(len(table.cells) // table.width, np.int64)
    column = titles.index(NETWORK)
    cells = [cell.strip() or "0" for cell in table.numerals([column])[0]]
    networks = table.whole(column, cells, "a network", 1)
    table.require(column, networks < count, "0, unless link.directions is opposed")
    return networks


def _picoseconds(table: Table, column: int, cells: list[str]) -> NDArray[np.int64]:
    if all(map(str.isdecimal, cells)):
        return table.whole(column, cells, "a number", MAX_TIME_NS) * 1000
    expected = f"a number from 0 to {MAX_TIME_NS:,}"
    nearest = table.parse(column, cells, expected)
    table.require(column, (nearest >= 0) & (nearest <= MAX_TIME_NS), expected)
    # No two decimals of up to 15 digits share a float. So if a whole number of picoseconds gives
    # the same float as a short cell, it is that cell's value. The rest take decimal arithmetic.
    rounded = np.rint(nearest * 1000)
    short = np.fromiter(map(len, cells), np.int64, len(cells)) <= 15
    exact = short & (rounded / 1000 == nearest) & (rounded < 1e15) & (nearest > 0)
    times: NDArray[np.int64] = rounded.astype(np.int64)
    rest = np.flatnonzero(~exact)
    times[rest] = [ceil(Decimal(cells[row]).scaleb(3, _UPWARDS)) for row in rest.tolist()]
    return times
