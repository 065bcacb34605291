"""Elements and whole pages. Whatever is not `Markup` already is escaped."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from importlib.resources import files
from typing import TypeAlias

from markupsafe import Markup, escape

from neuromachine.report.text import printable
from neuromachine.version import VERSION

__all__ = ["Content", "Markup", "facts", "figure", "fragment", "page", "section", "table", "tag"]

Content: TypeAlias = "str | Iterable[Content] | None"

# The browser itself then refuses to run a script or to fetch anything.
_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"
_PAGE = Markup("""<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<link rel="icon" href="data:,">{title}</head>
<body style="margin:0">{body}</body></html>
""")


def tag(name: str, /, *content: Content, **attributes: str | float | None) -> Markup:
    """An element. Write `class_` for `class` and `stroke_width` for `stroke-width`.

    Content and attributes that are `None` are left out.
    """
    listed = "".join(
        f' {key.rstrip("_").replace("_", "-")}="{_value(value)}"'
        for key, value in attributes.items()
        if value is not None
    )
    return Markup(f"<{name}{listed}>{_joined(content)}</{name}>")


def page(title: str, *content: Content) -> str:
    """A whole file, with `title` as its heading."""
    body = fragment(tag("h1", title), content, tag("footer", f"neuromachine {VERSION}"))
    return str(_PAGE.format(policy=_POLICY, title=tag("title", title), body=body))


def fragment(*content: Content) -> Markup:
    """Content with its style, which touches nothing around it."""
    style = Markup(files(__package__).joinpath("style.css").read_text("utf-8"))
    return tag("div", tag("style", style), content, class_="nm")


def section(heading: str, *content: Content, note: str | None = None) -> Markup:
    """`note` says how to read the content."""
    return tag("section", tag("h2", heading), note and tag("p", note, class_="note"), content)


def figure(drawing: Content, caption: Content = None) -> Markup:
    return tag("figure", drawing, tag("figcaption", caption) if caption else None)


def facts(values: Mapping[str, Content]) -> Markup:
    """Labels, each with its value beside it."""
    return tag("dl", ((tag("dt", label), tag("dd", value)) for label, value in values.items()))


def table(
    titles: Sequence[str],
    rows: Iterable[Sequence[Content]],
    *,
    words: Collection[int] = (0,),
    marked: Collection[int] = (),
) -> Markup:
    """The columns in `words` are set left, and figures right. The `marked` rows stand out."""

    def cells(name: str, row: Sequence[Content]) -> Content:
        return (tag(name, c, class_="words" if n in words else None) for n, c in enumerate(row))

    body = (
        tag("tr", cells("td", row), class_="marked" if number in marked else None)
        for number, row in enumerate(rows)
    )
    head = tag("thead", tag("tr", cells("th", titles)))
    return tag("div", tag("table", head, tag("tbody", body)), class_="scrolls")


def _joined(content: Content) -> str:
    if content is None or isinstance(content, Markup):
        return content or ""
    if isinstance(content, str):
        return escape(printable(content))
    return "".join(map(_joined, content))


def _value(value: str | float) -> str:
    return escape(printable(value)) if isinstance(value, str) else f"{round(value, 2):g}"
