"""What the programs that study a threshold network's faults begin with: its inputs and faults."""

from typing import Any

import numpy as np

import neuromachine as nm
from neuromachine import collectives
from neuromachine.files.weights import weight_order
from neuromachine.machine.faults import faults_of
from neuromachine.machine.value_faults import DeadLane, FlippedBit, RandomFlips
from neuromachine.programs._cases import Cases
from neuromachine.programs._network import Arrays, Network, Plan, require_voice

EXHAUSTIVE_INPUTS = 16
LARGEST = 1e30  # Sums of such weights still fit float32.
SPOILS = (
    "spoils the measurement that all nodes share; "
    "give faults of neurons, or try those of the hardware with the program vote"
)

# Galushkin's 3-3-2-1 networks both fire if exactly one input does.
_ONE_HOT = [[1, -1, -1, 0.5], [-1, 1, -1, 0.5], [-1, -1, 1, 0.5]]
RELIABILITY_EXAMPLE = {
    "layer1": _ONE_HOT,
    "layer2": [[1, 0, 1, 0.5], [0, 1, 0, 0.5]],
    "layer3": [[1, 1, 0.5]],
}
DIAGNOSIS_EXAMPLE = {
    "layer1": _ONE_HOT,
    "layer2": [[-1, 0, -1, -0.5], [0, 1, 0, 0.5]],
    "layer3": [[-1, 1, -0.5]],
}


class Bench:
    """The user's network or the example, on every node: `healthy`, and as `--fault` leaves it.

    `damaged` is None without faults of neurons. `answers` allows the input `y`.
    """

    def __init__(self, job: nm.Job, example: Arrays, *, answers: bool = False) -> None:
        arrays = _take_network(job, example, answers)
        self.plan, self.builder = Plan(arrays), nm.Builder(job.settings)
        names = [layer.name for layer in self.plan.layers]
        sound = [nm.Layer(name, arrays[name][:, :-1], arrays[name][:, -1]) for name in names]
        faulty = nm.take_faults(job, sound)
        self.inputs = self.builder.inputs(arrays, fixed=names if faulty != sound else ())
        self.code = self.builder.code()
        tables = {name: collectives.feed(self.code, self.inputs[name]) for name in names}
        self.healthy = Network(self.code, self.plan, tables)
        self.healthy.make_sums_exact()
        self.damaged = self._damage(faulty) if faulty != sound else None

    def shared_cases(self) -> tuple[nm.Share, Cases, nm.View]:
        """Each node's share of the cases, and their inputs."""
        rows = nm.Share(self.code, self.plan.cases)
        cases = Cases(self.code, self.plan, rows.split.longest, rows.length)
        if "x" in self.inputs:
            return rows, cases, collectives.feed_shares(rows, self.inputs["x"]).T
        return rows, cases, cases.bits_of(cases.numbers(rows.start))

    def all_cases(self) -> tuple[Cases, nm.View]:
        """All the cases on every node, and their inputs."""
        cases = Cases(self.code, self.plan, self.plan.cases, self.plan.cases)
        if "x" in self.inputs:
            return cases, collectives.feed(self.code, self.inputs["x"]).T
        return cases, cases.bits_of(cases.numbers(0))

    def collect(self, name: str, x: nm.View, root: int = 0) -> None:
        collectives.collect(self.code, self.builder.output(name, x.fixed_shape, x.dtype), x, root)

    def collect_shares(self, name: str, rows: nm.Share, x: nm.View) -> None:
        shape = (rows.split.rows, *x[0].fixed_shape)
        collectives.collect_shares(rows, self.builder.output(name, shape, x.dtype), x)

    def image(self) -> nm.Image:
        """End a program whose figures pass through every node."""
        for kind in (DeadLane, FlippedBit, RandomFlips):
            for fault in faults_of(self.builder.settings, kind):
                raise nm.InputError(f"the fault {fault.spec!r} {SPOILS}")
        require_voice(self.code, f"this node is silent, which {SPOILS}")
        return self.builder.image()

    def _damage(self, faulty: list[nm.Layer]) -> Network:
        tables = {
            each.name: self.code.constant(_table(each), f"damaged_{each.name}", writable=True)
            for each in faulty
        }
        network = Network(self.code, self.plan, tables)
        network.make_sums_exact()
        for layer, each in zip(self.plan.layers, faulty, strict=True):
            outputs = {(n, layer.sites - 1): value for n, value in each.stuck_outputs.items()}
            for (neuron, site), value in (each.stuck_inputs | outputs).items():
                if value not in (0, 1):
                    raise nm.InputError(
                        f"a threshold network's bits stick at 0 or 1, but a fault of "
                        f"{layer.name}:{neuron} has {value:g}"
                    )
                network.stick(layer, neuron, self.code.variable(site), int(value))
        return network


def _table(layer: nm.Layer) -> Any:
    table = np.c_[layer.weights, layer.biases]
    if np.abs(table).max() > np.float32(LARGEST):
        raise nm.InputError(f"the faults give {layer.name} a weight beyond {LARGEST:g}")
    return table


def _take_network(job: nm.Job, example: Arrays, answers: bool) -> dict[str, Any]:
    depth = max(sum(name.startswith("layer") for name in job.inputs or example), 1)
    forms = {
        f"layer{k}": nm.Input(f"neurons{k}? columns{k}", low=-LARGEST, high=LARGEST)
        for k in range(1, depth + 1)
    }
    forms["x"] = nm.Input("cases? inputs", "int8", optional=True, among=(0, 1))
    if answers:
        forms["y"] = nm.Input("cases outputs?", "int8", optional=True, among=(0, 1))
    arrays = nm.take_inputs(job, lambda _: example, **forms)
    for name, titles in job.titles.items():
        if name.startswith("layer"):
            _check_order(name, titles)
    _check_sizes(arrays)
    return arrays


def _check_order(name: str, titles: list[str]) -> None:
    if (order := weight_order(titles, f"input {name!r}")) != sorted(order):
        raise nm.InputError(
            f"input {name!r} needs its weights in order, and then the threshold: "
            f"{', '.join(titles[column] for column in order)}"
        )


def _check_sizes(arrays: Arrays) -> None:
    plan = Plan(arrays)
    if not plan.inputs:
        raise nm.InputError("each row of 'layer1' needs at least one weight and then a threshold")
    for layer in plan.layers:
        if (columns := arrays[layer.name].shape[1]) != layer.sites:
            raise nm.InputError(
                f"input {layer.name!r} has {columns} columns, but needs {layer.sites}: a weight "
                "for each neuron of the layer before, and then the threshold"
            )
    if "x" in arrays and (given := arrays["x"].shape[1]) != plan.inputs:
        raise nm.InputError(
            f"input 'x' has {given} columns, but needs {plan.inputs}: 'layer1' has that many "
            "weights in a row, and then the threshold"
        )
    if "x" not in arrays and plan.inputs > EXHAUSTIVE_INPUTS:
        raise nm.InputError(
            f"all cases are tried for up to {EXHAUSTIVE_INPUTS} inputs, and this network has "
            f"{plan.inputs}; choose some with --input x=FILE"
        )
    if "y" in arrays and arrays["y"].shape != (plan.cases, plan.outputs):
        raise nm.InputError(
            f"input 'y' has shape {arrays['y'].shape}, but needs {(plan.cases, plan.outputs)}: "
            "a row for each case, and a column for each neuron of the last layer"
        )
