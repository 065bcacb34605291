"""`debug`, which is `run` with a prompt."""

import io
import sys
from typing import Any

import click

from .commands import command_line, run


@command_line.command(params=list(run.params))
def debug(**options: Any) -> None:
    """Run a program step by step, and look inside the machine.

    It takes all that `run` takes. Commands come from the terminal or a pipe; try `help`.
    """
    from neuromachine.debugger import QuitError, prompt

    if isinstance(sys.stdin, io.TextIOWrapper):
        sys.stdin.reconfigure(encoding="utf-8-sig", errors="replace")
    try:
        click.get_current_context().invoke(run, **options, debug=prompt)
    except QuitError as dropped:
        click.echo(dropped, err=True)
