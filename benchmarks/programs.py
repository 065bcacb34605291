"""Each shipped solver on its own example, at a small and a large size, on the reference machine."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from harness import BUILD, neuromachine, print_table

SIZES = {
    "hopfield": ("neurons=256", "neurons=4096 patterns=40"),
    "boltzmann": ("neurons=24", "neurons=128"),
    "tsp": ("n=10", "n=20"),
    "trace-logic": ("cases=100", "cases=1000000"),
    "cmac": ("samples=300", "samples=3000"),
    "delay-control": ("neurons=3", "neurons=32"),
    "linear-system": ("m=48 n=48", "m=1000 n=1000"),
    "linear-program": ("m=48 n=32", "m=400 n=300"),
    "minimise": ("n=32", "n=512"),
    "ode": ("n=64", "n=2048"),
    "adaptive-filter": ("n=4096", "n=1000000 taps=64"),
    "poisson": ("n=64", "n=512"),
    "fourier": ("n=64", "n=2048"),
    "vote": ("network=8-8-1", "network=16-256-64-8"),
    "drift": ("network=3-3-1", "network=10-16-8-1"),
    "stuck-at": ("network=8-8-1", "network=16-64-16-1"),
    "localise": ("network=8-8-1", "network=14-16-8-1"),
    "short-test": ("network=8-8-1", "network=16-64-16-1"),
    "watchdog": ("network=4-4-1", "network=10-8-4-1"),
}
FACTS = 32


def main() -> None:
    header = ["Program", "Size", "Simulated ms", "Messages", "Simulating, s", "Whole command, s"]
    print_table("Programs on torus:4x4", header, _rows())


def _rows() -> Iterator[list[str]]:
    for program, sizes in SIZES.items():
        for size in sizes:
            options = _logic_inputs if program == "trace-logic" else _parameters
            if size.startswith("network="):
                options = _network_inputs
            result = neuromachine("run", program, *options(size))
            yield [
                program,
                size,
                f"{result['time_ps'] / 1e9:,.2f}",
                f"{result['traffic']['messages']:,}",
                f"{result['simulator']['simulate_s']:.2f}",
                f"{result['command_s']:.2f}",
            ]


def _parameters(size: str) -> list[str]:
    return [word for setting in size.split() for word in ("--param", setting)]


def _network_inputs(size: str) -> list[str]:
    """A random threshold network of these widths, whose neurons fire in half of the cases."""
    widths, random = map(int, size.removeprefix("network=").split("-")), np.random.default_rng(0)
    weights = [random.normal(size=(neurons, inputs)) for inputs, neurons in pairwise(widths)]
    layers = {f"layer{k}": np.c_[w, w.sum(axis=1) / 2] for k, w in enumerate(weights, 1)}
    BUILD.mkdir(parents=True, exist_ok=True)
    np.savez(BUILD / "network.npz", **layers)
    return ["--input", str(BUILD / "network.npz")]


def _logic_inputs(size: str) -> list[str]:
    """trace-logic's example has one size, so it gets a chain of rules and random facts."""
    rules, facts = BUILD / "rules.txt", BUILD / "facts.npy"
    BUILD.mkdir(parents=True, exist_ok=True)
    rules.write_text("".join(f"(X{k} & X{k + 1}) & X{k + 2} -> R{k}\n" for k in range(FACTS - 2)))
    cases = int(size.removeprefix("cases="))
    np.save(facts, np.random.default_rng(0).integers(0, 2, (cases, FACTS), np.int8))
    return ["--input", f"rules={rules}", "--input", f"facts={facts}"]
