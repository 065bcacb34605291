"""Networks written directly in primitives, and a way to run them on the simulated machine."""

from dataclasses import replace
from math import prod

import numpy as np

from neuromachine.builder import Job
from neuromachine.compiler import compile_network
from neuromachine.compiler.evaluate import evaluate
from neuromachine.compiler.primitives import (
    Access,
    Contract,
    Copy,
    Index,
    Lookup,
    Map,
    Network,
    Reduce,
    Tensor,
)
from neuromachine.machine import load_settings
from neuromachine.simulation import simulate


def machine(topology, **settings):
    """The reference machine, preloaded. `node__memory_kib=4` stands for `node.memory_kib`."""
    changes = {key.replace("__", "."): value for key, value in settings.items()}
    return load_settings("reference", {"topology": topology, "host.preloaded": True, **changes})


def compiled(network, settings, mapping, inputs=None):
    def predict(image, samples):
        return simulate(settings, replace(image, samples=samples), timing_only=True)

    return compile_network(network, Job(settings, inputs or {}, mapping=mapping), predict)


def run(network, settings, mapping, inputs, **options):
    image = compiled(network, settings, mapping, inputs)
    return simulate(settings, image, inputs=inputs, **options)


def expected(network, inputs, samples):
    """The outputs by NumPy, one sample after another."""
    parts = {name: np.split(x, samples) if samples > 1 else [x] for name, x in inputs.items()}
    values = [evaluate(network, {k: x[n] for k, x in parts.items()}) for n in range(samples)]
    join = np.concatenate if samples > 1 else lambda arrays: arrays[0]
    return {name: join([each[y] for each in values]) for name, y in network.outputs.items()}


def at(tensor, *indices, fill=0):
    """An access. An index is a loop's number, `None` for position 0, or an `Index`."""
    whole = (i if isinstance(i, Index) else Index(() if i is None else ((i, 1),)) for i in indices)
    return Access(tensor, tuple(whole), fill)


def small_integers(generator, shape, dtype):
    """Their sums are exact in any order, so results can be compared bit for bit."""
    return generator.integers(-2, 3, shape).astype(dtype)


def constant(generator, shape, dtype="float32"):
    return Tensor("w", tuple(shape), dtype, small_integers(generator, shape, dtype))


def dense_network(*sizes, dtype="float32"):
    """Streamed dense layers, each clamped to small values."""
    generator, primitives = np.random.default_rng(0), []
    first = x = Tensor("x", (1, sizes[0]), dtype)
    for number, size in enumerate(sizes[1:]):
        name, w = f"dense{number}", constant(generator, (x.shape[1], size), dtype)
        sums = Tensor("sums", (1, size), "float32" if dtype == "float32" else "int32")
        factors, x = (at(x, None, 1), at(w, 1, 0)), Tensor(name, (1, size), dtype)
        primitives += [
            Contract(name, w.shape[::-1], at(sums, None, 0), factors),
            Map(name, (size,), at(x, None, 0), (at(sums, None, 0), -3, 3), "clamp"),
        ]
    return Network({"x": first}, {"y": x}, tuple(primitives), streamed=True)


