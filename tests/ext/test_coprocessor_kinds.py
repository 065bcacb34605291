"""Each kind of coprocessor: its costs against hand calculation, and the analog kind's values."""

from math import ceil

import numpy as np
import onnx
import pytest
from support.views import random_shape, repeated, run, scattered, unit

import neuromachine as nm
from neuromachine.compiler.costs import Costs
from neuromachine.compiler.frontend import import_model

KINDS = ["lanes", "systolic", "bit-serial", "analog", "none"]
CYCLE_PS = 10_000


def machine(topology="grid:1", **coprocessor):
    return nm.Machine(topology=topology, settings={"coprocessor": coprocessor})


def product(b, k, n, x_type="float32", w_type="float32"):
    """The operands of `contract`."""
    shapes = {(b, 1, n): "float32", (b, k, 1): x_type}.items()
    y, x = (repeated(np.ones(shape, dtype), (b, k, n)) for shape, dtype in shapes)
    return y, x, repeated(np.ones((1, k, n), w_type), (b, k, n))


def one_layer(b, k, n):
    model = onnx.parser.parse_model(f"""
        <ir_version: 10, opset_import: ["" : 17]>
        layer (float[{b}, {k}] x) => (float[{b}, {n}] y) {{ y = MatMul(x, w) }}
    """)
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.ones((k, n), "f"), "w"))
    return model


def compute_cycles(result):
    return result.nodes.compute_ps.sum() / CYCLE_PS


@pytest.mark.parametrize(
    ("rows", "columns", "b", "n", "k", "cycles"),
    [(32, 32, 64, 256, 784, 31_599), (32, 32, 64, 1024, 1024, 161_791), (16, 8, 5, 20, 40, 386)],
)
def test_a_systolic_product_takes_the_cycles_that_scale_sim_gave(rows, columns, b, n, k, cycles):
    def dot(node):
        yield node.coprocessor.dot(np.ones((b, k)), np.ones((k, n)))

    systolic = machine(kind="systolic", rows=rows, columns=columns)
    assert systolic.run(dot).time_ps == cycles * CYCLE_PS
    assert compute_cycles(systolic.run(one_layer(b, k, n))) == cycles


def test_any_systolic_product_follows_the_formula():
    for r, c, b, k, n in np.random.default_rng(0).integers(1, 40, (100, 5)).tolist():
        cycles, macs, _ = run("contract.set", *product(b, k, n), kind="systolic", rows=r, columns=c)
        assert (cycles, macs) == (ceil(k / r) * ceil(n / c) * (2 * r + c + b - 2) - 1, b * k * n)


NARROW = {"input_bits": 9, "weight_bits": 16}
BUFFERED = {"kind": "systolic", "rows": 8, "columns": 4, "double_buffered": True}


@pytest.mark.parametrize(
    ("settings", "operands", "cycles"),
    [
        (NARROW, (3, 10, 70, "int8", "int16"), 3 * 2 * 10),
        (NARROW, (3, 10, 70, "int16", "int8"), 3 * 2 * 10),
        (NARROW, (3, 10, 70, "int16", "int16"), 3 * 2 * 10 * 2),
        (BUFFERED, (20, 16, 12), (16 + 4 + 20 - 3) + 5 * 20),
        (BUFFERED, (2, 16, 12), (16 + 4 + 2 - 3) + 5 * 8),
        ({"kind": "bit-serial"}, (3, 10, 70, "int8", "int8"), 60 * (64 + 16 + 4)),
        ({"kind": "bit-serial"}, (3, 10, 70, "int8", "int16"), 60 * (128 + 24 + 4)),
        ({"kind": "analog"}, (3, 40, 70), 3 * 2 * 3 * 10 + 40 * 3 * 100),
        ({"kind": "none", "startup_cycles": 9}, (3, 10, 70), 3 * 10 * 70 * 8 + 3 * 70 * 2),
        ({"kind": "systolic", "startup_cycles": 9}, (3, 0, 70), 9),
    ],
)
def test_products(settings, operands, cycles):
    assert run("contract.set", *product(*operands), **settings)[0] == cycles


