"""Decides whether the rows of a batch may go through a model one at a time.

The model is lowered for one row, for the given rows, and for a probe batch whose size shares no
factor with any length in the first. Rows are independent if all ran the same nodes with the same
constants, and if in the probe each row of every result comes from that row of the arguments alone.
"""

from collections.abc import Sequence
from itertools import count
from math import gcd, lcm
from typing import NamedTuple

import numpy as np

from neuromachine.compiler.evaluate import read
from neuromachine.compiler.primitives import Access, Network, Primitive, Tensor

from .values import Value
from .walk import Step

_SMALLEST_PROBE = 11

# Their constants name the batch size, so they are judged by the shapes of their results.
_SHAPED_BY_CONSTANTS = ("Reshape", "Expand", "Resize")


class _Rows(NamedTuple):
    """A position along this axis or loop belongs to row `position // stride % batch`."""

    along: int
    stride: int


def probe_size(steps: Sequence[Step], rows: int) -> int:
    """A batch of at least these rows that can be told from every other length in the model."""
    values = [value for step in steps for value in (*step.operands, *step.results) if value]
    lengths = lcm(*{length for value in values for length in value.shape if length})
    return next(size for size in count(max(rows, _SMALLEST_PROBE)) if gcd(size, lengths) == 1)


def same_steps(single: Sequence[Step], probe: Sequence[Step], batch: int) -> bool:
    """Whether the batch size changed no constant, and only one axis of each other value."""
    return len(single) == len(probe) and all(
        _same_step(*pair, batch) for pair in zip(single, probe, strict=True)
    )


def _same_step(single: Step, probe: Step, batch: int) -> bool:
    results = zip(single.results, probe.results, strict=False)
    operands = zip(single.operands, probe.operands, strict=False)
    return all(_same_shape(a, b, batch) for a, b in results if a and b and not a.is_constant) and (
        single.op_type in _SHAPED_BY_CONSTANTS
        or all(_same_constant(a, b) for a, b in operands if a and b and a.is_constant)
    )


def _same_shape(single: Value, probe: Value, batch: int) -> bool:
    changed = [(a, b) for a, b in zip(single.shape, probe.shape, strict=False) if a != b]
    return single.rank == probe.rank and [b == a * batch for a, b in changed] == [True]


def _same_constant(single: Value, probe: Value) -> bool:
    """Equal, but for repeats along the batch, as in a state that starts at zero."""
    if not probe.is_constant or single.rank != probe.rank:
        return False
    if any(a not in (1, b) for a, b in zip(single.shape, probe.shape, strict=True)):
        return False
    return single.array is probe.array or bool((single.array == probe.array).all())


def keeps_rows_apart(probe: Network, batch: int) -> bool:
    """Whether each row of the inputs alone makes its share of the first axis of each output."""
    rows = dict.fromkeys(probe.inputs.values(), _Rows(0, 1))
    for primitive in probe.primitives:
        found = _result_rows(primitive, rows, batch)
        if found is None or rows.setdefault(primitive.result.tensor, found) != found:
            return False
    return all(
        tensor.shape and rows[tensor] == (0, tensor.shape[0] // batch)
        for tensor in probe.outputs.values()
    )


def _result_rows(primitive: Primitive, rows: dict[Tensor, _Rows], batch: int) -> _Rows | None:
    """Where the rows are in a result, if one loop that it keeps goes through them all."""
    extents = primitive.extents
    long = [loop for loop, extent in enumerate(extents) if extent % batch == 0]
    if len(long) != 1 or long[0] in primitive.reduced:
        return None
    (loop,) = long
    strides = {
        _loop_stride(access, rows[access.tensor], loop, extents, batch)
        for access in primitive.reads
        if access.tensor in rows
    } or {extents[loop] // batch}
    stride = strides.pop()
    constants = [access for access in primitive.reads if access.tensor not in rows]
    if strides or not stride or any(_varies(each, loop, extents) for each in constants):
        return None
    found = next(
        _Rows(axis, step * stride)
        for axis, index in enumerate(primitive.result.indices)
        for each, step in index.terms
        if each == loop
    )
    return found if _loop_stride(primitive.result, found, loop, extents, batch) else None


def _loop_stride(access: Access, rows: _Rows, loop: int, extents: Sequence[int], batch: int) -> int:
    """How many turns a loop spends on each row of a tensor; 0 if other loops change the row."""
    index = access.indices[rows.along]
    step, period = dict(index.terms).get(loop, 0), rows.stride * batch
    uses = sum(each == loop for other in access.indices for each, _ in other.terms)
    if step <= 0 or uses != 1 or rows.stride % step or extents[loop] * step % period:
        return 0
    within = tuple(term for term in index.terms if term[0] != loop and term[1] % period)
    rest = index._replace(terms=within, offset=index.offset % period).span(extents)
    return rows.stride // step if rest.start >= 0 and rest.stop <= step else 0


def _varies(access: Access, loop: int, extents: Sequence[int]) -> bool:
    """Whether a constant differs between the turns of a loop."""
    assert access.tensor.value is not None
    if all(loop not in dict(index.terms) for index in access.indices):
        return False
    elements = read(access, extents, access.tensor.value)
    return bool((elements != np.take(elements, [0], loop)).any())
