"""Turns what a command raises into one message and an exit status."""

import io
import sys
from collections.abc import Sequence

import click

from neuromachine.errors import InputError, MachineError, NeuromachineError
from neuromachine.report.text import printable
from neuromachine.simulation.ranks import SOLO, Ranks, world

from . import debug, diff, faults  # noqa: F401  (They add themselves to the command line.)
from .commands import command_line

MACHINE_FAILED, BAD_INPUT, INTERRUPTED = 1, 2, 130


def exit_status(arguments: Sequence[str] | None = None) -> int:
    arguments = (sys.argv[1:] if arguments is None else arguments) or ["--help"]
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    try:
        ranks = world()
    except InputError as error:
        return _fail(SOLO, str(error), BAD_INPUT)
    if not ranks.is_first and {"-h", "--help", "--version"}.intersection(arguments):
        return 0
    try:
        status = command_line.main(arguments, "neuromachine", standalone_mode=False)
    except click.UsageError as error:
        command = error.ctx.command_path if error.ctx else "neuromachine"
        return _fail(ranks, f"{error.format_message()}\nSee `{command} --help`.", BAD_INPUT)
    except NeuromachineError as error:
        status = MACHINE_FAILED if isinstance(error, MachineError) else BAD_INPUT
        return _fail(ranks, str(error), status)
    except MemoryError as error:
        cause = f"this computer has too little memory for the run. {error}"
        return _fail(ranks, cause.strip(), BAD_INPUT)
    except click.Abort:
        return INTERRUPTED
    return status or 0


def _fail(ranks: Ranks, message: str, status: int) -> int:
    """Every rank has the same error. The others wait, or `mpirun` might end the one that prints."""
    text = "\n".join(map(printable, message.split("\n")))
    ranks.share(lambda: click.echo(f"error: {text}", err=True))
    return status
