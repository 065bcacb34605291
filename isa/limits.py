"""Limits that several stages share. `docs/limits.md` lists these and all others."""

import os
import warnings
import zlib
from contextlib import AbstractContextManager
from functools import cache
from tokenize import TokenError
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile

from .errors import InputError

MAX_SAMPLES = 10**7
MAX_POSITIONS = 2**40  # Of one coprocessor instruction.
MAX_HOST_STEPS = 10**8  # At one instant, since the host's instructions take no time.
# What the readers of zip, NumPy and JSON files raise on damaged input.
DAMAGE = (
    *(BadZipFile, zlib.error, EOFError, OSError, RuntimeError, MemoryError),
    *(LookupError, ValueError, TypeError, OverflowError, SyntaxError, TokenError),
)


def tolerating_old_headers() -> AbstractContextManager[None]:
    """NumPy reads an array that Python 2 saved, but warns that its header took longer to parse."""
    return warnings.catch_warnings(action="ignore", category=UserWarning)


@cache
def usable_memory_bytes() -> int:
    """A quarter of this computer's memory is left for all that no estimate counts."""
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") * 3 // 4


def check_memory(size_bytes: int, what: str) -> None:
    """Refuse what would not fit this computer, before the system kills the process for it."""
    if size_bytes > usable_memory_bytes():
        raise InputError(
            f"{what} would take {_gigabytes(size_bytes)} of this computer's memory, and the limit "
            f"is {_gigabytes(usable_memory_bytes())}"
        )


def check_samples(count: int) -> None:
    if count > MAX_SAMPLES:
        raise InputError(f"that is {count:,} samples, and the limit is {MAX_SAMPLES:,} in a run")


def check_archive(archive: ZipFile) -> None:
    """Refuse a zip bomb. With these two methods, no member unpacks to more than it declares."""
    members = archive.infolist()
    if any(member.compress_type not in (ZIP_STORED, ZIP_DEFLATED) for member in members):
        raise InputError("it is compressed by a method other than deflate")
    check_memory(sum(member.file_size for member in members), "unpacking it")


def _gigabytes(size_bytes: int) -> str:
    tenths = size_bytes // 10**8
    return f"{tenths // 10:,}.{tenths % 10} GB" if tenths < 10**30 else "more than 10^29 GB"
