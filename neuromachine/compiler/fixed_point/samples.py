"""The samples from which scales are taken."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import prod

import numpy as np

from neuromachine.builder import InputForm, Job, bind_inputs, name_inputs, random_input
from neuromachine.builder.job import UNNAMED
from neuromachine.compiler.primitives import Network, Tensor
from neuromachine.errors import InputError
from neuromachine.isa.image import Array


@dataclass(frozen=True)
class Samples:
    """Values for each input, with one more axis in front, which counts the samples."""

    origin: str
    count: int
    arrays: Mapping[Tensor, Array]


def choose_samples(network: Network, job: Job) -> Samples:
    """The job's calibration data, else its inputs, else what the simulator will feed."""
    # Any other input of the model gave a shape, and has been compiled in.
    spent = job.inputs.keys() - {UNNAMED, *network.inputs}
    for origin, arrays in (("calibration", job.calibration), ("inputs", job.inputs)):
        if given := {name: array for name, array in arrays.items() if name not in spent}:
            try:
                return _checked(origin, network.inputs, name_inputs(network.inputs, given))
            except InputError as error:
                raise InputError(f"cannot take scales from the {origin}: {error}") from None
    random = {
        name: random_input(job.seed, name, tensor.shape, network.shown_as.get(name, tensor.dtype))
        for name, tensor in network.inputs.items()
    }
    return _checked("random inputs", network.inputs, random)


def _checked(origin: str, inputs: Mapping[str, Tensor], given: Mapping[str, Array]) -> Samples:
    if missing := [name for name in inputs if name not in given]:
        raise InputError(f"every input needs values; missing: {', '.join(missing)}")
    stacks = {name: _stacked(name, given[name], tensor) for name, tensor in inputs.items()}
    count = max(map(len, stacks.values()), default=1)
    if any(len(stack) not in (1, count) for stack in stacks.values()):
        listed = ", ".join(f"{name} has {len(stack)}" for name, stack in stacks.items())
        raise InputError(f"the inputs differ in their number of samples: {listed}")
    arrays = {
        tensor: np.broadcast_to(stacks[name], (count, *tensor.shape))
        for name, tensor in inputs.items()
    }
    return Samples(origin, count, arrays)


def _stacked(name: str, array: Array, tensor: Tensor) -> Array:
    """Samples from any number of rows. The first rows fill up a last batch that is short."""
    shape, size = tensor.shape, prod(tensor.shape)
    if not size:
        return np.zeros((1, *shape), tensor.dtype)
    if array.shape[1:] == shape or not shape:
        shape = (1, *shape)
    elif len(shape) > 1 and array.shape[1:] == shape[1:]:
        shape = (1, *shape[1:])
    bound, _ = bind_inputs({name: InputForm(shape, tensor.dtype, streamed=True)}, {name: array})
    rows = bound[name]
    if np.isneginf(rows).any() and not rows[~np.isneginf(rows)].any():
        rows = np.nan_to_num(rows)  # A mask.
    if not (finite := np.isfinite(rows)).all():
        row = np.argwhere(~finite)[0, 0]
        raise InputError(f"input {name!r} holds {rows[~finite][0]} in row {row}")
    return np.resize(rows, (-(-rows.size // size), *tensor.shape))