class RandomNetwork:
    """Random primitives over random affine accesses, with halos, reversals, joins and lookups."""

    def __init__(self, seed, streamed):
        self.random = np.random.default_rng(seed)
        self.dtype = self.pick(["float32", "int8", "int32"])
        self.inputs = {name: self.tensor(self.extents(1, 3)) for name in ("a", "b")}
        self.tensors, self.primitives = list(self.inputs.values()), []
        steps = [self.contract, self.contract, self.map, self.reduce, self.join, self.lookup]
        for _ in range(self.random.integers(1, 6)):
            self.tensors.append(self.pick(steps)())
        outputs = {"y": self.tensors[-1], "z": self.pick(self.tensors[2:])}
        outputs = {name: tensor for tensor, name in {t: n for n, t in outputs.items()}.items()}
        self.network = Network(self.inputs, outputs, tuple(self.primitives), streamed)

    def samples(self, count):
        return {
            name: small_integers(self.random, (count * x.shape[0], *x.shape[1:]), x.dtype)
            for name, x in self.inputs.items()
        }

    def pick(self, choices):
        return choices[self.random.integers(len(choices))]

    def extents(self, least, most):
        return tuple(self.random.integers(2, 8, self.random.integers(least, most + 1)).tolist())

    def tensor(self, shape, dtype=None):
        return Tensor("t", tuple(shape), dtype or self.dtype)

    def result(self, extents, dtype=None):
        """The first loops, shuffled, and perhaps two on one axis."""
        loops = self.random.permutation(len(extents)).tolist()
        nests = [[loop] for loop in loops] or [[]]
        if len(loops) > 1 and self.random.random() < 0.3:
            nests = [loops[:2], *nests[2:]]
        shape = [prod(extents[loop] for loop in nest) for nest in nests]
        terms = [
            tuple((loop, prod(extents[k] for k in nest[n + 1 :])) for n, loop in enumerate(nest))
            for nest in nests
        ]
        return Access(self.tensor(shape, dtype), tuple(map(Index, terms)))

    def read(self, extents, tensor=None):
        tensor = tensor or self.pick([*self.tensors[-2:], *self.tensors[-1:], *self.tensors])
        indices = []
        for _ in tensor.shape:
            loops = self.random.permutation(len(extents))[: self.pick([0, 1, 1, 1, 1, 2])].tolist()
            terms = tuple((loop, self.pick([1, 1, 1, 2, -1])) for loop in loops)
            backwards = sum(extents[loop] - 1 for loop, step in terms if step < 0)
            indices.append(Index(terms, backwards + self.pick([0, 0, 1, -1])))
        return Access(tensor, tuple(indices), self.pick([0, 1]))

    def argument(self, extents):
        weights = constant(self.random, self.extents(0, 3), self.dtype)
        return self.read(extents, self.pick([None, weights]))

    def add(self, kind, extents, result, arguments, *details):
        layer = f"layer{len(self.primitives)}"
        self.primitives.append(kind(layer, extents, result, tuple(arguments), *details))
        return result.tensor

    def limited(self, tensor, low=-2, high=2, dtype=None):
        loops = range(len(tensor.shape))
        result = at(self.tensor(tensor.shape, dtype), *loops)
        return self.add(Map, tensor.shape, result, [at(tensor, *loops), low, high], "clamp")

    def contract(self):
        kept = self.extents(0, 3)
        extents = kept + self.extents(1, 2)
        factors = [self.read(extents), self.argument(extents)]
        return self.limited(self.add(Contract, extents, self.result(kept), factors), -9, 9)

    def map(self):
        extents = self.extents(0, 3)
        arguments = [self.read(extents), self.argument(extents)]
        mnemonic = self.pick(["lane.sub", "lane.max", "compare.lt"])
        return self.add(Map, extents, self.result(extents), arguments, mnemonic)

    def reduce(self):
        kept, function = self.extents(0, 2), self.pick(["sum", "max", "argmax"])
        extents = kept + self.extents(1, 2)
        return self.add(Reduce, extents, self.result(kept), [self.read(extents)], function)

    def join(self):
        rest, lengths = self.extents(0, 2), self.extents(1, 3)
        joined, start = self.tensor((sum(lengths), *rest)), 0
        for length in lengths:
            extents = (length, *rest)
            part = at(joined, Index(((0, 1),), start), *range(1, len(extents)))
            self.add(Copy, extents, part, [self.pick([1, *[self.argument(extents)] * 4])])
            start += length
        return joined

    def lookup(self):
        table = self.pick([self.tensors[-1], constant(self.random, self.extents(1, 2), self.dtype)])
        axis = int(self.random.integers(len(table.shape)))
        positions = self.limited(self.pick(self.tensors), 0, table.shape[axis] - 1, "int32")
        others = table.shape[:axis] + table.shape[axis + 1 :]
        loops = [*range(axis), None, *range(axis, len(others))]
        extents = others + self.extents(1, 2)
        reads = [at(table, *loops), replace(self.read(extents, positions), fill=0)]
        if update := self.pick([None, "set", "add"]):
            result, x = at(self.tensor(table.shape), *loops), self.argument(extents)
            return self.add(Lookup, extents, result, [*reads, x], axis, update)
        return self.add(Lookup, extents, self.result(extents), reads, axis)
