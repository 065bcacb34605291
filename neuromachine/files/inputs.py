"""A program's inputs: arrays, the column titles of those from tables, and texts."""

from collections.abc import Collection
from typing import NamedTuple

from neuromachine.builder.job import UNNAMED
from neuromachine.builder.text import Text
from neuromachine.errors import InputError
from neuromachine.isa.image import Array

from .access import is_path, read_text, suffix_of
from .arrays import ARRAY_SUFFIXES, Source, Sources, by_name, read_titled_arrays


class Inputs(NamedTuple):
    arrays: dict[str, Array]
    titles: dict[str, list[str]]
    texts: dict[str, Text]


def read_inputs(sources: Sources | None, text_names: Collection[str]) -> Inputs:
    """Inputs of `text_names` are text, whatever their files are called."""
    named = dict(by_name(sources))
    if text_names and UNNAMED in named and _may_be_text(named[UNNAMED]):
        raise InputError(f"name each text input, as NAME=FILE; they are: {', '.join(text_names)}")
    texts = {name: _text(name, named.pop(name)) for name in text_names if name in named}
    return Inputs(*read_titled_arrays(named), texts)


def _may_be_text(source: Source) -> bool:
    return is_path(source) and suffix_of(source) not in ARRAY_SUFFIXES


def _text(name: str, source: Source) -> Text:
    if is_path(source):
        return Text(read_text(source), str(source))
    if not isinstance(source, Text):
        raise InputError(f"input {name!r} is text: give a file, or from Python an nm.Text")
    return source
