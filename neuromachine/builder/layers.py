"""Layers of neurons, and what the faults of a network make of them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from neuromachine.errors import InputError, unknown
from neuromachine.isa.image import Array
from neuromachine.machine.faults import blaming, faults_of
from neuromachine.machine.value_faults import (
    Drift,
    NetworkFault,
    NewWeights,
    StuckInput,
    StuckOutput,
    WeightsFile,
)

from .job import Job


@dataclass(frozen=True, eq=False)
class Layer:
    """Neurons, with a row of `weights` for each, and a bias or a threshold unless they have none.

    `stuck_outputs` has values by neuron, and `stuck_inputs` by neuron and input.
    """

    name: str
    weights: Array
    biases: Array | None = None
    stuck_outputs: dict[int, float] = field(default_factory=dict)
    stuck_inputs: dict[tuple[int, int], float] = field(default_factory=dict)
    aliases: tuple[str, ...] = ()


def take_faults(job: Job, layers: Sequence[Layer], unnumbered: int = 0) -> list[Layer]:
    """The layers as the job's faults leave them. The caller must make its code from these.

    The last few may be `unnumbered`: no fault can name them, but they drift with all the rest.
    """
    faulty, faults = list(layers), faults_of(job.settings, NetworkFault)
    numbered = layers[: len(layers) - unnumbered]
    faults.sort(key=lambda fault: isinstance(fault, Drift))  # Replaced weights drift too.
    drifts = [0] * len(layers)
    for fault in faults:
        with blaming(fault.spec):
            if not layers:
                raise InputError("the program has no layers with weights")
            for place in [_place_of(fault.layer, numbered)] if fault.layer else range(len(layers)):
                if isinstance(fault, Drift):
                    drifts[place] += 1
                    generator = job.generator("drift", place, drifts[place])
                    faulty[place] = _drifted(faulty[place], fault, generator)
                else:
                    faulty[place] = _damaged(faulty[place], fault, job)
    job.taken_faults.update(fault.spec for fault in faults)
    return faulty


def _place_of(name: str, layers: Sequence[Layer]) -> int:
    """A number comes before a name, since some exporters name their nodes with digits."""
    numbers = [str(number) for number in range(1, len(layers) + 1)]
    if name in numbers:
        return numbers.index(name)
    for place, layer in enumerate(layers):
        if name == layer.name or name in layer.aliases:
            return place
    choices = (f"{number} or {layer.name}" for number, layer in zip(numbers, layers, strict=True))
    raise unknown("layer", name, choices)


def _damaged(layer: Layer, fault: NetworkFault, job: Job) -> Layer:
    neurons, inputs = layer.weights.shape
    if isinstance(fault, WeightsFile):
        return _with_rows(layer, slice(None), _rows(job.fault_files[fault.path], layer))
    assert isinstance(fault, StuckOutput | StuckInput | NewWeights)
    if fault.neuron >= neurons:
        raise InputError(f"{layer.name} has neurons 0 to {neurons - 1}")
    if isinstance(fault, NewWeights):
        return _with_rows(layer, slice(fault.neuron, fault.neuron + 1), np.array([fault.weights]))
    if isinstance(fault, StuckOutput):
        return replace(layer, stuck_outputs=layer.stuck_outputs | {fault.neuron: fault.value})
    if fault.input >= inputs:
        raise InputError(f"the neurons of {layer.name} have inputs 0 to {inputs - 1}")
    stuck = {(fault.neuron, fault.input): fault.value}
    return replace(layer, stuck_inputs=layer.stuck_inputs | stuck)


def _rows(array: Array, layer: Layer) -> Array:
    neurons = len(layer.weights)
    rows = np.atleast_2d(array) if neurons == 1 else np.atleast_1d(array)
    if len(rows) != neurons:
        raise InputError(
            f"{layer.name} needs a row for each of its {neurons:,} neurons, "
            f"but the file has the shape {array.shape}"
        )
    if not (np.abs(rows) <= np.finfo(np.float32).max).all():
        raise InputError("the file holds NaN, infinity or a number too large for float32")
    return rows.reshape(neurons, -1)


def _with_rows(layer: Layer, neurons: slice, rows: Array) -> Layer:
    """A row has a neuron's weights, and may end with its bias."""
    weights = layer.weights.astype(float)
    biases = None if layer.biases is None else layer.biases.astype(float)
    inputs, given = weights.shape[1], rows.shape[1]
    if biases is not None and given == inputs + 1:
        biases[neurons] = rows[:, -1]
    elif given != inputs:
        bias = "no bias" if biases is None else "a bias, which may follow them"
        raise InputError(
            f"a neuron of {layer.name} has {inputs:,} weights and {bias}; {given:,} are given"
        )
    weights[neurons] = rows[:, :inputs]
    return replace(layer, weights=weights, biases=biases)


def _drifted(layer: Layer, fault: Drift, generator: "np.random.Generator") -> Layer:
    def moved(values: Array) -> Array:
        return values + generator.normal(fault.mean, fault.variance**0.5, values.shape)

    weights = moved(layer.weights)
    biases = None if layer.biases is None else moved(layer.biases)
    return replace(layer, weights=weights, biases=biases)
