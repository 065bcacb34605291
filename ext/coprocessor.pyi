from collections.abc import Sequence
from contextlib import AbstractContextManager
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuromachine.machine import Settings

class Unit:
    cycle_ps: Fraction
    peak_macs: Fraction
    def __init__(self, settings: Settings) -> None: ...
    def apply(
        self,
        opcode: int,
        function: int,
        operands: Sequence[NDArray[Any] | int | float],
        key: int,
        held: set[object],
    ) -> tuple[int, int, int]: ...
    def estimate(
        self,
        opcode: int,
        function: int,
        extents: NDArray[np.int64],
        moves: NDArray[np.int64],
        operands: Sequence[tuple[str, int] | None],
        fixed_weights: bool,
    ) -> NDArray[np.int64]: ...

def single_blas_thread() -> AbstractContextManager[None]: ...
