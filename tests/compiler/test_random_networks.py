"""Whatever the primitives, the machine and the mapping, the results are NumPy's."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from support.networks import RandomNetwork, compiled, expected, machine

from neuromachine.compiler import MAPPINGS
from neuromachine.simulation import simulate

machines = st.builds(
    machine,
    st.sampled_from(["ring:1", "ring:2", "ring:7", "grid:3x2", "torus:4x4", "hypercube:3"]),
    node__message_cycles=st.sampled_from([0, 20]),
    link__latency_ns=st.sampled_from([1, 100]),
    link__packet_bytes=st.sampled_from([4, 256]),
    link__channels=st.sampled_from(["buffered", "rendezvous"]),
    coprocessor__lanes=st.sampled_from([1, 4, 64]),
    coprocessor__clock_mhz=st.sampled_from([1, 100]),
)


@settings(max_examples=300, deadline=None, derandomize=True)
@given(
    seed=st.integers(0, 10**6),
    chosen=machines,
    mapping=st.sampled_from([*MAPPINGS, "tensor"]),
    planned=st.sampled_from([0, 1, 40]),
    samples=st.integers(1, 12),
)
def test_random_networks_match_numpy(seed, chosen, mapping, planned, samples):
    random = RandomNetwork(seed, streamed=planned > 0)
    samples = samples if planned else 1
    image = compiled(random.network, chosen, mapping, random.samples(planned or 1))
    inputs = random.samples(samples)

    result = simulate(chosen, image, inputs=inputs)

    for name, values in expected(random.network, inputs, samples).items():
        np.testing.assert_array_equal(result.outputs[name], values, strict=True)
    assert result.nodes.peak_memory_bytes.max() <= image.notes["mapping"]["memory_bytes"]
