"""The ranks' counters, put together as a result. Sums are of integers, and so exact."""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct
from msgspec.structs import astuple

from neuromachine.errors import InputError
from neuromachine.ext.coprocessor import Unit
from neuromachine.machine.topology import NO_LINK

from .activity import measure_activity
from .driver import Driver
from .effort import Effort, after, measure_simulator
from .part import Part
from .result import Column, Exchange, Layer, Links, Nodes, Phases, Result, Throughput
from .tape import Tape


class Loading(Struct, frozen=True):
    """As much of the result of loading as the whole run's needs, since it is held all along.

    The tables of links have the rows `packets`, `bytes` and `busy_ps`.
    """

    time_ps: int
    io: Exchange
    links: Column
    host_links: Column
    retransmissions: int
    simulate_s: float

    @classmethod
    def of(cls, result: Result) -> "Loading":
        assert result.host_links is not None
        links, host_links = (
            np.stack([table.packets, table.bytes, table.busy_ps])
            for table in (result.links, result.host_links)
        )
        counts = result.io, links, host_links, result.retransmissions
        return cls(result.time_ps, *counts, result.simulator.simulate_s)


def measure(
    part: Part,
    driver: Driver,
    *,
    started: float,
    loading: Loading | None = None,
    layers: Sequence[str] = (),
    samples: int = 0,
    collected_ps: Column | None = None,
    tape: Tape | None = None,
) -> Result:
    """The result of a run and of the `loading` before it, without its values.

    `started` is a reading of `time.perf_counter`. A `tape` gets the records of all ranks.
    """
    load_ps = driver.start_ps
    engine, ranks, settings = part.engine, part.ranks, part.settings
    own_rows = engine.nodes.counts()
    own_end_ps = max(engine.fabric.last_delivery_ps, int(own_rows[:, 1].max(initial=load_ps)))
    time_ps = max(ranks.gather(own_end_ps))
    own_rows = own_rows[len(part.members) - len(part.nodes) :]  # Without the host's.
    nodes = _nodes(_joined(ranks.collect((part.nodes, own_rows.T))), load_ps, time_ps)
    links = _links(part, loading.links if loading else None)
    host_links = _host_links(part, loading.host_links if loading else None)
    accounts = sum(ranks.gather(engine.account_counts()))
    io, *work = np.asarray(accounts).tolist()
    total = [sum(column) for column in zip(*work, strict=True)]
    if (macs := total[7]) >= 2**63:
        raise InputError(f"the run has {macs:.1e} multiply-adds, and the counters end at 9.2e+18")
    effort = Effort("windows", driver.simulate_s, driver.windows.waiting_s, driver.windows.count)
    simulator = measure_simulator(part, effort, started, io[0] + io[2] + total[0] + total[2])
    retransmissions = sum(ranks.gather(engine.retries.count)) if engine.retries else 0
    if loading:
        retransmissions += loading.retransmissions
        io = [own + loaded for own, loaded in zip(io, astuple(loading.io), strict=False)]
        simulator = after(loading.simulate_s, simulator)
    unit = engine.requests.unit
    if tape:
        tape.collect(part, time_ps)
    return Result(
        machine=settings,
        seed=part.seed,
        timing_only=part.timing_only,
        result={},
        inputs={},
        outputs={},
        returns=[],
        time_ps=time_ps,
        phases=Phases(load_ps, time_ps - load_ps),
        traffic=Exchange(*total[:4]),
        io=Exchange(*io[:4]),
        links=links,
        host_links=host_links,
        nodes=nodes,
        throughput=_throughput(macs, samples, load_ps, time_ps, collected_ps),
        layers=[_layer(name, row, unit) for name, row in zip(layers, work[1:], strict=True)],
        overflows=total[-1],
        activity=measure_activity(part, time_ps),
        retransmissions=retransmissions,
        simulator=simulator,
    )


