"""The compiler's narrow waist: a network as five primitives over tensors.

Every primitive is a nest of loops, and reaches each of its tensors through indices that are
affine in the loop counters. So a range of the loops touches a box of each tensor, whatever the
operator was, and that is all that partitioning needs to know.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from enum import IntEnum
from math import prod
from typing import Any, NamedTuple, TypeAlias

from neuromachine.isa.image import Array
from neuromachine.isa.table import ELEMENT_TYPES, MAX_RANK

# One axis of a view is left for the loop over samples. A `Lookup` needs another for its table.
MAX_LOOPS = MAX_RANK - 1


class Per(IntEnum):
    """What has a value of its own. Outside training, only samples do.

    A primitive whose result lasts longer than an argument also reduces over that argument's values.
    """

    SAMPLE = 0
    MICRO_BATCH = 1
    BATCH = 2


@dataclass(frozen=True, eq=False)
class Tensor:
    """A value of one of the machine's element types. A constant has its `value`."""

    name: str
    shape: tuple[int, ...]
    dtype: str
    value: Array | None = field(default=None, repr=False)
    per: Per = Per.SAMPLE

    @property
    def is_shared(self) -> bool:
        """Whether it is the same for samples that are processed together, as weights are."""
        return self.value is not None or self.per > Per.SAMPLE

    def __str__(self) -> str:
        return f"{self.name} {self.dtype}{list(self.shape)}"


class Index(NamedTuple):
    """The position along one axis: `offset + sum(step * counter of loop)` over `terms`."""

    terms: tuple[tuple[int, int], ...]  # (loop, step)
    offset: int = 0

    def span(self, extents: Sequence[int]) -> range:
        """From the lowest position that loops of these extents reach to the highest."""
        if any(extents[loop] == 0 for loop, _ in self.terms):
            return range(0)
        moves = [step * (extents[loop] - 1) for loop, step in self.terms]
        low = self.offset + sum(move for move in moves if move < 0)
        return range(low, low + sum(map(abs, moves)) + 1)

    def __str__(self) -> str:
        text = "".join(f"{step:+}*i{loop}" for loop, step in self.terms) + f"{self.offset:+}"
        return text.replace("+1*", "+").replace("-1*", "-").removesuffix("+0").lstrip("+") or "0"


@dataclass(frozen=True)
class Access:
    """A tensor with an index for each axis. A read outside the tensor gives `fill`."""

    tensor: Tensor
    indices: tuple[Index, ...]
    fill: int | float = 0

    def box(self, extents: Sequence[int]) -> list[range]:
        """The span of each index. It may reach outside the tensor."""
        return [index.span(extents) for index in self.indices]

    def is_inside(self, extents: Sequence[int]) -> bool:
        spans = zip(self.box(extents), self.tensor.shape, strict=False)
        return all(span.start >= 0 and span.stop <= length for span, length in spans)

    def __str__(self) -> str:
        text = f"{self.tensor.name}[{', '.join(map(str, self.indices))}]"
        return f"{text} else {self.fill}" if self.fill else text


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

    @property
    def reads(self) -> list[Access]:
        """The arguments that are not numbers."""
        return [argument for argument in self.arguments if isinstance(argument, Access)]

    @property
    def reduced(self) -> list[int]:
        """The loops that the result leaves out."""
        served = {loop for index in self.result.indices for loop, _ in index.terms}
        return [loop for loop in range(len(self.extents)) if loop not in served]

    def __str__(self) -> str:
        own = [str(getattr(self, each.name)) for each in fields(self)[len(fields(Primitive)) :]]
        name = " ".join([type(self).__name__.lower(), *(word for word in own if word != "None")])
        text = f"{self.layer}: {self.result} = {name}({', '.join(map(str, self.arguments))})"
        loops = ", ".join(f"i{loop} < {extent}" for loop, extent in enumerate(self.extents))
        return f"{text} for {loops}" if loops else text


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


class Held(NamedTuple):
    """The reals `tensor * scale + offset`. Scale and offset vary by element only if it is raw."""

    tensor: Tensor
    scale: Array
    offset: Array


# By the tensor of reals. Weights go by their summed axes too, and have a scale for each neuron.
Holdings: TypeAlias = Mapping[Tensor | tuple[Tensor, tuple[int, ...]], Held]


