"""What faults of values cost a run, and how fast a campaign goes."""

from collections.abc import Iterator

import numpy as np
from harness import BUILD, REPEATS, neuromachine, print_table

FAULTS = ("", "neuron:1:0", "input:1:0:0=1", "drift:0:0.001", "lane:0:0", "node:0:silent", "bits:9")
CAMPAIGNS = {"4,24,24,3": 150, "784,256,10": 200}  # With the number of samples.


def main() -> None:
    header = ["Fault", "Simulating, s", "Whole command, s"]
    print_table("mlp on 10,000 samples, with one fault", header, _fault_rows())
    header = ["Layers", "Samples", "Runs", "Whole command, s", "Runs a second"]
    print_table("The default campaign on mlp, with one process", header, _campaign_rows())


def _fault_rows() -> Iterator[list[str]]:
    for fault in FAULTS:
        arguments = ["run", "mlp", "--param", "samples=10000", *["--fault", fault] * bool(fault)]
        results = [neuromachine(*arguments) for _ in range(REPEATS)]
        simulate_s = min(each["simulator"]["simulate_s"] for each in results)
        command_s = min(each["command_s"] for each in results)
        yield [fault or "none", f"{simulate_s:.2f}", f"{command_s:.2f}"]


def _campaign_rows() -> Iterator[list[str]]:
    x, labels, generator = BUILD / "x.npy", BUILD / "labels.npy", np.random.default_rng(0)
    BUILD.mkdir(parents=True, exist_ok=True)
    for layers, samples in CAMPAIGNS.items():
        inputs, *_, classes = map(int, layers.split(","))
        np.save(x, generator.standard_normal((samples, inputs), np.float32))
        np.save(labels, generator.integers(classes, size=samples))
        files = ["--input", x, "--labels", labels]
        found = neuromachine("faults", "mlp", "--param", f"layers={layers}", *files, "--jobs", 1)
        runs, command_s = found["runs"], found["command_s"]
        yield [layers, f"{samples:,}", f"{runs:,}", f"{command_s:.1f}", f"{runs / command_s:.0f}"]
