"""Placement: which node each slot is, such that slots with near numbers are near in the fabric."""

import numpy as np

from neuromachine.machine import Settings, Topology

from .layout import Ints


def place(settings: Settings, usable: Ints, replicas: int, stages: int, width: int) -> Ints:
    """Node ids by replica, stage and slot.

    The fabric is cut into compact tiles of about one stage's width. The tiles are taken along a
    snake from the host's node, so that each stage lies beside the one before. Within a tile,
    every halving of the slots is a halving of the tile.
    """
    fabric = settings.fabric
    coordinates = _seen_from(settings.host.node, fabric, usable)
    bits, within = [0] * len(fabric.sides), np.zeros(len(usable), np.int64)
    for bit in range((width - 1).bit_length()):
        growable = [axis for axis, side in enumerate(fabric.sides) if 1 << bits[axis] < side]
        axis = min(growable, key=bits.__getitem__)
        within |= (coordinates[axis] >> bits[axis] & 1) << bit
        bits[axis] += 1
    sides = tuple((side - 1 >> bit) + 1 for side, bit in zip(fabric.sides, bits, strict=True))
    tiles = Topology("tiles", sides, wraps=False)
    tile = sum((at >> b) * s for at, b, s in zip(coordinates, bits, tiles.strides, strict=True))
    order = np.lexsort((within, np.argsort(tiles.snake)[tile]))
    return usable[order[: replicas * stages * width]].reshape(replicas, stages, width)


def _seen_from(origin: int, fabric: Topology, nodes: Ints) -> list[Ints]:
    """Coordinates with a torus turned to start at the origin, or a grid at its nearest corner."""
    axes = zip(fabric.coordinates(nodes), fabric.coordinates(origin), fabric.sides, strict=True)
    if fabric.wraps:
        return [(at - start) % side for at, start, side in axes]
    return [side - 1 - at if 2 * start >= side else at for at, start, side in axes]
