from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuromachine.ext.coprocessor import Unit
from neuromachine.isa.image import Array, Section
from neuromachine.machine import Settings
from neuromachine.simulation.wiring import Wiring

_Column = NDArray[np.int64]
_Data = tuple[bytes, int, bytes]

NEVER: int
CLOCK_ENDS: str
NEEDS_VALUES: str

def count_hops(neighbours: _Column) -> NDArray[np.int16]: ...

class Border:
    def take_outgoing(self) -> tuple[list[bytes], int]: ...
    def admit(self, parcel: bytearray) -> None: ...

class Activity:
    def between_groups(self, node_count: int) -> tuple[int, _Column]: ...
    def over_time(self, end_ps: int) -> tuple[int, _Column]: ...

class Fabric:
    activity: Activity
    last_delivery_ps: int
    def link_counts(self) -> _Column: ...
    def set_trees(self, vertex_rows: _Column) -> None: ...
    def send_block(self, target: int, size: int, shared: bool) -> None: ...

class Nodes:
    trap: tuple[int, int, int, str] | None
    def counts(self) -> _Column: ...
    def running(self, time: int) -> list[tuple[int, int]]: ...
    def blocked(self) -> list[tuple[int, int, int, int | None]]: ...

class Memory:
    def load(
        self,
        section: Section,
        members: _Column,
        accounts: NDArray[np.int32],
        blocks: list[list[Array]],
        special_registers: _Column,
    ) -> None: ...
    def watch_ports(
        self, inputs: Sequence[int], sample_bytes: _Column, collected_ps: _Column
    ) -> None: ...

class Interpreter:
    max_time_ps: int
    def earliest_deferred(self) -> int: ...
    def catch_up(self) -> None: ...

class Requests:
    def boot(self, number: int, now: int) -> None: ...
    def send(
        self, source: int, now: int, target: int, tag: int, data: _Data, waits: bool
    ) -> None: ...
    def receive(self, target: int, now: int, source: int, tag: int) -> None: ...
    def signal(self, source: int, now: int, target: int, tag: int, data: _Data) -> None: ...
    @property
    def unit(self) -> Unit: ...
    def random_key(self, node: int) -> int: ...
    def compute(self, node: int, cycles: int, macs: int, overflows: int) -> int: ...
    def work(self, node: int, time_ps: int) -> None: ...
    def halt(self, node: int, now: int) -> None: ...

class Sources:
    total_latency_ps: int
    def start_pattern(
        self,
        partners: _Column,
        partner_share: float,
        rotates: bool,
        messages: int,
        size: int,
        mean_gap_ps: float,
        slot_ps: int,
        seed: int,
    ) -> tuple[int, int]: ...
    def start_replay(self, rows: _Column, starts: _Column, delivered_ps: _Column) -> None: ...
    def measure_between(self, start_ps: int, end_ps: int) -> None: ...
    def batches(self) -> list[tuple[int, int, int]]: ...

class Engine:
    now: int
    in_order: bool
    border: Border
    fabric: Fabric
    nodes: Nodes
    memory: Memory
    interpreter: Interpreter
    requests: Requests
    sources: Sources
    def __init__(
        self,
        settings: Settings,
        *,
        bounds: _Column,
        rank: int,
        wiring: Wiring,
        layer_count: int,
        seed: int,
        timing_only: bool,
        in_order: bool,
    ) -> None: ...
    def account_counts(self) -> Array: ...
    def boot(self, nodes: _Column, now: int, driven_by_simpy: bool) -> None: ...
    def resume(self, node: int) -> None: ...
    def earliest(self) -> int: ...
    def window_end(self, start: int) -> int: ...
    def advance(self, until: int) -> list[tuple[int, Any]]: ...
