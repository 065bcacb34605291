"""CSV as programs and spreadsheets save it, read into cells that remember their lines."""

import csv
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from neuromachine.errors import InputError

from .access import FilePath, read_text

# A comma may be a decimal mark, and a space mere padding, so the others win ties.
DELIMITERS = "\t;|, "
COMMENT = "# "
_REMARKS = (COMMENT, "sep=")
# What stands for a missing number counts too, so that its row is not taken for a header.
_NUMBER = re.compile(
    r"\s*([-+\u2212]?((\d+([.,]\d*)?|[.,]\d+)(e[-+]?\d+)?|inf)|nan|#?n/?a|#[\w/]+[!?])\s*",
    re.IGNORECASE,
)
_THOUSANDS = re.compile(r"\s*[-+]?[1-9]\d{0,2}[.,]\d{3}\s*")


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

    def plain_header(self) -> list[str]:
        """`Time (ns)` is `time_ns`."""
        return ["_".join(re.findall(r"[^\W_]+", title.lower())) for title in self.header]

    def titles(self, needed: Sequence[str], optional: Sequence[str]) -> list[str]:
        """The header, with these names in their plain spelling. Without one, the needed names."""
        if not self.header and self.width == len(needed):
            return list(needed)
        plain, names = self.plain_header(), (*needed, *optional)
        for name in names:
            if plain.count(name) > 1 or (name in needed and name not in plain):
                found = ", ".join(map(repr, self.header)) or f"{self.width} columns and no header"
                raise InputError(
                    f"{self.name} needs one column named {name}, as in {','.join(needed)}; "
                    f"it has {found}"
                )
        spellings = zip(plain, self.header, strict=True)
        return [ours if ours in names else theirs for ours, theirs in spellings]

    def numerals(self, columns: Sequence[int]) -> list[list[str]]:
        """Columns of numbers as Python spells them. It refuses to guess at `1,234`."""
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
        if "," in joined or "\u2212" in joined:
            return [
                [cell.replace(",", ".").replace("\u2212", "-") for cell in cells] for cells in texts
            ]
        return texts

    def require(self, column: int, valid: NDArray[np.bool_], expected: str) -> None:
        """Name the first row that is not valid."""
        if not valid.all():
            raise self.error(int(valid.argmin()), column, f"it must be {expected}")

    def parse(self, column: int, cells: list[str], expected: str) -> NDArray[np.float64]:
        """The values of a column's numerals. NaN marks a missing value, so it is refused."""
        try:
            values = np.fromiter(map(float, cells), np.float64, len(cells))
        except ValueError:
            values = np.array([_float_or_nan(cell) for cell in cells])
        self.require(column, ~np.isnan(values), expected)
        return values

    def whole(self, column: int, cells: list[str], what: str, most: int) -> NDArray[np.int64]:
        """Floats hold all these exactly, and admit the `64.0` and `1e3` that programs write."""
        expected = f"{what} from 0 to {most:,}"
        values = self.parse(column, cells, expected)
        is_whole = values == np.floor(values)
        self.require(column, (values >= 0) & (values <= most) & is_whole, expected)
        return values.astype(np.int64)


