"""The options that several commands share."""

import os
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import click

from neuromachine.builder.job import UNNAMED

Command: TypeAlias = Callable[..., None]
Decorator: TypeAlias = Callable[[Command], Command]


def _pairs(context: click.Context, option: click.Parameter, texts: Sequence[str]) -> dict[str, str]:
    """A later value for a key replaces an earlier one."""
    pairs = {}
    for text in texts:
        key, equals, value = text.partition("=")
        if not (key and equals):
            raise click.BadParameter(f"write KEY=VALUE, not {text!r}")
        pairs[key.strip()] = value.strip()
    return pairs


def _files(context: click.Context, option: click.Parameter, texts: Sequence[str]) -> Any:
    files: dict[str, str] = {}
    for text in texts:
        is_named = "=" in text and not os.path.exists(text)
        name, path = text.split("=", 1) if is_named else (UNNAMED, text)
        if name in files:
            problem = f"{name!r} is given twice" if name else "two files have no name"
            raise click.BadParameter(f"{problem}; write NAME=FILE once for each input")
        files[name] = os.path.expanduser(path)  # A shell leaves the ~ in NAME=~/FILE alone.
    return files or None


def _all_of(*decorators: Decorator) -> Decorator:
    def decorate(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def input_option(meaning: str, *, required: bool = False) -> Decorator:
    return click.option(
        "--input",
        "inputs",
        metavar="[NAME=]FILE",
        multiple=True,
        required=required,
        callback=_files,
        help=meaning,
    )


param_option = click.option(
    "--param",
    "params",
    metavar="KEY=VALUE",
    multiple=True,
    callback=_pairs,
    help="Set one of the program's parameters. Repeatable.",
)

mapping_option = click.option(
    "--mapping",
    metavar="NAME",
    default="auto",
    show_default=True,
    help="How a model is spread over the nodes: auto, data, tensor or pipeline.",
)

calibrate_option = click.option(
    "--calibrate",
    metavar="[NAME=]FILE",
    multiple=True,
    callback=_files,
    help="Inputs from which int16 and int8 take their scales. Repeatable.",
)

machine_options = _all_of(
    click.option(
        "--machine",
        metavar="PRESET|FILE.toml",
        default="reference",
        show_default=True,
        help="The machine to simulate.",
    ),
    click.option(
        "--topology",
        metavar="SHAPE",
        help="Such as torus:4x4, grid:3x5, ring:8, hypercube:4 or a CSV file of edges.",
    ),
    click.option(
        "--set",
        "settings",
        metavar="KEY=VALUE",
        multiple=True,
        callback=_pairs,
        help="Change a setting, as in link.latency_ns=50. Repeatable.",
    ),
    click.option(
        "--fault",
        "faults",
        metavar="SPEC",
        multiple=True,
        help="Break a part, as in link:0-1, node:5 or link:0-1@20us. Repeatable.",
    ),
    click.option("--seed", default=0, metavar="N", show_default=True, help="Seeds all randomness."),
    click.option(
        "--json",
        metavar="FILE|-",
        help="Write the result as JSON; with -, to standard output in place of the text.",
    ),
)

program_options = _all_of(
    click.argument("program"),
    input_option(
        "An .npy, .npz or .csv file. Repeatable. Without it, a seeded random input is made."
    ),
    param_option,
    mapping_option,
    calibrate_option,
)

run_options = _all_of(
    click.option("--labels", metavar="FILE", help="Each sample's class, to measure accuracy."),
    click.option("--check", is_flag=True, help="Measure the largest difference from onnxruntime."),
    click.option("--timing-only", is_flag=True, help="Skip the arithmetic. Times stay the same."),
    click.option("--max-time", metavar="TIME", help="Fail at this simulated time, such as 20us."),
)

html_option = click.option(
    "--html", metavar="FILE", help="Write a page that shows where the time and the traffic went."
)

recording_options = _all_of(
    click.option("--trace", metavar="FILE", help="Write a timeline for Perfetto."),
    click.option(
        "--trace-window", metavar="FROM:TO", help="Limit the timeline, as in 10us:20us or :20us."
    ),
    click.option(
        "--critical-path", is_flag=True, help="Find the critical path, as --trace also does."
    ),
    click.option(
        "--messages-csv", metavar="FILE", help="Write the messages, for traffic --replay."
    ),
)

image_option = click.option(
    "-o", "--output", metavar="FILE.nmx", help="Write the image, which `run` accepts."
)
