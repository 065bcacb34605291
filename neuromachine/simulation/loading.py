"""The loading phase: the time and traffic that the host needs to send the blocks of an image."""

import time
from collections.abc import Hashable, Iterator

import numpy as np

from neuromachine.machine import Settings

from .counters import Loading, measure
from .driver import Driver
from .failures import raise_if_failed
from .forecast import Forecast, by_hops
from .part import Part
from .ranks import SOLO
from .result import Column
from .sections import Assignment
from .tape import Tape
from .trees import Forest


def simulate_loading(
    settings: Settings,
    assignment: Assignment,
    seed: int,
    forecast: Forecast,
    tape: Tape | None,
) -> Loading | None:
    """Send each block once: to its node, or down a tree to all that share it.

    One process does this alone. All blocks pass through the host's link, so ranks would have
    little to share, and would meet after every packet.
    """
    if settings.host.preloaded or not (blocks := _receivers(assignment)):
        return None
    started, part = time.perf_counter(), Part(settings, SOLO, seed)
    if damage := part.wiring.damage:
        damage.check_reached(np.unique(np.concatenate([nodes for _, nodes in blocks])))
    if tape:
        tape.attach(part, is_loading=True)
    forest = Forest(settings.fabric, part.wiring)
    sends = [
        (target, size, len(nodes) > 1)
        for size, nodes in blocks
        for target in (forest.add_trees(nodes) if len(nodes) > 1 else nodes.tolist())
    ]
    part.engine.fabric.set_trees(forest.vertices())
    for send in sends:
        part.engine.fabric.send_block(*send)
    work = by_hops(part, _hops(part, forest, sends))
    driver = Driver(part, forecast.follow("loading", part, work))
    driver.run(driver.until_quiet())
    raise_if_failed(part, driver.lives, assignment.section_of, tape)
    return Loading.of(measure(part, driver, started=started, tape=tape))


def _hops(part: Part, forest: Forest, sends: list[tuple[int, int, bool]]) -> float:
    """Over all packets, without detours."""
    targets, sizes, shared = np.array(sends).T
    links = np.array([forest.link_counts.get(root, 0) for root in targets.tolist()])
    nodes = targets[shared == 0]
    entries = part.wiring.host_nodes[part.wiring.entries[nodes]]
    links[shared == 0] = part.settings.fabric.distance(entries, nodes) + 1
    return float(np.ceil(sizes / part.settings.link.packet_bytes) @ links)


def _receivers(assignment: Assignment) -> list[tuple[int, Column]]:
    """The size of each distinct block, and the nodes that need it."""
    groups: dict[tuple[Hashable, int], list[Column]] = {}
    for identity, size, nodes in _uses(assignment):
        groups.setdefault((identity, size), []).append(nodes)
    return [(size, np.concatenate(nodes)) for (_, size), nodes in groups.items() if size]


def _uses(assignment: Assignment) -> Iterator[tuple[Hashable, int, Column]]:
    for section, nodes, shares in assignment.members():
        yield section.code.tobytes(), section.code.nbytes, nodes
        for data in (segment.data for segment in section.segments):
            if len(data) == 1:
                yield id(data[0]), data[0].nbytes, nodes
            elif data:
                for share, node in zip(shares, nodes[:, None], strict=True):
                    yield id(data[share]), data[share].nbytes, node
