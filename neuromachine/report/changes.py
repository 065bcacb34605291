"""The differences between two results, in a few lines."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from operator import ne, sub
from statistics import fmean
from typing import Any, NamedTuple, TypeVar

from .text import duration, entry, number, paragraphs, printable, size

_MOST_ENTRIES = 40
_LONGEST_VALUE = 19
_INDENT = 35


class Rows(dict[str, Any]):
    """A column, by the names of its rows."""

    def name(self, position: int) -> str:
        return list(self)[position]

    def values_for(self, other: "Rows") -> list[Any] | None:
        """In the order of the other's rows, if it has the same."""
        return [self[name] for name in other] if self.keys() == other.keys() else None


@dataclass(frozen=True)
class PartRows:
    """A column of nodes or links. They may be millions, so only a row that is shown gets a name."""

    form: str
    ids: tuple[Sequence[int], ...]
    column: list[Any]

    def values(self) -> list[Any]:
        return self.column

    def name(self, position: int) -> str:
        return self.form.format(*(ids[position] for ids in self.ids))

    def values_for(self, other: "PartRows") -> list[Any] | None:
        return (
            self.column if (self.ids, len(self.column)) == (other.ids, len(other.column)) else None
        )


_Column = TypeVar("_Column", Rows, PartRows)


class Difference(NamedTuple):
    """A dotted key of the JSON and its two values. `...` stands for one that is absent."""

    key: str
    first: Any
    second: Any


def describe(
    names: tuple[str, str],
    settings: Sequence[Difference],
    measured: Sequence[Difference],
    uncompared: Sequence[str],
) -> str:
    note = f"Not compared, since they are not recorded in both: {', '.join(uncompared)}"
    notes = [printable(note)] if uncompared else []
    if not (settings or measured):
        return "\n".join(["identical", *notes])
    figures = [each for each in measured if not _is_column(each)]
    figures.sort(key=lambda each: each.key.partition(".")[0] in ("result", "returns"))
    columns = list(filter(_is_column, measured))
    return paragraphs(
        [printable(" → ".join(names))],
        _section("Settings", [(x.key, _exactly(x.first, x.second)) for x in settings]),
        _section("Figures", [(each.key, _change(*each)) for each in figures]),
        _section("Columns", [(each.key, _column_change(*each)) for each in columns]),
        notes,
    )


def _is_column(difference: Difference) -> bool:
    return all(isinstance(side, Rows | PartRows) for side in (difference.first, difference.second))


def _section(title: str, entries: list[tuple[str, str]]) -> list[str]:
    lines = [x for key, text in entries[:_MOST_ENTRIES] for x in entry(f"  {key}", text, _INDENT)]
    if len(entries) > _MOST_ENTRIES:
        lines.append(f"  and {len(entries) - _MOST_ENTRIES:,} more")
    return [title, *lines] if entries else []


def _column_change(key: str, first: _Column, second: _Column) -> str:
    """How many rows differ and where most; or, if the rows are others, the largest values."""
    a, b = list(first.values()), list(second.values())
    is_numeric = _are_numbers(a) and _are_numbers(b)
    if (aligned := second.values_for(first)) is None:
        rows = f"{len(a):,} → {len(b):,} rows" if len(a) != len(b) else f"{len(a):,} other rows"
        return f"{rows}; largest {_change(key, max(a), max(b))}" if is_numeric else rows
    changed = list(map(ne, a, aligned))
    gaps: list[Any] = list(map(abs, map(sub, a, aligned))) if is_numeric else changed
    row = gaps.index(max(gaps))
    where = f"{'most' if is_numeric else 'first'} at {first.name(row)}"
    text = f"{sum(changed):,} of {len(a):,} rows, {where}: {_change(key, a[row], aligned[row])}"
    if is_numeric and key.startswith("nodes."):  # The other columns' totals are among the figures.
        text += f"; mean {_change(key, fmean(a), fmean(b))}"
    return text


def _change(key: str, a: Any, b: Any) -> str:
    if not (_is_number(a) and _is_number(b)):
        return _exactly(a, b)
    unit = duration if key.endswith("_ps") else size if key.endswith("bytes") else number
    if a == b:
        return f"{unit(a)} in both"
    text = f"{a:,} → {b:,}" if unit(a) == unit(b) else f"{unit(a)} → {unit(b)}"
    return f"{text} ({_ratio(b / a)})" if a and b / a > 0 else text


def _ratio(ratio: float) -> str:
    """With enough digits to show that it is not 1."""
    texts = (f"{ratio:.{digits}g}" for digits in range(4, 18))
    return "\N{MULTIPLICATION SIGN}" + next((text for text in texts if text != "1"), "1")


def _exactly(a: Any, b: Any) -> str:
    """Both values as JSON has them. Long ones are cut to where they begin to differ."""
    texts = ["absent" if x is ... else json.dumps(x, ensure_ascii=False) for x in (a, b)]
    alike = next((n for n, (x, y) in enumerate(zip(*texts, strict=False)) if x != y), 0)
    start = max(alike - _LONGEST_VALUE // 2, 0) if max(map(len, texts)) > _LONGEST_VALUE else 0
    end = start + _LONGEST_VALUE
    return " → ".join("…" * (start > 0) + x[start:end] + "…" * (len(x) > end) for x in texts)


def _is_number(value: object) -> bool:
    """A program may return an integer that no float can hold."""
    return isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < 1e300


def _are_numbers(values: list[Any]) -> bool:
    is_plain = bool(values) and set(map(type, values)) <= {int, float}
    return is_plain and _is_number(min(values)) and _is_number(max(values))
