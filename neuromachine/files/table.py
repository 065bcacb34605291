"""CSV as programs and spreadsheets save it, read into cells that remember their lines."""

import csv
import io
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import TypeVar

from neuromachine.errors import InputError

from .access import FilePath, read_text

# A comma may be a decimal mark, and a space mere padding, so the others are tried first.
DELIMITERS = "\t;|, "
_NUMBER = re.compile(r"\s*[-+]?((\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?|nan|inf)\s*", re.IGNORECASE)
_THOUSANDS = re.compile(r"\s*[-+]?[1-9]\d{0,2}[.,]\d{3}\s*")

Number = TypeVar("Number")


@dataclass(frozen=True)
class Table:
    """Rows of equal width, held one after another in `cells`. `header` may be empty."""

    name: str
    header: list[str]
    width: int
    cells: list[str]
    lines: Sequence[int]
    delimiter: str = ","

    def column(self, index: int) -> list[str]:
        return self.cells[index :: self.width]

    def error(self, row: int, column: int, problem: str) -> InputError:
        """An error that names a cell's line, column and value."""
        title = (self.header and self.header[column]) or f"column {column + 1}"
        value = self.cells[row * self.width + column].strip()
        return InputError(f"{self.name}:{self.lines[row]}: {title} is {value[:40]!r}; {problem}")

    def with_decimal_points(self, columns: Sequence[int]) -> list[list[str]]:
        """Columns of numbers, with points for decimal commas. It refuses to guess at `1,234`."""
        texts = [self.column(index) for index in columns]
        joined = "".join(map("".join, texts))
        usual, other = ",." if self.delimiter == ";" else ".,"
        if other in joined:
            marked = [
                (row, index, cell)
                for index, cells in zip(columns, texts, strict=True)
                for row, cell in enumerate(cells)
                if other in cell
            ]
            if usual in joined or all(_THOUSANDS.fullmatch(cell) for *_, cell in marked):
                problem = f"{other!r} may mark decimals or thousands here"
                fix = f"write {usual!r} for decimals, and nothing between thousands"
                raise self.error(*marked[0][:2], f"{problem}: {fix}")
        if "," in joined:
            return [[cell.replace(",", ".") for cell in cells] for cells in texts]
        return texts

    def parse(
        self, column: int, cells: list[str], convert: Callable[[str], Number], expected: str
    ) -> list[Number]:
        """Convert a column's cells, or name the first that `convert` rejects."""
        values: list[Number] = []
        try:
            values.extend(map(convert, cells))
        except (ValueError, ArithmeticError):
            raise self.error(len(values), column, f"it must be {expected}") from None
        return values


def read_table(path: FilePath) -> Table:
    """Read rows that hold numbers. Of the rows above them, the last is the header."""
    text = read_text(path)
    delimiter, start = _find_numbers(path, text)
    if delimiter == " ":
        text = re.sub(r"^ +| +$", "", text, flags=re.MULTILINE)
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    cells: list[str] = []
    lines: list[int] = []
    try:
        header: list[str] = []
        for first in reader:
            if reader.line_num >= start:
                break
            header = [title.strip() for title in _trimmed(first)] or header
        width = max(len(header), len(_trimmed(first)))
        cells += _fitted(first, width, path, reader.line_num)
        lines.append(reader.line_num)
        for row in reader:
            if any(row) and not row[0].startswith("#"):
                cells += row if len(row) == width else _fitted(row, width, path, reader.line_num)
                lines.append(reader.line_num)
    except csv.Error as error:
        raise InputError(f"{path}:{reader.line_num}: {error}") from None
    if header and len(header) != width:
        raise InputError(
            f"{path}:{start}: the header names {len(header)} columns, and this row has {width}; "
            "name every column, and use semicolons between them if numbers have decimal commas"
        )
    return Table(str(path), header, width, cells, lines, delimiter)


def _find_numbers(path: FilePath, text: str) -> tuple[str, int]:
    """The delimiter, and the number of the first line that has a number among its cells."""
    above = ""
    for number, line in islice(_lines(text), 100):
        for delimiter in DELIMITERS:
            cells = [cell.strip('"') for cell in line.split(delimiter)]
            numeric = [bool(_NUMBER.fullmatch(cell)) for cell in cells if cell]
            if len(cells) > 1 and (all if delimiter == " " else any)(numeric):
                # Under a header of one column, a comma can only be a decimal mark.
                alone = above and delimiter not in above and _NUMBER.fullmatch(line)
                return (";" if alone else delimiter), number
        if _NUMBER.fullmatch(line.strip('"')):
            return ",", number
        above = line
    raise InputError(f"{path} has no rows of numbers")


def _lines(text: str) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(io.StringIO(text), 1):
        if line.strip(DELIMITERS + '"\n') and not line.startswith("#"):
            yield number, line.strip(" \n")


def _trimmed(row: list[str]) -> list[str]:
    """Spreadsheets pad rows with empty cells."""
    while row and not row[-1].strip():
        row = row[:-1]
    return row


def _fitted(row: list[str], width: int, path: FilePath, line: int) -> list[str]:
    row = _trimmed(row)
    if len(row) > width:
        raise InputError(f"{path}:{line}: this row has {len(row)} cells, and the first has {width}")
    return row + [""] * (width - len(row))
