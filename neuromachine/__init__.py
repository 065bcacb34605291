"""A simulator of an MSIMD neurocomputer. `Machine` is the place to start.

The names are those of `neuromachine.api` and `neuromachine.builder`. They are imported at first
use, so that the command can set up BLAS before NumPy loads it.
"""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from neuromachine.api import *  # noqa: F403
    from neuromachine.builder import *  # noqa: F403
else:

    def _import_public_names() -> None:
        homes = [import_module(f"{__name__}.{home}") for home in ("api", "builder")]
        public = {name: getattr(home, name) for home in homes for name in home.__all__}
        globals().update(public, __all__=sorted(public))

    def __getattr__(name: str) -> object:
        # `from neuromachine import isa` asks here first, perhaps in the midst of our own imports.
        if name.isidentifier() and not find_spec(f"{__name__}.{name}"):
            _import_public_names()
        if name not in globals():
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return globals()[name]

    def __dir__() -> list[str]:
        _import_public_names()
        return list(globals())
