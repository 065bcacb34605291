"""A recording of all that happens in a run. Each rank keeps its share in a temporary file."""

import os
import weakref
from collections.abc import Sequence
from functools import partial

import numpy as np

from neuromachine.ext.engine import Outflow, Reader, deal_tracks
from neuromachine.files.access import reporting

from .part import Part
from .result import Column

_PIECE_BYTES = 1 << 22
# The columns of a table of tracks, as the recorder gives them.
ROLE, NODE, TARGET, LATENCY, LEAD, END, LAST_PAGE = range(7)


class Phase:
    """The tracks of loading or of solving, in order of role, node and target."""

    def __init__(
        self, descriptor: int, tracks: Column, start_ps: int, end_ps: int, is_loading: bool
    ) -> None:
        self.start_ps, self.end_ps, self.is_loading = start_ps, end_ps, is_loading
        self.tracks = tracks[np.lexsort(tracks.T[[TARGET, NODE, ROLE]])]
        self._descriptor = descriptor

    def read(self, track: Column) -> Reader:
        return Reader(self._descriptor, track.tolist())


class Spool:
    """A nameless file, which ends with this object. It is written through `out`."""

    def __init__(self) -> None:
        import tempfile  # It is slow to import, and most runs have no tape.

        refusals = partial(reporting, "keep the recording in", tempfile.gettempdir())
        with refusals():
            file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115

        def append(data: memoryview) -> None:
            with refusals():
                while data:
                    data = data[file.write(data) :]

        weakref.finalize(self, file.close)
        self.descriptor, self.out = file.fileno(), Outflow(append)


class Tape(Spool):
    """After a run, the first rank's has the records of all ranks, and their `phases`.

    The last phase of a run that failed ends at `failed_ps`, though some records go on beyond it.
    """

    def __init__(self) -> None:
        super().__init__()
        self.phases: list[Phase] = []
        self.layers: Sequence[str] = ()
        self.failed_ps: int | None = None

    @property
    def accounts(self) -> list[str]:
        """What time is put down to. The engine's accounts, and then one for loading."""
        return ["(host)", "(no layer)", *self.layers, "(loading)"]

    def io_account(self, phase: Phase) -> int:
        """The host's traffic has an account of its own until solving begins."""
        return len(self.accounts) - 1 if phase.is_loading else 0

    def attach(self, part: Part, start_ps: int = 0, is_loading: bool = False) -> None:
        """Begin a phase."""
        self._log, self._start_ps, self._is_loading = Spool(), start_ps, is_loading
        self._recorder = part.engine.record(part.settings, self._log.out, start_ps)
        self.is_plain = self._recorder.is_plain

    def collect(self, part: Part, end_ps: int) -> None:
        """End a phase."""

        def finish() -> Column:
            self._recorder.halt_nodes(part.engine, end_ps)
            tracks = deal_tracks(part.engine, self._log.descriptor, self.out, part.wiring.sources)
            del self._log, self._recorder
            return tracks

        tables = part.ranks.gather(part.ranks.together(finish))
        sizes = part.ranks.gather(self.out.position())
        for rank in range(1, part.ranks.count):
            tables[rank][:, LAST_PAGE] += self.out.position()
            for start in range(0, sizes[rank], _PIECE_BYTES):
                self._pass_piece(part, rank, start)
        tracks = np.concatenate(tables)
        self.phases.append(Phase(self.descriptor, tracks, self._start_ps, end_ps, self._is_loading))

    def cut(self, part: Part, failed_ps: int) -> None:
        """End the phase in which the run has failed."""
        self.collect(part, failed_ps)
        self.failed_ps = failed_ps

    def _pass_piece(self, part: Part, rank: int, start: int) -> None:
        """Ranks on other computers need not share a folder, so a tape travels by message."""
        ranks = part.ranks
        own = os.pread(self.descriptor, _PIECE_BYTES, start) if ranks.index == rank else b""
        pieces = ranks.collect(own)

        def keep() -> None:
            self.out.write(pieces[rank])
            self.out.flush()

        ranks.share(keep)
