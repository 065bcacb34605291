"""How many bytes of messages a slot can hold at once, whatever the timing.

A message counts against its sender until it has left, and against its receiver until it is read.
Only causality limits that: what a slot posts after hearing from another, however indirectly,
cannot arrive before that other has come so far.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from neuromachine.isa.table import HOST

from .layout import Ints
from .operations import Exchange

# What slots know of each other takes a table of slots by slots. Beyond this they know nothing.
_MOST_SLOTS_TRACED = 1024


class Backlog(NamedTuple):
    """Each slot's bytes for one sample: of one step, and of each further step under way."""

    first: Ints
    further: Ints


def backlog(exchanges: Sequence[Exchange], slot_count: int) -> Backlog:
    unread = _unread(exchanges, slot_count)
    # A message has left once its sender hears that it was read: the same question, backwards.
    backwards = [Exchange(each.receivers, each.senders, each.sizes) for each in exchanges[::-1]]
    unsent = _unread(backwards, slot_count)
    return Backlog(unread.first + unsent.first, unread.further + unsent.further)


def _unread(exchanges: Sequence[Exchange], slot_count: int) -> Backlog:
    """Exchanges count from 1. A message waits from its sender's last news of the receiver on."""
    size = slot_count + 1  # The last row and column are the host's.
    narrowest = np.min_scalar_type(len(exchanges))
    news = np.zeros((size, size), narrowest) if slot_count <= _MOST_SLOTS_TRACED else None
    changes = np.zeros((len(exchanges) + 2, size), np.int64)
    for number, (senders, receivers, sizes) in enumerate(exchanges, 1):
        since = np.zeros_like(senders) if news is None else news[senders, receivers]
        np.add.at(changes, (since, receivers), sizes)
        np.subtract.at(changes[number + 1], receivers, sizes)
        if news is not None:
            news[senders, senders] = number
            order = np.argsort(receivers)
            hearers, starts = np.unique(receivers[order], return_index=True)
            heard = np.maximum.reduceat(news[senders[order]], starts)
            news[hearers] = np.maximum(news[hearers], heard)
    return Backlog(changes.cumsum(axis=0).max(axis=0)[:HOST], changes[0, :HOST])
