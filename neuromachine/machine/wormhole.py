"""The ports of a wormhole router, and how its virtual channels are divided against deadlock."""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from neuromachine.errors import InputError

from .graph import Graph
from .settings import MAX_CHANNELS, Settings
from .topology import NO_LINK, Topology

MAX_LINK_PORTS = 30  # With the host's and the node's own, a set of ports has 32 bits.


def link_ports(topology: Topology) -> int:
    """The most links that leave a node, or enter one."""
    entering = int(entrances(topology).max()) + 1 if isinstance(topology, Graph) else 0
    return max(len(topology.ports), entering)


def entrances(graph: Graph) -> NDArray[np.int64]:
    """For each node and port, the link's number among those that enter its target."""
    targets = graph.links.ravel()
    order = np.argsort(targets, kind="stable")
    numbers = np.empty_like(targets)
    numbers[order] = np.arange(len(order)) - np.searchsorted(targets[order], targets[order])
    return np.where(targets == NO_LINK, 0, numbers).reshape(graph.links.shape)


def channel_classes(settings: Settings) -> list[list[range]]:
    """The channels of each class, for each leg of a route. Adaptive routing has those left over."""
    legs, each = _legs(settings), _classes_a_leg(settings.fabric)
    count = legs * each
    divided = count if settings.link.routing == "adaptive" else settings.link.virtual_channels
    bounds = [divided * number // count for number in range(count + 1)]
    classes = [range(start, end) for start, end in pairwise(bounds)]
    return [classes[leg * each : (leg + 1) * each] for leg in range(legs)]


def check_wormhole(settings: Settings) -> None:
    """Refuse a machine that could deadlock, or that the routers cannot serve."""
    link, topology = settings.link, settings.fabric
    needed = _legs(settings) * _classes_a_leg(topology) + (link.routing == "adaptive")
    limit = f", and the limit is {MAX_CHANNELS}" if needed > MAX_CHANNELS else ""
    fastest = max((override.bandwidth_mb_s or 0 for override in link.overrides), default=0)
    if link.virtual_channels < needed:
        problem = (
            f"could deadlock with {link.routing} routing on {topology.label} and "
            f"link.virtual_channels = {link.virtual_channels}; it needs {needed}{limit}"
        )
    elif (ports := link_ports(topology)) > MAX_LINK_PORTS:
        problem = f"allows a node {MAX_LINK_PORTS} links, and one has {ports}"
    elif topology.networks > 1 and 2 in topology.sides:
        problem = "could deadlock where opposed networks share a link, as on a side of 2"
    elif fastest > link.bandwidth_mb_s:
        problem = (
            f"clocks its routers by link.bandwidth_mb_s; set that to the fastest link's "
            f"{fastest:g}, and override the slower links"
        )
    else:
        return
    raise InputError(f"wormhole switching {problem}")


def _legs(settings: Settings) -> int:
    return 2 if settings.link.routing == "valiant" else 1


def _classes_a_leg(topology: Topology) -> int:
    if isinstance(topology, Graph):
        return int(topology.hops.max())
    return 2 if topology.wraps and max(topology.sides) > 2 else 1
