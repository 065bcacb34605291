"""The losses of one sample, with their gradients, and the labels that each accepts."""

from collections.abc import Callable

import numpy as np

from neuromachine.builder.inputs import cast_input
from neuromachine.errors import InputError
from neuromachine.isa.image import Array

from ..frontend.functions import activate, mean, reduce, total
from ..frontend.values import Value, constant, lanes

CROSS_ENTROPY, SQUARED = "cross-entropy", "squared"
_ROUNDING = 1e-3  # By which a row of probabilities may miss a sum of 1.


def _cross_entropy(logits: Value, target: Value) -> tuple[Value, Value]:
    shifted = logits - reduce("max", logits, [0])
    raised = activate("exp", shifted)
    sums = total(raised, [0])
    return activate("log", sums) - total(target * shifted, [0]), raised / sums - target


def _squared(output: Value, target: Value) -> tuple[Value, Value]:
    error = output - target
    return mean(error * error, [0]), error * (2 / error.size)


LOSSES: dict[str, Callable[[Value, Value], tuple[Value, Value]]] = {
    CROSS_ENTROPY: _cross_entropy,
    SQUARED: _squared,
}


def loss_and_gradient(loss: str, output: Value, label: Value) -> tuple[Value, Value]:
    """A vector of one loss, and its gradient by the output. An integer label is a class."""
    if label.dtype != "float32":
        classes = constant(output.graph, np.arange(output.size, dtype=np.int32))
        label = lanes("compare.eq", classes, label, dtype="float32")
    value, gradient = LOSSES[loss](output.reshape(output.size), label.reshape(output.size))
    return value, gradient.reshape(*output.shape)


def loss_of_zeros(loss: str, labels: Array, outputs: int) -> float:
    """The mean loss of a model that knows nothing, and always answers 0."""
    if loss == CROSS_ENTROPY:
        return float(np.log(outputs))
    return float(np.square(labels, dtype=np.float64).mean()) if labels.ndim > 1 else 1 / outputs


def loss_of_constant(loss: str, labels: Array, outputs: int) -> float:
    """The least mean loss of a model that ignores its inputs, and answers with the mean target."""
    is_class = labels.ndim == 1
    target = np.bincount(labels) / len(labels) if is_class else labels.mean(0, np.float64)
    if loss == CROSS_ENTROPY:
        return float(target[target > 0] @ np.log(1 / target[target > 0]))
    variances = target * (1 - target) if is_class else labels.var(0, np.float64)
    return float(variances.sum() / outputs)


def checked_labels(loss: str, labels: Array, samples: int, shape: tuple[int, ...]) -> Array:
    """A class number for each sample, or a row of targets for an output of this shape."""
    outputs = int(np.prod(shape))
    if loss == CROSS_ENTROPY and (outputs < 2 or outputs not in shape):
        raise InputError(
            "cross-entropy needs an output with one score for each of two or more classes, but the "
            f"model's has shape {shape}; use --loss squared"
        )
    if labels.size == samples and (outputs == 1 or samples in labels.shape or samples == 1):
        labels = labels.reshape(samples, 1)
    if labels.ndim == 0 or len(labels) != samples:
        count = labels.size if labels.ndim == 0 or len(labels) == 1 else len(labels)
        raise InputError(f"there are {count:,} labels for {samples:,} samples")
    rows = labels.reshape(samples, -1)
    _refuse_first(rows, ~np.isfinite(rows), "but labels must be finite")
    if rows.shape[1] == 1 and outputs > 1:
        strays = ~np.isin(rows, np.arange(outputs))
        _refuse_first(rows, strays, f"but the classes are 0 to {outputs - 1}")
        return rows.ravel().astype(np.int32)
    if rows.shape[1] != outputs:
        raise InputError(
            f"each label has {rows.shape[1]:,} values, but the model's output has {outputs:,}"
        )
    if loss == CROSS_ENTROPY:
        _refuse_first(rows, rows < 0, "but cross-entropy needs probabilities")
        sums = rows.sum(axis=1, keepdims=True)
        if (wrong := np.flatnonzero(abs(sums - 1) > _ROUNDING)).size:
            raise InputError(
                f"label number {wrong[0] + 1:,} adds up to {sums.flat[wrong[0]]:g}, but "
                "cross-entropy needs probabilities that add up to 1"
            )
        rows = rows / sums
    return cast_input("labels", rows, "float32")


def _refuse_first(rows: Array, wrong: Array, reason: str) -> None:
    if wrong.any():
        row, column = np.argwhere(wrong)[0]
        verb = "is" if rows.shape[1] == 1 else "holds"
        raise InputError(f"label number {row + 1:,} {verb} {rows[row, column]:g}, {reason}")
