"""The root of the package's errors. It is here because `isa` depends on nothing else of ours."""

from collections.abc import Iterable


class NeuromachineError(Exception):
    """A failure whose message tells the user all they need, so that no traceback is shown."""


class InputError(NeuromachineError, ValueError):
    """A bad file, key, value or program. The command exits with 2."""


def unknown(what: str, name: object, choices: Iterable[object]) -> InputError:
    """The error for a name that is not among its valid choices."""
    listed = ", ".join(map(str, choices))
    advice = f"choose from: {listed}" if listed else "there are none to choose from"
    return InputError(f"unknown {what} {name!r}; {advice}")
