"""`neuromachine report`: the summary and the page of a stored result."""

import click

from neuromachine.api import read_result, summary, world
from neuromachine.api.page import PageFile

from .options import html_option


@click.command()
@click.argument("stored", metavar="RESULT.json")
@html_option
def report(stored: str, html: str | None) -> None:
    """Print the summary of a result that --json wrote, or make its page."""
    page = PageFile(html, keep=[stored])
    result = page.written(world().share(lambda: read_result(stored)))
    world().share(lambda: click.echo(summary(result)))
