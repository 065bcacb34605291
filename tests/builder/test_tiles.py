import numpy as np
import pytest

import neuromachine as nm

DIRECTIONS = {"up": (-1, 0), "down": (1, 0), "left": (0, -1), "right": (0, 1)}


def neighbours(job):
    builder = nm.Builder(job.settings)
    shape = job.inputs["x"].shape
    tiles = nm.Tiles(builder.code(), *shape)
    x = tiles.feed(builder.input("x", shape))
    tiles.exchange(x)
    for name, direction in DIRECTIONS.items():
        tiles.collect(builder.output(name, shape), tiles.shifted(x, *direction))
    return builder.image()


@pytest.mark.parametrize("topology", ["grid:1", "ring:5", "grid:3x4", "torus:3x2x3", "hypercube:5"])
@pytest.mark.parametrize("shape", [(1, 1), (2, 40), (17, 13)])
def test_halos_come_from_tiles_one_hop_away(topology, shape):
    x = np.random.default_rng(0).random(shape, np.float32)
    result = nm.Machine(topology=topology).run(neighbours, {"x": x})
    for name, (down, right) in DIRECTIONS.items():
        expected = np.roll(np.pad(x, 1), (-down, -right), (0, 1))[1:-1, 1:-1]
        assert (result.outputs[name] == expected).all()
    assert result.traffic.packet_hops == result.traffic.messages


def test_a_square_gets_square_tiles():
    result = nm.Machine(topology="hypercube:4").run(neighbours, {"x": np.ones((32, 32))})
    assert result.traffic.payload_bytes == 2 * 2 * 3 * 32 * 4  # Both ways over three cuts, twice.
