"""Runs models in fixed point on the simulated machine."""

import numpy as np
import pytest

import neuromachine as nm

each_format = pytest.mark.parametrize("dtype", ["int8", "int16"])


def run_fixed(model, dtype, inputs=None, topology="grid:1", mapping="tensor", **options):
    machine = nm.Machine(topology=topology, settings={"coprocessor.format": dtype})
    return machine.run(model, inputs=inputs, mapping=mapping, **options)


def largest_error(outputs, expected):
    """The largest difference in any output, as a share of that output's range with 0 in it."""
    assert outputs.keys() == expected.keys()
    errors = []
    for name, right in expected.items():
        assert (outputs[name].dtype, outputs[name].shape) == (right.dtype, right.shape)
        spread = np.ptp(np.append(right, 0).astype(float)) or 1
        errors.append(np.abs(outputs[name].astype(float) - right).max() / spread)
    return np.max(errors)
