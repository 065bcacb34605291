"""The kinds of fault that strike links and whole nodes."""

from typing import Annotated

import numpy as np
from msgspec import Meta

from neuromachine.errors import InputError

from .fault import Fault, check_node
from .settings import Settings
from .topology import NO_LINK

_ENDS = r"(?P<one>\d{1,18})-(?P<other>\d{1,18})"


class CutLink(Fault, frozen=True):
    form = "link:A-B"
    meaning = "The link between two nodes is cut, in both directions"
    pattern = f"link:{_ENDS}"

    one: int
    other: int

    def check(self, settings: Settings) -> None:
        _check_link(self.one, self.other, settings)
        _check_routers(settings)


class DeadNode(Fault, frozen=True):
    form = "node:N"
    meaning = "A node dies, with its links"
    pattern = r"node:(?P<node>\d{1,18})"

    node: int

    def check(self, settings: Settings) -> None:
        check_node(self.node, settings)
        _check_routers(settings)


class LinkErrors(Fault, frozen=True):
    form = "link:A-B|all:errors=RATE"
    meaning = "A link, or each, spoils this share of its packets, which are sent again"
    pattern = f"link:(?:{_ENDS}|all):errors=(?P<rate>[^@]*)"
    is_timed = False

    rate: Annotated[float, Meta(ge=0, le=0.99)]
    one: int | None = None
    other: int | None = None

    def check(self, settings: Settings) -> None:
        if self.one is not None and self.other is not None:
            _check_link(self.one, self.other, settings)


def _check_routers(settings: Settings) -> None:
    link = settings.link
    if link.switching == "wormhole" and (link.directions != "both" or settings.host_nodes[1:]):
        raise InputError(
            "wormhole routers go round faults only with link.directions=both and no "
            "host.other_nodes; cut-through switching always does"
        )


def _check_link(one: int, other: int, settings: Settings) -> None:
    check_node(max(one, other), settings)
    ahead, back = settings.fabric.neighbours(np.array([one, other])).tolist()
    if other not in ahead and one not in back:
        linked = ", ".join(map(str, sorted(set(ahead) - {NO_LINK}))) or "none"
        label = settings.fabric.label
        raise InputError(f"{label} has no such link; those of node {one} lead to: {linked}")
