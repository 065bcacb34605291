"""The disassembler: an image as text that assembles to the same code and data."""

import base64
import keyword
import re
import textwrap
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import count, groupby
from pprint import pformat

import numpy as np

from .encoding import decode
from .image import Array, Image, Port, Section, Segment
from .image_file import image_blocks
from .notation import real_text, statement_text
from .operands import Label, View
from .values import NAMES, streamed_rows

INLINE_ELEMENTS = 16
LISTED_ELEMENTS = 1024
_WIDTH = 96
_COMMENT_COLUMN = 56


def disassemble(image: Image, *, full_data: bool = False) -> str:
    """The listing of an image.

    A block of more than `LISTED_ELEMENTS` elements is left out, so that the listing stays
    readable but cannot be assembled, unless `full_data` asks for it.
    """
    listing = _Listing(image, full_data)
    parts = [_heading(image), *map(listing.section, filter(None, [*image.sections, image.host]))]
    return "\n\n".join(filter(None, map("\n".join, parts))) + "\n"


def named_tensors(image: Image, section: Section) -> list[tuple[str, View]]:
    """The name in a listing, and the whole view, of each of a section's segments."""
    ports = (*image.inputs, *image.outputs) if section is image.host else ()
    streamed = {port.name: port.streamed for port in ports}
    names = _identifiers(segment.name for segment in section.segments)
    tensors = []
    for number, (name, segment) in enumerate(zip(names, section.segments, strict=True)):
        view = View.dense(number, segment.dtype, segment.shape)
        tensors.append((name, streamed_rows(view) if streamed.pop(segment.name, False) else view))
    return tensors


def _heading(image: Image) -> Iterator[str]:
    if image.topology is not None:
        yield f".topology {_quoted(image.topology)}"
    if image.samples:
        yield f".samples {image.samples}"
    for line in _packed(map(_quoted, image.layers)):
        yield f".layers {line}"
    for key, value in image.notes.items():
        lines = pformat(value, width=_WIDTH, compact=True, sort_dicts=False).splitlines()
        text = _bracketed("(", lines, ")") if len(lines) > 1 else lines[0]
        yield f".note {_quoted(key)}, {text}"


class _Listing:
    def __init__(self, image: Image, full_data: bool) -> None:
        self.image = image
        self.full_data = full_data
        self.uses = Counter(map(id, image_blocks(image)))
        self.block_names: dict[int, str] = {}

    def section(self, section: Section) -> Iterator[str]:
        is_host = section is self.image.host
        yield ".host" if is_host else f".nodes {_nodes_text(section.nodes)}".rstrip()
        ports = {port.name: (".input", port) for port in self.image.inputs if is_host}
        ports |= {port.name: (".output", port) for port in self.image.outputs if is_host}
        tensors = named_tensors(self.image, section)
        for (name, _), segment in zip(tensors, section.segments, strict=True):
            word, port = ports.pop(
                segment.name, (".tensor" if segment.writable else ".const", None)
            )
            yield from self.declaration(word, name, segment, port)
        yield from _code(section, tensors)

    def declaration(
        self, word: str, name: str, segment: Segment, port: Port | None
    ) -> Iterator[str]:
        blocks = segment.data if port is None or port.example is None else (port.example,)
        line = f"{word} {name}: {_type_text(segment, port)}"
        line += f".named({_quoted(segment.name)})" if name != segment.name else ""
        if len(blocks) == 1 and self.fits_inline(blocks[0], segment, port):
            yield f"{line} = {self.values(blocks[0])}"
            return
        for block in blocks:
            if id(block) not in self.block_names:
                block_name = self.block_names[id(block)] = f"block{len(self.block_names)}"
                tensor = _shape_text(block.dtype.name, block.shape)
                yield f".data {block_name}: {tensor} = {self.values(block)}"
        used = [self.block_names[id(block)] for block in blocks]
        if len(used) > 1:
            used = [_bracketed("shares(", _packed(used, ","), ")")]
        yield " = ".join([line, *used])

    def fits_inline(self, block: Array, segment: Segment, port: Port | None) -> bool:
        dtype = "float32" if port and port.scale is not None else segment.dtype
        alike = (block.dtype.name, block.shape) == (dtype, segment.shape)
        return alike and self.uses[id(block)] == 1 and block.size <= INLINE_ELEMENTS

    def values(self, block: Array) -> str:
        if block.size > LISTED_ELEMENTS and not self.full_data:
            return "..."
        # Text would not keep the bits of a NaN.
        if block.size > LISTED_ELEMENTS or np.isnan(block).any():
            text = base64.b64encode(block.astype(block.dtype.newbyteorder("<")).tobytes()).decode()
            rows = [f'"{text[at : at + _WIDTH - 4]}"' for at in range(0, len(text), _WIDTH - 4)]
            return _bracketed("base64(", rows, ")")
        number_text = real_text if block.dtype.kind == "f" else str
        if block.ndim == 0:
            return number_text(block.item())
        if block.ndim != 2 or block.size == 0:
            return _bracketed("[", _packed(map(number_text, block.ravel().tolist()), ","), "]")
        rows = [f"[{', '.join(map(number_text, row))}]" for row in block.tolist()]
        return _bracketed("[", _packed(rows, ","), "]")


