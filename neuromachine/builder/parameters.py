"""Types for a program's parameters. `--param` refuses values outside their limits."""

from typing import Annotated

from msgspec import Meta

Count = Annotated[int, Meta(ge=1, le=10**9)]  # Of steps, which take time but no memory.
Whole = Annotated[int, Meta(ge=0, le=10**9)]
Rows = Annotated[int, Meta(ge=1, le=10**6)]
Side = Annotated[int, Meta(ge=1, le=2**14)]  # Of a matrix that may be square.
Positive = Annotated[float, Meta(ge=1e-30, le=1e30)]  # It and its inverse fit float32.
Fraction = Annotated[float, Meta(ge=0, le=1)]
ProperFraction = Annotated[float, Meta(gt=0, lt=1)]
