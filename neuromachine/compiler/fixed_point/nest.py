"""Writes integer maps over one nest of loops, and keeps track of what their integers stand for."""

from collections import Counter
from dataclasses import dataclass, field, replace

import numpy as np

from neuromachine.compiler.primitives import Access, Argument, Map, Primitive, Tensor
from neuromachine.isa.image import Array

from .indexing import along, renumbered
from .scales import WIDE, Form, integers, multiplier_and_shift, range_of, wide_scale


@dataclass(frozen=True)
class Term:
    """The reals `source * scale + offset`, whose magnitudes are up to `reach`.

    Scale and offset are one number, or have an axis for each loop. So products and sums with
    constants cost no instruction: they wait here for the next `convert`.
    """

    source: Access
    reach: float
    scale: Array
    offset: Array = field(default_factory=lambda: np.zeros(()))

    @classmethod
    def of(cls, source: Access, reach: float, scale: float) -> "Term":
        return cls(source, reach, np.array(scale))

    @property
    def dtype(self) -> str:
        return self.source.tensor.dtype

    @property
    def step(self) -> float:
        """The one scale, if the integers are simply in proportion to the reals. Otherwise 0."""
        is_plain = self.scale.size == 1 and not self.offset.any()
        return max(float(self.scale.item()), 0.0) if is_plain else 0.0

    @property
    def room(self) -> float:
        """The magnitude that a wide form must hold, since it holds the offset too."""
        return max(self.reach, range_of(self.offset).magnitude)


class Program:
    """The integer primitives so far."""

    def __init__(self) -> None:
        self.primitives: list[Primitive] = []
        self._constants: dict[object, Tensor] = {}
        self._uses: Counter[str] = Counter()

    def tensor(
        self, stem: str, shape: tuple[int, ...], dtype: str, value: Array | None = None
    ) -> Tensor:
        """A tensor that the model does not have, named after one that it has."""
        self._uses[stem] += 1
        return Tensor(f"{stem}~{self._uses[stem]}", shape, dtype, value)

    def constant(self, stem: str, value: Array) -> Tensor:
        """Equal constants are one tensor: the steps of a recurrence share their tables."""
        key = (value.dtype, value.shape, value.tobytes())
        if key not in self._constants:
            self._constants[key] = self.tensor(stem, value.shape, value.dtype.name, value)
        return self._constants[key]


class Nest:
    """The loops of one primitive, and the maps that take its place."""

    def __init__(self, program: Program, layer: str, extents: tuple[int, ...], result: Access):
        self.program, self.layer, self.extents, self.result = program, layer, extents, result
        self._first = len(program.primitives)

    def temporary(self, dtype: str) -> Access:
        like = self.result.tensor
        return replace(self.result, tensor=self.program.tensor(like.name, like.shape, dtype))

    def emit(self, mnemonic: str, *arguments: Argument, dtype: str = WIDE) -> Access:
        """Append a map. What is only repeated along a loop, such as a divisor, stays small."""
        reads = [each for each in arguments if isinstance(each, Access)]
        loops = sorted({loop for read in reads for i in read.indices for loop, _ in i.terms})
        extents = tuple(self.extents[loop] for loop in loops)
        if extents == self.extents:
            result = self.temporary(dtype)
        else:
            result = along(self.program.tensor(self.result.tensor.name, extents, dtype), loops)
        own = tuple(renumbered(a, loops) if isinstance(a, Access) else a for a in arguments)
        step = Map(self.layer, extents, renumbered(result, loops), own, mnemonic)
        self.program.primitives.append(step)
        return result

    def finish(self, source: Access, tensor: Tensor) -> None:
        """Make these integers the result: by letting the last step write there, if it can."""
        steps = self.program.primitives
        if len(steps) > self._first and source.tensor.shape == tensor.shape:
            steps[-1] = replace(steps[-1], result=replace(steps[-1].result, tensor=tensor))
        else:
            result = replace(self.result, tensor=tensor)
            steps.append(Map(self.layer, self.extents, result, (source,), "copy"))

    def constant(self, values: Array) -> Argument:
        """Integers with an axis for each loop, as an argument."""
        if values.min() == values.max():
            return int(values.min())
        loops = [loop for loop, length in enumerate(values.shape) if length > 1]
        return along(self.program.constant(self.result.tensor.name, values.squeeze()), loops)

    def convert(self, term: Term, dtype: str, scale: float, plus: Access | None = None) -> Term:
        """The same reals in another type and scale. `plus`, at that scale, replaces the offset."""
        if plus is None and (term.dtype, term.step) == (dtype, scale):
            return term
        multiplier, shift = multiplier_and_shift(term.scale / scale)
        zero = plus or self.constant(integers(term.offset, scale, WIDE))
        arguments = (term.source, self.constant(multiplier), shift, zero)
        return Term.of(self.emit("convert", *arguments, dtype=dtype), term.reach, scale)

    def wide(self, term: Term) -> Term:
        """In 32 bits, at a scale that is a power of two."""
        return self.convert(term, WIDE, wide_scale(term.room))

    def settled(self, term: Term) -> Term:
        """With one scale and no offset, in at most 32 bits."""
        return term if term.step and term.dtype != "int64" else self.wide(term)

    def rounded(self, term: Term, form: Form) -> Access:
        """The integers in this form. An offset is added before rounding, not after."""
        term = self.wide(term) if term.offset.any() else term
        shifted = replace(term, offset=np.array(form.zero * form.scale))
        return self.convert(shifted, form.dtype, form.scale).source
