import numpy as np
import pytest
from support.machines import ONE_NODE, on_any_machine

import neuromachine as nm


@on_any_machine
@pytest.mark.parametrize("shape", [(1, 1), (1, 12), (7, 1), (13, 30), (32, 32), (50, 17)])
def test_it_agrees_with_numpy(machine, shape):
    x = np.random.default_rng(0).normal(size=shape)
    result, expected = machine.run("fourier", x), np.fft.fft2(x)
    error = np.abs(result.outputs["real"] + 1j * result.outputs["imag"] - expected).max()
    assert error < 1e-6 * np.abs(expected).max()
    assert result.result["relative_error"] < 1e-6


def test_a_long_vector_is_one_row():
    x = np.random.default_rng(0).normal(size=44_100)
    imag = ONE_NODE.run("fourier", x).outputs["imag"]
    np.testing.assert_allclose(imag, np.fft.fft(x).imag[None], atol=1e-3)


def test_the_exchange_is_the_matrix_less_each_nodes_own_block():
    result = nm.Machine(topology="ring:4").run("fourier", params={"n": 32})
    assert result.traffic.payload_bytes == 8 * 32 * 32 * 3 // 4


def test_weights_that_no_node_can_hold_are_refused():
    with pytest.raises(nm.InputError, match="10,007 by 10,007 weights"):
        ONE_NODE.run("fourier", np.ones(10_007))


def test_what_could_overflow_is_refused():
    with pytest.raises(nm.InputError, match="too large for float32"):
        ONE_NODE.run("fourier", np.full((4, 4), 1e38))
