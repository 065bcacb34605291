"""CSV as programs and spreadsheets save it: finding its header, its delimiter and its rows."""

import csv
import re
from collections.abc import Iterator

from neuromachine.errors import InputError

from .access import FilePath, read_text
from .cells import PlainTable, Table

# A comma may be a decimal mark, and a space mere padding, so the others win ties.
DELIMITERS = "\t;|, "
COMMENT = "# "
_REMARKS = (COMMENT, "sep=")
# What stands for a missing number counts too, so that its row is not taken for a header.
_NUMBER = re.compile(
    r"\s*([-+\u2212]?((\d+([.,]\d*)?|[.,]\d+)(e[-+]?\d+)?|inf)|nan|#?n/?a|#[\w/]+[!?])\s*",
    re.IGNORECASE,
)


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
    if _is_plain(plain := body.rstrip("\n").encode(), delimiter, width):
        return PlainTable(str(path), header, width, plain, start, delimiter)
    cells, numbers = list[str](), []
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


def _is_plain(text: bytes, delimiter: str, width: int) -> bool:
    """Whether all rows are full, and have no quotes, padding or comments."""
    empty_row = (delimiter * (width - 1) + "\n").encode()
    marks = (delimiter + '\n"').encode()
    skeleton = text.translate(None, bytes(set(range(256)) - set(marks))) + b"\n"
    if skeleton != empty_row * skeleton.count(b"\n"):
        return False
    padded = b"\n%b\n" % text
    spaced = [f"\n{COMMENT}", "\n ", f"{delimiter} "] if b" " in text else []
    return not any(mark in padded for mark in (b"\n" + empty_row, *map(str.encode, spaced)))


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
        if any(counts.values()) and (above or not _numbers_the_columns(line)):
            # Under a header of one column, a comma can only be a decimal mark.
            if above and "," not in above and "," in line and _NUMBER.fullmatch(line):
                return ";", number
            return max(counts, key=counts.__getitem__), number
        above = line
    raise InputError(f"{path} has no rows of numbers")


def _numbers_the_columns(line: str) -> bool:
    """pandas heads its row numbers and unnamed columns `,0,1,2`. A sample has no empty cell."""
    titles = line[1:].split(line[0])
    return line[0] in DELIMITERS and titles == [str(n) for n in range(len(titles))]


def _count_numbers(line: str, delimiter: str) -> int:
    """Spaces divide a line only if it is all numbers: a title may hold a number too."""
    numeric = [bool(_NUMBER.fullmatch(cell.strip('"'))) for cell in line.split(delimiter) if cell]
    return sum(numeric) if delimiter != " " or all(numeric) else 0


def _lines(text: str) -> Iterator[str]:
    """One at a time, since often only the first few are wanted."""
    return (match[0] for match in re.finditer(r".*\n?", text))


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