def read_table(path: FilePath) -> Table:
    """Read the rows that hold numbers, and the header above them if there is one."""
    text = read_text(path)
    delimiter, start = _find_numbers(path, text)
    if delimiter == " ":
        text = re.sub(rf"^{COMMENT}.*|^ +| +$", "", text, flags=re.MULTILINE)
    *top, body = text.split("\n", start - 1)
    above = {line: _trimmed(row) for line, row in _rows(path, "\n".join(top), delimiter, 1)}
    _, first = next(_rows(path, body, delimiter, start))
    header = _header(path, above, len(_trimmed(first)))
    width = len(header or _trimmed(first))
    if cells := _split_if_plain(body, delimiter, width):
        lines = range(start, start + len(cells) // width)
        return Table(str(path), header, width, cells, lines, delimiter)
    numbers = []
    for number, row in _rows(path, body, delimiter, start):
        cells += row if len(row) == width else _fitted(row, width, path, number)
        numbers.append(number)
    return Table(str(path), header, width, cells, numbers, delimiter)


def _rows(path: FilePath, text: str, delimiter: str, start: int) -> Iterator[tuple[int, list[str]]]:
    """The rows that are neither empty nor comments, each with the number of its last line."""
    reader = csv.reader(_lines(text), delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        for row in reader:
            if any(row) and not (len(row) == 1 and row[0].startswith(COMMENT)):
                yield start + reader.line_num - 1, row
    except csv.Error as error:
        line = start + reader.line_num - 1
        raise InputError(f"{path}:{line}: {error}; check the quotes") from None


def _split_if_plain(text: str, delimiter: str, width: int) -> list[str]:
    """The cells of full rows without quotes, padding or comments, or else nothing.

    Long files are written by programs, and this reads them several times as fast as `csv`.
    """
    text = text.rstrip("\n")
    empty_row = delimiter * (width - 1)
    marks = (delimiter + '\n"').encode()
    skeleton = text.encode().translate(None, bytes(set(range(256)) - set(marks))).decode()
    is_full = skeleton == (empty_row + "\n") * text.count("\n") + empty_row
    untidy = (f"\n{empty_row}\n", f"\n{COMMENT}", "\n ", f"{delimiter} ")
    if not is_full or any(map(f"\n{text}\n".__contains__, untidy)):
        return []
    return text.replace("\n", delimiter).split(delimiter)


def _header(path: FilePath, above: dict[int, list[str]], width: int) -> list[str]:
    """Titles, notes and units may stand above the numbers too. The header is the widest row."""
    rows = {line: row for line, row in above.items() if row and not row[0].startswith(_REMARKS)}
    header = max(rows.values(), key=len, default=[])
    if width == 1 and len(header) == 1 and max(rows) - 1 in rows:
        line = max(rows)
        raise InputError(
            f"{path}:{line}: {rows[line][0]!r} is not a number; if it is the header, "
            "delete the text above it"
        )
    return [] if len(header) == 1 < width else [title.strip() for title in header]


def _find_numbers(path: FilePath, text: str) -> tuple[str, int]:
    """The delimiter that reveals most numbers in the first line with any, and that line."""
    above = ""
    for number, raw in enumerate(_lines(text), 1):
        line = raw.strip(" \n")
        if line.startswith(_REMARKS) or not line.strip(DELIMITERS + '"'):
            continue
        counts = {delimiter: _count_numbers(line, delimiter) for delimiter in DELIMITERS}
        if any(counts.values()):
            # Under a header of one column, a comma can only be a decimal mark.
            if above and "," not in above and "," in line and _NUMBER.fullmatch(line):
                return ";", number
            return max(counts, key=counts.__getitem__), number
        above = line
    raise InputError(f"{path} has no rows of numbers")


def _count_numbers(line: str, delimiter: str) -> int:
    """Spaces divide a line only if it is all numbers: a title may hold a number too."""
    numeric = [bool(_NUMBER.fullmatch(cell.strip('"'))) for cell in line.split(delimiter) if cell]
    return sum(numeric) if delimiter != " " or all(numeric) else 0


def _lines(text: str) -> Iterator[str]:
    """One at a time, since often only the first few are wanted."""
    return (match[0] for match in re.finditer(r".*\n?", text))


def _float_or_nan(cell: str) -> float:
    try:
        return float(cell)
    except ValueError:
        return np.nan


def _trimmed(row: list[str]) -> list[str]:
    """Spreadsheets pad rows with empty cells."""
    end = len(row)
    while end and not row[end - 1].strip():
        end -= 1
    return row[:end]


def _fitted(row: list[str], width: int, path: FilePath, line: int) -> list[str]:
    row = _trimmed(row)
    if len(row) > width:
        raise InputError(
            f"{path}:{line}: this row has {len(row)} cells, and the first has {width}; "
            "if numbers have decimal commas, put semicolons between cells"
        )
    return row + [""] * (width - len(row))