def _joined(shares: list[tuple[Column, Column]]) -> Column:
    """The ranks' columns, in the order of the nodes that each rank gives with its own."""
    if len(shares) == 1:
        return shares[0][1]
    nodes, columns = (np.concatenate(each, axis=-1) for each in zip(*shares, strict=True))
    return columns.take(np.argsort(nodes, kind="stable"), axis=1)


def _nodes(columns: Column, load_ps: int, time_ps: int) -> Nodes:
    """The columns of two counters are reused, since a machine may have millions of nodes."""
    booted, halt_ps, compute_ps, control_ps, macs, peak_bytes = columns
    alive_ps = booted * (halt_ps - load_ps)
    wait_ps = np.subtract(alive_ps, compute_ps + control_ps, out=booted)
    idle_ps = np.subtract(time_ps, alive_ps, out=halt_ps)
    return Nodes(compute_ps, control_ps, wait_ps, idle_ps, macs, peak_bytes)


def _links(part: Part, loaded: Column | None) -> Links:
    own = _link_columns(part)
    return _table(_joined(part.ranks.collect((own[0], own))), loaded)


def _host_links(part: Part, loaded: Column | None) -> Links:
    count = part.wiring.host_link_count
    targets, own = part.wiring.targets[:count], np.empty((3, count), np.int64)
    sources = targets.reshape(-1, 2)[:, ::-1].ravel()
    part.engine.fabric.link_counts(np.arange(count), own)
    columns = np.stack([sources, targets, *np.sum(part.ranks.collect(own), axis=0)])
    return _table(columns.take(np.lexsort((targets, sources)), axis=1), loaded)


def _table(columns: Column, loaded: Column | None) -> Links:
    """Add the counts of loading to the columns, in place."""
    source, target, packets, sent, busy_ps = columns
    if loaded is None:
        return Links(source, target, packets, sent, busy_ps, np.zeros(len(source), np.int64))
    columns[2:] += loaded
    return Links(source, target, packets, sent, busy_ps, loaded[2].copy())


def _link_columns(part: Part) -> Column:
    """This is when a large run's memory peaks, so nothing is copied."""
    wiring, degree = part.wiring, part.wiring.neighbours.shape[1]
    rows = np.argsort(wiring.neighbours, axis=1)
    rows += wiring.host_link_count + degree * np.arange(len(part.nodes))[:, None]
    rows = rows[wiring.targets[rows] != NO_LINK]
    columns = np.empty((5, len(rows)), np.int64)
    columns[0] = part.nodes.repeat(np.count_nonzero(wiring.neighbours != NO_LINK, axis=1))
    columns[1] = wiring.targets[rows]
    part.engine.fabric.link_counts(rows, columns[2:])
    return columns


def _layer(name: str, account: list[int], unit: Unit) -> Layer:
    compute_ps, transfer_ps, wait_ps, macs, overflows = account[4:]
    lane_use = float(macs * unit.cycle_ps / (compute_ps * unit.peak_macs)) if macs else 0.0
    traffic = Exchange(*account[:4])
    return Layer(name, compute_ps, transfer_ps, wait_ps, macs, lane_use, overflows, traffic)


def _throughput(
    macs: int, samples: int, load_ps: int, time_ps: int, collected_ps: Column | None
) -> Throughput:
    per_s = 1e12 / (time_ps - load_ps) if time_ps > load_ps else 0.0
    latency_ps = steady = None
    if collected_ps is not None and len(collected_ps) and collected_ps.min() >= 0:
        times = collected_ps - load_ps
        latency_ps = int(times[0])
        # Replicas finish in waves. Counting from the end of the first wave keeps the rate fair.
        later = times > latency_ps * 3 // 2
        if later.any():
            steady = int(later.sum()) * 1e12 / int(times.max() - times[~later].max())
    return Throughput(macs, macs * per_s, samples, samples * per_s, latency_ps, steady)
