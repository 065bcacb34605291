"""The errors that users see. Bad input is an `InputError`; a failed run is a `MachineError`."""

from neuromachine.isa.errors import InputError, NeuromachineError, unknown

__all__ = [
    "USERS_FAILURES",
    "DeadlockError",
    "FaultError",
    "InputError",
    "MachineError",
    "NeuromachineError",
    "ProgramError",
    "TimeLimitError",
    "TrapError",
    "exit_called",
    "unknown",
]

# What users' code may raise. Were `sys.exit` obeyed, the other ranks would wait for ever.
USERS_FAILURES = (Exception, SystemExit)


class MachineError(NeuromachineError):
    """The simulated machine failed. The command exits with 1."""


class DeadlockError(MachineError):
    """No event remains, and nodes are still waiting."""


class FaultError(MachineError):
    """A node that the run needs is dead, or cannot be reached, or faults garbled its outputs."""


class TimeLimitError(MachineError):
    """The run had not ended at the simulated time that `max_time` allows."""


class TrapError(MachineError):
    """A node did what the machine forbids, or ran out of memory."""


class ProgramError(MachineError):
    """A program written in Python raised an exception, or forgot a `yield`."""


def exit_called(leaving: SystemExit) -> str:
    return f"the program called sys.exit({leaving.code!r})"
