"""What the faults of links and nodes leave of a fabric."""

from functools import cached_property

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from neuromachine.errors import FaultError

from .fabric_faults import CutLink, DeadNode
from .faults import faults_of
from .graph import named
from .settings import Settings
from .topology import NO_LINK

Ints = NDArray[np.int64]

NEVER = 2**62  # Beyond the end of the simulator's clock.


class Damage:
    """When each node dies and each link is cut. It is false if that never happens."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self._fabric = settings, settings.fabric
        self._cuts, self._deaths = faults_of(settings, CutLink), faults_of(settings, DeadNode)

    def __bool__(self) -> bool:
        return bool(self._cuts or self._deaths)

    @cached_property
    def times(self) -> Ints:
        times = [min(fault.time_ps, NEVER) for fault in (*self._cuts, *self._deaths)]
        return np.unique(np.array(times, np.int64))

    @cached_property
    def death_ps(self) -> Ints:
        times = np.full(self._fabric.count, NEVER)
        for death in self._deaths:
            times[death.node] = min(int(times[death.node]), death.time_ps)
        return times

    @cached_property
    def dead(self) -> list[int]:
        """The nodes that are dead from the start."""
        return sorted({death.node for death in self._deaths if not death.time_ps})

    @property
    def living(self) -> Ints:
        return np.delete(np.arange(self._fabric.count), self.dead)

    def doomed(self, nodes: Ints) -> Ints:
        """Those of some nodes that die after the start, in the order of their deaths."""
        nodes = nodes[(self.death_ps[nodes] > 0) & (self.death_ps[nodes] < NEVER)]
        return nodes[np.argsort(self.death_ps[nodes], kind="stable")]

    @cached_property
    def neighbours(self) -> Ints:
        return self._fabric.neighbours(np.arange(self._fabric.count))

    @cached_property
    def cut_ps(self) -> Ints:
        """For each node and port. A link into a node is cut when that dies."""
        is_link = self.neighbours != NO_LINK
        times = np.where(is_link, self.death_ps[is_link * self.neighbours], 0)
        for cut in self._cuts:
            for node, other in ((cut.one, cut.other), (cut.other, cut.one)):
                ports = self.neighbours[node] == other
                times[node, ports] = np.minimum(times[node, ports], min(cut.time_ps, NEVER))
        return times

    @cached_property
    def sound_neighbours(self) -> Ints:
        """The table of links, less those that are of no use from the start."""
        is_sound = (self.cut_ps > 0) & (self.death_ps > 0)[:, None]
        return np.where(is_sound, self.neighbours, NO_LINK)

    @cached_property
    def from_host(self) -> tuple[Ints, Ints]:
        """Each node's hops from the nearest host link at the start, or -1, and that link."""
        from neuromachine.ext.engine import spread

        host_nodes = np.array(self._settings.host_nodes)
        hops, links = spread(self.sound_neighbours, host_nodes)
        hops[self.dead] = -1
        return hops, np.maximum(links, 0)

    def check_reached(self, nodes: Ints) -> None:
        """Name those of the nodes that the host cannot load."""
        self._check_host()
        if unreached := nodes[self.from_host[0][nodes] < 0].tolist():
            raise FaultError(
                f"{named(unreached)} cannot be reached from the host; to compile a model round "
                f"a node, declare it dead, as in --fault node:{unreached[0]}"
            )

    def with_host(self) -> Ints:
        """The nodes that have a way to the first living node with a host link, and back."""
        from neuromachine.ext.engine import spread

        root = np.array([self._check_host()])
        is_joined = spread(self.sound_neighbours, root)[0] >= 0
        if self._fabric.one_way:
            is_joined &= spread(_reversed(self.sound_neighbours), root)[0] >= 0
        return np.flatnonzero(is_joined)

    def _check_host(self) -> int:
        """The first living node with a link to the host."""
        linked = self._settings.host_nodes
        if living := np.flatnonzero(self.death_ps[linked]).tolist():
            return int(linked[living[0]])
        raise FaultError(
            f"the host is cut off: it is linked only to the dead {named(linked)}; "
            "choose another with --set host.node=N"
        )


def plannable(settings: Settings) -> Settings:
    """A machine with no faults but its nodes that are dead from the start.

    A compiler that heeded any other might choose another mapping, and so round otherwise.
    """
    deaths = faults_of(settings, DeadNode)
    return replace(settings, faults=tuple(death.spec for death in deaths if not death.time_ps))


def usable_nodes(settings: Settings) -> Ints:
    """The nodes that are neither dead from the start, nor cut off from the host by dead ones."""
    damage = Damage(plannable(settings))
    return damage.with_host() if damage else damage.living


def cut_off_nodes(settings: Settings) -> list[int]:
    """The nodes that live at the start, but that the host cannot reach."""
    if not (damage := Damage(settings)):
        return []
    hops, _ = damage.from_host
    return np.flatnonzero((hops < 0) & (damage.death_ps > 0)).tolist()


def _reversed(neighbours: Ints) -> Ints:
    sources, ports = np.nonzero(neighbours != NO_LINK)
    order = np.argsort(neighbours[sources, ports], kind="stable")
    sources, targets = sources[order], neighbours[sources, ports][order]
    places = np.arange(len(targets)) - np.searchsorted(targets, targets)
    table = np.full((len(neighbours), places.max(initial=0) + 1), NO_LINK)
    table[targets, places] = sources
    return table
