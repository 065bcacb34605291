"""`neuromachine report`: the summary and the page of a stored result."""

import click

from neuromachine.api import read_result, summary, world
from neuromachine.api.page import write_page
from neuromachine.errors import InputError
from neuromachine.files.access import check_writable
from neuromachine.report.figures import MISSHAPEN

from .options import html_option


@click.command()
@click.argument("stored", metavar="RESULT.json")
@html_option
def report(stored: str, html: str | None) -> None:
    """Print a stored result's summary, or make its page.

    RESULT.json is what --json wrote for `run`, `train` or `traffic`.
    """
    world().share(lambda: _report(stored, html))


def _report(stored: str, html: str | None) -> None:
    if html is not None:
        check_writable(html, keep=[stored])
    result = read_result(stored)
    try:
        text = summary(result)
        if html is not None:
            write_page(html, result)
    except InputError:
        raise
    except MISSHAPEN as error:  # The request and the figures have no fixed form to check first.
        problem = f"its figures are damaged ({type(error).__name__}: {error})"
        raise InputError(f"cannot report {stored}: {problem}") from None
    click.echo(text)
