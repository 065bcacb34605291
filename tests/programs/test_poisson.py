import numpy as np
import pytest
from scipy.fft import dstn, idstn
from support.machines import ONE_NODE, on_any_machine

import neuromachine as nm


def error(machine, f, **params):
    """The sine transform makes the operator diagonal."""
    rows, columns = (2 - 2 * np.cos(np.pi * np.arange(1, n + 1) / (n + 1)) for n in f.shape)
    exact = idstn(dstn(f, type=1) / (rows[:, None] + columns), type=1)
    u = machine.run("poisson", f, params).outputs["u"]
    return np.linalg.norm(u - exact) / np.linalg.norm(exact)


@on_any_machine
@pytest.mark.parametrize("shape", [(1, 1), (1, 20), (9, 2), (23, 31)])
def test_it_agrees_with_scipy(machine, shape):
    assert error(machine, np.random.default_rng(0).normal(size=shape)) < 1e-5


@pytest.mark.parametrize("tolerance", [0.5, 1e-2, 1e-4, 1e-5])
def test_the_tolerance_bounds_the_error_of_a_smooth_field(tolerance):
    assert tolerance / 100 < error(ONE_NODE, np.ones((120, 90)), tolerance=tolerance) < tolerance


def test_the_finest_tolerance_leaves_only_rounding():
    assert error(ONE_NODE, np.ones((120, 90)), tolerance=1e-6) < 2e-6


@pytest.mark.parametrize("scale", [1e-25, 1e25])
def test_the_scale_does_not_matter(scale):
    assert error(ONE_NODE, np.full((9, 9), scale)) < 1e-5


def test_no_source_gives_no_field():
    assert not nm.Machine().run("poisson", np.zeros((3, 3))).outputs["u"].any()


@pytest.mark.parametrize(("scale", "tolerance"), [(1, 1e-12), (1e-25, 1e-12), (1e38, 1e-5)])
def test_what_float32_cannot_reach_fails(scale, tolerance):
    with pytest.raises(nm.MachineError, match="did not converge"):
        nm.Machine().run("poisson", np.full((20, 20), scale), {"tolerance": tolerance})
