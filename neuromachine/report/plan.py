"""What an image holds and, for a compiled model, which layer is where."""

from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import Any

from neuromachine.isa.image import Image, Port

from .document import plain
from .figures import figure_lines, shown
from .text import amount, counted, duration, entry, paragraphs, size, table

_MOST_RANGES = 2


def describe_image(image: Image) -> str:
    return paragraphs(
        _plan(plain(image.notes.get("plan", []))), _contents(image) + figure_lines(image.notes)
    )


def _contents(image: Image) -> list[str]:
    instructions = sum(len(section.places) for section in image.sections)
    code_bytes = sum(section.code.nbytes for section in image.sections)
    blocks = {
        id(block): block.nbytes
        for section in image.sections
        for segment in section.segments
        for block in segment.data
    }
    code = f"{counted(instructions, 'instruction')} in {counted(len(image.sections), 'section')}"
    return [
        *entry("Code", f"{size(code_bytes)}: {code}"),
        *entry("Data", f"{size(sum(blocks.values()))} in {counted(len(blocks), 'block')}"),
        *_ports("Inputs", image.inputs, image),
        *_ports("Outputs", image.outputs, image),
    ]


def _ports(label: str, ports: Sequence[Port], image: Image) -> list[str]:
    if not ports or image.host is None:
        return []
    shapes = {segment.name: list(segment.shape) for segment in image.host.segments}
    each = (f"{p.name} {shapes[p.name]}{' a sample' if p.streamed else ''}" for p in ports)
    return entry(label, ", ".join(each))


def _plan(plan: Sequence[Mapping[str, Any]]) -> list[str]:
    if not plan:
        return []
    rows = [
        (
            row["layer"],
            shown(row["stage"]),
            _nodes(row["nodes"]),
            shown(row["split"]),
            size(row["weight_bytes"]),
            size(row["activation_bytes"]),
            amount(row["macs"]),
            duration(row["predicted_ps"]),
        )
        for row in plan
    ]
    return table(("Layer", "Stage", "Nodes", "Split", "Weights", "Values", "MACs", "Time"), rows)


def _nodes(nodes: Any) -> str:
    """Ids as ranges, such as `0-3,8-11`, or their count if they are scattered."""
    if not isinstance(nodes, list):
        return shown(nodes)
    places = enumerate(sorted(nodes))
    runs = [[node for _, node in run] for _, run in groupby(places, lambda at: at[1] - at[0])]
    if len(runs) > _MOST_RANGES:
        return counted(len(nodes), "node")
    return ",".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