def _code(section: Section, tensors: Sequence[tuple[str, View]]) -> Iterator[str]:
    statements = list(decode(section.code.tolist()))
    targets = {x.position for each in statements for x in each.operands if isinstance(x, Label)}
    layer = place = ""
    for number, statement in enumerate(statements):
        if _at(section.layers, number) != layer:
            layer = _at(section.layers, number)
            yield f".layer {_quoted(layer)}"
        label = f"L{number}: " if number in targets else ""
        line = f"{label:8}{statement_text(statement, tensors)}"
        previous, place = place, " ".join(_at(section.places, number).split())
        yield f"{line:{_COMMENT_COLUMN}} ; {place}" if place and place != previous else line


def _at(texts: Sequence[str], number: int) -> str:
    return texts[number] if number < len(texts) else ""


def _identifiers(names: Iterable[str]) -> Iterator[str]:
    """Distinct names that the assembler accepts, as close as possible to the given ones."""
    taken, numbers = {*NAMES, *keyword.kwlist, "__debug__"}, count(1)
    for name in names:
        stem = "_".join(re.findall(r"\w+", name, re.ASCII))
        stem = chosen = f"_{stem}" if re.match(r"\d|$|block\d+$", stem) else stem
        while chosen in taken:
            chosen = f"{stem}_{next(numbers)}"
        taken.add(chosen)
        yield chosen


def _type_text(segment: Segment, port: Port | None) -> str:
    shape: list[object] = list(segment.shape)
    if port and port.streamed:
        shape[:1] = ["samples" if shape[:1] in ([], [1]) else f"samples * {shape[0]}"]
    text = _shape_text(segment.dtype, shape)
    text += f".shown_as({_quoted(port.dtype)})" if port and port.dtype else ""
    return text + (f".scaled({float(port.scale)})" if port and port.scale is not None else "")


def _shape_text(dtype: str, shape: Sequence[object]) -> str:
    return f"{dtype}[{', '.join(map(str, shape))}]" if shape else dtype


def _nodes_text(nodes: tuple[int, ...] | None) -> str:
    if nodes is None:
        return ""
    parts = []
    for _, pairs in groupby(enumerate(nodes), lambda pair: pair[1] - pair[0]):
        run = [node for _, node in pairs]
        parts += [f"range({run[0]}, {run[-1] + 1})"] if len(run) > 3 else list(map(str, run))
    return ", ".join(parts) or "[]"


def _quoted(text: str) -> str:
    return '"' + text.encode("unicode_escape").decode().replace('"', '\\"') + '"'


def _packed(items: Iterable[str], ending: str = "") -> list[str]:
    """Items separated by commas, as many to a line as fit."""
    lines: list[str] = []
    for item in items:
        if lines and len(lines[-1]) + len(item) + 2 < _WIDTH - 8:
            lines[-1] += f", {item}"
        else:
            lines.append(item)
    return [line + ending for line in lines[:-1]] + lines[-1:]


def _bracketed(opening: str, lines: Sequence[str], closing: str) -> str:
    if len(lines) <= 1:
        return "".join([opening, *lines, closing])
    return "\n".join([opening, textwrap.indent("\n".join(lines), "    "), closing])
