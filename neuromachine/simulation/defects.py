"""Giving one part's nodes the faults that change values."""

from collections import defaultdict
from typing import Annotated

from msgspec import Meta

from neuromachine.ext.engine import Defects
from neuromachine.isa.encoding import decode
from neuromachine.isa.image import Array, Section
from neuromachine.isa.operands import View
from neuromachine.isa.patches import Patches, Reweighting
from neuromachine.machine.faults import faults_of
from neuromachine.machine.value_faults import DeadLane, SilentNode
from neuromachine.machine.values import convert

from .faulty_coprocessor import FaultyCoprocessor, ZeroPoint
from .flips import find_flips
from .part import Part
from .sections import Assignment

_Zero = Annotated[int, Meta(ge=-(2**31), le=2**31)]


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
    struck = list(faulty)
    for node, zeros in part.ranks.share(lambda: _zero_points(assignment, struck)).items():
        faulty[node].zero_points = zeros
    for node, own in part.ranks.share(lambda: dict(patches)).items():
        faulty[node].patches, faulty[node].weights = own, None if node in flips else weights
    part.faulty_coprocessors = dict(faulty)
    own_flips = {node: list(each) for node, each in flips.items() if part.owns(node)}
    Defects(part.engine, part.faulty_coprocessors, own_flips)


def _zero_points(assignment: Assignment, nodes: list[int]) -> dict[int, dict[int, ZeroPoint]]:
    """For each node, the products of a fixed-point model whose inputs have a zero point."""
    note = assignment.image.notes.get("fixed_point")
    given = note.get("zero_points", {}) if isinstance(note, dict) else {}
    if not (by_weights := convert("the note zero_points", given, dict[str, _Zero])):
        return {}

    def of_section(section: Section) -> dict[int, ZeroPoint]:
        names = dict(enumerate(segment.name for segment in section.segments))
        return {
            number: ZeroPoint(slot, by_weights[name])
            for number, (mnemonic, operands) in enumerate(decode(section.code.tolist()))
            if mnemonic.startswith("contract")
            for slot, view in enumerate(operands)
            if slot and isinstance(view, View)
            if (name := names.get(view.segment)) in by_weights
        }

    return {node: of_section(code) for node in nodes if (code := assignment.section_of(node))}
