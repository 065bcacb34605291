"""Whom the nodes address in synthetic traffic. No node addresses itself."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from neuromachine.errors import FaultError, InputError
from neuromachine.machine import Topology

from .result import Column

_PAIRS, _IRRATIONALS = 4096, (2**0.5, 3**0.5)


class Pattern(NamedTuple):
    """A node sends `partner_share` of its messages to its partner, and the rest to all others.

    It takes those in turn if the pattern `rotates`, else at random. A node whose only partner
    is itself stays silent.
    """

    meaning: str
    partners: Callable[[Topology, list[Column]], list[Column]]  # From and to coordinates.
    partner_share: float = 1
    rotates: bool = False


def _origin(topology: Topology, position: list[Column]) -> list[Column]:
    return [np.zeros_like(coordinate) for coordinate in position]


def _transposed(topology: Topology, position: list[Column]) -> list[Column]:
    half = len(position) // 2
    swapped = [*range(len(position) - half, len(position)), *range(half, len(position) - half)]
    swapped += range(half)
    if not half or topology.sides != tuple(topology.sides[axis] for axis in swapped):
        raise InputError(f"transpose needs a square, such as torus:4x4, not {topology.label}")
    return [position[axis] for axis in swapped]


def _mirrored(topology: Topology, position: list[Column]) -> list[Column]:
    return [side - 1 - here for here, side in zip(position, topology.sides, strict=True)]


def _nearly_opposite(topology: Topology, position: list[Column]) -> list[Column]:
    pairs = zip(position, topology.sides, strict=True)
    return [(here + max((side - 1) // 2, 1)) % side for here, side in pairs]


def _next_door(topology: Topology, position: list[Column]) -> list[Column]:
    axis = topology.ports[0][0]
    here, side = position[axis], topology.sides[axis]
    there = (here + 1) % side if topology.wraps else np.where(here + 1 < side, here + 1, here - 1)
    return [*position[:axis], there, *position[axis + 1 :]]


BY_NAME = {
    "uniform": Pattern("Any other node, at random", _origin, partner_share=0),
    "transpose": Pattern("From (x, y) to (y, x); the diagonal is silent", _transposed),
    "bit-complement": Pattern("The mirror image in every dimension", _mirrored),
    "tornado": Pattern("Just short of half-way round, in every dimension", _nearly_opposite),
    "neighbour": Pattern("One step up along x, or down at a grid's edge", _next_door),
    "hotspot": Pattern("A quarter to node 0, the rest uniform", _origin, partner_share=0.25),
    "all-to-all": Pattern("All other nodes in turn", _origin, partner_share=0, rotates=True),
}
PATTERNS = {name: pattern.meaning for name, pattern in BY_NAME.items()}


def partner_ids(pattern: Pattern, topology: Topology) -> Column:
    position = pattern.partners(topology, topology.coordinates(np.arange(topology.count)))
    return np.ravel_multi_index(position, topology.sides, order="F")


def without_dead(partners: Column, dead: list[int]) -> Column:
    """A dead node's partner becomes -1, and one whose partner is dead becomes its own."""
    partners = np.where(np.isin(partners, dead), np.arange(len(partners)), partners)
    partners[dead] = -1
    return partners


def mean_distance(pattern: Pattern, topology: Topology, partners: Column) -> float:
    """About how far a message goes. Random pairs of nodes are sampled on a lattice."""
    senders = np.flatnonzero((partners >= 0) & (partners != np.arange(len(partners))))
    to_partner = topology.distance(senders, partners[senders]).sum() / max(len(senders), 1)
    ends = (np.outer(_IRRATIONALS, np.arange(_PAIRS)) % 1 * topology.count).astype(np.int64)
    to_any = topology.distance(*ends).mean() * topology.count / (topology.count - 1)
    return float(pattern.partner_share * to_partner + (1 - pattern.partner_share) * to_any)


def count_senders(pattern: Pattern, partners: Column) -> int:
    living = np.count_nonzero(partners >= 0)
    alone = np.count_nonzero(partners == np.arange(len(partners))) * (pattern.partner_share == 1)
    if living < 2 or living == alone:
        raise FaultError("the dead nodes leave none that has another to send to")
    return int(living - alone)
