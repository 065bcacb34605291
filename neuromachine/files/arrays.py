"""Arrays in `.npy`, `.npz` and `.csv` files. Nothing is ever unpickled."""

import zipfile
from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from neuromachine.builder.job import UNNAMED
from neuromachine.builder.text import Text
from neuromachine.errors import InputError, unknown
from neuromachine.isa.image import Array
from neuromachine.isa.limits import DAMAGE, check_archive, tolerating_old_headers

from .access import FilePath, is_path, reporting, suffix_of, write_whole
from .cells import Table
from .table import read_table

Source: TypeAlias = FilePath | ArrayLike | Text
Sources: TypeAlias = Source | Mapping[str, Source]

TABLE_SUFFIXES = (".csv", ".tsv")
ARRAY_SUFFIXES = (".npy", ".npz", *TABLE_SUFFIXES)


def read_arrays(sources: Sources | None) -> dict[str, Array]:
    """Arrays by name, from files or as they are given. One without a name is under `UNNAMED`."""
    return read_titled_arrays(sources)[0]


def read_titled_arrays(sources: Sources | None) -> tuple[dict[str, Array], dict[str, list[str]]]:
    """The same, and the column titles of each table. A table without a header has none."""
    arrays: dict[str, Array] = {}
    titles: dict[str, list[str]] = {}
    for name, source in by_name(sources).items():
        if is_path(source) and suffix_of(source) in TABLE_SUFFIXES:
            table = read_table(source)
            found = {name: _matrix(table)}
            titles[name] = table.header[-found[name].shape[1] :]
        else:
            found = _read(source) if name == UNNAMED else {name: read_array(source, name)}
        if twice := sorted(found.keys() & arrays.keys()):
            raise InputError(f"the input {twice[0]!r} is given twice")
        arrays |= found
    return arrays, titles


def by_name(sources: Sources | None) -> Mapping[str, Source]:
    if sources is None:
        return {}
    return sources if isinstance(sources, Mapping) else {UNNAMED: sources}


def read_array(source: Source, name: str) -> Array:
    """The only array of a source, or else the one of this name."""
    found = _read(source)
    if len(found) == 1:
        return next(iter(found.values()))
    if name not in found:
        raise InputError(f"{source!s}: {unknown('array', name, found)}")
    return found[name]


def write_arrays(path: FilePath, arrays: Mapping[str, Array]) -> None:
    """Write an `.npz`. `np.savez` takes names as keywords, so it cannot store one named `file`."""
    with write_whole(path) as file, zipfile.ZipFile(file, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)


def _read(source: Source) -> dict[str, Array]:
    if not is_path(source):
        return {UNNAMED: _numeric(source, "an input")}
    suffix = suffix_of(source)
    if suffix in TABLE_SUFFIXES:
        return {UNNAMED: _matrix(read_table(source))}
    if suffix not in ARRAY_SUFFIXES:
        raise InputError(f"cannot read {source}: arrays come from .npy, .npz or .csv files")
    return {name: _numeric(array, str(source)) for name, array in _load(source).items()}


def _load(path: FilePath) -> dict[str, Array]:
    try:
        with reporting("read", path), open(path, "rb") as file, tolerating_old_headers():
            loaded = np.load(file, allow_pickle=False)
            arrays = {UNNAMED: loaded} if isinstance(loaded, np.ndarray) else _unpack(path, loaded)
    except InputError:
        raise
    except MemoryError as error:
        raise InputError(f"cannot read {path}: {error}") from None
    except DAMAGE:
        raise InputError(
            f"cannot read {path}: it is damaged, or is not a NumPy file of plain numbers; "
            "write it with np.save or np.savez"
        ) from None
    if not arrays:
        raise InputError(f"{path} holds no arrays")
    # `np.savez(path, x)` makes this name up.
    return {UNNAMED: arrays["arr_0"]} if list(arrays) == ["arr_0"] else arrays


def _unpack(path: FilePath, archive: Any) -> dict[str, Array]:
    try:
        check_archive(archive.zip)
    except InputError as error:
        raise InputError(f"cannot read {path}: {error}") from None
    return dict(archive)


def _numeric(values: Any, what: str) -> Array:
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise InputError(f"{what} is not an array: {error}") from None
    if array.dtype.kind not in "biuf":
        raise InputError(f"{what} must hold real numbers, and holds {array.dtype}")
    return array


def _matrix(table: Table) -> Array:
    """One row of the table for each sample: int64 if all are whole numbers, else float64."""
    # pandas and R write the row numbers first, under an empty title.
    indexed = table.header[:1] == [""]
    columns = range(indexed, table.width)
    values = table.numbers(columns)
    _refuse_numbered_header(table)
    if (missing := np.isnan(values)).any():
        place = int(missing.any(axis=0).argmax())
        table.require(columns[place], ~missing[:, place], "a number")
    return np.ascontiguousarray(values)


def _refuse_numbered_header(table: Table) -> None:
    """pandas heads unnamed columns 0, 1, 2, which above rows of decimals is hardly a sample."""
    first, second = table.row(0), table.row(1) if len(table.lines) > 1 else []
    numbers = [cell for cell in first if cell]
    counts_up = len(numbers) > 1 and numbers == [str(n) for n in range(len(numbers))]
    decimals = second and not any(cell.lstrip("-").isdigit() for cell in second[-len(numbers) :])
    if not table.header and counts_up and decimals:
        fix = "delete the line if it is a header, or write 0.0 if it is a sample"
        raise table.error(0, first.index("0"), f"the line looks like column numbers: {fix}")
