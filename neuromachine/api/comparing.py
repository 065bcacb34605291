"""Comparing results."""

from typing import TYPE_CHECKING

from neuromachine.files.access import FilePath
from neuromachine.simulation.ranks import world
from neuromachine.simulation.result import Result

if TYPE_CHECKING:
    from neuromachine.report.comparison import Comparison


def diff(first: Result | FilePath, second: Result | FilePath) -> "Comparison":
    """Compare two results, or their JSON files, in all but the simulator's own costs."""
    from neuromachine.report.comparison import compare

    if isinstance(first, Result) and isinstance(second, Result):
        return compare(first, second)
    return world().share(lambda: compare(first, second))
