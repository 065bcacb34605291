"""Opening files, with errors that name them. What we write appears whole or not at all."""

import os
import signal
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, TypeAlias, TypeGuard

from neuromachine.errors import InputError

FilePath: TypeAlias = str | os.PathLike[str]


def is_path(value: object) -> TypeGuard[FilePath]:
    return isinstance(value, str | os.PathLike)


def suffix_of(path: FilePath) -> str:
    return Path(path).suffix.lower()


@contextmanager
def reporting(action: str, path: FilePath) -> Iterator[None]:
    """Turn the operating system's refusal into an `InputError`."""
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot {action} {path}: {error.strerror or error}") from None


def read_text(path: FilePath) -> str:
    try:
        with reporting("read", path):
            return Path(path).read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}:{line}: this is not UTF-8 text; save it as UTF-8") from None


def check_writable(path: FilePath, suffix: str = "", keep: Iterable[object] = ()) -> None:
    """Refuse, before any work is done, a path that cannot be written or that is in `keep`."""
    if suffix and suffix_of(path) != suffix:
        raise InputError(f"cannot write {path}: its name must end in {suffix}")
    target = Path(os.path.realpath(path))
    if any(is_path(kept) and Path(os.path.realpath(kept)) == target for kept in keep):
        raise InputError(f"cannot write {path}: this run uses that file for something else")
    with reporting("write", path):
        if target.is_dir() or not os.path.basename(path):
            raise InputError(f"cannot write {path}: it is a folder")
        if not _is_stream(path):
            with _draft_of(target) as draft:
                draft.touch()


def write_text(path: FilePath, text: str) -> None:
    with write_whole(path) as file:
        file.write(text.encode())


@contextmanager
def write_whole(path: FilePath) -> Iterator[BinaryIO]:
    """A file that takes its place only once the block has ended without an error."""
    with reporting("write", path):
        if _is_stream(path):
            with open(path, "wb") as file:
                yield file
            return
        target = Path(os.path.realpath(path))
        with _draft_of(target) as draft:
            with draft.open("wb") as file:
                if target.exists():
                    draft.chmod(target.stat().st_mode)
                yield file
            draft.replace(target)


def _is_stream(path: FilePath) -> bool:
    """Pipes and devices are written in place, since renaming would replace them."""
    return os.path.exists(path) and not os.path.isfile(path)


@contextmanager
def _draft_of(target: Path) -> Iterator[Path]:
    draft = target.with_name(f".neuromachine-{os.urandom(8).hex()}.part")

    def die_tidily(number: int, frame: object) -> None:
        draft.unlink(missing_ok=True)
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)

    fatal = _fatal_signals()
    for number in fatal:
        signal.signal(number, die_tidily)
    try:
        yield draft
    finally:
        draft.unlink(missing_ok=True)
        for number in fatal:
            signal.signal(number, signal.SIG_DFL)


def _fatal_signals() -> list[signal.Signals]:
    """Those that would end the process at once. Only the main thread may catch them."""
    if threading.current_thread() is not threading.main_thread():
        return []
    usual = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    return [number for number in usual if signal.getsignal(number) is signal.SIG_DFL]
