"""The CSV that we write, in which no user's text becomes a formula."""

import csv
import io
import re
from collections.abc import Iterable
from typing import TextIO

_FORMULA = re.compile(r"\s*([=@]|[-+](?![\d.,]+(e[-+]?\d+)?$).)", re.IGNORECASE)


def inert(cell: str) -> str:
    """Keep a spreadsheet from taking a user's text for a formula."""
    return f"'{cell}" if _FORMULA.match(cell) else cell


def write_rows(file: TextIO, rows: Iterable[Iterable[object]]) -> None:
    """Text from users must have been made `inert`."""
    csv.writer(file, lineterminator="\n").writerows(rows)


def csv_text(rows: Iterable[Iterable[object]]) -> str:
    write_rows(text := io.StringIO(), rows)
    return text.getvalue()
