"""The meaning of each ONNX operator, by family. Importing a family enters it in the table."""

from ..node import OPERATORS
from . import (
    dense,
    elementwise,
    lookups,
    normalise,
    quantise,
    rearrange,
    recurrent,
    resize,
    windows,
)

__all__ = [
    "OPERATORS",
    "dense",
    "elementwise",
    "lookups",
    "normalise",
    "quantise",
    "rearrange",
    "recurrent",
    "resize",
    "windows",
]
