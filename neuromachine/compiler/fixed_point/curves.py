"""Finds curves: chains of maps that together are one function of one tensor, and need a table."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from neuromachine.compiler.evaluate import LANE_FUNCTIONS
from neuromachine.compiler.primitives import Access, Map, Network, Primitive, Tensor, needed
from neuromachine.isa.image import Array

from .scales import REAL, Range
from .simplify import TRANSCENDENTAL, constant_number, is_real

_CURVED = TRANSCENDENTAL | {"lane.pow"}
_CONTINUOUS = _CURVED | {
    *(f"activate.{name}" for name in ("ramp", "relu", "abs", "neg")),
    *(f"lane.{name}" for name in ("add", "sub", "mul", "div", "min", "max")),
    "clamp",
}
# Not equality, since a table would miss what happens at a single point.
_CHOOSING = {"select", *(f"compare.{name}" for name in ("lt", "le", "gt", "ge"))}


@dataclass(frozen=True)
class Curve(Primitive):
    """What `steps` make of the one argument. If `steep`, that changes ever faster towards 0."""

    steps: tuple[Map, ...] = ()
    steep: bool = False

    @property
    def is_curved(self) -> bool:
        return any(step.mnemonic in _CURVED for step in self.steps)

    def __call__(self, x: Array) -> Array:
        """The function at these points, in float64."""
        values = {self.arguments[0]: x}
        with np.errstate(all="ignore"):
            for step in self.steps:
                operands = (
                    values.get(each, constant_number(each, step)) for each in step.arguments
                )
                values[step.result] = LANE_FUNCTIONS[step.mnemonic](*map(np.asarray, operands))
        return np.asarray(values[self.result], np.float64)


def fuse_curves(network: Network, ranges: Mapping[Tensor, Range]) -> Network:
    """Replace every map that is not piecewise linear by a `Curve`, as long as can be."""
    chains: dict[Access, Curve] = {}
    primitives = []
    for primitive in network.primitives:
        chain = _chain(primitive, chains, ranges) if isinstance(primitive, Map) else None
        if isinstance(primitive, Map) and chain:
            is_number = primitive.result.tensor.dtype == REAL
            is_test = primitive.mnemonic.startswith("compare")
            if is_number or is_test:
                chains[primitive.result] = chain
            if chain.is_curved and not is_test and (is_number or primitive.mnemonic in _CURVED):
                primitive = chain
        primitives.append(primitive)
    return replace(network, primitives=needed(primitives, network.outputs.values()))


def _chain(
    step: Map, chains: Mapping[Access, Curve], ranges: Mapping[Tensor, Range]
) -> Curve | None:
    """The chain that ends in this map, if it is a function of one tensor that a table can hold."""
    variables = [read for read in step.reads if read.tensor.value is None]
    constants = [each for each in step.arguments if each not in variables]
    if not _may_join(step, ranges) or any(constant_number(c, step) is None for c in constants):
        return None

    def start(read: Access, steep: bool = False) -> Curve:
        return Curve(step.layer, step.extents, read, (read,), steep=steep)

    parents = [
        chains[read] if read in chains and chains[read].extents == step.extents else start(read)
        for read in variables
    ]
    if _is_steep(step) and not parents[0].is_curved:
        parents = [start(variables[0], steep=True)]
    if len({(parent.arguments, parent.steep) for parent in parents}) != 1:
        return None
    steps = {each.result: each for parent in parents for each in parent.steps}
    chain = replace(parents[0], layer=step.layer, result=step.result, steps=(*steps.values(), step))
    return None if step.mnemonic == "select" and _jumps(chain, ranges) else chain


def _may_join(step: Map, ranges: Mapping[Tensor, Range]) -> bool:
    last = step.arguments[-1]
    if step.mnemonic == "lane.div" and isinstance(last, Access) and last.tensor.value is None:
        return is_real(step) and ranges[last.tensor].low > 0.7  # Far from a pole.
    return is_real(step) and step.mnemonic in _CONTINUOUS | _CHOOSING


def _is_steep(step: Map) -> bool:
    if step.mnemonic == "lane.pow":
        power = constant_number(step.arguments[1], step)
        return power is not None and not power.is_integer()
    return step.mnemonic in ("activate.log", "activate.sqrt")


def _jumps(chain: Curve, ranges: Mapping[Tensor, Range]) -> bool:
    """Whether the function has a step, which a table would blur."""
    reach = ranges[chain.reads[0].tensor].reach
    y = chain(np.linspace(-reach, reach, 2**14))
    return not (np.isfinite(y).all() and np.abs(np.diff(y)).max() <= np.ptp(y) / 1000)
