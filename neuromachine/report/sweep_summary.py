"""The summary of a sweep, for a person at a terminal."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import PurePath

from neuromachine.files.journal import Row

from .cost import INVENTED, keeps_invented
from .sweep import BOUND, OK, PARETO, REASON, STATUS, Sweep, label, spelled
from .text import counted, entry, paragraphs, printable

MOST_ROWS = 40
MOST_REASONS = 5


def sweep_summary(sweep: Sweep) -> str:
    """A short sweep shows every point that ran, and a long one only its front."""
    ran = sweep.ran
    listed = ran if len(ran) <= MOST_ROWS else sweep.front[:MOST_ROWS]
    notes = [f"* {front_sentence(sweep)}"] if ran else []
    notes += cost_notes(sweep)
    if len(listed) < len(ran):
        notes.append(f"{counted(len(listed), 'point')} of the front shown; the CSV has all rows.")
    resumed = [f"{counted(sweep.resumed, 'row')} came from the file."] if sweep.resumed else []
    return paragraphs([heading(sweep), *resumed], _table(sweep, listed) + notes, _failures(sweep))


def heading(sweep: Sweep) -> str:
    ran = len(sweep.ran)
    counts = counted(len(sweep.rows), "point")
    if ran < len(sweep.rows):
        counts += f", of which {ran:,} ran to the end"
    return printable(f"{PurePath(sweep.program).name}: {counts}")


def front_sentence(sweep: Sweep) -> str:
    aims = [f"{'least' if way == 'min' else 'most'} {key}" for key, way in sweep.objectives.items()]
    return f"Pareto front ({', '.join(aims)}): {counted(len(sweep.front), 'point')}."


def cost_notes(sweep: Sweep) -> list[str]:
    return [f"Costs are {INVENTED} (cost.*)."] * any(map(keeps_invented, sweep.ran))


def shown_columns(sweep: Sweep, usual: Sequence[str]) -> list[str]:
    """What is varied, the objectives, and those of the usual figures that any row has."""
    known = [column for column in usual if any(row.get(column) for row in sweep.rows)]
    return list(dict.fromkeys([*sweep.varied, *known, *sweep.objectives, BOUND]))


def point_name(sweep: Sweep, row: Row) -> str:
    return " ".join(f"{column}={spelled(column, row[column])}" for column in sweep.varied)


def _table(sweep: Sweep, rows: Sequence[Row]) -> list[str]:
    """No cell is shortened, since each tells its row from the others."""
    if not rows:
        return []
    columns = shown_columns(sweep, ("solve_ps", "energy_j", "price", "result.accuracy"))
    grid = [[" ", *map(label, columns)]]
    grid += [["*" if row[PARETO] else " ", *(spelled(c, row[c]) for c in columns)] for row in rows]
    widths = [max(map(len, cells)) for cells in zip(*grid, strict=True)]
    return ["  ".join(map(str.rjust, cells, widths)) for cells in grid]


def _failures(sweep: Sweep) -> list[str]:
    alike = defaultdict(list)
    for row in sweep.rows:
        if row[STATUS] != OK:
            alike[str(row[STATUS]), row[REASON]].append(row)
    lines = []
    for (status, reason), (first, *others) in list(alike.items())[:MOST_REASONS]:
        more = f", and {len(others):,} more" if others else ""
        lines += entry(status.capitalize(), f"{point_name(sweep, first)}{more}: {reason}")
    if len(alike) > MOST_REASONS:
        lines.append(f"The CSV has {counted(len(alike) - MOST_REASONS, 'more reason')}.")
    return lines
