"""A CSV file that gains a row at a time, and from which work that was killed can go on.

Each row is one line, and ends in a fingerprint: its key, and a checksum of its other cells. So a
row that was cut short or changed is never taken for a result.
"""

import csv
import hashlib
import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TypeAlias

import msgspec

from neuromachine.errors import InputError

from .access import FilePath, reporting, write_whole
from .spreadsheet import csv_text, inert

Cell: TypeAlias = bool | int | float | str | None
Row: TypeAlias = dict[str, Cell]

FINGERPRINT = "fingerprint"
_CHECKSUM_DIGITS = 8
_LONGEST_CELL = 2**31 - 1  # An edge list is longer than `csv` expects of a cell.


class Journal:
    """Rows by key. Their text must be printable.

    The `columns` come first and the `last_columns` last, with any others that rows bring between
    them. The `derived` ones are worked out again in the end, so they are not checked.
    """

    def __init__(
        self,
        path: FilePath,
        columns: Sequence[str],
        last_columns: Sequence[str],
        derived: Collection[str],
    ) -> None:
        self.path = path
        self._first, self._last, self._derived = columns, last_columns, derived
        self._rows: dict[str, Row] = {}
        self._header: list[str] = []

    @property
    def is_new(self) -> bool:
        return not os.path.exists(self.path) or not os.path.getsize(self.path)

    def read(self) -> dict[str, tuple[int, Row]]:
        """Each row with the number of its line. A last one that was cut short is left out."""
        with reporting("read", self.path):
            # A cut may fall inside a character. Any other that is replaced fails the checksum.
            lines = Path(self.path).read_text("utf-8-sig", errors="replace").split("\n")
        delimiter, header = self._titles(lines[0])
        found = {}
        for number, line in enumerate(lines[1:], 2):
            cells = _split(line, delimiter)
            texts = dict(zip(header, cells, strict=False))
            key, _, checksum = texts.pop(FINGERPRINT, "").partition("/")
            row = {title: _value(text) for title, text in texts.items() if text}
            if checksum == self._checksum(key, row) and not any(cells[len(header) :]):
                found[key] = number, row
            elif any(cells) and not (number == len(lines) and len(checksum) < _CHECKSUM_DIGITS):
                raise InputError(
                    f"{self.path}:{number}: this row has changed since it was written, as when a "
                    "spreadsheet rounds numbers or a column is added; delete the row to have it "
                    "run again, or name a new file"
                )
        return found

    def write(self, rows: Mapping[str, Row]) -> None:
        """Replace the file, at a stroke."""
        self._rows = dict(rows)
        self._header = [*ordered(self._first, rows.values(), self._last), FINGERPRINT]
        with write_whole(self.path) as file:
            file.write(_line(self._header))
            file.writelines(map(self._spelled, rows))

    def add(self, key: str, row: Row) -> None:
        self._rows[key] = row
        if row.keys() - self._header:
            self.write(self._rows)
            return
        with reporting("write", self.path), open(self.path, "ab") as file:
            file.write(self._spelled(key))

    def _titles(self, line: str) -> tuple[str, list[str]]:
        for delimiter in ",;\t":
            if FINGERPRINT in (header := _split(line, delimiter)):
                return delimiter, [title.removeprefix("'") for title in header]
        raise InputError(
            f"{self.path}:1: no column is named {FINGERPRINT}, so this is not a sweep's header "
            "in UTF-8; restore that, or name a new file"
        )

    def _spelled(self, key: str) -> bytes:
        row = self._rows[key]
        checksum = self._checksum(key, as_read(row))
        return _line([*map(row.get, self._header[:-1]), f"{key}/{checksum}"])

    def _checksum(self, key: str, row: Row) -> str:
        """It survives what leaves values as they are: other quoting or order, 1.0 for 1, TRUE."""
        cells = {
            title: int(cell) if type(cell) is float and cell.is_integer() else cell
            for title, cell in row.items()
            if title not in self._derived
        }
        digest = hashlib.sha256(msgspec.json.encode([key, cells], order="sorted"))
        return digest.hexdigest()[:_CHECKSUM_DIGITS]


def ordered(first: Sequence[str], rows: Iterable[Row], last: Sequence[str]) -> list[str]:
    """The columns that only some rows have are sorted, so their order is not that of arrival."""
    others = {title for row in rows for title in row}.difference(first, last)
    return [*first, *sorted(others), *last]


def as_read(row: Row) -> Row:
    """A row as it comes back from the file: the text 7 is a number, and empty cells are gone."""
    texts = {title.strip(): _text(cell).strip() for title, cell in row.items()}
    return {title: _value(text) for title, text in texts.items() if text}


def _line(cells: Iterable[Cell]) -> bytes:
    return csv_text([map(_text, cells)]).encode()


def _split(line: str, delimiter: str) -> list[str]:
    limit = csv.field_size_limit(_LONGEST_CELL)
    try:
        cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
        return [cell.strip() for cell in cells]
    finally:
        csv.field_size_limit(limit)


def _text(cell: Cell) -> str:
    match cell:
        case None:
            return ""
        case bool():
            return str(cell).lower()
        case str():
            return f"'{cell}" if cell.startswith("'") else inert(cell)
    return str(cell).removesuffix(".0")


def _value(text: str) -> Cell:
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    if text[:1] in tuple("-0123456789"):
        try:
            number: int | float = msgspec.json.decode(text)
        except msgspec.DecodeError:
            return text
        return number
    return text.removeprefix("'")
