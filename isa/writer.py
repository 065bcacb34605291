"""Writing one section, instruction by instruction. The assembler and the builder both use it."""

from array import array
from collections.abc import Sequence

import numpy as np
from numpy.typing import DTypeLike

from .encoding import encode
from .errors import InputError
from .image import Array, Section, Segment
from .operands import EncodedView, Label, Operand, View, element_type
from .table import HOST, MNEMONICS, Cost

_ON_COPROCESSOR = {mnemonic for mnemonic, (row, _) in MNEMONICS.items() if row.on_coprocessor}
_ELEMENTWISE = {
    mnemonic
    for mnemonic, (row, _) in MNEMONICS.items()
    if row.cost is Cost.LANES and "table" not in row.operands
}


def broadcast_sources(mnemonic: str, operands: tuple[Operand, ...]) -> tuple[Operand, ...]:
    """The operands, with the sources of an elementwise instruction in the shape of its result."""
    if mnemonic in _ELEMENTWISE and operands and isinstance(operands[0], View):
        shape = operands[0].shape
        return tuple(x.broadcast_to(shape) if isinstance(x, View) else x for x in operands)
    return operands


class SectionWriter:
    """Collects segments and instructions. `place` and `layer` label the instructions to come."""

    def __init__(self, nodes: Sequence[int] | None = None) -> None:
        self.nodes = None if nodes is None else tuple(map(int, nodes))
        self.segments: list[Segment] = []
        self.place = ""
        self.layer = ""
        self._words = array("q")
        self._places: list[str] = []
        self._layers: list[str] = []
        self._jumps: list[tuple[int, Label]] = []
        self._last_mnemonic = ""
        self._last_label_position = -1

    @property
    def count(self) -> int:
        """The instructions so far, which is the number of the next."""
        return len(self._places)

    def declare(
        self,
        name: str,
        dtype: DTypeLike,
        shape: Sequence[int],
        data: Sequence[Array] = (),
        writable: bool = True,
    ) -> View:
        """Add a segment, as `Segment` describes it, and return a view of all of it."""
        extents = tuple(map(int, shape))
        if any(extent < 0 for extent in extents):
            raise InputError(f"{name} cannot have the negative shape {extents}")
        if len(data) > 1 and len(data) != len(self.nodes or ()):
            raise InputError(f"{name} needs one array, or one for each node of its section")
        segment = Segment(name, element_type(dtype), extents, tuple(data), writable)
        self.segments.append(segment)
        return View.dense(len(self.segments) - 1, segment.dtype, extents)

    def emit(self, mnemonic: str, *operands: Operand) -> None:
        """Append an instruction. Sources of an elementwise one are broadcast to its result."""
        if mnemonic in _ON_COPROCESSOR and self.nodes == (HOST,):
            raise InputError(f"the host only feeds and collects, so it cannot run {mnemonic}")
        self.append(mnemonic, broadcast_sources(mnemonic, operands), self.layer)
        if operands and isinstance(operands[-1], Label):
            self._jumps.append((len(self._words) - 1, operands[-1]))

    def append(self, mnemonic: str, operands: Sequence[Operand | EncodedView], layer: str) -> None:
        """Append an instruction just as it is given."""
        try:
            self._words.fromlist(encode(mnemonic, operands))
        except OverflowError:
            raise InputError("an offset, extent or stride does not fit 64 bits") from None
        self._places.append(self.place)
        self._layers.append(layer)
        self._last_mnemonic = mnemonic

    def mark(self, label: Label) -> None:
        """Place a label at the next instruction."""
        if label.position is not None:
            raise InputError(f"label {label.name!r} is defined twice")
        label.position = self._last_label_position = len(self._places)

    def finish(self) -> Section:
        """The section, with a `halt` added if execution could run past its end."""
        ends = self._last_mnemonic in ("halt", "jump", "trap", "fail")
        if not ends or self._last_label_position == len(self._places):
            self.emit("halt")
        for word, label in self._jumps:
            if label.position is None:
                raise InputError(f"label {label.name!r} is not defined")
            self._words[word] = label.position
        code = np.array(self._words, np.int64)
        places, layers = tuple(self._places), tuple(self._layers)
        return Section(self.nodes, code, tuple(self.segments), places, layers)
