"""What `run`, `train`, `traffic` and `replay` all do before and after they simulate."""

import time
from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from neuromachine.files.access import FilePath, check_writable
from neuromachine.machine import Settings
from neuromachine.simulation.cost import with_cost
from neuromachine.simulation.ranks import world
from neuromachine.simulation.result import Result

from .page import write_page
from .recording import Recording, RecordingOptions


class Call:
    """The page and the recording's files are checked at once, and may replace none of `keep`."""

    def __init__(
        self,
        settings: Settings,
        keep: Sequence[object],
        html: FilePath | None,
        record: RecordingOptions,
    ) -> None:
        self._started, self._html = time.perf_counter(), html
        if html is not None:
            world().share(lambda: check_writable(html, keep=keep))
        self.recording = Recording(settings, [*keep, html], **record)

    def finish(self, result: Result, request: dict[str, Any]) -> Result:
        """Add the request, the cost and the wall time of the whole call, and write the page."""
        simulator = replace(result.simulator, wall_s=time.perf_counter() - self._started)
        result = replace(with_cost(result), request=request, simulator=simulator)
        if (html := self._html) is not None:
            world().share(lambda: write_page(html, result))
        return result