def test_separate_products_take_turns_on_an_array():
    y, x, w = (repeated(np.ones(s, "f"), (6, 5, 4)) for s in [(6, 1, 4), (6, 5, 1), (6, 5, 4)])
    assert run("contract.set", y, x, w, kind="systolic")[0] == 6 * (64 + 32 + 1 - 2) - 1


@pytest.mark.parametrize(
    ("settings", "mnemonic", "sources", "cycles"),
    [
        ({"kind": "systolic"}, "activate.tanh", "x", 2),
        ({"packed": False}, "copy", "x", 10),
        ({"fused": False}, "convert", "xx0x", 2 * 3),
        ({"fused": False} | NARROW, "muladd", "xxx", 2 * (2 + 1)),
        ({"kind": "bit-serial"}, "lane.add", "xx", 2 * 16),
        ({"kind": "bit-serial"}, "lane.mul", "x0", 2 * 16 * 16),
        ({"kind": "bit-serial"}, "reduce.max", "x", (2 + 6) * 16),
        ({"kind": "none"}, "lane.add", "x0", 100 * (2 + 1 + 1 + 2)),
        ({"kind": "none"}, "activate.exp", "x", 100 * (2 + 8 * 2 + 8 + 1 + 2)),
    ],
)
def test_other_instructions(settings, mnemonic, sources, cycles):
    y, x = np.ones((2, 10, 10), np.int16)
    operands = [x if source == "x" else 0 for source in sources]
    assert run(mnemonic, y, *operands, **settings)[0] == cycles


def test_memory_bandwidth_limits_only_what_needs_more_than_it():
    def cycles(b, mb_s):
        settings = nm.Machine(topology="grid:1", settings={"node.memory_mb_s": mb_s})
        return compute_cycles(settings.run(one_layer(b, 100, 64), timing_only=True))

    assert cycles(2, 3000) == 4 + ceil(4 * (100 * 64 + 2 * 100 + 2 * 64) / 30)
    assert cycles(50, 3000) == cycles(50, 0) == 4 + 50 * 100


def test_the_processor_may_pay_for_each_byte_that_it_sends():
    def python(node):
        yield node.post(0, np.zeros(25, "f"))

    def build(job):
        builder = nm.Builder(job.settings)
        code = builder.code()
        code.post(code.tensor(25), 0)
        return builder.image()

    slow = nm.Machine(topology="grid:1", settings={"node.send_byte_cycles": 3})
    for program in (python, build):
        extra = slow.run(program).nodes.control_ps - machine().run(program).nodes.control_ps
        assert extra == 300 * CYCLE_PS


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_runs_a_model_and_times_it_without_values(kind):
    options = {"params": {"layers": (40, 70, 9), "samples": 6}, "mapping": "tensor"}
    ring = machine("ring:3", kind=kind, converter_bits=8, noise=0.005)
    full, timed = (ring.run("mlp", **options, timing_only=only) for only in (False, True))
    assert timed.nodes.compute_ps.tolist() == full.nodes.compute_ps.tolist()
    assert timed.time_ps == full.time_ps
    expected = machine().run("mlp", **options).outputs["y"]
    error = np.abs(full.outputs["y"] - expected).max() / np.abs(expected).max()
    assert 1e-3 < error < 0.05 if kind == "analog" else error < 1e-5
    assert all(layer.lane_use <= 1 for layer in full.layers)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("memory_mb_s", [0, 70])
def test_the_compiler_estimates_what_the_engine_charges(kind, memory_mb_s):
    model = one_layer(5, 40, 70)
    model.graph.node[0].output[0] = "sums"
    model.graph.node.append(onnx.helper.make_node("Softmax", ["sums"], ["y"]))
    own = {"kind": kind, "fused": False, "packed": False, "write_ns": 0}
    limit = 0 if kind == "analog" else memory_mb_s  # Estimates leave out the first writing.
    one = nm.Machine(topology="grid:1", settings={"coprocessor": own, "node.memory_mb_s": limit})
    estimate_ps = sum(map(Costs(one.settings, 1).whole_ps, import_model(model, {}).primitives))
    assert estimate_ps == one.run(model).nodes.compute_ps[0]


