"""What differs between two results."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

import msgspec

from neuromachine.errors import InputError
from neuromachine.files.access import FilePath, is_path
from neuromachine.machine.settings import CostSettings
from neuromachine.simulation.result import Result

from .changes import Difference, PartRows, Rows, describe
from .document import names_a_type, plain, to_json
from .stored import read_document, result_of
from .sweep import WALL

Document: TypeAlias = dict[str, Any]

# Under these the user chooses the keys, so one that a side lacks is a difference. Elsewhere it
# comes from a later version.
_OPEN_KEYS = (
    *("inputs", "outputs", "result", "returns", "rows"),
    *("request.params", "request.inputs", "request.calibrate"),
)
_COMPILERS_KEYS = ("result.fixed_point", "result.mapping")  # The keys right under these are ours.
_SETTINGS = ("machine", "seed", "request", "timing_only", "inputs")
_ROW_NAMES = ("name", "layer")
_UNKNOWN_COST = msgspec.structs.asdict(CostSettings())


class _Lacking(NamedTuple):
    key: str


@dataclass(frozen=True)
class Comparison:
    """As text, this is what `diff` prints. `uncompared` has the keys that a side leaves out."""

    names: tuple[str, str]
    settings: list[Difference] = field(default_factory=list)
    measured: list[Difference] = field(default_factory=list)
    uncompared: list[str] = field(default_factory=list)

    @property
    def identical(self) -> bool:
        return not (self.settings or self.measured)

    def __str__(self) -> str:
        return describe(self.names, self.settings, self.measured, self.uncompared)


def compare(first: Result | FilePath, second: Result | FilePath) -> Comparison:
    a, b = _document(first), _document(second)
    comparison = Comparison((_name(first, "the first"), _name(second, "the second")))
    try:
        for found in (*_compare("", a, b), *_unrecorded(a)):
            if isinstance(found, _Lacking):
                comparison.uncompared.append(found.key)
            else:
                is_setting = _is_under(found.key, _SETTINGS)
                (comparison.settings if is_setting else comparison.measured).append(found)
    except RecursionError:
        raise InputError("the results are nested too deeply to compare") from None
    return comparison


def _name(given: Result | FilePath, otherwise: str) -> str:
    return str(given) if is_path(given) else otherwise


def _document(given: Result | FilePath) -> Document:
    if isinstance(given, Result):
        document = msgspec.json.decode(to_json(given))
        document["delivered_ps"] = plain(given.delivered_ps)
    elif is_path(given):
        document = read_document(given)
        if "time_ps" in document or "nodes" in document:
            result_of(document, given)  # A damaged result must not pass for an older one.
    else:
        raise InputError(f"diff takes results or their JSON files, not a {type(given).__name__}")
    if "machine" not in document:
        return _sweep_document(document)
    # A file from before costs were recorded is read with coefficients that mean "unknown".
    if not document.get("activity") and document["machine"]["cost"] == _UNKNOWN_COST:
        del document["machine"]["cost"]
    if "time_ps" in document:
        document |= _tables(document["nodes"], document["links"])
    return {key: x for key, x in document.items() if key != "simulator" and x is not None}


def _sweep_document(document: Document) -> Document:
    rows = [{key: x for key, x in row.items() if key != WALL} for row in document["rows"]]
    return document | {"rows": rows}


def _unrecorded(document: Document) -> Iterator[_Lacking]:
    """JSON has only the type of a program's other objects, so nothing shows that they agree."""
    return (_Lacking(key) for key in ("result", "returns") if names_a_type(document.get(key)))


def _tables(nodes: Document, links: Document) -> Document:
    """The columns by node and by link, so that machines of different shapes line up."""
    numbers, ends = (range(len(nodes["macs"])),), (links.pop("source"), links.pop("target"))
    tables = ("nodes", "node {}", numbers, nodes), ("links", "link {}→{}", ends, links)
    return {
        table: {
            key: PartRows(form, ids, x) if isinstance(x, list) else x for key, x in columns.items()
        }
        for table, form, ids, columns in tables
    }


def _compare(key: str, a: Any, b: Any) -> Iterator[Difference | _Lacking]:
    if a == b:
        return
    if isinstance(a, list) and isinstance(b, list) and not _is_under(key, (*_SETTINGS, "outputs")):
        a, b = _as_tables(a, b)
    if type(a) is dict and type(b) is dict:
        yield from _compare_keys(key, a, b)
    elif a != b:
        yield Difference(key, a, b)


def _compare_keys(key: str, a: Document, b: Document) -> Iterator[Difference | _Lacking]:
    for name in a | b:
        inner = f"{key}.{name}" if key else name
        if name in a and name in b:
            yield from _compare(inner, a[name], b[name])
        elif _is_under(key, _OPEN_KEYS) and key not in _COMPILERS_KEYS:
            yield Difference(inner, a.get(name, ...), b.get(name, ...))
        else:
            yield _Lacking(inner)


def _is_under(key: str, parents: Sequence[str]) -> bool:
    return any(f"{key}.".startswith(f"{parent}.") for parent in parents)


def _as_tables(a: list[Any], b: list[Any]) -> tuple[Any, Any]:
    """Lists of records become columns, and other lists become one column."""
    if a and b and all(isinstance(row, dict) for row in (*a, *b)):
        tables = _columns(a), _columns(b)
    else:
        tables = Rows(_elements(a)), Rows(_elements(b))
    # Tables lose the order of rows, and the lists that are empty.
    return (a, b) if tables[0] == tables[1] else tables


def _columns(records: list[Document]) -> Document:
    names = [str(row) for row in range(len(records))]
    for key in _ROW_NAMES:
        if len(given := {str(row[key]): None for row in records if key in row}) == len(records):
            names = list(given)
    columns: Document = {}
    for name, record in zip(names, records, strict=True):
        for key, value in _fields(record):
            columns.setdefault(key, Rows())[name] = value
    return columns


def _fields(record: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in record.items():
        if isinstance(value, dict) and value:
            yield from _fields(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def _elements(values: list[Any], prefix: str = "[") -> Iterator[tuple[str, Any]]:
    for position, value in enumerate(values):
        if isinstance(value, list):
            yield from _elements(value, f"{prefix}{position},")
        else:
            yield f"{prefix}{position}]", value
