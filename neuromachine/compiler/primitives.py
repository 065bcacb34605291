"""The compiler's narrow waist: a network as five primitives over tensors.

Every primitive is a nest of loops, and reaches each of its tensors through indices that are
affine in the loop counters. So a range of the loops touches a box of each tensor, whatever the
operator was, and that is all that partitioning needs to know.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

from neuromachine.isa.image import Array


@dataclass(frozen=True, eq=False)
class Tensor:
    """A value of one of the machine's element types. A constant has its `value`."""

    name: str
    shape: tuple[int, ...]
    dtype: str
    value: Array | None = field(default=None, repr=False)


class Index(NamedTuple):
    """The position along one axis: `offset + sum(step * counter of loop)` over `terms`."""

    terms: tuple[tuple[int, int], ...]  # (loop, step)
    offset: int = 0


@dataclass(frozen=True)
class Access:
    """A tensor with an index for each axis. A read outside the tensor gives `fill`."""

    tensor: Tensor
    indices: tuple[Index, ...]
    fill: int | float = 0


Argument: TypeAlias = Access | int | float


@dataclass(frozen=True)
class Primitive:
    """Loops of these `extents` that produce `result`, on behalf of the model's `layer`.

    The result's indices have positive steps and cover a box of its tensor without gaps, each
    loop serving at most one axis. The loops that they leave out are reduced. Several primitives
    may produce one tensor, in boxes that do not overlap and together cover it.
    """

    layer: str
    extents: tuple[int, ...]
    result: Access
    arguments: tuple[Argument, ...]


@dataclass(frozen=True)
class Contract(Primitive):
    """The sum of `x * w` over the reduced loops. The arguments are `(x, w)`."""


@dataclass(frozen=True)
class Map(Primitive):
    """An elementwise instruction, such as `lane.add`, `activate.tanh`, `select` or `convert`."""

    mnemonic: str


@dataclass(frozen=True)
class Reduce(Primitive):
    """A `reduce` function of one argument. Positions count along the reduced loops, last first."""

    function: str


@dataclass(frozen=True)
class Lookup(Primitive):
    """Gather or scatter along `axis` of a table, at positions from 0 up that are data.

    A gather has no `update`, and the arguments `(table, position)`. A scatter has the arguments
    `(table, position, x)`: its result is the table with `x` put in, by `set` or `add`, in loop
    order. There, table and result are indexed alike, and the loops that they leave out run over
    the updates. The index along `axis` has no terms, since the whole axis is within reach.
    """

    axis: int
    update: str | None = None


@dataclass(frozen=True)
class Copy(Primitive):
    """One argument, rearranged: a transpose, slice, reshape, broadcast, padding or joined part."""


@dataclass(frozen=True)
class Network:
    """The primitives of one sample, each after those that produce its arguments.

    `inputs` and `outputs` go by the model's names, and `shown_as` holds the model's types where
    the machine's differ. If `streamed`, more rows along the first axis are further samples.
    `notes` are JSON values that join the result. `scales` names the inputs and outputs that are in
    fixed point: a real value is the integer times its scale.
    """

    inputs: Mapping[str, Tensor]
    outputs: Mapping[str, Tensor]
    primitives: tuple[Primitive, ...]
    streamed: bool
    shown_as: Mapping[str, str] = field(default_factory=dict)
    notes: Mapping[str, Any] = field(default_factory=dict)
    scales: Mapping[str, float] = field(default_factory=dict)
