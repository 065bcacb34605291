"""Pages that open offline: HTML and SVG with no script, in which users' text stays text."""

from .chart import Axis, Series, chart
from .markup import Content, Markup, facts, figure, page, section, table, tag

__all__ = [
    "Axis",
    "Content",
    "Markup",
    "Series",
    "chart",
    "facts",
    "figure",
    "page",
    "section",
    "table",
    "tag",
]
