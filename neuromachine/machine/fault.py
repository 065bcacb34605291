"""What all kinds of fault have in common."""

from typing import ClassVar

from msgspec import Struct

from neuromachine.errors import InputError

from .settings import Settings


class Fault(Struct, frozen=True, kw_only=True):
    """A fault as it was read. The named groups of a kind's `pattern` become its fields."""

    form: ClassVar[str]  # As users are shown it, such as `link:A-B`.
    meaning: ClassVar[str]
    pattern: ClassVar[str]  # Of a spec without its time. Letter case does not matter.
    is_timed: ClassVar[bool] = True  # Whether it may begin later than the start.

    spec: str
    time_ps: int = 0  # On the run's own clock, which counts loading.

    def check(self, settings: Settings) -> None:
        """Raise `InputError` if the machine has no such part. The caller names the spec."""


def check_node(node: int, settings: Settings) -> None:
    fabric = settings.fabric
    if node >= fabric.count:
        raise InputError(f"{fabric.label} has nodes 0 to {fabric.count - 1}")
