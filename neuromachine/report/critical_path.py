"""The critical path, for the summary."""

from neuromachine.simulation.result import CriticalPath

from .text import duration, percent, table
from .usage import link_title

MOST_LAYERS = 8
MOST_LINKS = 5
LAYER_TITLES = ("Critical path", "Compute", "Control", "Sleep", "Links", "Share")
LINK_TITLES = ("By link", "Wire", "Latency", "Stall", "Loading", "Share")


def layer_rows(path: CriticalPath) -> list[tuple[str, ...]]:
    return [
        _row(path, each.name, each.compute_ps, each.control_ps, each.sleep_ps, each.link_ps)
        for each in path.layers
    ]


def link_rows(path: CriticalPath) -> list[tuple[str, ...]]:
    return [
        _row(
            path,
            link_title(each.source, each.target),
            each.wire_ps,
            each.latency_ps,
            each.stall_ps,
            each.load_ps,
        )
        for each in path.links
    ]


def path_paragraphs(path: CriticalPath | None) -> list[list[str]]:
    if path is None:
        return []
    return [
        _longest(LAYER_TITLES, layer_rows(path), MOST_LAYERS),
        _longest(LINK_TITLES, link_rows(path), MOST_LINKS),
    ]


def _longest(titles: tuple[str, ...], rows: list[tuple[str, ...]], most: int) -> list[str]:
    note = [f"The first {most} of {len(rows):,}; --json has all."] * (len(rows) > most)
    return table(titles, rows[:most]) + note if rows else []


def _row(path: CriticalPath, name: str, *times_ps: int) -> tuple[str, ...]:
    times = (duration(time_ps) if time_ps else "-" for time_ps in times_ps)
    return name, *times, percent(sum(times_ps) / path.length_ps)
