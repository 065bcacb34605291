"""The commands. Each hands its options to the API, under the same names."""

import inspect
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import click
from click.core import ParameterSource

from neuromachine.api import Machine, Result, summary, to_json, world
from neuromachine.api.build import Build, fault_paths
from neuromachine.errors import InputError
from neuromachine.files.access import suffix_of
from neuromachine.report.document import document, plain
from neuromachine.report.plan import describe_image
from neuromachine.report.summary import title
from neuromachine.report.text import printable
from neuromachine.simulation.ranks import results_on_first_rank
from neuromachine.version import VERSION

from .catalogue import catalogue
from .options import (
    Decorator,
    html_option,
    image_option,
    input_option,
    machine_options,
    mapping_option,
    param_option,
    program_options,
    recording_options,
    run_options,
)
from .output import Output
from .progress import ProgressBar
from .report import report
from .sweep import sweep


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(VERSION, prog_name="neuromachine")
def command_line() -> None:
    """Simulate an MSIMD neurocomputer. To begin, try `neuromachine run mlp`.

    Under `mpirun -n N`, a command gives the same result and prints it once. The exit status is 1
    when the simulated machine fails, and 2 for bad input.
    """


@command_line.command()
@program_options
@run_options
@click.option("-o", "--output", metavar="FILE.npz", help="Write the outputs, under their names.")
@html_option
@recording_options
@machine_options
def run(**options: Any) -> None:
    """Run a program or an ONNX model.

    PROGRAM is a name from `neuromachine list`, or an .onnx, .asm, .py or .nmx file.
    """
    _simulate(Machine.run, options)


def _option_of(
    method: Callable[..., Result], name: str, metavar: str, meaning: str, kind: type | None = None
) -> Decorator:
    default = inspect.signature(method).parameters[name].default
    return click.option(
        f"--{name}", default=default, type=kind, metavar=metavar, show_default=True, help=meaning
    )


_training_option = partial(_option_of, Machine.train)
_pattern_option = partial(_option_of, Machine.traffic)


@command_line.command()
@click.argument("model", metavar="MODEL.onnx|mlp")
@input_option("The samples: an .npy, .npz or .csv file. Repeatable.", required=True)
@click.option("--labels", metavar="FILE", required=True, help="Each sample's class, or targets.")
@_training_option("loss", "NAME", "cross-entropy or squared.")
@_training_option("epochs", "N", "How often each sample is shown.")
@_training_option("batch", "N", "The samples between two updates.")
@_training_option("rate", "R", "The step, as a multiple of the gradient of a batch's mean loss.")
@_training_option("momentum", "M", "The share of the last step that the next one keeps.")
@click.option("--no-shuffle", is_flag=True, help="Show the samples in the file's order.")
@param_option
@mapping_option
@click.option("-o", "--output", metavar="FILE.onnx", help="Write the trained model.")
@html_option
@recording_options
@machine_options
def train(no_shuffle: bool, **options: Any) -> None:
    """Train a model on the machine, by gradient descent.

    `mlp` is a new perceptron, whose sizes are set as in --param layers=784,256,10.
    """
    _simulate(Machine.train, {**options, "shuffle": not no_shuffle})


@command_line.command()
@_pattern_option("pattern", "NAME", "Who sends to whom; see `neuromachine list`.")
@_pattern_option(
    "load",
    "FRACTION",
    "Payload that a node offers, as a share of a link's bandwidth. "
    "FIRST:LAST:STEP draws the latency-load curve, and finds saturation.",
    str,
)
@_pattern_option("bytes", "N", "The size of each message.")
@_pattern_option("messages", "PER_NODE", "How many each node sends.")
@click.option("--replay", metavar="FILE.csv", help="Send its rows: time_ns,source,target,bytes.")
@click.option("--deliveries", metavar="FILE.csv", help="Repeat those rows with delivered_ps.")
@html_option
@recording_options
@machine_options
def traffic(replay: str | None, deliveries: str | None, **options: Any) -> None:
    """Load the fabric with a pattern or recorded messages."""
    if replay is None:
        if deliveries is not None:
            raise click.UsageError("--deliveries repeats the rows of --replay, which is missing.")
        _simulate(Machine.traffic, options)
        return
    for name in ("pattern", "load", "bytes", "messages"):
        if click.get_current_context().get_parameter_source(name) is not ParameterSource.DEFAULT:
            raise click.UsageError(f"--{name} does not go with --replay, whose file has the rows.")
        del options[name]
    _simulate(Machine.replay, {**options, "messages": replay, "deliveries": deliveries})


command_line.add_command(report)
command_line.add_command(sweep)


@command_line.command("compile")
@program_options
@image_option
@machine_options
def compile_program(output: str | None, **options: Any) -> None:
    """Compile a model or program, and print the plan."""
    build, destination = _build(options, output)

    def text() -> str:
        heading = title(build.settings, build.request())
        return f"{heading}\n\n{describe_image(build.image)}"

    destination.deliver(text, lambda: _image_document("compile", build))


@command_line.command()
@click.argument("program", metavar="FILE.asm")
@param_option
@image_option
def asm(program: str, params: dict[str, str], output: str | None) -> None:
    """Assemble a file. Without --output, only check it."""
    if suffix_of(program) != ".asm":
        raise InputError(f"asm takes an .asm file, not {program}; `compile` takes any program")
    build = Build(Machine().settings, program, params=params)
    world().share(lambda: click.echo(describe_image(build.compile(output))))


@command_line.command()
@program_options
@click.option("--full-data", is_flag=True, help="Also write large blocks of data.")
@machine_options
def disasm(full_data: bool, **options: Any) -> None:
    """Print any program's machine code as assembly."""
    from neuromachine.isa.disassembler import disassemble

    build, destination = _build(options, None)
    listing = cache(lambda: disassemble(build.image, full_data=full_data))
    destination.deliver(
        lambda: "\n".join(map(printable, listing().splitlines())),
        lambda: _image_document("disasm", build, assembly=listing()),
    )


@command_line.command("list")
def list_choices() -> None:
    """List the programs, presets, faults and other choices."""
    world().share(lambda: click.echo(catalogue()))


def take_machine(options: dict[str, Any], *files: str | None) -> tuple[Machine, Output]:
    """Remove from `options` those of `machine_options`, all but the seed."""
    json = options.pop("json")
    others = [*options.values(), *files]
    machine = Machine(
        *(options.pop(name) for name in ("machine", "topology", "settings", "faults"))
    )
    return machine, Output(json, [*others, *machine.files, *fault_paths(machine.settings)])


def _simulate(method: Callable[..., Result], options: dict[str, Any]) -> None:
    machine, destination = take_machine(options)
    with destination.kept_clean(), ProgressBar() as progress, results_on_first_rank():
        result = method(machine, **options, progress=progress)
    destination.deliver(lambda: summary(result), lambda: to_json(result))


def _build(options: dict[str, Any], output: str | None) -> tuple[Build, Output]:
    """Make the image, which stays on the first rank."""
    machine, destination = take_machine(options, output)
    build = Build(machine.settings, options.pop("program"), **options)

    def make() -> None:
        build.compile(output)

    with destination.kept_clean():
        world().share(make)
    return build, destination


def _image_document(command: str, build: Build, **fields: Any) -> str:
    request = {"command": command, **build.request()}
    return document(build.settings, build.seed, request, result=plain(build.image.notes), **fields)
