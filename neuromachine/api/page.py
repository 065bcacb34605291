"""A run's page. Its drawing code is imported only when one is asked for."""

from neuromachine.files.access import FilePath, write_text
from neuromachine.simulation.result import Result


def to_html(result: Result) -> str:
    """The page that `--html` writes. It needs no network and has no script."""
    from neuromachine.report.page import whole_page

    return whole_page(result)


def write_page(path: FilePath, result: Result) -> None:
    write_text(path, to_html(result))
