"""Whether the answers survive: accuracy against labels, and differences from onnxruntime."""

from collections.abc import Iterator
from os import PathLike
from typing import Any

import numpy as np

from neuromachine.errors import InputError
from neuromachine.isa.image import Array

from .models import Model

_ONNX_TYPES = {"float": "float32", "double": "float64"}


def accuracy(outputs: dict[str, Array], labels: Array) -> dict[str, Any]:
    """Compare labels with the first output: classes, or scores for them along its last axis.

    Labels are class numbers from 0, or one-hot rows.
    """
    output = next(iter(outputs.values()))
    while output.ndim > 2 and output.shape[-1] == 1:
        output = output[..., 0]
    is_column = output.ndim < 2 or output.shape[-1] == 1
    if output.dtype.kind != "f" and is_column:
        predicted = output
    else:
        labels = _class_numbers(labels, output)
        predicted = output.argmax(axis=-1)
    if labels.size != predicted.size:
        raise InputError(f"there are {labels.size:,} labels for {predicted.size:,} samples")
    correct = int(np.count_nonzero(predicted.ravel() == labels.ravel()))
    return {"accuracy": correct / labels.size, "correct": correct, "samples": labels.size}


def _class_numbers(labels: Array, scores: Array) -> Array:
    classes = scores.shape[-1] if scores.ndim else 1
    if classes < 2 or not scores.size:
        raise InputError(
            "labels need a first output that holds class numbers, or a score for each of "
            f"several classes; it is {scores.dtype} of shape {scores.shape}"
        )
    if labels.size == scores.size and np.isin(labels, (0, 1)).all():
        rows = labels.reshape(-1, classes)
        if (rows.sum(axis=1) == 1).all():
            return np.asarray(rows.argmax(axis=1))
    if (strays := np.flatnonzero(~np.isin(labels, np.arange(classes)))).size:
        raise InputError(
            f"label number {strays[0] + 1:,} is {labels.flat[strays[0]]}, "
            f"but the classes are 0 to {classes - 1}"
        )
    return labels


class Reference:
    """A model in onnxruntime, on one thread and with its graph optimisations off."""

    def __init__(self, model: Model) -> None:
        try:
            import onnxruntime
        except ImportError:
            raise InputError("--check needs onnxruntime: pip install onnxruntime") from None
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.intra_op_num_threads = 1
        options.log_severity_level = 4
        try:
            source = model if isinstance(model, str | PathLike) else model.SerializeToString()
            self._session = onnxruntime.InferenceSession(source, options, ["CPUExecutionProvider"])
        except Exception as error:  # Its errors share no narrower base class.
            raise InputError(f"--check: onnxruntime cannot load the model: {error}") from None

    def differences(self, inputs: dict[str, Array], outputs: dict[str, Array]) -> dict[str, Any]:
        """The largest difference from onnxruntime, also as a share of each output's range."""
        try:
            runs = [self._session.run(list(outputs), feed) for feed in self._feeds(inputs)]
        except Exception as error:
            raise InputError(f"--check: onnxruntime cannot run the model: {error}") from None
        differences = {
            name: _difference(name, ours.ravel(), np.concatenate([np.ravel(p) for p in parts]))
            for (name, ours), *parts in zip(outputs.items(), *runs, strict=True)
        }
        return {
            "max_difference": max(each["absolute"] for each in differences.values()),
            "max_relative_difference": max(each["relative"] for each in differences.values()),
            "differences": differences,
        }

    def _feeds(self, inputs: dict[str, Array]) -> Iterator[dict[str, Array]]:
        """All samples at once, or one by one where the model's batch is fixed."""
        arrays, samples = {}, {}
        for port in self._session.get_inputs():
            element = port.type.removeprefix("tensor(").removesuffix(")")
            array = inputs[port.name].astype(_ONNX_TYPES.get(element, element), copy=False)
            if array.ndim != len(port.shape) and all(isinstance(n, int) for n in port.shape):
                array = array.reshape(port.shape)
            arrays[port.name] = array
            if port.shape and isinstance(port.shape[0], int) and port.shape[0]:
                samples[port.name] = len(array) // port.shape[0]
        count = max(samples.values(), default=1)
        streamed = {
            name: np.split(array, count)
            for name, array in arrays.items()
            if array.ndim and samples.get(name, len(array)) == count
        }
        for sample in range(count):
            yield arrays | {name: parts[sample] for name, parts in streamed.items()}


def _difference(name: str, ours: Array, theirs: Array) -> dict[str, float]:
    if ours.size != theirs.size:
        raise InputError(f"--check: {name} has {ours.size} values, and onnxruntime's {theirs.size}")
    unequal = (ours != theirs) & ~(np.isnan(ours) & np.isnan(theirs))
    gaps = np.abs(ours[unequal].astype(np.float64) - theirs[unequal])
    absolute = float(np.where(np.isnan(gaps), np.inf, gaps).max(initial=0))
    finite = theirs[np.isfinite(theirs)].astype(np.float64)
    # An output with a single value has no range, so its size serves.
    scale = (np.ptp(finite) or abs(finite[0])) if finite.size else 0
    return {"absolute": absolute, "relative": absolute / float(scale or 1)}
