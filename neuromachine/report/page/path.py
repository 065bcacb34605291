"""The critical path of a run that recorded one, by layer and by link."""

from collections.abc import Sequence

from neuromachine.report import critical_path
from neuromachine.report.html import Markup, figure, section, table
from neuromachine.simulation.result import Result

from .work import layer_name

_MOST_ROWS = 16


def path_section(result: Result) -> Markup | None:
    if (path := result.critical_path) is None:
        return None
    tables = (
        _longest(("By layer", *critical_path.LAYER_TITLES[1:]), critical_path.layer_rows(path)),
        _longest(critical_path.LINK_TITLES, critical_path.link_rows(path)),
    )
    note = "The chain of waits that sets the run's time, loading included."
    return section("Critical path", tables, note=note)


def _longest(titles: Sequence[str], rows: list[tuple[str, ...]]) -> Markup | None:
    if not rows:
        return None
    shown = table(titles, ((layer_name(name), *times) for name, *times in rows[:_MOST_ROWS]))
    more = f"The first {_MOST_ROWS} of {len(rows):,}." if len(rows) > _MOST_ROWS else None
    return figure(shown, more)
