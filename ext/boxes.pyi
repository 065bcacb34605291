from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

_Ints: TypeAlias = NDArray[np.int64]

def meeting_rows(
    low: _Ints, high: _Ints, other_low: _Ints, other_high: _Ints
) -> tuple[_Ints, _Ints]: ...
def reached(low: _Ints, high: _Ints, steps: _Ints, offsets: _Ints) -> tuple[_Ints, _Ints]: ...
def divided(
    slots: _Ints, low: _Ints, high: _Ints, axis: int, parts: int
) -> tuple[_Ints, _Ints, _Ints]: ...
def volumes(low: _Ints, high: _Ints) -> _Ints: ...
def message_totals(
    senders: _Ints, receivers: _Ints, sizes: _Ints, hops: _Ints, slot_count: int
) -> tuple[int, int, int, int, int, int]: ...
