"""A run's page. Its drawing code is imported only when one is asked for."""

from collections.abc import Iterable

from neuromachine.files.access import FilePath, check_writable, write_whole
from neuromachine.simulation.ranks import world
from neuromachine.simulation.result import Result


def to_html(result: Result) -> str:
    """The page that `--html` writes. It needs no network and has no script."""
    from neuromachine.report.page import whole_page

    return whole_page(result)


def write_page(path: FilePath, result: Result) -> None:
    with write_whole(path) as file:
        file.write(to_html(result).encode())


class PageFile:
    """Where the page goes, if anywhere. It is checked at once, and may replace none of `keep`."""

    def __init__(self, path: FilePath | None, keep: Iterable[object]) -> None:
        self._path = path
        if path is not None:
            world().share(lambda: check_writable(path, keep=keep))

    def written(self, result: Result) -> Result:
        if (path := self._path) is not None:
            world().share(lambda: write_page(path, result))
        return result
