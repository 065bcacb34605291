"""Recurrent layers, unrolled over the sequence."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple, TypeAlias

from ..functions import MAX_UNROLLED, activate, compare, pad, stack, where
from ..graph import ObstacleError
from ..node import Node, operator
from ..products import matmul
from ..values import Value, full, lanes
from .elementwise import exponential, hard, leaky, soft

Activation: TypeAlias = Callable[[Value], Value]

# Each with the defaults of the `alpha` and `beta` that it takes.
_ACTIVATIONS: dict[str, tuple[Callable[..., Value], tuple[float, ...]]] = {
    "Relu": (partial(activate, "relu"), ()),
    "Tanh": (partial(activate, "tanh"), ()),
    "Sigmoid": (partial(activate, "sigmoid"), ()),
    "Affine": (partial(lanes, "muladd"), (1.0, 0.0)),
    "LeakyRelu": (leaky, (0.01,)),
    "ThresholdedRelu": (lambda x, alpha: where(compare("gt", x, alpha), x, 0.0), (1.0,)),
    "ScaledTanh": (lambda x, alpha, beta: activate("tanh", x * beta) * alpha, (1.0, 1.0)),
    "HardSigmoid": (hard, (0.2, 0.5)),
    "Elu": (exponential, (1.0,)),
    "Softsign": (lambda x: x / (activate("abs", x) + 1.0), ()),
    "Softplus": (soft, ()),
}
_BACKWARDS = {"forward": [False], "reverse": [True], "bidirectional": [False, True]}


class Cell(NamedTuple):
    """One direction of a layer. `r` is transposed, and `bias` has a row for W and a row for R."""

    node: Node
    r: Value
    bias: Value | None
    peepholes: Value | None
    activations: Sequence[Activation]

    def gates(self, x: Value, first: int, count: int = 1) -> Value:
        """The columns of these gates."""
        size = self.r.shape[0]
        return x.slice(x.rank - 1, range(first * size, (first + count) * size))

    def apply(self, activation: int, x: Value) -> Value:
        limit = self.node["clip"]
        return self.activations[activation](
            x if limit is None else lanes("clamp", x, -limit, limit)
        )


def _rnn(cell: Cell, x: Value, h: Value) -> list[Value]:
    return [cell.apply(0, x + matmul(h, cell.r))]


def _gru(cell: Cell, x: Value, h: Value) -> list[Value]:
    gates = cell.apply(0, cell.gates(x, 0, 2) + matmul(h, cell.gates(cell.r, 0, 2)))
    update, reset = cell.gates(gates, 0), cell.gates(gates, 1)
    if cell.node["linear_before_reset"]:
        recalled = matmul(h, cell.gates(cell.r, 2))
        if cell.bias:
            recalled += cell.gates(cell.bias.pick(0, 1), 2)
        proposed = lanes("muladd", reset, recalled, cell.gates(x, 2))
    else:
        proposed = cell.gates(x, 2) + matmul(reset * h, cell.gates(cell.r, 2))
    new = cell.apply(1, proposed)
    return [lanes("muladd", update, h - new, new)]


def _lstm(cell: Cell, x: Value, h: Value, c: Value) -> list[Value]:
    sums = x + matmul(h, cell.r)

    def gate(number: int, c: Value) -> Value:
        own = cell.gates(sums, number)
        if cell.peepholes:
            own = lanes("muladd", c, cell.gates(cell.peepholes, number), own)
        return cell.apply(0, own)

    admit = gate(0, c)
    keep = lanes("lane.sub", 1.0, admit) if cell.node["input_forget"] else gate(2, c)
    c = lanes("muladd", keep, c, admit * cell.apply(1, cell.gates(sums, 3)))
    return [gate(1, c) * cell.activations[2](c), c]


class Kind(NamedTuple):
    step: Callable[..., list[Value]]
    gate_count: int
    activations: list[str]
    states: list[str]


_KINDS = {
    "RNN": Kind(_rnn, 1, ["Tanh"], ["initial_h"]),
    "GRU": Kind(_gru, 3, ["Sigmoid", "Tanh"], ["initial_h"]),
    "LSTM": Kind(_lstm, 4, ["Sigmoid", "Tanh", "Tanh"], ["initial_h", "initial_c"]),
}


@operator(*_KINDS)
def recurrent(node: Node, x: Value, w: Value, r: Value, *_: Value | None) -> list[Value]:
    def layout(value: Value) -> Value:
        return value.transpose(1, 0, 2) if node["layout"] else value

    kind, directions, x = _KINDS[node.op_type], node.choice("direction", _BACKWARDS), layout(x)
    if r.shape != (len(directions), kind.gate_count * r.shape[-1], r.shape[-1]) or (
        w.shape[:-1] != r.shape[:-1]
    ):
        raise ObstacleError(f"weights {list(w.shape)} and {list(r.shape)} do not fit its gates")
    if not 0 < x.shape[0] <= MAX_UNROLLED:
        raise ObstacleError(f"its sequence has {x.shape[0]} steps; the limit is {MAX_UNROLLED}")
    shape = (len(directions), x.shape[1], r.shape[-1])
    zeros = full(x.graph, shape, 0, x.dtype)
    given = (
        layout(node.operands[name]) if name in node.operands else zeros for name in kind.states
    )
    states = [state.broadcast_to(shape) for state in given]
    if states[0].is_constant and not x.is_constant:
        # Else the first step's product would be folded away, and missing from the MACs.
        states[0] = states[0].copied()
    runs = []
    for number, (backwards, cell) in enumerate(zip(directions, _cells(node, kind, r), strict=True)):
        fed = _fed(cell, x, w.pick(0, number))
        runs.append(_run(kind, cell, fed, [state.pick(0, number) for state in states], backwards))
    sequence, *last = map(stack, zip(*runs, strict=True))
    order = (2, 1, 0, 3) if node["layout"] else (1, 0, 2, 3)
    return [sequence.transpose(*order), *map(layout, last)]


def _cells(node: Node, kind: Kind, r: Value) -> list[Cell]:
    directions, count = r.shape[0], len(kind.activations)
    names = node["activations"] or kind.activations * directions
    if len(names) < directions * count:
        raise ObstacleError(f"it needs {directions * count} activations, and has {len(names)}")
    settings = [iter(node[f"activation_{name}"] or []) for name in ("alpha", "beta")]
    activations = [_activation(name, settings) for name in names]
    bias, peepholes = node.operands.get("B"), node.operands.get("P")
    return [
        Cell(
            node,
            r.pick(0, number).transpose(1, 0),
            bias and bias.reshape(directions, 2, r.shape[1]).pick(0, number),
            peepholes and peepholes.reshape(directions, 3 * r.shape[2]).pick(0, number),
            activations[number * count : (number + 1) * count],
        )
        for number in range(directions)
    ]


def _activation(name: str, settings: Sequence[Iterator[float]]) -> Activation:
    """An activation, which takes the next `alpha` and `beta` if it has any."""
    known = {key.lower(): entry for key, entry in _ACTIVATIONS.items()}
    if name.lower() not in known:
        raise ObstacleError(f"an activation is {name!r}; choose from: {', '.join(_ACTIVATIONS)}")
    function, defaults = known[name.lower()]
    numbers = [next(given, default) for given, default in zip(settings, defaults, strict=False)]
    return lambda x: function(x, *numbers)


def _fed(cell: Cell, x: Value, w: Value) -> Value:
    """What the inputs and biases add to the gates, for all steps in one product."""
    fed = matmul(x, w.transpose(1, 0))
    if cell.bias is None:
        return fed
    recurrent_bias = cell.bias.pick(0, 1)
    if cell.node["linear_before_reset"]:  # The reset gate scales the last gate's bias.
        recurrent_bias = pad(cell.gates(recurrent_bias, 0, 2), [(0, cell.r.shape[0])])
    return fed + (cell.bias.pick(0, 0) + recurrent_bias)


def _run(kind: Kind, cell: Cell, fed: Value, states: list[Value], backwards: bool) -> list[Value]:
    """The outputs of all steps, then the last states. A row rests beyond its length."""
    steps = fed.shape[0]
    lengths = cell.node.operands.get("sequence_lens")
    if lengths and lengths.is_constant and (lengths.array >= steps).all():
        lengths = None
    lengths = lengths and lengths.reshape(fed.shape[1], 1)
    outputs = {}
    for time in range(steps)[:: -1 if backwards else 1]:
        new = kind.step(cell, fed.pick(0, time), *states)
        outputs[time] = new[0]
        if lengths:
            running = compare("gt", lengths, time)
            outputs[time] = where(running, new[0], 0.0)
            new = [where(running, *pair) for pair in zip(new, states, strict=True)]
        states = new
    if lengths:
        states = [where(compare("gt", lengths, 0), state, 0.0) for state in states]
    return [stack([outputs[time] for time in range(steps)]), *states]
