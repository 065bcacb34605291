"""The open-loop structure: which neurons read which signals, and where their weights lie."""

from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

import neuromachine as nm

from .design import Design

MOST_WEIGHTS = 2**24

Vector = TypeVar("Vector", nm.View, NDArray[Any])


@dataclass(frozen=True)
class Link:
    """Columns of a layer's weights, and what they read: the input is source 0, then the layers.

    A `delayed` link reads the previous sample's outputs. `spacing` turns a sum into an integral.
    """

    source: int
    columns: slice
    delayed: bool
    spacing: float


@dataclass(frozen=True)
class Layer:
    """A row of weights for each neuron: its links in order, and then its bias."""

    neurons: int
    links: tuple[Link, ...]
    offset: int

    @property
    def end(self) -> int:
        return self.offset + self.neurons * int(self.links[-1].columns.stop + 1)

    def of(self, weights: Vector) -> Vector:
        """This layer's matrix, within a vector laid out like the weights."""
        return weights[self.offset : self.end].reshape(self.neurons, -1)


class Structure:
    """All weights lie in one vector, layer after layer. Centres have no layers, but a row each."""

    def __init__(self, design: Design, features: int) -> None:
        self.design = design
        self.layers = [] if design.structure == "centres" else _layers(design, features)
        self.size = self.layers[-1].end if self.layers else design.classes * features
        if self.size > MOST_WEIGHTS:
            raise nm.InputError(f"a network may have {MOST_WEIGHTS:,} weights, not {self.size:,}")

    def adjustable(self) -> NDArray[np.bool_]:
        """Feedback weights count as thresholds: they shift one by the last output."""
        mask = np.ones(self.size, bool)
        for layer in self.layers:
            for link in layer.links:
                layer.of(mask)[:, link.columns] = self.design.learn == "all" or link.delayed
        if self.design.structure == "continuum":
            self.layers[-1].of(mask)[:, -1] = False
        return mask

    def fixed_values(self) -> NDArray[np.float32]:
        """What is not adjustable is 1, or 0 if it is a bias."""
        values = np.ones(self.size, np.float32)
        for layer in self.layers:
            layer.of(values)[:, -1] = 0
        return values

    def gains(self) -> NDArray[np.float64]:
        """Each weight's rate. Under an integral, a finer division must not slow the search."""
        rates = np.broadcast_to(self.design.rate, max(len(self.layers), 1))
        gains = np.full(self.size, rates[0])
        for layer, rate in zip(self.layers, rates, strict=False):
            layer.of(gains)[:] = rate
            for link in layer.links if self.design.search != "second-order" else ():
                layer.of(gains)[:, link.columns] /= link.spacing
                if link.source:
                    self.layers[link.source - 1].of(gains)[:] /= link.spacing
        return np.where(self.adjustable(), gains, 0.0)


def _layers(design: Design, features: int) -> list[Layer]:
    widths = [features, *design.hidden, design.output_neurons]
    last, layers = len(widths) - 1, list[Layer]()
    integrated = {"integral": 0, "continuum": 1}.get(design.structure)
    for number in range(1, last + 1):
        present = range(number) if design.structure == "cross" else [number - 1]
        past = sorted({number, last}) if design.structure == "feedback" else []
        links, column = [], 0
        for source in (*present, *past):
            columns = slice(column, column + widths[source])
            spacing = 1 / widths[source] if source == integrated else 1
            links.append(Link(source, columns, source >= number, spacing))
            column = columns.stop
        layers.append(Layer(widths[number], tuple(links), layers[-1].end if layers else 0))
    return layers
