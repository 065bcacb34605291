"""The kinds of fault that change what the machine computes, and not how long it takes."""

from typing import Annotated

from msgspec import Meta

from neuromachine.errors import InputError

from .fault import Fault, check_node
from .settings import Settings

MAX_FLIPS = 10**6

_Real = Annotated[float, Meta(ge=-1e30, le=1e30)]
_WHOLE = r"\d{1,18}"
_NODE = rf"(?P<node>{_WHOLE})"
_NEURON = rf"(?P<layer>.+):(?P<neuron>{_WHOLE})"  # A layer's name may hold any character.
_VALUE = r"(?: *= *(?P<value>[^:@=]*))?"


class ValueFault(Fault, frozen=True):
    """A fault that only a run with arithmetic can show."""


class NetworkFault(ValueFault, frozen=True, kw_only=True):
    """A fault of a network's neurons, wherever they run."""

    is_timed = False

    layer: str = ""  # A name or a number. Only drift may leave it out.


class StuckOutput(NetworkFault, frozen=True):
    form = "neuron:LAYER:N[=VALUE]"
    meaning = "A neuron's output is stuck at a value, by default 0"
    pattern = f"neuron:{_NEURON}{_VALUE}"

    neuron: int
    value: _Real = 0.0


class StuckInput(NetworkFault, frozen=True):
    form = "input:LAYER:N:I[=VALUE]"
    meaning = "One input of one neuron is stuck at a value, by default 0"
    pattern = f"input:{_NEURON}:(?P<input>{_WHOLE}){_VALUE}"

    neuron: int
    input: int
    value: _Real = 0.0


class Drift(NetworkFault, frozen=True):
    form = "drift:[LAYER:]MEAN:VARIANCE"
    meaning = "Every weight and bias has a seeded normal error"
    pattern = r"drift:(?:(?P<layer>.+):)?(?P<mean>[^:@]+):(?P<variance>[^:@]+)"

    mean: _Real
    variance: Annotated[float, Meta(ge=0, le=1e30)]


class NewWeights(NetworkFault, frozen=True):
    form = "weights:LAYER:N=W,W,..."
    meaning = "A neuron has other weights and, if one more number follows, another bias"
    pattern = rf"weights:{_NEURON} *=(?P<weights>[-+\d.e, ]+)"

    neuron: int
    weights: tuple[_Real, ...]


class WeightsFile(NetworkFault, frozen=True):
    form = "weights:LAYER=FILE"
    meaning = "A layer has the weights of an .npy or .csv file, with a row for each neuron"
    pattern = r"weights:(?P<layer>[^=]+?) *= *(?P<path>.+\.[a-z]+)"

    path: str


class DeadLane(ValueFault, frozen=True):
    form = "lane:NODE:LANE"
    meaning = "The weighted sums of one lane of a node's coprocessor are 0"
    pattern = f"lane:{_NODE}:(?P<lane>{_WHOLE})"

    node: int
    lane: int

    def check(self, settings: Settings) -> None:
        check_node(self.node, settings)
        if self.lane >= (count := neuron_lanes(settings)):
            raise InputError(f"a coprocessor has lanes 0 to {count - 1}")


class SilentNode(ValueFault, frozen=True):
    form = "node:N:silent"
    meaning = "A node's neurons give 0, while its program and links work on"
    pattern = f"node:{_NODE}:silent"

    node: int

    def check(self, settings: Settings) -> None:
        check_node(self.node, settings)


class FlippedBit(ValueFault, frozen=True):
    form = "bit:NODE:TENSOR:ELEMENT:BIT"
    meaning = "One bit in a node's memory flips"
    pattern = f"bit:{_NODE}:(?P<tensor>.+):(?P<element>{_WHOLE}):(?P<bit>{_WHOLE})"

    node: int
    tensor: str
    element: int
    bit: int

    def check(self, settings: Settings) -> None:
        check_node(self.node, settings)


class RandomFlips(ValueFault, frozen=True):
    form = "bits:[NODE:]COUNT"
    meaning = "So many seeded bits flip, in the memory of one node or of any"
    pattern = f"bits:(?:{_NODE}:)?(?P<count>{_WHOLE})"

    count: Annotated[int, Meta(le=MAX_FLIPS)]
    node: int | None = None

    def check(self, settings: Settings) -> None:
        check_node(self.node or 0, settings)


VALUE_KINDS = (
    SilentNode,
    DeadLane,
    FlippedBit,
    RandomFlips,
    StuckOutput,
    StuckInput,
    Drift,
    NewWeights,
    WeightsFile,
)


def neuron_lanes(settings: Settings) -> int:
    """How many neurons a coprocessor sums at once. In an array, each takes a column."""
    own = settings.coprocessor
    if own.kind == "none":
        raise InputError("nodes whose coprocessor.kind is none have no lanes")
    return own.columns if own.kind in ("systolic", "analog") else own.lanes
