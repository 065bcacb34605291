"""Giving one part's nodes the faults that change values."""

from collections import defaultdict

from neuromachine.ext.engine import Defects
from neuromachine.isa.image import Array
from neuromachine.isa.patches import Patches, Reweighting
from neuromachine.machine.faults import faults_of
from neuromachine.machine.value_faults import DeadLane, SilentNode

from .faulty_coprocessor import FaultyCoprocessor
from .flips import find_flips
from .part import Part
from .sections import Assignment


def install_defects(part: Part, assignment: Assignment, patches: Patches) -> None:
    """For a part whose nodes are loaded. Only the first rank's other arguments are used."""
    settings, weights = part.settings, dict[Reweighting, Array]()
    flips = part.ranks.share(lambda: find_flips(settings, assignment, part.seed))
    runs_model = part.ranks.share(lambda: "mapping" in assignment.image.notes)
    faulty = defaultdict[int, FaultyCoprocessor](
        lambda: FaultyCoprocessor(settings, part.engine.requests.unit, runs_model)
    )
    for silent in faults_of(settings, SilentNode):
        faulty[silent.node].silent_ps = min(faulty[silent.node].silent_ps, silent.time_ps)
    for dead in faults_of(settings, DeadLane):
        lanes = faulty[dead.node].dead_lanes_ps
        lanes[dead.lane] = min(lanes.get(dead.lane, dead.time_ps), dead.time_ps)
    for node, own in part.ranks.share(lambda: dict(patches)).items():
        faulty[node].patches, faulty[node].weights = own, None if node in flips else weights
    part.faulty_coprocessors = dict(faulty)
    own_flips = {node: list(each) for node, each in flips.items() if part.owns(node)}
    Defects(part.engine, part.faulty_coprocessors, own_flips)
