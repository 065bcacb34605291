"""A result's tables as pandas data frames."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from msgspec.structs import asdict

from neuromachine.errors import InputError, unknown
from neuromachine.simulation.result import Exchange, Layer, Result

if TYPE_CHECKING:
    from pandas import DataFrame  # type: ignore[import-untyped]


def frame(result: Result, name: str) -> "DataFrame":
    if name not in _TABLES:
        raise unknown("table", name, _TABLES)
    try:
        import pandas
    except ImportError:
        raise InputError("a result's tables need pandas: pip install pandas") from None
    if (columns := _TABLES[name](result)) is None:
        raise InputError(f"this result has no table of {name}")
    return pandas.DataFrame(columns)


def _layers(result: Result) -> dict[str, Any]:
    rows = [asdict(layer) | asdict(layer.traffic) for layer in result.layers]
    keys = (*Layer.__struct_fields__, *Exchange.__struct_fields__)
    return {key: [row[key] for row in rows] for key in keys if key != "traffic"}


def _matrix(result: Result) -> dict[str, Any] | None:
    if result.activity is None:
        return None
    matrix = result.activity.matrix
    sources, targets = sent = matrix.payload_bytes.nonzero()
    ends = {"source": sources * matrix.group, "target": targets * matrix.group}
    return ends | {"payload_bytes": matrix.payload_bytes[sent]}


def _timeline(result: Result) -> dict[str, Any] | None:
    if result.activity is None:
        return None
    columns = asdict(result.activity.timeline)
    bin_ps = columns.pop("bin_ps")
    return {"start_ps": range(result.phases.load_ps, result.time_ps + 1, bin_ps), **columns}


_TABLES: dict[str, Callable[[Result], Any]] = {
    "nodes": lambda result: {"node": range(len(result.nodes.macs)), **asdict(result.nodes)},
    "links": lambda result: asdict(result.links),
    "host_links": lambda result: result.host_links and asdict(result.host_links),
    "layers": _layers,
    "matrix": _matrix,
    "timeline": _timeline,
    "curve": lambda result: result.result["curve"] if result.has_curve else None,
}
