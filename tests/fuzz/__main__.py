"""Fuzzes one reader, and prints a line for each batch and each new fault."""

import faulthandler
import sys
import tempfile
from collections import Counter
from math import ceil
from pathlib import Path

import click

from .campaign import READERS, inputs_per_case, run

BATCH = 20_000


@click.command()
@click.argument("reader", type=click.Choice(READERS))
@click.option("--count", default=1_000_000, show_default=True, help="How many inputs to run.")
@click.option("--first", default=0, show_default=True, help="The number of the first case.")
def main(reader, count, first):
    faulthandler.enable()
    inputs = inputs_per_case(reader)
    total, known, end, batch = Counter(), set(), first + ceil(count / inputs), BATCH // inputs
    with tempfile.TemporaryDirectory() as folder:
        for start in range(first, end, batch):
            numbers = range(start, min(start + batch, end))
            outcomes, faults = run(reader, numbers, Path(folder))
            total += outcomes
            for place in faults.keys() - known:
                click.echo(f"{place}, {faults[place]!a}")
            known |= faults.keys()
            click.echo(f"{reader}, cases {first} to {numbers[-1]}: {dict(total)}")
    sys.exit(bool(known))


main()
