"""The places where a kind of fault can strike, numbered from 0."""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from neuromachine.builder import Layer
from neuromachine.isa.image import Image
from neuromachine.machine import Settings
from neuromachine.machine.damage import Damage
from neuromachine.machine.topology import NO_LINK
from neuromachine.machine.value_faults import neuron_lanes
from neuromachine.simulation.flips import Bits
from neuromachine.simulation.sections import Assignment


class Sites(NamedTuple):
    """How many there are, and the spec of the fault at each."""

    size: int
    spec: Callable[[int], str]


def find_sites(
    kind: str, settings: Settings, image: Image, layers: Sequence[Layer], stuck_at: float
) -> Sites:
    value = f"={stuck_at!r}".removesuffix(".0") if stuck_at else ""
    damage = Damage(settings)
    nodes = damage.living
    match kind:
        case "neuron":
            return _in_layers([layer.weights.shape[:1] for layer in layers], f"neuron:{{}}{value}")
        case "input":
            return _in_layers([layer.weights.shape for layer in layers], f"input:{{}}{value}")
        case "lane":
            lanes = neuron_lanes(settings)
            return Sites(len(nodes) * lanes, lambda n: f"lane:{nodes[n // lanes]}:{n % lanes}")
        case "node":
            return Sites(len(nodes), lambda site: f"node:{nodes[site]}:silent")
        case "bit":
            bits = Bits(Assignment(image, settings.fabric, (), damage.dead))
            return Sites(len(bits.span()), bits.spec_of)
    return _links(settings)


def _in_layers(shapes: list[tuple[int, ...]], form: str) -> Sites:
    starts = [0, *accumulate(int(np.prod(shape)) for shape in shapes)]

    def spec(site: int) -> str:
        number = bisect_right(starts, site)
        place = np.unravel_index(site - starts[number - 1], shapes[number - 1])
        return form.format(":".join(map(str, (number, *place))))

    return Sites(starts[-1], spec)


def _links(settings: Settings) -> Sites:
    table = settings.fabric.neighbours(np.arange(settings.fabric.count))
    sources, ports = np.nonzero(table != NO_LINK)
    ends = np.unique(np.sort(np.column_stack([sources, table[sources, ports]])), axis=0)
    return Sites(len(ends), lambda site: "link:{}-{}".format(*ends[site]))
