"""Recorded traffic: the rows that a replay reads, and the deliveries that it writes."""

import decimal
import io
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from math import ceil
from os import PathLike

import numpy as np
from numpy.typing import NDArray

from neuromachine.errors import InputError

from .access import FilePath, write_whole
from .cells import Numbers, PlainTable, Table, floats, respelled
from .spreadsheet import inert, write_rows
from .table import read_table

COLUMNS = ("time_ns", "source", "target", "bytes")
NETWORK = "network"
DELIVERED = "delivered_ps"
MAX_TIME_NS = 10**15
MAX_BYTES = 2**40
_BLOCK_BYTES = 2**20
# Rounding up at every step gives the exact ceiling of a number with any count of digits.
_UPWARDS = decimal.Context(rounding=decimal.ROUND_CEILING)


@dataclass(frozen=True)
class Messages:
    """One row for each message, in file order. `titles` name the columns of the `table`."""

    time_ps: NDArray[np.int64]
    source: NDArray[np.int64]
    target: NDArray[np.int64]
    size_bytes: NDArray[np.int64]
    network: NDArray[np.int64]
    table: Table
    titles: list[str]


def read_messages(
    rows: FilePath | Iterable[Sequence[float]], node_count: int, networks: int = 1
) -> Messages:
    """Read a CSV file, or rows of (time_ns, source, target, bytes), and perhaps a network."""
    table = read_table(rows) if isinstance(rows, str | PathLike) else _as_table(rows)
    titles = table.titles(COLUMNS, (NETWORK, DELIVERED))
    places = [titles.index(name) for name in COLUMNS]
    time, source, target, size = zip(places, table.numbers(places).T, strict=True)
    return Messages(
        _picoseconds(table, *time),
        table.whole(*source, "a node", node_count - 1),
        table.whole(*target, "a node", node_count - 1),
        table.whole(*size, "a whole number", MAX_BYTES),
        _networks(table, titles, networks),
        table,
        titles,
    )


def write_deliveries(path: FilePath, messages: Messages, delivered_ps: NDArray[np.int64]) -> None:
    """Repeat the rows as plain CSV, each with the time of its delivery."""
    table, titles = messages.table, messages.titles
    with write_whole(path) as file, io.TextIOWrapper(file, "utf-8", newline="") as text:
        write_rows(text, [[*(inert(title) for title in titles if title != DELIVERED), DELIVERED]])
        is_ours = table.delimiter == "," and set(titles) <= {*COLUMNS, NETWORK}
        if is_ours and isinstance(table, PlainTable) and table.text.isascii():  # Nothing to clean.
            text.flush()
            file.writelines(_extended(table.text, delivered_ps.data))
        else:
            write_rows(text, zip(*_cleaned(table, titles), delivered_ps.data, strict=True))


def _extended(text: bytes, column: Iterable[int]) -> Iterator[bytes]:
    """Lines of numbers, each with one more. A block of them is its own format string."""
    lines, numbers = io.BytesIO(text + b"\n"), iter(column)
    while block := lines.read(_BLOCK_BYTES) + lines.readline():
        yield block.replace(b"\n", b",%d\n") % tuple(islice(numbers, block.count(b"\n")))


def _cleaned(table: Table, titles: list[str]) -> list[Iterable[str]]:
    places = [titles.index(name) for name in COLUMNS]
    numerals = dict(zip(places, table.numerals(places), strict=True))
    return [
        numerals.get(index) or map(inert, table.cells[index :: table.width])
        for index, title in enumerate(titles)
        if title != DELIVERED
    ]


def _as_table(rows: Iterable[Sequence[float]]) -> Table:
    cells, titles = list[str](), list(COLUMNS)
    for number, row in enumerate(rows, 1):
        if number == 1 and len(row) > len(COLUMNS):
            titles.append(NETWORK)
        if len(row) != len(titles):
            raise InputError(f"row:{number}: a message is ({', '.join(titles)}), not {row!r}")
        cells += map(str, row)
    return Table("row", titles, len(titles), cells, range(1, len(cells) // len(titles) + 1))


def _networks(table: Table, titles: list[str], count: int) -> NDArray[np.int64]:
    """An empty cell, like a missing column, means network 0."""
    if NETWORK not in titles:
        return np.zeros(len(table.lines), np.int64)
    column = titles.index(NETWORK)
    cells = [cell.strip() or "0" for cell in table.numerals([column])[0]]
    networks = table.whole(column, floats(cells), "a network", 1)
    table.require(column, networks < count, "0, unless link.directions is opposed")
    return networks


def _picoseconds(table: Table, column: int, nearest: Numbers) -> NDArray[np.int64]:
    if nearest.dtype.kind == "i":
        return table.whole(column, nearest, "a number", MAX_TIME_NS) * 1000
    expected = f"a number from 0 to {MAX_TIME_NS:,}"
    table.require(column, (nearest >= 0) & (nearest <= MAX_TIME_NS), expected)
    cells = table.column(column)
    # No two decimals of up to 15 digits share a float. So if a whole number of picoseconds gives
    # the same float as a short cell, it is that cell's value. The rest take decimal arithmetic.
    rounded = np.rint(nearest * 1000)
    short = np.fromiter(map(len, cells), np.int64, len(cells)) <= 15
    exact = short & (rounded / 1000 == nearest) & (rounded < 1e15) & (nearest > 0)
    times: NDArray[np.int64] = rounded.astype(np.int64)
    rest = np.flatnonzero(~exact)
    # Unlike `Decimal`, a context takes any exponent, but no padding or underscores.
    numerals = (respelled(cells[row]).strip().replace("_", "") for row in rest.tolist())
    decimals = map(_UPWARDS.create_decimal, numerals)
    times[rest] = [ceil(each.scaleb(3, _UPWARDS)) for each in decimals]
    return times
