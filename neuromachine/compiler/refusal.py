"""The error for a network that does not fit: what it needs, what there is, and what would do."""

from collections.abc import Iterator
from dataclasses import replace

import msgspec

from neuromachine.errors import InputError
from neuromachine.machine import Topology, parse_topology
from neuromachine.machine.damage import usable_nodes

from .layout import ceil_div
from .loops import constants, size_bytes
from .mapping import MAPPINGS, plans
from .plan import Plan, Problem

_PURE = [name for name in MAPPINGS if name != "auto"]
_MOST_NODES_ADVISED = 1024
_MACHINES_TRIED = 3
_FORMAT_BYTES = {"float32": 4, "int16": 2, "int8": 1}


def refusal(problem: Problem, asked: str) -> InputError:
    tried = _PURE if asked == "auto" else [asked]
    least = min((p for name in tried for p in plans(problem, name)), key=lambda p: p.least_bytes)
    fitting = [
        f"--mapping {name}"
        for name in _PURE
        if name not in tried and any(plan.fits for plan in plans(problem, name))
    ]
    # More nodes share the weights and the values, but each has as much code.
    nodes_may_help = not fitting and least.memory.code.max() < problem.settings.node.memory_bytes
    remedies = [
        *fitting,
        *(_larger_machine(problem) if nodes_may_help else ()),
        f"--set node.memory_kib={ceil_div(least.least_bytes, 1024)}",
        *_narrower_format(least),
    ]
    weights = least.memory.weights[least.memory.needed(1, 1).argmax()]
    settings, under = problem.settings, "any mapping" if asked == "auto" else f"mapping {asked}"
    return InputError(
        f"the model does not fit {settings.fabric.label} under {under}: its fullest node needs "
        f"{least.least_bytes:,} bytes ({weights:,} of them for weights) and has "
        f"{settings.node.memory_bytes:,}. It would fit with:"
        + "".join(f"\n  {remedy}" for remedy in remedies)
    )


def _larger_machine(problem: Problem) -> Iterator[str]:
    """The first that fits, of a few machines like this one that could hold the weights."""
    primitives, fabric = problem.network.primitives, problem.settings.fabric
    weights = sum(map(size_bytes, {a.tensor for each in primitives for a in constants(each)}))
    larger = [
        f for f in _doublings(fabric) if f.count * problem.settings.node.memory_bytes > weights
    ]
    for fabric in larger[:_MACHINES_TRIED]:
        settings = msgspec.structs.replace(problem.settings, topology=fabric.name)
        moved = replace(problem, settings=settings, usable=usable_nodes(settings))
        if any(plan.fits for plan in plans(moved, "tensor")):
            yield f"--topology {fabric.name} --mapping tensor ({fabric.count} nodes)"
            return


def _doublings(fabric: Topology) -> Iterator[Topology]:
    kind, sides = fabric.name.partition(":")[0], list(fabric.sides)
    while fabric.is_regular and 2 * fabric.count <= _MOST_NODES_ADVISED:
        sides[sides.index(min(sides))] *= 2
        size = fabric.count.bit_length() if kind == "hypercube" else "x".join(map(str, sides))
        yield (fabric := parse_topology(f"{kind}:{size}"))


def _narrower_format(plan: Plan) -> Iterator[str]:
    """An estimate: only weights are taken to shrink, since sums stay wide."""
    settings, memory = plan.problem.settings, plan.memory
    present = _FORMAT_BYTES[settings.coprocessor.format]
    for name, size in _FORMAT_BYTES.items():
        needed = (memory.needed(1, 1) - memory.weights * (present - size) // present).max()
        if needed <= settings.node.memory_bytes:
            yield f"--set coprocessor.format={name} (about {needed:,} bytes)"
            return
