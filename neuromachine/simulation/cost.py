"""A run's energy and its machine's price, from the counters and the settings under `cost`."""

from math import fsum

from msgspec.structs import replace

from neuromachine.machine import Settings

from .result import Column, Energy, Price, Result


def with_cost(result: Result) -> Result:
    price = _price(result.machine, link_count=len(result.links.source))
    return replace(result, energy=_energy(result), price=price)


def _energy(result: Result) -> Energy | None:
    settings, nodes, cost = result.machine, result.nodes, result.machine.cost
    if not cost.has_energy:
        return None
    working_ps, macs = _total(nodes.control_ps), result.throughput.macs
    if settings.coprocessor.kind == "none":  # The processor does the arithmetic.
        working_ps, macs = working_ps + _total(nodes.compute_ps), 0
    parts_pj = (
        cost.cycle_pj * (working_ps / settings.node.cycle_ps),
        cost.mac_pj * macs,
        cost.link_byte_pj * (result.traffic.wire_bytes + result.io.wire_bytes),
        cost.node_mw * settings.fabric.count * result.time_ps / 1000,
    )
    return Energy(fsum(parts_pj) / 1e12, *(part / 1e12 for part in parts_pj))


def _price(settings: Settings, link_count: int) -> Price | None:
    cost, count = settings.cost, settings.fabric.count
    if not cost.has_price:
        return None

    def at(clock_mhz: float) -> float:
        return float((clock_mhz / cost.priced_at_mhz) ** cost.speed_exponent)

    parts = (
        count * cost.processor_price * at(settings.node.clock_mhz),
        count * _coprocessor_price(settings) * at(settings.coprocessor.clock_mhz),
        count * cost.mib_price * settings.node.memory_kib / 1024,
        link_count * cost.link_gb_s_price * settings.link.bandwidth_mb_s / 1000,
    )
    return Price(fsum(parts), *parts)


def _coprocessor_price(settings: Settings) -> float:
    unit, cost = settings.coprocessor, settings.cost
    match unit.kind:
        case "none":
            return 0.0
        case "bit-serial":
            return unit.lanes * cost.one_bit_lane_price
        case "lanes":
            return unit.lanes * cost.lane_price
        case "systolic" | "analog":
            return unit.lanes * cost.lane_price + unit.rows * unit.columns * cost.cell_price


def _total(column: Column) -> int:
    """In Python's integers, since the times of many nodes may pass 64 bits."""
    return sum(column.tolist())
