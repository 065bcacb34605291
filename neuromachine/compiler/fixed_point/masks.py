"""Masks: huge constants whose only purpose is to lose a maximum, as before a softmax.

Beside -3e38, any scale would round the true scores to zero. A far smaller number masks as well.
"""

from collections.abc import Mapping, Sequence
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
from .simplify import constant_number

HUGE = 1000
LEAST_LEVEL = 4096.0
LEVEL_OVER_SCORES = 64

_CARRIERS = ("lane.add", "lane.sub", "lane.mul", "lane.div", "activate.neg", "select", "copy")


class Tamed(NamedTuple):
    """A network with moderate masks, its ranges, and the tensors that hold masked scores."""

    network: Network
    ranges: Mapping[Tensor, Range]
    masked: set[Tensor]


def tame_masks(network: Network, ranges: Mapping[Tensor, Range], samples: Samples) -> Tamed:
    carriers = _before_maxima(network.primitives)
    sources = [each for each in carriers if _mask_size(each, ranges) >= HUGE]
    inputs = {each for each in samples.arrays if ranges[each].low <= -1e8 and not ranges[each].high}
    masked = _downstream(inputs | {each.result.tensor for each in sources}, carriers)
    met = {read.tensor for each in carriers if each.result.tensor in masked for read in each.reads}
    scores = max((ranges[each].reach for each in met - masked if each in ranges), default=1)
    level = max(LEAST_LEVEL, power_above(LEVEL_OVER_SCORES * scores))

    cut = {each: _cut(each, level) for each in sources if _mask_size(each, ranges) >= 4 * level}
    if cut or inputs:
        maxima = [each for each in network.primitives if isinstance(each, Reduce)]
        cut |= _tests(network.primitives, _downstream(masked, maxima), level)
        tamed = replace(network, primitives=tuple(cut.get(p, p) for p in network.primitives))
        arrays = {each: samples.arrays[each].clip(-level) for each in inputs}
        after = calibrate(tamed, replace(samples, arrays={**samples.arrays, **arrays}))
        # Numbers that show in the outputs were not masks after all.
        if all(_alike(ranges[each], after[each]) for each in network.outputs.values()):
            network, ranges = tamed, after

    # Data may switch on a mask that calibration never saw. Scores less their maximum hold it too.
    switches = {each.result.tensor for each in sources if _mnemonic(each) in ("lane.mul", "select")}
    hidden = _downstream(switches, carriers)
    differences = [each for each in network.primitives if _mnemonic(each) == "lane.sub"]
    hidden |= {p.result.tensor for p in differences if p.reads[0].tensor in hidden}
    room = {each: ranges[each] | Range(low=-level) for each in hidden}
    return Tamed(network, {**ranges, **room}, masked)


def _mnemonic(primitive: Primitive) -> str:
    return (
        primitive.mnemonic if isinstance(primitive, Map) else "copy" * isinstance(primitive, Copy)
    )


def _before_maxima(primitives: Sequence[Primitive]) -> list[Primitive]:
    """The maps and copies that could carry a mask to a maximum."""
    wanted: set[Tensor] = set()
    carriers = []
    for primitive in reversed(primitives):
        if _mnemonic(primitive) in _CARRIERS and primitive.result.tensor in wanted:
            carriers.append(primitive)
        elif not (isinstance(primitive, Reduce) and primitive.function in ("max", "argmax")):
            continue
        wanted.update(read.tensor for read in primitive.reads if read.tensor.dtype == REAL)
    return carriers[::-1]


def _downstream(tensors: set[Tensor], primitives: Sequence[Primitive]) -> set[Tensor]:
    reached = set(tensors)
    for primitive in primitives:
        if any(read.tensor in reached for read in primitive.reads):
            reached.add(primitive.result.tensor)
    return reached


def _mask_size(primitive: Primitive, ranges: Mapping[Tensor, Range]) -> float:
    """The largest magnitude among a primitive's constants, if they can be masks."""
    mnemonic = _mnemonic(primitive)
    variables = (read.tensor for read in primitive.reads if read.tensor.value is None)
    switched = all(ranges[tensor].whole for tensor in variables)
    if mnemonic == "lane.div" or (mnemonic == "lane.mul" and not switched):
        return 0
    return max(map(_magnitude, primitive.arguments))


def _magnitude(argument: Argument) -> float:
    if not isinstance(argument, Access):
        return abs(argument)
    value = argument.tensor.value
    return max(abs(argument.fill), 0 if value is None else float(np.abs(value).max()))


def _cut(primitive: Primitive, level: float) -> Primitive:
    def limited(argument: Argument) -> Argument:
        if not isinstance(argument, Access):
            return float(np.clip(argument, -level, level))
        tensor = argument.tensor
        if tensor.value is not None and tensor.dtype == REAL:
            tensor = replace(tensor, value=np.asarray(np.clip(tensor.value, -level, level)))
        return Access(tensor, argument.indices, float(np.clip(argument.fill, -level, level)))

    return replace(primitive, arguments=tuple(map(limited, primitive.arguments)))


def _tests(
    primitives: Sequence[Primitive], masked: set[Tensor], level: float
) -> dict[Primitive, Primitive]:
    """Tests for equality with the old mask, which find empty rows, as tests for the new one."""
    return {
        each: replace(each, mnemonic="compare.lt", arguments=(each.reads[0], -level / 2))
        for each in primitives
        if isinstance(each, Map) and each.mnemonic == "compare.eq"
        if each.reads[0].tensor in masked
        if (constant_number(each.arguments[1], each) or 0) <= -4 * level
    }


def _alike(before: Range, after: Range) -> bool:
    return before.reach / 2 <= after.reach <= before.reach * 2
