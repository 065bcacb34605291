"""The `sweep` command."""

from collections.abc import Sequence
from typing import Any

import click

from neuromachine import api
from neuromachine.errors import MachineError

from .options import machine_options, program_options, run_options
from .output import STANDARD_OUTPUT, Output
from .progress import ProgressBar


def _axes(context: click.Context, option: click.Parameter, texts: Sequence[str]) -> dict[str, str]:
    axes: dict[str, str] = {}
    for text in texts:
        key, equals, values = map(str.strip, text.partition("="))
        if not (key and equals):
            raise click.BadParameter(f"write KEY=A,B,C, not {text!r}")
        if key in axes:
            raise click.BadParameter(f"{key} is given twice; list all its values at once")
        axes[key] = values
    return axes


@click.command(short_help="Try every combination of values, and find the Pareto front.")
@click.option(
    "--vary",
    metavar="KEY=A,B,C",
    multiple=True,
    required=True,
    callback=_axes,
    help="Values for a setting, a parameter, topology, mapping, machine, seed or faults. Lists "
    "go in brackets, as in layers=[64,10],[64,32,10]. Repeatable.",
)
@click.option("--csv", metavar="FILE", help="Write a row for each point, as soon as it ends.")
@click.option("--resume", is_flag=True, help="Run only the points that the CSV file lacks.")
@click.option("--jobs", type=int, metavar="N", help="Points at a time.  [default: one a core]")
@click.option("--html", metavar="FILE", help="Write a page with charts, which opens offline.")
@click.option(
    "--pareto",
    metavar="COLUMN,..",
    help="The objectives, each perhaps after min: or max:.  [default: solve_ps,price]",
)
@program_options
@run_options
@machine_options
def sweep(json: str | None, **options: Any) -> None:
    """Run a program on every combination of values, and find the Pareto front.

    Under `mpirun`, the ranks share the points in place of --jobs.
    """
    from neuromachine.report.sweep_summary import sweep_summary

    # The sweep writes a file itself, since only it knows all the files that must not be replaced.
    destination, file = (Output(json), None) if json == STANDARD_OUTPUT else (Output(None), json)
    with destination.kept_clean(), ProgressBar() as progress:
        found = api.sweep(**options, json=file, progress=progress)
    destination.deliver(lambda: sweep_summary(found), found.to_json)
    if not found.ran:
        raise MachineError("no point ran to its end")
