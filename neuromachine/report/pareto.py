"""The Pareto front of a sweep, and the objectives by which it is drawn."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np

from neuromachine.errors import InputError, unknown
from neuromachine.files.journal import Row

from .sweep import FIGURE, OK, STATUS

_BETTER_IF_LARGER = ("_per_s", "_per_price", "compute_share", "accuracy", "correct")


def read_objectives(given: str | Sequence[str], columns: Collection[str]) -> dict[str, str]:
    """`min` or `max` for each column. Which figures a program gives is not known before it runs."""
    objectives = {}
    for text in given.split(",") if isinstance(given, str) else given:
        way, _, column = text.strip().rpartition(":")
        if way not in ("", "min", "max"):
            raise InputError(f"--pareto takes COLUMN, min:COLUMN or max:COLUMN, not {text!r}")
        if column not in columns and not column.startswith(FIGURE):
            raise unknown("objective", column, [*columns, f"{FIGURE}NAME"])
        if column in objectives:
            raise InputError(f"--pareto has {column} twice")
        objectives[column] = way or ("max" if column.endswith(_BETTER_IF_LARGER) else "min")
    if not objectives:
        raise InputError("--pareto needs an objective, such as solve_ps")
    return objectives


def on_front(rows: Sequence[Row], objectives: Mapping[str, str]) -> list[bool]:
    """For each row, whether it ran and none beats it. Rows that tie are on the front together."""
    signs = [1 if way == "min" else -1 for way in objectives.values()]
    scored = []
    for number, row in enumerate(rows):
        values = [x for column in objectives if isinstance(x := row.get(column), int | float)]
        if row[STATUS] == OK and len(values) == len(signs):
            scored.append(([sign * x for sign, x in zip(signs, values, strict=True)], number))
    kept, front, size = [False] * len(rows), np.empty((len(scored), len(signs))), 0
    previous = None
    for score, number in sorted(scored):  # Whatever beats a row comes before it.
        if score == previous:
            kept[number] = True
        elif not (front[:size] <= score).all(axis=1).any():
            front[size], size, previous, kept[number] = score, size + 1, score, True
    return kept
