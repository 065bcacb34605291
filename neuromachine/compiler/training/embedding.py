"""A model's forward and backward pass as part of a builder program, whole on each node."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import onnx

from neuromachine.builder import Code, InputForm, bind_inputs
from neuromachine.builder.job import UNNAMED
from neuromachine.errors import InputError
from neuromachine.isa.image import Array
from neuromachine.isa.operands import View
from neuromachine.isa.table import MAX_RANK

from ..frontend import import_model
from ..frontend.graph import Graph
from ..frontend.unrolling import within_loop_limit
from ..frontend.values import Value
from ..layout import Layout
from ..memory import plan_memory
from ..primitives import Primitive, Tensor, needed
from ..schedule import Scheduler
from ..splits import Split
from ..writing import Writer, Writers
from .gradients import backward


class Differentiable:
    """A model with one input, as a function from the vector `x` to the vector `y`.

    `forward` computes `y`. After it, `backward` computes `dx`, the gradient of `dy @ y` by `x`.
    The `example` of an input settles the free dimensions of the model.
    """

    def __init__(self, code: Code, model: onnx.ModelProto, example: Array) -> None:
        constants = {each.name for each in model.graph.initializer}
        if (count := sum(each.name not in constants for each in model.graph.input)) != 1:
            raise InputError(f"the model must have one input, not {count}")
        network = import_model(model, {UNNAMED: example})
        x, y = (next(iter(ports.values())) for ports in (network.inputs, network.outputs))
        if not x.dtype == y.dtype == "float32":
            raise InputError("the model's input and its first output must be float32")
        bind_inputs({x.name: InputForm(x.shape, x.dtype, False)}, {x.name: example})
        first = needed(network.primitives, [y])
        dy, dx, second = _gradient(first, x, y)
        tensors = {"x": x, "y": y, "dy": dy, "dx": dx}
        ports = {name: code.tensor(int(np.prod(t.shape)), name=name) for name, t in tensors.items()}
        self.x, self.y, self.dy, self.dx = ports.values()

        scheduler = Scheduler(1, MAX_RANK)
        scheduler.add_inputs(replace(network, inputs={"x": x, "dy": dy}), slot=0)
        self._passes = []
        for primitives, name in ((first, "y"), (second, "dx")):
            for primitive in primitives:
                scheduler.run(Split(primitive, Layout.whole(0, primitive.extents)))
            scheduler.collect(name, tensors[name], slot=0)
            self._passes.append(scheduler.take())
        self._writers = _writers(code, scheduler, ports)

    def forward(self) -> None:
        self._writers.write(self._passes[0])

    def backward(self) -> None:
        """It uses up what `forward` kept, so each call needs a call of that before it."""
        self._writers.write(self._passes[1])


def _gradient(
    forward: tuple[Primitive, ...], x: Tensor, y: Tensor
) -> tuple[Tensor, Tensor, list[Primitive]]:
    graph, dy = Graph(), replace(y, name="dy")
    gradients = backward(graph, forward, {y: Value.of(graph, dy, "float32")}, [x])
    if x not in gradients:
        raise InputError("the model's first output has no gradient by its input")
    dx = gradients[x].tensor
    return dy, dx, list(within_loop_limit(needed(graph.primitives, [dx])))


def _writers(code: Code, scheduler: Scheduler, ports: Mapping[str, View]) -> Writers:
    schedule = scheduler.finish()
    writers, memory = Writers(schedule, {0: Writer(code)}), plan_memory(schedule)
    writers.declare(memory.places, memory.arena, ports)
    return writers
