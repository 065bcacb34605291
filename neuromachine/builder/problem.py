"""A program's data: the user's arrays, checked against each other, or a generated example."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from neuromachine.errors import InputError
from neuromachine.isa.image import Array

from .inputs import cast_input, name_inputs, require_all
from .job import Job


@dataclass(frozen=True)
class Input:
    """What an input must be like.

    `axes` has a name or a number for each axis, such as `"cities 2"`. Axes of one name have one
    extent in all inputs. An axis marked as in `"samples width?"` may be left out, and is then 1.
    """

    axes: str
    dtype: str = "float32"
    optional: bool = False
    low: float | None = None
    high: float | None = None
    among: Sequence[float] | None = None


def take_inputs(
    job: Job,
    example: "Callable[[np.random.Generator], Mapping[str, ArrayLike]]",
    /,
    **inputs: str | Input,
) -> dict[str, Array]:
    """The user's arrays or, if there are none at all, the example's. The two are never mixed.

    Each input is described by an `Input`, or by its axes alone. The arrays come in that order,
    without the optional ones that are absent.
    """
    forms = {name: Input(form) if isinstance(form, str) else form for name, form in inputs.items()}
    given = name_inputs(forms, job.inputs) or example(job.generator("example"))
    if missing := [name for name, form in forms.items() if not (form.optional or name in given)]:
        options = " ".join(f"--input {name}=FILE" for name in missing)
        raise InputError(f"missing: {', '.join(missing)}; add {options}")
    arrays: dict[str, Array] = {}
    extents: dict[str, tuple[int, str]] = {}
    for name, form in forms.items():
        if name in given:
            array = _with_axes(name, np.asarray(given[name]), form.axes.split())
            _match_extents(name, array, form.axes.replace("?", "").split(), extents)
            _check_values(name, array, form)
            arrays[name] = cast_input(name, array, form.dtype)
    return arrays


def _with_axes(name: str, array: Array, axes: list[str]) -> Array:
    """Spare axes of 1 go, so that one row or one column of a table serves as a vector."""
    shape = list(array.shape)
    while len(shape) > len(axes) and 1 in shape:
        shape.remove(1)
    for position, axis in enumerate(axes):
        if len(shape) < len(axes) and (axis.endswith("?") or array.size == 1):
            shape.insert(position, 1)
    if len(shape) != len(axes):
        raise _wrong_shape(name, array, axes)
    if not array.size:
        raise InputError(f"input {name!r} is empty: it has shape {array.shape}")
    return array.reshape(shape)


def _match_extents(
    name: str, array: Array, axes: list[str], extents: dict[str, tuple[int, str]]
) -> None:
    """`extents` keeps each named axis's extent, and the input that first showed it."""
    for axis, extent in zip(axes, array.shape, strict=True):
        if axis.isdigit():
            if extent != int(axis):
                raise _wrong_shape(name, array, axes)
            continue
        known, source = extents.setdefault(axis, (extent, name))
        if extent != known:
            raise _wrong_shape(name, array, axes, f", and {source!r} has {axis} = {known}")


def _wrong_shape(name: str, array: Array, axes: list[str], reason: str = "") -> InputError:
    wanted = ", ".join(axes).replace("?", "")
    return InputError(f"input {name!r} has shape {array.shape}, but needs ({wanted}){reason}")


def _check_values(name: str, array: Array, form: Input) -> None:
    rules = {"finite": np.isfinite(array)}
    if form.low is not None:
        rules[f"at least {form.low:g}"] = array >= form.low
    if form.high is not None:
        rules[f"at most {form.high:g}"] = array <= form.high
    if form.among is not None:
        rules[" or ".join(f"{value:g}" for value in form.among)] = np.isin(array, form.among)
    for rule, kept in rules.items():
        require_all("input", name, array, rule, kept)
