"""Results as JSON."""

import os
from collections.abc import Mapping
from typing import Any

import msgspec
import numpy as np

from neuromachine.isa.image import Array
from neuromachine.machine import Settings
from neuromachine.simulation.result import Result

FORMAT = 1


class Fingerprint(msgspec.Struct, frozen=True):
    """What JSON keeps of an array. It stands in the array's place in a result that is read back."""

    shape: tuple[int, ...]
    dtype: str
    sha256: str


def to_json(result: Result) -> str:
    """The document that `--json` writes. Only `simulator` depends on the number of ranks."""
    fields = msgspec.structs.asdict(result)
    del fields["delivered_ps"]  # It has a file of its own.
    fields |= {
        "verdict": result.verdict,
        "result": plain(result.result),
        "returns": plain(result.returns),
        "inputs": _fingerprints(result.inputs),
        "outputs": _fingerprints(result.outputs),
    }
    return document(fields.pop("machine"), **fields)


def document(machine: Settings, seed: int, request: Mapping[str, Any], **fields: Any) -> str:
    """One line for each top-level key, so that long columns do not bury the rest."""
    fields = {"format": FORMAT, "machine": machine, "seed": seed, "request": request, **fields}
    # The hook turns one column at a time into a list, which bounds the memory.
    encode = msgspec.json.Encoder(enc_hook=lambda array: array.tolist()).encode
    lines = (f'  "{key}": {encode(value).decode()}' for key, value in fields.items())
    return "{\n" + ",\n".join(lines) + "\n}\n"


def plain(value: Any) -> Any:
    """A program's own value in JSON's types. Any other object shows as the name of its type."""
    match value:
        case np.ndarray() | np.generic():
            return value.tolist() if value.dtype.kind in "biuf" else plain(value.tolist())
        case None | bool() | int() | float() | str():
            return value
        case Mapping():
            return {str(key): plain(item) for key, item in value.items()}
        case list() | tuple():
            return [plain(item) for item in value]
        case os.PathLike():
            return os.fspath(value)
    return f"<{type(value).__name__}>"


def names_a_type(value: Any) -> bool:
    """Whether `plain` has put the name of a type anywhere in a value."""
    if isinstance(value, dict | list):
        return any(map(names_a_type, value.values() if isinstance(value, dict) else value))
    return isinstance(value, str) and value[:1] + value[-1:] == "<>" and value[1:-1].isidentifier()


def digest(array: Array) -> str:
    """The SHA-256 of the elements, last axis first."""
    import hashlib  # It loads OpenSSL, which most runs do without.

    return hashlib.sha256(np.ascontiguousarray(array).reshape(-1).data).hexdigest()


def _fingerprints(arrays: Mapping[str, Array | Fingerprint]) -> dict[str, Fingerprint]:
    return {
        name: a if isinstance(a, Fingerprint) else Fingerprint(a.shape, a.dtype.name, digest(a))
        for name, a in arrays.items()
    }
