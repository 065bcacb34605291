"""The signals in a network: sums and outputs going forward, and errors going back."""

import math
from collections.abc import Iterator

import neuromachine as nm

from .samples import Number, Rows
from .structure import Layer, Link, Structure


class Signals:
    """For each layer, the sums `g` and the outputs `y = F(g)`, with a row for each sample."""

    def __init__(self, structure: Structure, weights: nm.View, rows: Rows) -> None:
        self.code, self.rows, self.weights = rows.code, rows, weights
        self.design, self.layers = structure.design, structure.layers
        self.sums = [rows.tensor(layer.neurons) for layer in self.layers]
        # The first row holds the outputs for the sample before the block.
        self._tapes = [self.code.tensor((rows.longest + 1, each.neurons)) for each in self.layers]
        self.outputs = [tape.window(1, rows.count) for tape in self._tapes]

    def start(self) -> None:
        """Run forward for the first time in this block. Feedback goes on from the last block."""
        if self.design.structure != "feedback":
            self.forward()
            return
        memories = [self.code.tensor(layer.neurons) for layer in self.layers]
        for tape, memory in zip(self._tapes, memories, strict=True):
            self.code.select(tape[0], self.rows.first, memory, 0.0)
        self.forward()
        for tape, memory in zip(self._tapes, memories, strict=True):
            self.code.copy(memory, tape[self.rows.count])

    def forward(self) -> None:
        if self.design.structure != "feedback":
            self._forward(0, self.rows.count)
            return
        with self.code.repeat(self.rows.count) as sample:
            self._forward(sample, 1)

    def impose(self, sums: nm.View) -> None:
        """Give the last layer these sums, in place of those that it found."""
        self.code.copy(self.sums[-1], sums)
        self._activate(self.outputs[-1], sums, is_last=True)

    def _backward(self, error: nm.View) -> Iterator[tuple[Layer, nm.View]]:
        """Each layer's δ, from the last one's error. Nothing goes back in time."""
        code, last = self.code, len(self.layers) - 1
        deltas = [*(self.rows.tensor(layer.neurons) for layer in self.layers[:-1]), error]
        reached = {last}
        for number, layer in reversed(list(enumerate(self.layers))):
            delta = deltas[number]
            if number < last or not (self.design.is_analogue or self.design.outputs == "levels"):
                self._times_derivative(delta, number)
            for link in layer.links:
                if link.source and not link.delayed:
                    earlier, weights = link.source - 1, layer.of(self.weights)[:, link.columns]
                    if self.design.signs:
                        weights = self._signs(weights, code.tensor(weights.fixed_shape))
                    code.matmul(deltas[earlier], delta, weights, add=earlier in reached)
                    self._space(deltas[earlier], link)
                    reached.add(earlier)
            yield layer, delta

    def correlate(self, result: nm.View, error: nm.View) -> None:
        """Each weight's δ times its input, summed over this node's samples."""
        for layer, delta in self._backward(error):
            self.code.reduce("sum", layer.of(result)[:, -1], delta, axis=0)
            for link in layer.links:
                read, part = self._read(link), layer.of(result)[:, link.columns]
                if self.design.signs:
                    read = self._signs(read, self.rows.tensor(read[0].size))
                self.code.contract("bn,bk->nk", part, delta, read)
                self._space(part, link)

    def differentiate(self, result: nm.View, error: nm.View) -> None:
        """The same products, with a row for each sample."""
        for layer, delta in self._backward(error):
            first = layer.of(result[0])
            rows = first.strided((result.shape[0], *first.shape), (result[0].size, *first.strides))
            self.code.copy(rows[..., -1], delta)
            for link in layer.links:
                part = rows[..., link.columns]
                self.code.lane("mul", part, delta[:, :, None], self._read(link)[:, None])
                self._space(part, link)

    def _forward(self, start: Number, count: Number) -> None:
        for layer, sums, outputs in zip(self.layers, self.sums, self.outputs, strict=True):
            g, matrix = sums.window(start, count), layer.of(self.weights)
            for number, link in enumerate(layer.links):
                read = self._read(link).window(start, count)
                self.code.matmul(g, read, matrix[:, link.columns].T, add=number > 0)
            self.code.muladd(g, g, layer.links[0].spacing, matrix[:, -1])
            self._activate(outputs.window(start, count), g, layer is self.layers[-1])

    def _activate(self, y: nm.View, g: nm.View, is_last: bool) -> None:
        code, design = self.code, self.design
        if is_last and design.outputs == "levels":
            code.lane("add", y, g, 0.5)
            code.activate("floor", y, y)
            code.clamp(y, y, 0, design.classes - 1)
        elif is_last and design.outputs == "continuous" and design.is_analogue:
            code.copy(y, g)
        elif is_last and design.outputs_compete:
            self._compete(y, g)
        elif design.slope == 1:
            code.activate(design.activation, y, g)
        else:
            code.lane("mul", y, g, design.slope)
            code.activate(design.activation, y, y)

    def _compete(self, y: nm.View, g: nm.View) -> None:
        """`y = 2 softmax(slope g) - 1`."""
        code, pooled = self.code, self.rows.tensor().window(0, g.shape[0])
        code.reduce("max", pooled, g, axis=1)
        code.lane("sub", y, g, pooled[:, None])
        code.lane("mul", y, y, self.design.slope)
        code.activate("exp", y, y)
        code.reduce("sum", pooled, y, axis=1)
        code.lane("div", y, y, pooled[:, None])
        code.muladd(y, y, 2, -1)

    def _times_derivative(self, delta: nm.View, number: int) -> None:
        """The hard neuron has no derivative, and passes the error on as it is."""
        code, slope = self.code, self.design.slope
        g, y, factor = self.sums[number], self.outputs[number], self.rows.tensor(delta[0].size)
        match self.design.activation:
            case _ if self.design.outputs_compete and y is self.outputs[-1]:
                code.muladd(factor, y, 0.5, 0.5)
                code.contract("bn,bn->b", mean := self.rows.tensor(), factor, delta)
                code.lane("sub", delta, delta, mean[:, None])
                code.lane("mul", factor, factor, 2 * slope)
                code.lane("mul", delta, delta, factor)
            case "tanh":
                code.lane("mul", factor, y, y)
                code.muladd(factor, factor, -slope, slope)
                code.lane("mul", delta, delta, factor)
            case "arctan":
                code.lane("mul", factor, g, g)
                code.muladd(factor, factor, math.pi / 2 * slope, math.pi / 2 / slope)
                code.lane("div", delta, delta, factor)
            case "ramp":
                code.activate("abs", factor, y)
                code.compare(factor, factor, "<", 1)
                code.lane("mul", factor, factor, slope)
                code.lane("mul", delta, delta, factor)

    def _read(self, link: Link) -> nm.View:
        if link.delayed:
            return self._tapes[link.source - 1].window(0, self.rows.count)
        return self.outputs[link.source - 1] if link.source else self.rows.x

    def _signs(self, x: nm.View, signs: nm.View) -> nm.View:
        self.code.activate("sign", signs, x)
        return signs

    def _space(self, x: nm.View, link: Link) -> None:
        if link.spacing != 1:
            self.code.lane("mul", x, x, link.spacing)
