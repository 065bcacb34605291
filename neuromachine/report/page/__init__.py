"""A run as one page: the verdict first, and then where the time and the traffic went."""

import msgspec

from neuromachine.report.document import plain
from neuromachine.report.figures import shown
from neuromachine.report.html import Content, Markup, facts, page, section, tag
from neuromachine.report.html.markup import fragment
from neuromachine.report.summary import summary, title
from neuromachine.report.usage import Usage
from neuromachine.simulation.result import Result

from .lead import headline_figures, verdict_box
from .machine import machine_section
from .path import path_section
from .roofline import roofline_section
from .traffic import curve_section, matrix_section, timeline_section
from .work import layers_section, nodes_section

_LONGEST_SETTING = 400


def whole_page(result: Result) -> str:
    usage = Usage(result)
    return page(title(result.machine, result.request), _lead(usage), _details(usage))


def notebook_cell(result: Result) -> str:
    """The page as a notebook's output, with all but its lead folded away."""
    usage = Usage(result)
    more = tag("details", tag("summary", "The machine, its nodes and its traffic"), _details(usage))
    return str(fragment(tag("h2", title(result.machine, result.request)), _lead(usage), more))


def _lead(usage: Usage) -> Content:
    return verdict_box(usage), headline_figures(usage.result)


def _details(usage: Usage) -> Content:
    result = usage.result
    charts = (matrix_section(result), timeline_section(result), roofline_section(usage))
    return (
        curve_section(result),
        machine_section(usage),
        nodes_section(usage),
        layers_section(result),
        path_section(result),
        tag("div", charts, class_="columns"),
        _summary(result),
        _settings(result),
    )


def _summary(result: Result) -> Markup:
    """Without its title, and without the simulator's cost, which alone depends on the ranks."""
    text = "\n\n".join(summary(result).split("\n\n")[1:-1])
    lines = ((line, Markup("\n")) for line in text.splitlines())
    return section("Summary", tag("pre", lines))


def _settings(result: Result) -> Markup:
    values = {"request": result.request, "seed": result.seed}
    values |= msgspec.to_builtins(result.machine)
    listed = {key: _brief(value) for key, value in values.items()}
    return tag("section", tag("details", tag("summary", "Request and settings"), facts(listed)))


def _brief(value: object) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key} = {_brief(item)}" for key, item in value.items()) or "none"
    text = str(value) if isinstance(value, float) else shown(plain(value))
    return text if len(text) <= _LONGEST_SETTING else text[:_LONGEST_SETTING] + "…"
