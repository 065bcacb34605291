"""The critical path of a recorded run: the chain of waits that sets its time."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from neuromachine.ext.engine import PathFinder, Reader, Role
from neuromachine.machine import Settings

from .result import CriticalPath, PathLayer, PathLink
from .tape import END, LATENCY, NODE, ROLE, TARGET, Phase, Tape


class Bookmarks:
    """A phase's tracks, each at the place to which the path has come."""

    def __init__(self, phase: Phase) -> None:
        self._phase, self.start_ps = phase, phase.start_ps
        self._of_node: dict[tuple[int, int], Reader] = {}
        self._into_node: dict[int, list[Reader]] = {}
        self._by_target = phase.tracks[np.lexsort(phase.tracks.T[[TARGET, ROLE]])]
        self._keys = self._by_target[:, ROLE] * 2**32 + self._by_target[:, TARGET]

    def reader(self, role: int, node: int) -> Reader:
        """One of a node's own tracks, which may be empty."""
        if (role, node) not in self._of_node:
            empty = np.array([role, node, node, 0, 0, 0, 0])
            self._of_node[role, node] = (self._readers(role, node) or [self._phase.read(empty)])[0]
        return self._of_node[role, node]

    def incoming(self, node: int) -> list[Reader]:
        if node not in self._into_node:
            self._into_node[node] = self._readers(Role.LINK, node)
        return self._into_node[node]

    def links(self) -> Iterator[Reader]:
        return (link for links in self._into_node.values() for link in links)

    def last(self) -> Reader:
        """The track of the last event: a halt, a node's message to itself, or another delivery."""
        tracks = self._phase.tracks
        for role in (Role.WORK, Role.SENDS):
            ending = tracks[(tracks[:, ROLE] == role) & (tracks[:, END] == self._phase.end_ps)]
            if len(ending):
                return self.reader(role, int(ending[0, NODE]))
        links = tracks[tracks[:, ROLE] == Role.LINK]
        source, target = links[np.argmax(links[:, END] + links[:, LATENCY]), [NODE, TARGET]]
        return next(link for link in self.incoming(int(target)) if link.node == source)

    def _readers(self, role: int, target: int) -> list[Reader]:
        key = role * 2**32 + target
        first, end = np.searchsorted(self._keys, [key, key + 1])
        return [self._phase.read(track) for track in self._by_target[first:end]]


def find_critical_path(tape: Tape, settings: Settings) -> tuple[CriticalPath, Reader]:
    """Its times by layer and link, and the track of its steps."""
    names = tape.accounts
    finder = PathFinder(tape.out, settings, len(names), tape.is_plain)
    by_link: dict[tuple[int, int], list[int]] = defaultdict(lambda: [0, 0, 0, 0])
    for phase in reversed(tape.phases):
        if phase.end_ps == phase.start_ps:
            continue
        marks = Bookmarks(phase)
        finder.follow(marks, phase.end_ps, marks.last(), tape.io_account(phase))
        for link in marks.links():
            if phase.is_loading:
                by_link[link.node, link.target][3] = sum(link.on_path)
            else:
                by_link[link.node, link.target][:3] = link.on_path
    steps = finder.finish()
    tape.out.flush()
    layers = [
        PathLayer(name, compute_ps, control_ps, sleep_ps, sum(on_links))
        for name, (compute_ps, control_ps, sleep_ps, *on_links) in zip(
            names, finder.times.tolist(), strict=True
        )
        if compute_ps or control_ps or sleep_ps or any(on_links)
    ]
    links = [PathLink(*ends, *times) for ends, times in sorted(by_link.items()) if any(times)]
    path = CriticalPath(
        int(finder.times.sum()),
        sorted(layers, key=lambda layer: -layer.time_ps),
        sorted(links, key=lambda link: (-link.solve_ps, -link.load_ps)),
    )
    return path, Reader(tape.descriptor, steps)
