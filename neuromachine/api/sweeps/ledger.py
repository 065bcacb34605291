"""The first rank's part in a sweep: it knows which points are done, and keeps their rows."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from neuromachine.errors import InputError, unknown
from neuromachine.files.access import FilePath, check_writable, write_text
from neuromachine.files.journal import Journal, Row, ordered
from neuromachine.report.pareto import on_front, read_objectives
from neuromachine.report.sweep import (
    BOUND,
    FIGURE,
    MEASURES,
    OK,
    PARETO,
    REASON,
    STATUS,
    WALL,
    Sweep,
)
from neuromachine.simulation import Progress

from .grid import Grid
from .points import Point

_OUTCOME = (STATUS, REASON, BOUND, WALL, *MEASURES)


@dataclass
class Ledger:
    grid: Grid
    csv: FilePath | None
    html: FilePath | None
    json: FilePath | None
    pareto: str | Sequence[str] | None
    resume: bool
    progress: Progress | None
    pending: list[Point] = field(default_factory=list)
    _rows: dict[str, Row] = field(default_factory=dict)
    _simulated_ps: int = 0

    def prepare(self) -> None:
        """Refuse all that can be refused beforehand, and take up the rows of an earlier attempt."""
        points, _ = self.grid.points, self._objectives
        for path, other in ((self.html, self.json), (self.json, self.html)):
            if path is not None:
                check_writable(path, keep=[*self.grid.files, self.csv, other])
        if self._journal is None:
            if self.resume:
                raise InputError("resume needs the csv file to resume from")
        else:
            self._take_up(self._journal)
        self.pending = [point for key, point in points.items() if key not in self._rows]

    def begin(self) -> None:
        if self._journal:
            self._journal.write(self._rows)

    def take(self, point: Point, outcome: Row) -> None:
        row = self._rows[point.key] = self._row(point, outcome)
        if self._journal:
            self._journal.add(point.key, row)
        self._simulated_ps += int(outcome.get("time_ps") or 0)
        if self.progress:
            done = len(self._rows) - self._resumed
            self.progress(done, len(self.pending), self._simulated_ps)

    def finish(self) -> Sweep:
        """Put the rows in the grid's order, and mark the front."""
        rows = {key: self._rows[key] for key in self.grid.points}
        marks = on_front(list(rows.values()), self._objectives)
        for row, is_on_front in zip(rows.values(), marks, strict=True):
            row[PARETO] = is_on_front
        if self._journal:
            self._journal.write(rows)
        columns = ordered(self._first_columns, rows.values(), self._last_columns)
        if any(row[STATUS] == OK for row in rows.values()):
            self._check_objectives(list(rows.values()), columns)
        full = [{column: row.get(column) for column in columns} for row in rows.values()]
        name = self.grid.subject.program.name
        sweep = Sweep(name, self.grid.varied, self._objectives, full, self._resumed)
        if self.json is not None:
            write_text(self.json, sweep.to_json())
        if self.html is not None:
            from neuromachine.report.html.sweep import sweep_page

            write_text(self.html, sweep_page(sweep))
        return sweep

    def _take_up(self, journal: Journal) -> None:
        path = journal.path
        check_writable(path, keep=self.grid.files)
        if os.path.exists(path) and not os.path.isfile(path):
            raise InputError(f"cannot write {path}: a sweep rewrites its rows, so it needs a file")
        if journal.is_new:
            return
        if not self.resume:
            raise InputError(f"{path} exists; add --resume to go on with it, or name a new file")
        if callable(self.grid.subject.given):
            raise InputError(
                "there is no telling whether a function is still the same, so its sweep cannot "
                "resume; put the program in a .py file"
            )
        for key, (line, row) in journal.read().items():
            if key not in self.grid.points:
                raise InputError(
                    f"{path}:{line}: this row was made with {self.grid.difference(key)}; "
                    "repeat the first command, or name a new file"
                )
            outcome = {t: x for t, x in row.items() if t in _OUTCOME or t.startswith(FIGURE)}
            self._rows[key] = self._row(self.grid.points[key], outcome)

    def _row(self, point: Point, outcome: Row) -> Row:
        return self.grid.subject.cells | point.cells | outcome

    def _check_objectives(self, rows: list[Row], columns: list[str]) -> None:
        """A misspelt figure shows only now, but costs no run: the rows are in the file."""
        for column in self._objectives:
            if not any(isinstance(row.get(column), int | float) for row in rows):
                have = [c for c in columns if c.startswith(FIGURE) or c in MEASURES]
                have = [c for c in have if any(isinstance(r.get(c), int | float) for r in rows)]
                kept = f"; {self.csv} has all rows, so add --resume" if self.csv else ""
                raise InputError(f"{unknown('objective', column, have)}{kept}")

    @property
    def _resumed(self) -> int:
        return len(self.grid.points) - len(self.pending)

    @cached_property
    def _objectives(self) -> dict[str, str]:
        """By default, time against price, or against nodes if a machine has no price."""
        points = self.grid.points.values()
        machines = [point.settings.cost for point in points if point.settings]
        usual = ["solve_ps", "price" if all(cost.has_price for cost in machines) else "nodes"]
        cells = next(iter(points)).cells
        numeric = [column for column in self.grid.varied if isinstance(cells[column], int | float)]
        given = usual if self.pareto is None else self.pareto
        objectives = read_objectives(given, [*MEASURES, *numeric])
        known = {
            "price": any(cost.has_price for cost in machines),
            "energy_j": any(cost.has_energy for cost in machines),
        }
        for column in objectives:
            if machines and not known.get(column.removeprefix("macs_per_s_per_"), True):
                raise InputError(f"--pareto has {column}, but no cost.* setting gives it")
        return objectives

    @cached_property
    def _journal(self) -> Journal | None:
        if self.csv is None:
            return None
        return Journal(self.csv, self._first_columns, self._last_columns, derived=[PARETO])

    @cached_property
    def _first_columns(self) -> list[str]:
        return [*self.grid.varied, STATUS, REASON, PARETO, BOUND, *MEASURES]

    @cached_property
    def _last_columns(self) -> list[str]:
        points = sorted(self.grid.points.values(), key=lambda point: point.settings is None)
        titles = dict.fromkeys(title for point in points for title in point.cells)
        return [*self.grid.subject.cells, *(t for t in titles if t not in self.grid.varied), WALL]
