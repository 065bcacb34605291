"""Reading the specs of faults, which are written `KIND:ADDRESS...[@TIME]`."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any, TypeVar

import msgspec

from neuromachine.errors import InputError, unknown

from .fabric_faults import CutLink, DeadNode, LinkErrors
from .fault import Fault
from .settings import Settings
from .value_faults import VALUE_KINDS, ValueFault, WeightsFile
from .values import convert, parse_time_ps

KINDS: tuple[type[Fault], ...] = (
    CutLink,
    LinkErrors,
    DeadNode,
    *VALUE_KINDS,
)
MAX_FAULTS = 2**16
_MOST_NAMED = 4

Kind = TypeVar("Kind", bound=Fault)


def faults_of(settings: Settings, kind: type[Kind]) -> list[Kind]:
    """A machine's faults of one kind, in the order given."""
    return [fault for fault in map(parse_fault, settings.faults) if isinstance(fault, kind)]


def named_faults(specs: tuple[str, ...]) -> str:
    more = f" and {len(specs) - _MOST_NAMED:,} more" if len(specs) > _MOST_NAMED else ""
    return f"the fault{'s' * (len(specs) > 1)} {', '.join(specs[:_MOST_NAMED])}{more}"


def parse_specs(value: Any) -> tuple[str, ...]:
    """One spec or several, each of which can be read. In text, several are in brackets."""
    specs = _listed(value) if isinstance(value, str) else value
    if not isinstance(specs, list | tuple) or not all(isinstance(spec, str) for spec in specs):
        raise InputError(f'faults must be a list such as ["link:3-4", "node:5"], not {value!r}')
    if len(specs) > MAX_FAULTS:
        raise InputError(f"{len(specs):,} faults are too many; the limit is {MAX_FAULTS:,}")
    return tuple(parse_fault(spec.strip()).spec for spec in specs)


def _listed(text: str) -> list[str]:
    """A comma between numbers, as of weights, does not end a spec."""
    if not (text.startswith("[") and text.endswith("]")):
        return [text]
    items = re.split(r""",(?=[ "']*[a-z]+:)""", text[1:-1], flags=re.IGNORECASE)
    return [spec for item in items if (spec := item.strip(" \"'"))]


@lru_cache(MAX_FAULTS)
def parse_fault(spec: str) -> Fault:
    for kind in KINDS:
        pattern = rf"(?:{kind.pattern})(?: *@(?P<time>[^@:]*))?"
        if match := re.fullmatch(pattern, spec, re.ASCII | re.IGNORECASE):
            with blaming(spec):
                return _made(kind, spec, match.groupdict())
    word = spec.partition(":")[0].lower()
    alike = [kind for kind in KINDS if kind.form.partition(":")[0] == word]
    raise unknown("fault", spec, [kind.form + "[@TIME]" * kind.is_timed for kind in alike or KINDS])


def _made(kind: type[Fault], spec: str, groups: dict[str, str | None]) -> Fault:
    time = groups.pop("time")
    if time is not None and not kind.is_timed:
        raise InputError(f"{kind.form} holds from the start, and takes no time")
    types = {field.name: field.type for field in msgspec.structs.fields(kind)}
    given = {name: text for name, text in groups.items() if text is not None}
    fields = {name: convert(name, text, types[name]) for name, text in given.items()}
    time_ps = 0 if time is None else parse_time_ps("what follows @", time)
    return kind(spec=spec, time_ps=time_ps, **fields)


def check_faults(settings: Settings) -> None:
    for fault in faults_of(settings, Fault):
        with blaming(fault.spec):
            fault.check(settings)


def refuse_value_faults(settings: Settings, option: str) -> None:
    for fault in faults_of(settings, ValueFault):
        raise InputError(f"{option} computes no values for the fault {fault.spec!r} to change")


@contextmanager
def blaming(spec: str) -> Iterator[None]:
    """Put a fault's spec before the message of an `InputError`."""
    try:
        yield
    except InputError as error:
        raise InputError(f"fault {spec!r}: {error}") from None


def relative_to(folder: str, spec: str) -> str:
    """The spec of a machine file in this folder, where any file that it names is looked for."""
    if not isinstance(fault := parse_fault(spec), WeightsFile):
        return spec
    return spec.removesuffix(fault.path) + os.path.join(folder, fault.path)
