"""Where a command's result goes. Only the first rank writes or prints."""

import sys
from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager, nullcontext, redirect_stdout

import click

from neuromachine.files.access import check_writable, write_text
from neuromachine.simulation.ranks import world

STANDARD_OUTPUT = "-"


class Output:
    """Text on standard output, and JSON wherever `--json` says. It is checked at once.

    `others` are the command's other arguments, whose files the JSON must not replace.
    """

    def __init__(self, json: str | None, others: Iterable[object] = ()) -> None:
        self._json = json
        if json is not None and json != STANDARD_OUTPUT:
            keep = [p for o in others for p in (o.values() if isinstance(o, Mapping) else [o])]
            world().share(lambda: check_writable(json, keep=keep))

    def kept_clean(self) -> AbstractContextManager[object]:
        """Send what a user's program prints to standard error, if JSON has standard output."""
        return redirect_stdout(sys.stderr) if self._json == STANDARD_OUTPUT else nullcontext()

    def deliver(self, text: Callable[[], str], document: Callable[[], str]) -> None:
        def write() -> None:
            if self._json == STANDARD_OUTPUT:
                click.echo(document().encode(), nl=False)
                return
            if self._json is not None:
                write_text(self._json, document())
            click.echo(text())

        world().share(write)
