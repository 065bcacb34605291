"""Running one piece of builder code on all nodes, and reading back what each then holds."""

import numpy as np

import neuromachine as nm


class Bench:
    def __init__(self, topology="ring:1", **link):
        settings = {"host.preloaded": True} | {f"link.{key}": value for key, value in link.items()}
        self.machine = nm.Machine("reference", topology=topology, settings=settings)
        self.count = self.machine.topology.count
        self.builder = nm.Builder(self.machine.settings)
        self.code = self.builder.code()

    def given(self, values):
        """A tensor that starts as `values[id]` on each node."""
        return self.code.shares([np.array(each) for each in values], writable=True)

    def kept(self, variable):
        """A tensor that holds a variable's value."""
        cell = self.code.tensor((), "int64")
        self.code.store(cell, variable)
        return cell

    def run(self, *views, **options):
        """The result, then for each view an array with a row for each node."""
        host = self.builder.host
        for number, view in enumerate(views):
            output = self.builder.output(f"y{number}", (self.count, *view.shape), view.dtype)
            self.code.post(view, nm.HOST, tag=99)
            with host.repeat(self.count) as node:
                host.receive(output[node], node, tag=99)
        result = self.machine.run(self.builder.image(), **options)
        return [result, *(result.outputs[f"y{number}"] for number in range(len(views)))]


def whole_numbers(*shape):
    """Floats whose sums are exact in any order."""
    return np.random.default_rng(shape).integers(-1000, 1000, shape).astype(np.float32)
