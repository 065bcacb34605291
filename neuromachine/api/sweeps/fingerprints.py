"""Digests of all that a row depends on, by which a resumed sweep knows its own rows."""

import ast
import hashlib
import io
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from neuromachine.files.access import FilePath, is_path, reporting, suffix_of
from neuromachine.isa.image import Image
from neuromachine.isa.image_file import save_image
from neuromachine.report.document import digest
from neuromachine.version import VERSION

from ..models import loaded
from ..programs import SHIPPED_FOLDER, Runnable, shipped_programs

_DIGITS = 12


def fingerprint(*values: Any) -> str:
    """The order in which a dictionary's names were given does not count."""
    listed = [sorted(each.items()) if isinstance(each, dict) else each for each in values]
    encoded = msgspec.json.encode(listed, enc_hook=_stand_in)
    return hashlib.sha256(encoded).hexdigest()[:_DIGITS]


def program_files(program: Runnable) -> list[Path]:
    """The program's own file, and those beside it that it imports."""
    if not is_path(program):
        return []
    path = shipped_programs().get(str(program), Path(program))
    if suffix_of(path) != ".py" or path.parent == SHIPPED_FOLDER:
        return [path]
    files = [path]
    for file in files:  # It grows as we go.
        for name in sorted(_imports(file) - {"neuromachine"}):
            found = [*path.parent.glob(f"{name}.py"), *path.parent.glob(f"{name}/**/*.py")]
            files += [each for each in found if each not in files]
    return files


def program_fingerprint(program: Runnable) -> str:
    """A function may depend on anything, so it has none that could be trusted."""
    content: Any
    if isinstance(program, Image):
        save_image(program, file := io.BytesIO())
        content = hashlib.sha256(file.getbuffer()).hexdigest()
    elif callable(program):
        content = None
    elif not is_path(program) or suffix_of(program) == ".onnx":  # Loaded, with external weights.
        content = hashlib.sha256(loaded(program).SerializeToString()).hexdigest()
    else:
        content = sorted(map(file_digest, program_files(program)))
    return fingerprint(VERSION, content)


def file_digest(path: FilePath) -> str:
    with reporting("read", path), open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def stamps(paths: Iterable[FilePath]) -> dict[str, tuple[int, int]]:
    """What shows, at next to no cost, that a file has been written to."""
    found = {}
    for path in paths:
        with reporting("read", path):
            status = os.stat(path)
        found[str(path)] = status.st_size, status.st_mtime_ns
    return found


def _imports(path: Path) -> set[str]:
    """The first part of each module's name. Loading the program reports any errors that matter."""
    names = []
    with suppress(OSError, SyntaxError, ValueError):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                names += [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom) and node.module:
                names.append(node.module)
    return {name.partition(".")[0] for name in names}


def _stand_in(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return value.dtype.str, value.shape, digest(value)
    return repr(value)