@pytest.mark.parametrize("kind", KINDS)
def test_a_large_product_comes_near_the_peak(kind):
    cycles, macs, _ = run("contract.set", *product(4000, 32, 64, "int8", "int8"), kind=kind)
    assert 0.85 < macs / cycles / unit(kind=kind).peak_macs <= 1


def test_ideal_crossbars_agree_with_the_lanes_on_any_views():
    rng = np.random.default_rng(0)
    for _ in range(150):
        shape, update = np.array(random_shape(rng, 500), int), rng.choice(["set", "add"])
        own = [np.where(rng.random(len(shape)) < 0.6, shape, 1) for _ in range(3)]
        y, x, w = (rng.integers(-9, 9, each).astype(rng.choice(["int8", "f"])) for each in own)
        results = [scattered(rng, y), scattered(rng, y)]
        sources = [repeated(scattered(rng, each), shape) for each in (x, w)]
        for result, settings in zip(results, [{}, {"kind": "analog", "rows": 3}], strict=True):
            run(f"contract.{update}", repeated(result, shape), *sources, **settings)
        np.testing.assert_allclose(*results, atol=1e-3)


def dots(x, *weights):
    """A Python node that returns the result and the cycles of each product."""

    def program(node):
        made = []
        for w in weights:
            start = node.env.now
            made.append(((yield node.coprocessor.dot(x, w)), (node.env.now - start) // CYCLE_PS))
        return made

    return program


def test_converters_round_inputs_and_sums_to_their_levels():
    program = dots([3.0, 1.4], [[1.0, 0.0, 0.5], [0.0, 1.0, 0.25]])
    ((y, _),) = machine(kind="analog", converter_bits=3).run(program).returns[0]
    assert y.tolist() == [3, 1, 2]  # From 3, 1 and 1.75.


def test_noise_has_its_size_and_is_keyed_by_seed_node_and_instruction():
    w = np.eye(1, 5000, dtype="f")  # One sum sets a full scale of 1, and the rest are 0.
    noisy = machine("ring:2", kind="analog", noise=0.02)

    def noise(seed):
        returns = noisy.run(dots([1.0], w, w), seed=seed).returns
        return np.array([y[1:] for node in returns for y, _ in node])

    assert np.array_equal(noise(1), noise(1))
    rows = np.concatenate([noise(1), noise(2)])
    np.testing.assert_allclose(np.cov(rows) / 0.02**2, np.eye(8), atol=0.08)


READING, WRITING = 4 + 10, 8 * 100


def test_a_python_node_pays_for_writing_when_its_weights_are_new():
    w = np.ones((8, 8))
    made = machine(kind="analog").run(dots(np.ones(8), w, w.copy(), 2 * w, w)).returns[0]
    assert [cycles - READING for _, cycles in made] == [WRITING, 0, WRITING, 0]


@pytest.mark.parametrize("timing_only", [False, True])
@pytest.mark.parametrize(
    ("between", "writings"),
    [
        (lambda code, w, other: code.copy(other, 1), 1),
        (lambda code, w, other: code.copy(w[0], 1), 2),
        (lambda code, w, other: code.store(w[0, 0], 1), 2),
        (lambda code, w, other: (code.post(other, 0), code.receive(w, 0)), 2),
    ],
)
def test_machine_code_pays_for_writing_when_its_weights_have_changed(
    between, writings, timing_only
):
    def build(job):
        builder = nm.Builder(job.settings)
        code = builder.code()
        w, other = code.tensor((8, 8), "int8"), code.tensor((8, 8), "int8")
        for turn in range(3):
            with code.layer("products"):
                code.matmul(code.tensor(8), code.tensor(8), w)
            if turn == 0:
                between(code, w, other)
        return builder.image()

    (layer,) = machine(kind="analog").run(build, timing_only=timing_only).layers
    assert layer.compute_ps == (3 * READING + writings * WRITING) * CYCLE_PS
