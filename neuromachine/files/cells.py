"""A table's cells, which remember their lines, and the numbers in them."""

import io
import re
import warnings
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from neuromachine.errors import InputError

Numbers: TypeAlias = NDArray[Any]  # Of int64 or float64.

_THOUSANDS = re.compile(r"\s*[-+]?[1-9]\d{0,2}[.,]\d{3}\s*")


class Table:
    """Rows of equal width, one for each of `lines`. `header` may be empty."""

    def __init__(
        self,
        name: str,
        header: list[str],
        width: int,
        cells: list[str],
        lines: Sequence[int],
        delimiter: str = ",",
    ) -> None:
        self.name, self.header, self.width = name, header, width
        self._cells, self.lines, self.delimiter = cells, lines, delimiter

    @property
    def cells(self) -> list[str]:
        """Row after row."""
        return self._cells

    def row(self, index: int) -> list[str]:
        return self.cells[index * self.width : (index + 1) * self.width]

    def column(self, index: int) -> list[str]:
        return self.cells[index :: self.width]

    def error(self, row: int, column: int, problem: str) -> InputError:
        """An error that names a cell's line, column and value."""
        title = (self.header and self.header[column]) or f"column {column + 1}"
        value = self.row(row)[column].strip()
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
        texts = [self.cells[index :: self.width] for index in columns]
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
            return [list(map(respelled, cells)) for cells in texts]
        return texts

    def numbers(self, columns: Sequence[int]) -> Numbers:
        """A matrix of int64 if all are written as integers, else of float64 with NaN for text."""
        texts = self.numerals(columns)
        try:
            return np.array([list(map(int, cells)) for cells in texts], np.int64).T
        except (ValueError, OverflowError):
            return np.array(list(map(floats, texts))).T

    def require(self, column: int, valid: NDArray[np.bool_], expected: str) -> None:
        """Name the first row that is not valid."""
        if not valid.all():
            raise self.error(int(valid.argmin()), column, f"it must be {expected}")

    def whole(self, column: int, values: Numbers, what: str, most: int) -> NDArray[np.int64]:
        """Floats hold all these exactly, and admit the `64.0` and `1e3` that programs write."""
        valid = (values >= 0) & (values <= most)
        if values.dtype.kind == "f":
            valid &= values == np.floor(values)
        self.require(column, valid, f"{what} from 0 to {most:,}")
        return values.astype(np.int64)


class PlainTable(Table):
    """Full rows without quotes, padding or comments, as programs write long files.

    They stay text, from which NumPy reads numbers in a fraction of the time and memory of cells.
    """

    def __init__(
        self, name: str, header: list[str], width: int, text: bytes, start: int, delimiter: str
    ) -> None:
        lines = range(start, start + text.count(b"\n") + 1)
        super().__init__(name, header, width, [], lines, delimiter)
        self.text = text

    @property
    def cells(self) -> list[str]:
        if not self._cells:
            self._cells = self._split(self.text)
        return self._cells

    def row(self, index: int) -> list[str]:
        return self._split(next(islice(io.BytesIO(self.text), index, None)).removesuffix(b"\n"))

    def column(self, index: int) -> list[str]:
        cell, mark = f"[^{self.delimiter}\n]*", re.escape(self.delimiter)
        return re.findall(f"(?m)^{(cell + mark) * index}({cell}).*", self.text.decode())

    def numbers(self, columns: Sequence[int]) -> Numbers:
        # Among semicolons, a point may stand between thousands.
        for dtype in (np.int64,) if self.delimiter == ";" else (np.int64, np.float64):
            with suppress(ValueError):
                return self._load(columns, dtype)
        return super().numbers(columns)

    def _load(self, columns: Sequence[int], dtype: type) -> Numbers:
        form: dict[str, Any] = {"delimiter": self.delimiter, "comments": None, "encoding": "utf-8"}
        # Before version 2.3, NumPy only warns when it cuts a fraction down to an integer.
        with warnings.catch_warnings(action="error"):
            return np.loadtxt(io.BytesIO(self.text), dtype, usecols=columns, ndmin=2, **form)

    def _split(self, text: bytes) -> list[str]:
        return text.decode().replace("\n", self.delimiter).split(self.delimiter)


def respelled(numeral: str) -> str:
    return numeral.replace(",", ".").replace("\u2212", "-")


def floats(numerals: list[str]) -> NDArray[np.float64]:
    """NaN stands for whatever is not a number."""
    try:
        return np.fromiter(map(float, numerals), np.float64, len(numerals))
    except ValueError:
        return np.array([_float_or_nan(cell) for cell in numerals])


def _float_or_nan(cell: str) -> float:
    try:
        return float(cell)
    except ValueError:
        return np.nan
