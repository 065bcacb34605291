"""The `faults` command."""

from typing import Any

import click

from neuromachine.api.campaigns import TRIALS

from .commands import command_line, take_machine
from .options import calibrate_option, input_option, machine_options, mapping_option, param_option
from .progress import ProgressBar


@command_line.command()
@click.argument("program", metavar="MODEL")
@input_option("The samples: an .npy, .npz or .csv file. Repeatable.", required=True)
@click.option("--labels", metavar="FILE", required=True, help="Each sample's class.")
@click.option("--kind", metavar="NAME", help="neuron, input, lane, node or bit.  [default: neuron]")
@click.option("--counts", metavar="N,N,..", help="The numbers of faults.  [default: 1,2,4,..]")
@click.option(
    "--trials", default=TRIALS, metavar="N", show_default=True, help="Random sets for each number."
)
@click.option("--exhaustive", is_flag=True, help="Try every set; by default, of 1 and 2 faults.")
@click.option(
    "--stuck-at", default=0.0, metavar="VALUE", help="For neurons and inputs.  [default: 0]"
)
@click.option(
    "--rank", metavar="PART,..", help="Of neurons, nodes and links; or none.  [default: all three]"
)
@click.option("--jobs", type=int, metavar="N", help="Trials at a time.  [default: one a core]")
@click.option("--csv", metavar="FILE", help="Write the curve and the whole rankings.")
@click.option("--html", metavar="FILE", help="Write a page with the chart, which opens offline.")
@param_option
@mapping_option
@calibrate_option
@machine_options
def faults(**options: Any) -> None:
    """Plot accuracy against the number of faults, and rank the parts.

    MODEL is whatever `run` takes with --labels. Any --fault is in every trial. Under `mpirun`,
    the ranks share the trials in place of --jobs.
    """
    machine, destination = take_machine(options)
    with destination.kept_clean(), ProgressBar() as progress:
        campaign = machine.faults(**options, progress=progress)
    destination.deliver(campaign.summary, campaign.to_json)
