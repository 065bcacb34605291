"""Fitting the user's arrays to a program's inputs."""

from collections.abc import Iterable, Mapping
from math import prod
from typing import NamedTuple

import numpy as np

from neuromachine.errors import InputError, unknown
from neuromachine.isa.image import Array, Image

from .job import UNNAMED, seeded_generator

FIXED_INPUTS, FIXED_TITLES = "fixed_inputs", "fixed_titles"  # Keys in an image's notes.


class InputForm(NamedTuple):
    """What an input takes. If `streamed`, `shape` is one sample's, and more may follow it."""

    shape: tuple[int, ...]
    dtype: str
    streamed: bool


def name_inputs(names: Iterable[str], given: Mapping[str, Array]) -> dict[str, Array]:
    """The given arrays under the program's names. An unnamed one is its only input."""
    names, named = list(names), dict(given)
    if UNNAMED in named and names:
        if len(names) > 1 or len(named) > 1:
            raise InputError(f"name each input, as NAME=FILE; the inputs are: {', '.join(names)}")
        named = {names[0]: named[UNNAMED]}
    for name in named:
        if not names:
            raise InputError("this program takes no input")
        if name not in names:
            raise unknown("input", name, names)
    return named


def bind_inputs(
    forms: Mapping[str, InputForm], given: Mapping[str, Array]
) -> tuple[dict[str, Array], int | None]:
    """The given arrays in their inputs' shapes and types, and the number of streamed samples.

    Samples follow each other along the first axis. Inputs that were not given are left out.
    """
    arrays = {
        name: cast_input(name, _shaped(name, np.asarray(array), forms[name]), forms[name].dtype)
        for name, array in name_inputs(forms, given).items()
    }
    counts = {
        name: len(array) // forms[name].shape[0]
        for name, array in arrays.items()
        if forms[name].streamed and array.size and array.ndim
    }
    if len(set(counts.values())) > 1:
        listed = ", ".join(f"{name} has {count}" for name, count in counts.items())
        raise InputError(f"the inputs differ in their number of samples: {listed}")
    return arrays, next(iter(counts.values()), None)


def check_fixed_inputs(image: Image, given: Mapping[str, Array]) -> None:
    """Refuse other values for the inputs whose values went into the code."""
    fixed = image.notes.get(FIXED_INPUTS, ())
    examples = {port.name: port.example for port in image.inputs}
    for name, array in name_inputs(examples, given).items():
        if name in fixed and (example := examples[name]) is not None:
            values = cast_input(name, array, example.dtype.name)
            if not np.array_equal(values.ravel(), example.ravel()):
                raise InputError(
                    f"this image's code was made for the values of the input {name!r}, and these "
                    "differ; run the program itself, or compile it again"
                )


def check_fixed_titles(image: Image, titles: Mapping[str, list[str]]) -> None:
    """Refuse a header whose columns are not those for which the code was made."""
    for name, columns in image.notes.get(FIXED_TITLES, {}).items():
        if (header := titles.get(name) or titles.get(UNNAMED)) and header != columns:
            raise InputError(
                f"this image takes the columns of {name!r} as {', '.join(columns)}, and not as "
                f"{', '.join(header)}; reorder them, or compile it again"
            )


def random_input(seed: int, name: str, shape: tuple[int, ...], dtype: str) -> Array:
    """Normal reals, or zeros and ones, which are safe as indices and as masks."""
    generator = seeded_generator(seed, "input", name)
    if np.dtype(dtype).kind == "f":
        return np.asarray(generator.standard_normal(shape, np.float32), dtype)
    return np.asarray(generator.integers(0, 2, shape), dtype)


def _shaped(name: str, array: Array, form: InputForm) -> Array:
    """Axes of 1 may be added or missing, and rows may be flat. Nothing else is guessed."""
    if array.shape == form.shape:
        return array
    shape, size = form.shape, prod(form.shape)
    if form.streamed and shape and 0 < size <= array.size:
        shape = (array.size // size * shape[0], *shape[1:])
    flat_rows = (*shape[:1], prod(shape[1:]))
    if _squeezed(array.shape) in (_squeezed(shape), _squeezed(flat_rows)):
        return array.reshape(shape)
    more = ", or more such samples along the first axis" if form.streamed else ""
    raise InputError(f"input {name!r} has shape {array.shape}, but needs {form.shape}{more}")


def _squeezed(shape: tuple[int, ...]) -> list[int]:
    return [extent for extent in shape if extent != 1]


def cast_input(name: str, array: Array, dtype: str) -> Array:
    if array.dtype.kind not in "biuf":
        raise InputError(f"input {name!r} holds {array.dtype}, not real numbers")
    if array.dtype == dtype:
        return array
    with np.errstate(over="ignore", invalid="ignore"):
        cast = array.astype(dtype)
    lost = np.isinf(cast) != np.isinf(array) if cast.dtype.kind == "f" else cast != array
    if lost.any():
        raise InputError(f"input {name!r} is {dtype}, which cannot hold {array[lost][0]}")
    return cast


def require_all(kind: str, name: str, array: Array, rule: str, kept: Array) -> None:
    """Name the first element for which the mask `kept` says that it breaks the rule."""
    if not kept.all():
        place = np.unravel_index(np.argmin(kept), array.shape)
        element = f"{name}[{', '.join(map(str, place))}]" if place else "it"
        raise InputError(f"{kind} {name!r} must be {rule}, but {element} is {array[place]}")
