from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any

from numpy.typing import NDArray

def apply(
    opcode: int, function: int, operands: Sequence[NDArray[Any] | int | float], lanes: int, key: int
) -> tuple[int, int, int]: ...
def single_blas_thread() -> AbstractContextManager[None]: ...
