"""Patches: what the faults of a network's neurons mean for single instructions of its image."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeAlias

from .image import Array


@dataclass(frozen=True, eq=False)
class Reweighting:
    """Of a product. The arrays are in its own units, and broadcast over its views.

    `change` adds to the weights, which are operand `slot`. `inputs` is what stuck inputs give to
    each sum, and `biases` is added after the lanes have summed.
    """

    slot: int
    change: Array
    inputs: Array
    biases: Array


@dataclass(frozen=True, eq=False)
class Stuck:
    """An instruction's result has these `values` `where` it is stuck. Some were beyond its type."""

    where: Array
    values: Array
    overflows: int


Patch: TypeAlias = Reweighting | Stuck
Patches: TypeAlias = Mapping[int, dict[int, list[Patch]]]  # By node, and by instruction number.
