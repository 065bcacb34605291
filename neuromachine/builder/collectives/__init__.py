"""Exchanges in which all nodes take part. Every node must make the same calls in the same order.

Most work in place, on a tensor of which each node owns a `Share` of the rows. Partners are worked
out from the node's id, so one piece of code serves any number of nodes.
"""

from .host import collect, collect_shares, feed, feed_shares
from .operations import (
    all_gather,
    all_reduce,
    barrier,
    broadcast,
    gather,
    reduce_scatter,
    scatter,
)
from .transpose import all_to_all

__all__ = [
    "all_gather",
    "all_reduce",
    "all_to_all",
    "barrier",
    "broadcast",
    "collect",
    "collect_shares",
    "feed",
    "feed_shares",
    "gather",
    "reduce_scatter",
    "scatter",
]
