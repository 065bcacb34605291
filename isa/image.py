"""An image: all that the host loads into the machine, and what it feeds and collects."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from math import prod
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .errors import InputError, unknown
from .operands import ELEMENT_BYTES
from .table import MAX_RANK

Array: TypeAlias = NDArray[Any]

# Ends the name of an output that the user sees under an input's name. Segments' names must differ.
ECHO = " (echo)"
_MOST_AXES = 4 * MAX_RANK
SHOWN_TYPES = (
    *("bool", "float16", "float32", "float64"),
    *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)),
)


@dataclass(frozen=True, eq=False)
class Segment:
    """A named stretch of a node's memory. No view reaches outside its segment.

    `data` is what the host loads: nothing (the segment starts as zeros), one array for all the
    section's nodes, or one for each. An array is a *block*: wherever the same array object
    appears, it is sent once, down a tree, and held once a rank. A node's segment is as long as
    its block, so shares may be uneven; `shape` is then the largest.
    """

    name: str
    dtype: str
    shape: tuple[int, ...]
    data: tuple[Array, ...] = ()
    writable: bool = True

    @property
    def size_bytes(self) -> int:
        return prod(self.shape) * ELEMENT_BYTES[self.dtype]


@dataclass(frozen=True, eq=False)
class Section:
    """Code and its segments, for the nodes that share them.

    `nodes` is `None` for all nodes that no other section names. `places` and `layers` hold, for
    each instruction, its `file:line` and the layer that its costs count towards; either may be "".
    `labels` gives the instruction at each label of an assembly program. Files do not keep them.
    """

    nodes: tuple[int, ...] | None
    code: NDArray[np.int64]
    segments: tuple[Segment, ...]
    places: Sequence[str]
    layers: Sequence[str]
    labels: Mapping[str, int] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Port:
    """An input or an output: the segment of this name in the host's memory.

    A streamed port's segment describes one sample. In a run, its first axis is `samples` times
    as long. `example` is the input used when none is given. `dtype` is the type that the user
    sees, where that differs from the segment's, as for a boolean held in int8. With a `scale`,
    the segment is in fixed point, and the user sees float32: each integer times the scale.
    """

    name: str
    streamed: bool = False
    example: Array | None = None
    dtype: str | None = None
    scale: float | None = None


def check_port(port: Port, segment: Segment) -> None:
    """Refuse a port whose values the host could not hold or convert."""
    if port.dtype is not None and port.dtype not in SHOWN_TYPES:
        raise unknown(f"type for the port {port.name!r}:", port.dtype, SHOWN_TYPES)
    if port.scale is not None and not (0 < port.scale < 1e38 and segment.dtype != "float32"):
        raise InputError(f"the port {port.name!r} needs an integer type and a scale above 0")
    if len(segment.shape) > _MOST_AXES or prod(filter(None, segment.shape)) > 2**36:
        raise InputError(f"the port {port.name!r} is too large, with shape {segment.shape}")


@dataclass(frozen=True, eq=False)
class Image:
    """A program ready to run. Nodes that no section covers stay idle.

    The host's section only feeds and collects: it holds no coprocessor instruction, and its
    instructions take no time. `topology` is `None` if the image suits any. `samples` counts the
    samples that a run processes, unless streamed inputs bring another number. `layers` gives the
    order of the layers, and `notes` are JSON values that join the result.
    """

    sections: tuple[Section, ...]
    host: Section | None = None
    inputs: tuple[Port, ...] = ()
    outputs: tuple[Port, ...] = ()
    topology: str | None = None
    samples: int = 0
    layers: tuple[str, ...] = ()
    notes: Mapping[str, Any] = field(default_factory=dict)

    @property
    def is_model(self) -> bool:
        """Whether the compiler mapped it. Such code does not steer by the values it computes."""
        return "mapping" in self.notes
