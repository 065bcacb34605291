"""Each shipped solver on its own example, at a small and a large size, on the reference machine."""

from collections.abc import Iterator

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
}
FACTS = 32


def main() -> None:
    header = ["Program", "Size", "Simulated ms", "Messages", "Simulating, s", "Whole command, s"]
    print_table("Programs on torus:4x4", header, _rows())


def _rows() -> Iterator[list[str]]:
    for program, sizes in SIZES.items():
        for size in sizes:
            options = _logic_inputs(size) if program == "trace-logic" else _parameters(size)
            result = neuromachine("run", program, *options)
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


def _logic_inputs(size: str) -> list[str]:
    """trace-logic's example has one size, so it gets a chain of rules and random facts."""
    rules, facts = BUILD / "rules.txt", BUILD / "facts.npy"
    BUILD.mkdir(parents=True, exist_ok=True)
    rules.write_text("".join(f"(X{k} & X{k + 1}) & X{k + 2} -> R{k}\n" for k in range(FACTS - 2)))
    cases = int(size.removeprefix("cases="))
    np.save(facts, np.random.default_rng(0).integers(0, 2, (cases, FACTS), np.int8))
    return ["--input", f"rules={rules}", "--input", f"facts={facts}"]
