"""What a program is built for."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from neuromachine.isa.image import Array
from neuromachine.machine import Settings, Topology
from neuromachine.machine.damage import usable_nodes
from neuromachine.machine.faults import faults_of
from neuromachine.machine.value_faults import DeadLane, SilentNode

from .text import Text

UNNAMED = ""


@dataclass(frozen=True)
class Job:
    """The machine, the user's inputs and the options of one run.

    An input given without a name is kept under `UNNAMED`, and feeds a program's only input.
    `calibration` holds inputs from which a fixed-point compiler takes its scales.
    `titles` has the header of each input that came from a table, and `texts` the inputs that the
    program's file lists in `TEXT_INPUTS`. `fault_files` has the arrays that faults name, and
    `taken_faults` the specs of those that `take_faults` has handed to the program.
    """

    settings: Settings
    inputs: dict[str, Array] = field(default_factory=dict)
    seed: int = 0
    mapping: str = "auto"
    calibration: dict[str, Array] = field(default_factory=dict)
    titles: dict[str, list[str]] = field(default_factory=dict)
    texts: dict[str, Text] = field(default_factory=dict)
    fault_files: dict[str, Array] = field(default_factory=dict)
    taken_faults: set[str] = field(default_factory=set)

    @property
    def topology(self) -> Topology:
        return self.settings.fabric

    @property
    def usable_nodes(self) -> Array:
        """All but those that are dead from the start, or that dead ones cut off from the host."""
        return usable_nodes(self.settings)

    @property
    def has_faulty_sums(self) -> bool:
        """Whether a dead lane or a silent node spoils products, so that none should steer."""
        return any(faults_of(self.settings, kind) for kind in (DeadLane, SilentNode))

    def generator(self, *keys: Any) -> "np.random.Generator":
        """Random numbers that depend only on the seed and on the keys, which name their use."""
        return seeded_generator(self.seed, *keys)


def seeded_generator(seed: int, *keys: Any) -> "np.random.Generator":
    return np.random.default_rng([seed, *repr(keys).encode()])
