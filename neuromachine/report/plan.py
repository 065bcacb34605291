"""What an image holds and, for a compiled model, which layer is where."""

from collections.abc import Mapping, Sequence
from typing import Any

from neuromachine.isa.image import Image, Port

from .figures import MISSHAPEN, figure_lines
from .text import amount, counted, duration, entry, extents, paragraphs, size, table

_NODES_WIDTH = 12


def describe_image(image: Image) -> str:
    try:
        plan = _plan(image.notes.get("plan", []))
    except MISSHAPEN:
        plan = []
    return paragraphs(plan, _contents(image) + figure_lines(image.notes))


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
    shapes = {segment.name: extents(segment.shape) for segment in image.host.segments}
    each = (f"{p.name} {shapes[p.name]}{' a sample' if p.streamed else ''}" for p in ports)
    return entry(label, ", ".join(each))


def _plan(plan: Sequence[Mapping[str, Any]]) -> list[str]:
    if not plan:
        return []
    rows = [
        (
            row["layer"],
            str(row["stage"]),
            _first_ranges(row["nodes"]),
            size(row["weight_bytes"]),
            size(row["activation_bytes"]),
            amount(row["macs"]),
            duration(row["predicted_ps"]),
        )
        for row in plan
    ]
    lines = table(("Layer", "Stage", "Nodes", "Weights", "Output", "MACs", "Time"), rows)
    splits = ["Split", *(row["split"] for row in plan)]
    note = "Figures are for one sample in one replica, and times are predictions."
    return [*(f"{line}  {split}" for line, split in zip(lines, splits, strict=True)), note]


def _first_ranges(nodes: str) -> str:
    return nodes if len(nodes) <= _NODES_WIDTH else nodes[:_NODES_WIDTH].rsplit(",", 1)[0] + ",…"
