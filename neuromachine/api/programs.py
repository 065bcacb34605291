"""Finding a program by name or path, and loading any kind of it into one form."""

import inspect
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any, TypeAlias

from neuromachine import programs as shipped
from neuromachine.errors import USERS_FAILURES, InputError, unknown
from neuromachine.files.access import FilePath, is_path, read_text, suffix_of
from neuromachine.isa.image import Image

from .models import compile_model
from .parameters import Parameter, parameters_of

if TYPE_CHECKING:
    from onnx import ModelProto

Runnable: TypeAlias = "FilePath | Image | ModelProto | Callable[..., Any]"

SHIPPED_FOLDER = Path(shipped.__file__).parent


@dataclass(frozen=True)
class Script:
    """The text of a Python program, which other ranks can load without the file."""

    path: Path
    text: str

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Report an exception with the innermost of the script's lines that led to it."""
        try:
            yield
        except USERS_FAILURES as error:
            if self.path.parent == SHIPPED_FOLDER:  # Its lines mean nothing to a user.
                raise
            raise InputError(self._explain(error)) from error

    def _explain(self, error: BaseException) -> str:
        if isinstance(error, SyntaxError) and error.filename == str(self.path):
            return f"{self.path}:{error.lineno or 1}: SyntaxError: {error.msg}"
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == str(self.path)]
        place = f"{self.path}:{lines[-1]}" if lines else str(self.path)
        if isinstance(error, InputError):
            return str(error) if str(error).startswith(place) else f"{place}: {error}"
        return f"{place}: {type(error).__name__}: {error}"


@dataclass(frozen=True)
class Program:
    """`function(job, **params)` makes an image, unless it is what every node runs.

    A finished program is an image already, so no option can change it.
    """

    name: str
    function: Callable[..., Any]
    parameters: dict[str, Parameter] = field(default_factory=dict)
    runs_on_nodes: bool = False
    is_finished: bool = False
    about: str = ""
    report: Callable[..., dict[str, Any]] | None = None
    script: Script | None = None
    text_inputs: tuple[str, ...] = ()


def shipped_programs() -> dict[str, Path]:
    paths = sorted(SHIPPED_FOLDER.glob("[!_]*"))
    return {p.stem.replace("_", "-"): p for p in paths if p.suffix in (".asm", ".py")}


def load_program(given: Runnable) -> Program:
    if is_path(given):
        path = shipped_programs().get(str(given), Path(given))
        if suffix_of(path) not in _LOADERS:
            files = [f"FILE{suffix}" for suffix in _LOADERS]
            raise unknown("program", str(given), [*shipped_programs(), *files])
        return replace(_LOADERS[suffix_of(path)](path), name=str(given))
    if isinstance(given, Image):
        return Program("image", lambda job: given, is_finished=True)
    if callable(given):
        first = next(iter(inspect.signature(given).parameters), None)
        on_nodes = inspect.isgeneratorfunction(given) or first == "node"
        name = getattr(given, "__name__", "function")
        return Program(name, given, parameters_of(given), on_nodes)
    from onnx import ModelProto

    if isinstance(given, ModelProto):
        return Program("model", partial(compile_model, given))
    raise InputError(
        "a program is a name, a path, an Image, an ONNX model or a function, "
        f"not a {type(given).__name__}"
    )


def load_script(script: Script) -> Program:
    module = ModuleType(f"neuromachine_program_{script.path.stem}")
    module.__file__ = str(script.path)
    sys.modules[module.__name__] = module  # Dataclasses and pickle look for it there.
    with script.blamed(), _importing_from(script.path.parent):
        exec(compile(script.text, script.path, "exec"), vars(module))
        function = getattr(module, "build", None) or getattr(module, "main", None)
        if not callable(function):
            raise InputError("a program defines build(job) or, for Python nodes, main(node)")
        return Program(
            str(script.path),
            function,
            parameters_of(function),
            runs_on_nodes=not hasattr(module, "build"),
            about=(module.__doc__ or "").strip().partition("\n")[0],
            report=getattr(module, "report", None),
            script=script,
            text_inputs=tuple(getattr(module, "TEXT_INPUTS", ())),
        )


@contextmanager
def _importing_from(folder: Path) -> Iterator[None]:
    """A program may import the files beside it."""
    entry = str(folder.absolute())  # Python would remember where "." once was.
    sys.path.append(entry)
    try:
        yield
    finally:
        sys.path.remove(entry)


def _load_python(path: Path) -> Program:
    return load_script(Script(path, read_text(path)))


def _load_assembly(path: Path) -> Program:
    from neuromachine.isa.assembler import assemble, description, parameters

    if not (text := read_text(path)).strip():
        raise InputError(f"{path} is empty")
    filename = path.name if path.parent == SHIPPED_FOLDER else str(path)
    return Program(
        filename,
        lambda job, /, **params: assemble(text, filename, params),
        {name: Parameter(type(x), x) for name, x in parameters(text, filename).items()},
        about=description(text),
    )


def _load_image(path: Path) -> Program:
    from neuromachine.isa.image_file import load_image

    return load_program(load_image(path))


def _load_model(path: Path) -> Program:
    return Program(str(path), partial(compile_model, path))


_LOADERS = {".onnx": _load_model, ".asm": _load_assembly, ".py": _load_python, ".nmx": _load_image}
