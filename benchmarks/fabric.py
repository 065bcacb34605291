"""Message passing on a torus, beside SimGrid and plain SimPy.

Links carry 100 MB/s with a latency of 1 us, and messages have 256 bytes. Only event loops are
timed. The simulators take turns, and each one's best rate counts. The wormhole row is the `noc`
preset near saturation, which moves 16 flits for each hop, beside SimGrid's plain uniform traffic.
"""

import subprocess
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from harness import BUILD, FOLDER, REPEATS, neuromachine, print_table, run_json

SIDES = (8, 16, 32)
GROWTHS = ((8, 32), (32, 128))
LINKS = ("--set", "link.bandwidth_mb_s=100", "--set", "link.latency_ns=1000")
# Hops for about half a second of each simulator.
OUR_HOPS, SIMGRID_HOPS, PYTHON_HOPS = 12_000_000, 500_000, 60_000
SIMGRID_PYTHON = ("/usr/bin/python3", FOLDER / "simgrid_torus.py")  # Debian's has the bindings.
LARGE_SIDE, LARGE_HOPS = 256, 36_000_000
WORMHOLE_HOPS, WORMHOLE_LOAD = 500_000, 0.44


def main() -> None:
    simgrid_program = _build_simgrid()
    header = ["Workload", "Torus", "neuromachine", "SimGrid", "Ratio", "Plain SimPy", "Ratio"]
    print_table("Hops a second", header, _rate_rows(simgrid_program))
    header = ["Workload", "Torus", "neuromachine", "SimGrid, uniform", "Ratio"]
    print_table("Packet hops a second, flit by flit", header, [_wormhole_row(simgrid_program)])
    header = ["Workload", "32x32", f"{LARGE_SIDE}x{LARGE_SIDE}", "Ratio"]
    print_table("Hops a second on a large machine", header, _large_rows())
    header = ["Torus", "Python nodes", "Plain SimPy", "Ratio", "SimGrid in Python", "Ratio"]
    print_table("Ring messages a second", header, _python_rows())
    header = ["Workload", *(f"{low}x{low} to {high}x{high}" for low, high in GROWTHS)]
    print_table("KiB of peak memory for each further node", header, _memory_rows())


def _build_simgrid() -> Path:
    program = BUILD / "simgrid_torus"
    BUILD.mkdir(parents=True, exist_ok=True)
    command = ["g++", "-O2", "-std=c++17", FOLDER / "simgrid_torus.cpp", "-o", program, "-lsimgrid"]
    if subprocess.run(command, check=False).returncode:
        sys.exit("The SimGrid peer did not build. On Debian: apt-get install libsimgrid-dev")
    return program


def _count(workload: str, side: int, hops: int) -> int:
    """Messages for each node. A ring's take one hop, and uniform ones half a side."""
    return max(hops // side**2 // (side // 2 if workload == "uniform" else 1), 1)


def _ours(workload: str, side: int, count: int) -> dict[str, Any]:
    command = {
        "uniform": ("traffic", "--load", 0.1, "--bytes", 256, "--messages", count),
        "ring": ("run", "ring", "--param", f"steps={count}", "--param", "bytes=256"),
        "python": ("run", FOLDER / "python_ring.py", "--param", f"steps={count}"),
    }[workload]
    return neuromachine(*command, "--topology", f"torus:{side}x{side}", *LINKS)


def _our_rate(workload: str, side: int, hops: int) -> float:
    return _hop_rate(_ours(workload, side, _count(workload, side, hops)))


def _hop_rate(result: dict[str, Any]) -> float:
    return result["traffic"]["packet_hops"] / result["simulator"]["simulate_s"]


def _peer_rate(program: Sequence[object], workload: str, side: int, hops: int) -> float:
    result = run_json(*program, side, workload, _count(workload, side, hops))
    return result["hops"] / result["simulate_s"]


def _simpy_rate(workload: str, side: int) -> float:
    return _peer_rate([sys.executable, FOLDER / "simpy_torus.py"], workload, side, PYTHON_HOPS)


def _best(trials: Sequence[Sequence[float]]) -> list[float]:
    return [max(rates) for rates in zip(*trials, strict=True)]


def _rate_rows(simgrid_program: Path) -> Iterator[list[str]]:
    for workload in ("ring", "uniform"):
        for side in SIDES:
            trials = [
                (
                    _our_rate(workload, side, OUR_HOPS),
                    _peer_rate([simgrid_program], workload, side, SIMGRID_HOPS),
                    _simpy_rate(workload, side),
                )
                for _ in range(REPEATS)
            ]
            ours, simgrid, simpy = _best(trials)
            rates = [f"{ours / 1e6:.1f}M", f"{simgrid / 1e6:.2f}M", f"{ours / simgrid:.1f}"]
            yield [workload, f"{side}x{side}", *rates, f"{simpy / 1e3:.0f}k", f"{ours / simpy:.0f}"]


def _wormhole_row(simgrid_program: Path) -> list[str]:
    command = ("traffic", "--machine", "noc", "--topology", "torus:8x8", "--load", WORMHOLE_LOAD)
    trials = [
        (
            _hop_rate(neuromachine(*command, "--messages", _count("uniform", 8, WORMHOLE_HOPS))),
            _peer_rate([simgrid_program], "uniform", 8, SIMGRID_HOPS),
        )
        for _ in range(REPEATS)
    ]
    ours, simgrid = _best(trials)
    rates = [f"{ours / 1e6:.2f}M", f"{simgrid / 1e6:.2f}M", f"{ours / simgrid:.2f}"]
    return [f"wormhole, uniform at load {WORMHOLE_LOAD}", "8x8", *rates]


def _large_rows() -> Iterator[list[str]]:
    for workload in ("ring", "uniform"):
        trials = [
            (_our_rate(workload, 32, OUR_HOPS), _our_rate(workload, LARGE_SIDE, LARGE_HOPS))
            for _ in range(REPEATS)
        ]
        small, large = _best(trials)
        yield [workload, f"{small / 1e6:.1f}M", f"{large / 1e6:.1f}M", f"{large / small:.2f}"]


def _python_rows() -> Iterator[list[str]]:
    for side in SIDES:
        trials = [
            (
                _our_rate("python", side, PYTHON_HOPS),
                _simpy_rate("ring", side),
                _peer_rate(SIMGRID_PYTHON, "ring", side, PYTHON_HOPS // 10),
            )
            for _ in range(REPEATS)
        ]
        ours, *peers = _best(trials)
        cells = [cell for peer in peers for cell in (f"{peer / 1e3:.1f}k", f"{ours / peer:.1f}")]
        yield [f"{side}x{side}", f"{ours / 1e3:.0f}k", *cells]


def _memory_rows() -> Iterator[list[str]]:
    for workload in ("ring", "uniform"):
        sides = {side for growth in GROWTHS for side in growth}
        peak_mb = {side: _ours(workload, side, 20)["simulator"]["peak_rss_mb"] for side in sides}
        each = [(peak_mb[high] - peak_mb[low]) / (high**2 - low**2) for low, high in GROWTHS]
        yield [workload, *(f"{mb * 1e6 / 1024:.1f}" for mb in each)]
