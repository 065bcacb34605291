"""`diff`."""

import click

from neuromachine.api import diff, world

from .commands import command_line

DIFFERENT = 1


@command_line.command("diff")
@click.argument("first", metavar="A.json")
@click.argument("second", metavar="B.json")
def diff_results(first: str, second: str) -> None:
    """Say what differs between two results.

    The exit status is 0 if they are identical, apart from the simulator's own costs, and else 1.
    """
    comparison = diff(first, second)
    world().share(lambda: click.echo(comparison))
    if not comparison.identical:
        click.get_current_context().exit(DIFFERENT)
