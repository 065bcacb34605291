"""Which bits of the nodes' memory flip."""

from collections import defaultdict
from collections.abc import Iterator
from typing import TypeAlias

import numpy as np

from neuromachine.builder.job import seeded_generator
from neuromachine.errors import InputError, unknown
from neuromachine.isa.image import Segment
from neuromachine.isa.operands import ELEMENT_BYTES
from neuromachine.machine import Settings
from neuromachine.machine.faults import blaming, faults_of
from neuromachine.machine.value_faults import FlippedBit, RandomFlips

from .result import Column
from .sections import Assignment

Flips: TypeAlias = dict[int, list[tuple[int, int, Column]]]  # By node: time, segment and bits.


class Bits:
    """The bits of the tensors of all nodes, numbered by node, by tensor and by address."""

    def __init__(self, assignment: Assignment) -> None:
        self._assignment = assignment
        rows = [np.zeros((0, 3), np.int64)]
        for section, nodes, shares in assignment.members():
            for number, segment in enumerate(section.segments):
                sizes = np.array([block.nbytes for block in segment.data] or [segment.size_bytes])
                own = sizes[shares] if len(sizes) > 1 else sizes
                rows.append(np.column_stack(np.broadcast_arrays(nodes, number, 8 * own)))
        table = np.concatenate(rows)
        self._nodes, self._segments, sizes = table[np.argsort(table[:, 0], kind="stable")].T
        self._starts = np.concatenate([[0], sizes.cumsum()])

    def span(self, node: int | None = None) -> range:
        """The numbers of one node's bits, or of all."""
        if node is None:
            return range(self._starts[-1])
        return range(*self._starts[np.searchsorted(self._nodes, [node, node + 1])])

    def by_segment(self, numbers: Column) -> Iterator[tuple[int, int, Column]]:
        """These bits as (node, segment, places in the segment)."""
        numbers = np.sort(numbers)
        rows, firsts = np.unique(np.searchsorted(self._starts, numbers, "right") - 1, True)
        for row, part in zip(rows, np.split(numbers, firsts[1:]), strict=False):
            yield int(self._nodes[row]), int(self._segments[row]), part - self._starts[row]

    def number_of(self, fault: FlippedBit) -> int:
        tensors = self._tensors(fault.node)
        if fault.tensor not in tensors:
            raise unknown(f"tensor of node {fault.node}:", fault.tensor, tensors)
        row = np.searchsorted(self._nodes, fault.node) + list(tensors).index(fault.tensor)
        width = 8 * ELEMENT_BYTES[tensors[fault.tensor].dtype]
        first, stop = map(int, self._starts[row : row + 2])
        if fault.element >= (stop - first) // width:
            raise InputError(f"node {fault.node} holds {(stop - first) // width:,} elements of it")
        if fault.bit >= width:
            raise InputError(f"its elements have bits 0 to {width - 1}")
        return first + fault.element * width + fault.bit

    def spec_of(self, number: int) -> str:
        ((node, segment, (place,)),) = self.by_segment(np.array([number]))
        name, tensor = list(self._tensors(node).items())[segment]
        element, bit = divmod(place, 8 * ELEMENT_BYTES[tensor.dtype])
        return f"bit:{node}:{name}:{element}:{bit}"

    def _tensors(self, node: int) -> dict[str, Segment]:
        """By name. A node may hold several parts of one tensor: `w`, `w#2`, and so on."""
        section, tensors = self._assignment.section_of(node), dict[str, Segment]()
        for segment in section.segments if section else ():
            name, count = segment.name, 1
            while name in tensors:
                count += 1
                name = f"{segment.name}#{count}"
            tensors[name] = segment
        return tensors


def find_flips(settings: Settings, assignment: Assignment, seed: int) -> Flips:
    given, random = faults_of(settings, FlippedBit), faults_of(settings, RandomFlips)
    if not (given or random):
        return {}
    bits, by_time = Bits(assignment), defaultdict[int, list[int]](list)
    for fault in given:
        with blaming(fault.spec):
            by_time[fault.time_ps].append(bits.number_of(fault))
    for ordinal, shower in enumerate(random):
        with blaming(shower.spec):
            generator = seeded_generator(seed, "bits", ordinal)
            by_time[shower.time_ps] += _drawn(bits.span(shower.node), shower.count, generator)
    flips: Flips = {}
    for time_ps, numbers in sorted(by_time.items()):
        for node, segment, places in bits.by_segment(np.array(numbers, np.int64)):
            flips.setdefault(node, []).append((time_ps, segment, places))
    return flips


def _drawn(span: range, count: int, generator: "np.random.Generator") -> list[int]:
    if count > len(span):
        raise InputError(f"the tensors of machine code there have only {len(span):,} bits")
    numbers: list[int] = (span.start + generator.choice(len(span), count, replace=False)).tolist()
    return numbers
