"""Estimates of this computer's memory, so that a run that cannot fit is refused at once."""

from collections.abc import Collection

from neuromachine.errors import InputError
from neuromachine.isa import limits
from neuromachine.isa.encoding import decode
from neuromachine.isa.image import Section
from neuromachine.isa.operands import Label, View
from neuromachine.machine import Settings

from .sections import Assignment

_ENDS = ("halt", "trap", "fail")


def check_segments(
    assignment: Assignment, settings: Settings, rank_count: int, timing_only: bool
) -> None:
    """Count a rank's share of the segments that are sure to be used. The engine counts the rest."""
    copies = [(section, len(nodes)) for section, nodes, _ in assignment.members()]
    most = sum(count * _own_bytes(each, range(len(each.segments))) for each, count in copies)
    if most // rank_count <= limits.usable_memory_bytes():
        return
    sizes = [(_own_bytes(each, _surely_used(each, timing_only)), count) for each, count in copies]
    # A node that overflows its own memory traps, which says more.
    total = sum(size * count for size, count in sizes if size <= settings.node.memory_bytes)
    limits.check_memory(total // rank_count, f"the tensors of {settings.fabric.count:,} nodes")


def likely_bytes(assignment: Assignment) -> int:
    """Code for all nodes may have tensors that only a few use. Other code is taken to use all."""
    total = 0
    for section, nodes, _ in assignment.members():
        used = range(len(section.segments)) if section.nodes else _surely_used(section, False)
        total += len(nodes) * _own_bytes(section, used)
    return total


def _own_bytes(section: Section, numbers: Collection[int]) -> int:
    """What each node needs for itself. A block that is only read is held once."""
    chosen = (each for number, each in enumerate(section.segments) if number in numbers)
    return sum(each.size_bytes for each in chosen if each.writable and len(each.data) < 2)


def _surely_used(section: Section, timing_only: bool) -> set[int]:
    """The segments with data, and those of instructions that no branch passes over."""
    used = {number for number, segment in enumerate(section.segments) if segment.data}
    skipped_until = 0
    try:
        for number, (mnemonic, operands) in enumerate(decode(section.code.tolist())):
            if number >= skipped_until and not timing_only:
                used.update(each.segment for each in operands if isinstance(each, View))
            if operands and isinstance(operands[-1], Label):
                skipped_until = max(skipped_until, operands[-1].position or 0)
            elif mnemonic in _ENDS:
                break
    except InputError:  # An illegal instruction ends the program too.
        pass
    return used
