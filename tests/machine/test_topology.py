import numpy as np
import pytest

from neuromachine.errors import InputError
from neuromachine.machine import parse_topology
from neuromachine.machine.topology import NO_LINK

SHAPES = ["grid:3x5", "torus:2x2", "torus:1x8", "torus:3x5", "torus:4x4x4", "ring:1", "hypercube:4"]


def neighbours(topology):
    table = topology.neighbours(np.arange(topology.count))
    return [sorted(int(node) for node in row if node != NO_LINK) for row in table]


@pytest.mark.parametrize(
    ("shape", "node", "expected"),
    [
        ("grid:3x5", 0, [1, 3]),
        ("grid:3x5", 4, [1, 3, 5, 7]),
        ("torus:3x5", 0, [1, 2, 3, 12]),
        ("torus:2x2", 0, [1, 2]),
        ("Ring:8", 0, [1, 7]),
        ("hypercube:3", 5, [1, 4, 7]),
    ],
)
def test_neighbours(shape, node, expected):
    assert neighbours(parse_topology(shape))[node] == expected


@pytest.mark.parametrize("shape", SHAPES)
def test_distances_are_those_of_a_breadth_first_search(shape):
    topology = parse_topology(shape)
    links = neighbours(topology)
    for source in range(topology.count):
        hops, queue = {source: 0}, [source]
        for node in queue:
            fresh = [other for other in links[node] if other not in hops]
            hops |= dict.fromkeys(fresh, hops[node] + 1)
            queue += fresh
        assert dict(enumerate(topology.distance(source, np.arange(topology.count)))) == hops


@pytest.mark.parametrize("shape", SHAPES)
def test_the_snake_visits_every_node_along_links(shape):
    topology = parse_topology(shape)
    assert sorted(topology.snake) == list(range(topology.count))
    assert (topology.distance(topology.snake[:-1], topology.snake[1:]) == 1).all()


@pytest.mark.parametrize(
    "shape", ["torus:0x4", "ring:2x2", "hypercube:99999", "torus:9999x9999", ""]
)
def test_bad_shapes_are_named(shape):
    with pytest.raises(InputError, match=repr(shape)):
        parse_topology(shape)