@dataclass(frozen=True)
class Network:
    """The primitives of one sample, each after those that produce its arguments.

    `inputs` and `outputs` go by the model's names, and `shown_as` holds the model's types where
    the machine's differ. If `streamed`, more rows along the first axis are further samples.
    `notes` are JSON values that join the result. `scales` names the inputs and outputs that are in
    fixed point: a real value is the integer times its scale. `held` has the integers that stand for
    the tensors of the network from which this one was quantised.
    """

    inputs: Mapping[str, Tensor]
    outputs: Mapping[str, Tensor]
    primitives: tuple[Primitive, ...]
    streamed: bool
    shown_as: Mapping[str, str] = field(default_factory=dict)
    notes: Mapping[str, Any] = field(default_factory=dict)
    scales: Mapping[str, float] = field(default_factory=dict)
    held: Holdings = field(default_factory=dict)

    def __str__(self) -> str:
        def ports(word: str, tensors: Mapping[str, Tensor]) -> list[str]:
            return [f"{word} {name}: {tensor}" for name, tensor in tensors.items()]

        body = map(str, self.primitives)
        return "\n".join([*ports("input", self.inputs), *body, *ports("output", self.outputs)])


def needed(primitives: Sequence[Primitive], tensors: Iterable[Tensor]) -> tuple[Primitive, ...]:
    """The primitives on which these tensors depend, in their order."""
    wanted, kept = set(tensors), []
    for primitive in reversed(primitives):
        if primitive.result.tensor in wanted:
            wanted.update(access.tensor for access in primitive.reads)
            kept.append(primitive)
    return tuple(reversed(kept))


def validate(network: Network) -> None:
    """Raise a `ValueError` if the network breaks a promise that this module makes."""
    ready = set(network.inputs.values())
    boxes: dict[Tensor, list[list[range]]] = {}
    for primitive in network.primitives:
        tensor, box = primitive.result.tensor, primitive.result.box(primitive.extents)
        if isinstance(primitive, Lookup) and primitive.update:
            box[primitive.axis] = range(tensor.shape[primitive.axis])
        earlier = boxes.setdefault(tensor, [])
        faults = {
            **_faults(primitive),
            "reads a tensor that is not complete": any(
                read.tensor.value is None and read.tensor not in ready for read in primitive.reads
            ),
            "writes elements that have a value": tensor in ready
            or tensor.value is not None
            or any(all(map(_overlap, box, other)) for other in earlier),
        }
        if found := [fault for fault, holds in faults.items() if holds]:
            raise ValueError(f"{primitive}: {', and '.join(found)}")
        earlier.append(box)
        if sum(prod(map(len, each)) for each in earlier) == prod(tensor.shape):
            ready.add(tensor)
    outputs = list(network.outputs.values())
    if len(set(outputs) & ready & boxes.keys()) < len(outputs):
        raise ValueError("an output is not a complete result of its own")


def _faults(primitive: Primitive) -> dict[str, bool]:
    extents, result = primitive.extents, primitive.result
    accesses = [result, *primitive.reads]
    served = [loop for index in result.indices for loop, _ in index.terms]
    scatters = isinstance(primitive, Lookup) and primitive.update is not None
    may_reduce = scatters or isinstance(primitive, Contract | Reduce)
    return {
        "has too many loops": len(extents) > MAX_LOOPS - isinstance(primitive, Lookup),
        "has a loop of one turn": 1 in extents,
        "has a type that the machine lacks": any(
            access.tensor.dtype not in ELEMENT_TYPES for access in accesses
        ),
        "lacks an index for each axis": any(
            len(access.indices) != len(access.tensor.shape) for access in accesses
        ),
        "writes outside its tensor": not result.is_inside(extents),
        "leaves gaps in its result": not all(_is_dense(each, extents) for each in result.indices),
        "has a loop that serves two axes": len(set(served)) < len(served),
        "has a loop that its result leaves out": bool(primitive.reduced) and not may_reduce,
    }


def _is_dense(index: Index, extents: Sequence[int]) -> bool:
    terms = sorted(index.terms, key=lambda term: term[1])
    inner = [extents[loop] for loop, _ in terms]
    return all(step == prod(inner[:place]) for place, (_, step) in enumerate(terms))


def _overlap(a: range, b: range) -> bool:
    return max(a.start, b.start) < min(a.stop, b.stop)
