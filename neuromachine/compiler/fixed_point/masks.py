"""Masks: huge constants whose only purpose is to lose a maximum, as before a softmax.

Beside -3e38, any scale would round the true scores to zero. A far smaller number masks as well.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from neuromachine.compiler.primitives import (
    Access,
    Argument,
    Copy,
    Map,
    Network,
    Primitive,
    Reduce,
    Tensor,
)

from .calibration import calibrate
from .samples import Samples
from .scales import REAL, Range, power_above

HUGE = 1000
LEAST_LEVEL = 4096.0
LEVEL_OVER_SCORES = 64

_CARRIERS = ("lane.add", "lane.sub", "lane.mul", "lane.div", "select", "copy")


class Tamed(NamedTuple):
    """A network with moderate masks, its ranges, and the tensors that hold masked scores."""

    network: Network
    ranges: Mapping[Tensor, Range]
    masked: set[Tensor]


def tame_masks(network: Network, ranges: Mapping[Tensor, Range], samples: Samples) -> Tamed:
    carriers = _before_maxima(network.primitives)
    # An input is a mask if it holds nothing but zeros and minus a hundred million or less.
    masked = {each for each in samples.arrays if ranges[each].low <= -1e8 and not ranges[each].high}
    sources, scores = [], 0.0
    for primitive in carriers:
        tensors = {read.tensor for read in primitive.reads if read.tensor.value is None}
        if _mask_size(primitive, ranges) >= HUGE:
            sources.append(primitive)
        elif not tensors & masked:
            continue
        masked.add(primitive.result.tensor)
        scores = max([scores, *(ranges[tensor].reach for tensor in tensors - masked)])

    level = max(LEAST_LEVEL, power_above(LEVEL_OVER_SCORES * scores))
    changed = {
        id(each): replace(each, arguments=tuple(_limited(a, level) for a in each.arguments))
        for each in sources
        if _mask_size(each, ranges) >= 4 * level
    }
    inputs = {each: samples.arrays[each].clip(-level) for each in masked & samples.arrays.keys()}
    if changed or inputs:
        primitives = tuple(changed.get(id(each), each) for each in network.primitives)
        tamed = replace(network, primitives=primitives)
        after = calibrate(tamed, replace(samples, arrays={**samples.arrays, **inputs}))
        # Numbers that show in the outputs were not masks after all.
        if all(_alike(ranges[each], after[each]) for each in network.outputs.values()):
            return Tamed(tamed, after, masked)
    return Tamed(network, ranges, masked)


def _before_maxima(primitives: Sequence[Primitive]) -> list[Primitive]:
    """The maps and copies that could carry a mask to a maximum."""
    wanted: set[Tensor] = set()
    carriers = []
    for primitive in reversed(primitives):
        carries = isinstance(primitive, Copy) or (
            isinstance(primitive, Map) and primitive.mnemonic in _CARRIERS
        )
        if carries and primitive.result.tensor in wanted:
            carriers.append(primitive)
        elif not (isinstance(primitive, Reduce) and primitive.function in ("max", "argmax")):
            continue
        wanted.update(read.tensor for read in primitive.reads if read.tensor.dtype == REAL)
    return carriers[::-1]


def _mask_size(primitive: Primitive, ranges: Mapping[Tensor, Range]) -> float:
    """The largest magnitude among a primitive's constants, if they can be masks."""
    mnemonic = primitive.mnemonic if isinstance(primitive, Map) else "copy"
    variables = (read.tensor for read in primitive.reads if read.tensor.value is None)
    switched = all(ranges[tensor].whole for tensor in variables)
    if mnemonic == "lane.div" or (mnemonic == "lane.mul" and not switched):
        return 0
    return max(size for argument in primitive.arguments for size in _magnitudes(argument))


def _magnitudes(argument: Argument) -> Iterable[float]:
    if not isinstance(argument, Access):
        return [abs(argument)]
    value = argument.tensor.value
    return [abs(argument.fill), 0 if value is None else float(np.abs(value).max())]


def _limited(argument: Argument, level: float) -> Argument:
    if not isinstance(argument, Access):
        return float(np.clip(argument, -level, level))
    tensor = argument.tensor
    if tensor.dtype != REAL:
        return argument
    if tensor.value is not None:
        tensor = replace(tensor, value=np.asarray(np.clip(tensor.value, -level, level)))
    return Access(tensor, argument.indices, float(np.clip(argument.fill, -level, level)))


def _alike(before: Range, after: Range) -> bool:
    return before.reach / 2 <= after.reach <= before.reach * 2
