"""Reading a result back from its JSON, also one that an earlier version wrote."""

from typing import Any

import msgspec
import numpy as np
from msgspec.structs import astuple

from neuromachine.errors import InputError
from neuromachine.files.access import FilePath, read_text
from neuromachine.machine import Settings
from neuromachine.machine.faults import check_faults
from neuromachine.machine.links import check_links
from neuromachine.simulation.result import Result

from .document import FORMAT, Fingerprint

_FOREIGN = "it is not a result of neuromachine; `--json FILE` writes one"


def read_document(path: FilePath) -> dict[str, Any]:
    """What `--json` wrote, for any command. Settings newer than the file take their defaults."""
    text = read_text(path)
    try:
        document = msgspec.json.decode(text)
    except (msgspec.DecodeError, RecursionError) as error:
        damaged = f"it is cut short or damaged ({error})"
        problem = damaged if text.lstrip().startswith("{") else _FOREIGN
        raise InputError(f"cannot read {path}: {problem}") from None
    match document:
        case {"format": int(version)} if version > FORMAT and "machine" in document:
            raise InputError(
                f"cannot read {path}: it has format {version}, and this version of neuromachine "
                f"reads up to {FORMAT}; upgrade it"
            )
        case {"format": int(), "request": {"command": "sweep"}, "rows": list(rows)} if all(
            isinstance(row, dict) for row in rows
        ):
            return dict(document)
        case {"format": int(), "machine": dict(machine)}:
            try:
                return {**document, "machine": _completed(machine)}
            except ValueError as error:
                raise InputError(f"cannot read the machine in {path}: {error}") from None
    raise InputError(f"cannot read {path}: {_FOREIGN}")


def read_result(path: FilePath) -> Result:
    """The result of a run. Of its inputs and outputs, JSON keeps only the fingerprints."""
    return result_of(read_document(path), path)


def result_of(document: dict[str, Any], path: FilePath) -> Result:
    """The result in a document that was read from this path."""
    if "time_ps" not in document and not isinstance(document.get("nodes"), dict):
        raise InputError(
            f"cannot read {path}: it holds no single run, as those of run, train and traffic do"
        )
    try:
        arrays = {
            key: msgspec.convert(document.get(key), dict[str, Fingerprint])
            for key in ("inputs", "outputs")
        }
        result = msgspec.convert(document | {key: {} for key in arrays}, Result, dec_hook=_column)
        _check(result)
    except ValueError as error:
        raise InputError(f"cannot read {path}: it is damaged ({error})") from None
    return msgspec.structs.replace(result, **arrays)


def _completed(machine: dict[str, Any]) -> Any:
    """No preset fills the gaps, since the run may have had another."""
    settings = msgspec.convert(machine, Settings)
    check_links(settings)
    check_faults(settings)
    return msgspec.json.decode(msgspec.json.encode(settings))


def _column(kind: Any, value: Any) -> Any:
    column = np.array(value)
    if column.ndim == 0 or (column.size and (column.dtype != np.int64 or column.min() < -1)):
        raise ValueError("expected a list of counts")
    return column.astype(np.int64, copy=False)


def _check(result: Result) -> None:
    """What a report relies on."""
    count = result.machine.fabric.count
    if any(column.shape != (count,) for column in astuple(result.nodes)):
        raise ValueError(f"`nodes` must have a row for each of the {count:,} nodes")
    for links in filter(None, (result.links, result.host_links)):
        if {c.shape for c in astuple(links) if c is not None} != {(links.source.size,)}:
            raise ValueError("the columns of a table of links differ in length")
        if max(links.source.max(initial=0), links.target.max(initial=0)) >= count:
            raise ValueError("a link names a node that the machine lacks")
    if min(astuple(result.phases)) < 0 or sum(astuple(result.phases)) != result.time_ps:
        raise ValueError("`phases` do not add up to `time_ps`")
