"""Tables of weights: a row for each neuron, with its weights in order and then its bias."""

import re
from collections.abc import Sequence

from neuromachine.builder.job import UNNAMED
from neuromachine.errors import InputError
from neuromachine.isa.image import Array

from .access import FilePath, suffix_of
from .arrays import TABLE_SUFFIXES, read_array, read_titled_arrays

_BIASES = ("bias", "threshold", "theta", "intercept")


def read_weights(path: FilePath) -> Array:
    """A table's columns are put in the order that its header gives them."""
    if suffix_of(path) not in TABLE_SUFFIXES:
        return read_array(path, "weights")
    arrays, titles = read_titled_arrays(path)
    rows, header = arrays[UNNAMED], titles[UNNAMED]
    return rows[:, weight_order(header, str(path))] if header else rows


def weight_order(titles: Sequence[str], table: str) -> list[int]:
    """The columns of the weights, and then that of the bias.

    Weights with titles such as `w1`, `w2` go by their numbers, and any others by their places.
    """
    plain = [title.strip().lower() for title in titles]
    names = _BIASES if "a" in plain else ("b", *_BIASES)  # Inputs may be called a, b and c.
    biases = [column for column, title in enumerate(plain) if title in names][-1:]
    weights = [column for column in range(len(plain)) if column not in biases]
    stems = [re.sub(r"\d+", "#", plain[column]) for column in weights]
    usual = max(dict.fromkeys(stems), key=stems.count, default="")
    if "#" not in usual or stems.count(usual) < min(2, len(stems)):
        return weights + biases
    if not biases and stems[-1] != usual:  # In its usual place, a bias may have any name.
        biases, weights, stems = weights[-1:], weights[:-1], stems[:-1]
    for column, stem in zip(weights, stems, strict=True):
        if stem != usual:
            raise InputError(
                f"{table}: the column {titles[column]!r} is not named like the weights; "
                "delete it, or call it bias"
            )
    return sorted(weights, key=lambda n: list(map(int, re.findall(r"\d+", plain[n])))) + biases
