"""A section's code, as the debugger searches and shows it."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import groupby

from neuromachine.errors import InputError
from neuromachine.isa.disassembler import named_tensors
from neuromachine.isa.encoding import Statement, decode
from neuromachine.isa.image import Image, Section
from neuromachine.isa.notation import statement_text
from neuromachine.isa.operands import Label, View

from .views import view_operands


class Code:
    """Instructions go by their numbers. `L7` is the label of number 7, as in a disassembly."""

    def __init__(self, image: Image, section: Section) -> None:
        self._image, self.section = image, section
        self.length, self.is_hosts = len(section.places), section is image.host
        self._label_of = {number: name for name, number in section.labels.items()}

    @cached_property
    def tensors(self) -> list[tuple[str, View]]:
        return named_tensors(self._image, self.section)

    def find_place(self, place: str) -> list[int]:
        """The instruction with a label, or the first ones of a source line."""
        if place in self.section.labels:
            return [self.section.labels[place]]
        if match := re.fullmatch(r"L([0-9]{1,18})", place):
            return [int(match[1])] * (int(match[1]) < self.length)
        return _entries(self.section.places, lambda line: is_line(line, place))

    def find_layer(self, layer: str) -> list[int]:
        return _entries(self.section.layers, layer.__eq__)

    def label(self, number: int) -> str:
        return self._label_of.get(number, f"L{number}")

    def source(self, number: int) -> str:
        """The line or else the layer that an instruction comes from, if either is known."""
        if number >= self.length:
            return ""
        layer = self.section.layers[number]
        return self.section.places[number] or (f"layer {layer}" if layer else "")

    def text(self, number: int) -> str:
        with suppress(IndexError, InputError):
            statement = self._statements[number]
            text = statement_text(statement, self.tensors)
            for target in statement.operands:
                if isinstance(target, Label) and target.position is not None:
                    text = text.removesuffix(f"L{target.position}") + self.label(target.position)
            return text
        return "illegal"

    def operands(self, number: int) -> list[str]:
        """The views in an instruction, as its text has them."""
        return view_operands(self.text(number), dict(self.tensors))

    def result(self, number: int) -> View:
        """What a coprocessor instruction writes."""
        view = self._statements[number].operands[0]
        assert isinstance(view, View)
        return view

    @cached_property
    def _statements(self) -> list[Statement]:
        statements: list[Statement] = []
        with suppress(InputError):  # The machine cannot read past an illegal instruction either.
            statements.extend(decode(self.section.code.tolist()))
        return statements


def is_line(line: str, wanted: str) -> bool:
    """Whether a `file:line` is the one wanted, whose file may have a folder, or be left out."""
    return line == wanted.rpartition("/")[2] or line.endswith(f":{wanted}")


def _entries(origins: Sequence[str], is_wanted: Callable[[str], bool]) -> list[int]:
    """The first instruction of each stretch that has a wanted origin."""
    stretches = groupby(enumerate(origins), lambda pair: pair[1])
    return [next(pairs)[0] for origin, pairs in stretches if is_wanted(origin)]
