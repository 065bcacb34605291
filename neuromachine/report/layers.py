"""The table of layers, which the summary and the page share."""

from neuromachine.simulation.result import Layer

from .text import amount, duration, size

LAYER_TITLES = ("Layer", "Compute", "Transfer", "Wait", "MACs", "Lanes", "Sent")


def layer_ps(layer: Layer) -> int:
    return layer.compute_ps + layer.transfer_ps + layer.wait_ps


def costliest(layers: list[Layer], count: int) -> list[Layer]:
    """At most `count` of them, in the model's order."""
    by_cost = sorted(range(len(layers)), key=lambda row: -layer_ps(layers[row]))
    return [layers[row] for row in sorted(by_cost[:count])]


def layer_cells(layer: Layer) -> tuple[str, ...]:
    return (
        layer.name,
        *map(duration, (layer.compute_ps, layer.transfer_ps, layer.wait_ps)),
        amount(layer.macs),
        f"{layer.lane_use:.0%}",
        size(layer.traffic.payload_bytes),
    )
