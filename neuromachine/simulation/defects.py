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
# Of training. If these fell silent, a ruined network would report a loss of 0.
_BOOKKEEPING = ("(loss)", "(all-reduce)", "(update)")


def install_defects(part: Part, assignment: Assignment, patches: Patches) -> None:
    """For a part whose nodes are loaded. Only the first rank's other arguments are used."""
    settings, weights = part.settings, dict[Reweighting, Array]()
    flips = part.ranks.share(lambda: find_flips(settings, assignment, part.seed))
    runs_model = part.ranks.share(lambda: assignment.image.is_model)
    faulty = defaultdict[int, FaultyCoprocessor](
        lambda: FaultyCoprocessor(settings, part.engine.requests.unit, runs_model)
    )
    for silent in faults_of(settings, SilentNode):
        faulty[silent.node].silent_ps = min(faulty[silent.node].silent_ps, silent.time_ps)
    for dead in faults_of(settings, DeadLane):
        lanes = faulty[dead.node].dead_lanes_ps
        lanes[dead.lane] = min(lanes.get(dead.lane, dead.time_ps), dead.time_ps)
    for node, known in part.ranks.share(lambda: _model_facts(assignment, list(faulty))).items():
        faulty[node].zero_points, faulty[node].spared = known
    for node, own in part.ranks.share(lambda: dict(patches)).items():
        faulty[node].patches, faulty[node].weights = own, None if node in flips else weights
    part.faulty_coprocessors = dict(faulty)
    own_flips = {node: list(each) for node, each in flips.items() if part.owns(node)}
    Defects(part.engine, part.faulty_coprocessors, own_flips)


def _model_facts(
    assignment: Assignment, nodes: list[int]
) -> dict[int, tuple[dict[int, ZeroPoint], set[int]]]:
    """For each node of a model, its zero points and the instructions that are no neuron's work."""
    if not assignment.image.is_model:
        return {}
    note = assignment.image.notes.get("fixed_point")
    given = note.get("zero_points", {}) if isinstance(note, dict) else {}
    by_weights = convert("the note zero_points", given, dict[str, _Zero])
    return {
        node: (
            _zero_points(code, by_weights) if by_weights else {},
            {number for number, layer in enumerate(code.layers) if layer in _BOOKKEEPING},
        )
        for node in nodes
        if (code := assignment.section_of(node))
    }


def _zero_points(section: Section, by_weights: dict[str, int]) -> dict[int, ZeroPoint]:
    """The products whose inputs have one, by instruction number."""
    names = dict(enumerate(segment.name for segment in section.segments))
    return {
        number: ZeroPoint(slot, by_weights[name])
        for number, (mnemonic, operands) in enumerate(decode(section.code.tolist()))
        if mnemonic.startswith("contract")
        for slot, view in enumerate(operands)
        if slot and isinstance(view, View)
        if (name := names.get(view.segment)) in by_weights
    }
