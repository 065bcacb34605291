"""Numbers with their units, bars and tables, for a terminal of 80 columns."""

import textwrap
from collections.abc import Iterable, Sequence

WIDTH = 80
LABEL_WIDTH = 15


def duration(ps: float) -> str:
    return _scaled(ps, ("ps", "ns", "µs", "ms", "s"))


def size(count_bytes: float) -> str:
    return _scaled(count_bytes, ("B", "kB", "MB", "GB", "TB", "PB"))


def energy(joules: float) -> str:
    return _scaled(joules * 1e12, ("pJ", "nJ", "µJ", "mJ", "J", "kJ"))


def amount(value: float, unit: str = "") -> str:
    return _scaled(value, [prefix + unit for prefix in ("", "k", "M", "G", "T", "P")]).rstrip()


def number(value: float) -> str:
    """Four digits, or all of a large number's."""
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.4g}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def extents(shape: Sequence[int]) -> str:
    """Without spaces, so that no line breaks inside."""
    return f"[{','.join(map(str, shape))}]"


def percent(share: float) -> str:
    return "<0.1%" if 0 < share < 0.0005 else f"{share:.1%}"


def bar(share: float, width: int) -> str:
    filled = round(share * width)
    return "█" * filled + "·" * (width - filled)


def printable(text: str) -> str:
    """A user's text with its control characters spelled out, so that no terminal obeys them."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def entry(label: str, text: str, indent: int = LABEL_WIDTH) -> list[str]:
    """A label, and beside it text that wraps under itself."""
    lead = f"{printable(label):<{indent - 2}}  "
    wrapper = textwrap.TextWrapper(WIDTH, lead, " " * indent, break_on_hyphens=False)
    return wrapper.wrap(printable(text)) or [lead.rstrip()]


def table(titles: Sequence[str], rows: Iterable[Sequence[str]]) -> list[str]:
    """Names on the left, shortened to fit, and figures on the right."""
    grid = [[printable(cell) for cell in row] for row in (titles, *rows)]
    first, *widths = (max(map(len, column)) for column in zip(*grid, strict=True))
    room = min(first, max(WIDTH - sum(widths) - 2 * len(widths), 10))
    return [
        "  ".join([shortened(name, room).ljust(room), *map(str.rjust, cells, widths)])
        for name, *cells in grid
    ]


def paragraphs(*blocks: list[str]) -> str:
    return "\n\n".join("\n".join(block) for block in blocks if block)


def shortened(name: str, room: int) -> str:
    """The ends of a layer's name tell the most."""
    head = (room - 1) // 3
    return name if len(name) <= room else f"{name[:head]}…{name[head + 1 - room :]}"


def _scaled(value: float, units: Sequence[str]) -> str:
    step = 0
    while abs(value) >= 999.95 and step < len(units) - 1:
        value, step = value / 1000, step + 1
    return f"{number(value)} {units[step]}"
