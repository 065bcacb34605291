"""The busiest part of each kind. The verdict names one of them, if it is near its limit."""

from typing import Literal, TypeAlias

from msgspec import Struct

from .usage import Usage, link_name

Cause: TypeAlias = Literal[
    "compute", "processor", "imbalance", "link", "host", "latency", "waiting", "offer"
]

_EVEN = 0.75  # The mean node's work, as a share of the busiest one's, below which it is uneven.
INTERFACE = "Interface"


class Limit(Struct, frozen=True):
    """The busiest of one kind of part."""

    kind: str
    cause: Cause
    part: str
    share: float


def limits(usage: Usage) -> list[Limit]:
    """Of equally busy parts, the one listed first is named."""
    result = usage.result
    host = "the host's link"
    if result.host_links is not None:
        host = f"link {link_name(result.host_links, int(usage.host_links.argmax()))}"
    found = [_busiest_node(usage), Limit("Host", "host", host, float(usage.host_links.max()))]
    if len(usage.links):
        link = f"link {link_name(result.links, int(usage.links.argmax()))}"
        found.append(Limit("Busiest link", "link", link, float(usage.links.max())))
    if usage.interface:
        found.append(Limit(INTERFACE, "link", "a node's interface", usage.interface))
    return found


def _busiest_node(usage: Usage) -> Limit:
    nodes, node = usage.result.nodes, int(usage.nodes.argmax())
    share = float(usage.nodes[node])
    cause: Cause = "compute" if nodes.compute_ps[node] >= nodes.control_ps[node] else "processor"
    if usage.mean(usage.nodes) < _EVEN * share:
        cause = "imbalance"
    return Limit("Busiest node", cause, f"node {node}", share)
