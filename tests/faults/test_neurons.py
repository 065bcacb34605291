"""Faults of a network's neurons, against NumPy with the same fault put in by hand."""

import re
from functools import cache
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from support.faulty_networks import MODEL, SAMPLES, by_hand, healthy_layers, with_weights

import neuromachine as nm
from neuromachine.builder.job import seeded_generator
from neuromachine.isa.disassembler import disassemble
from neuromachine.programs.mlp import perceptron

MODELS = Path(__file__).parents[3] / "shared" / "models"
TOLERANCES = {"float32": 2e-5, "int16": 2e-3, "int8": 0.15}
MAPPINGS = ["data", "tensor", "pipeline"]


def machine(faults=(), number_format="float32", **settings):
    settings |= {"coprocessor.format": number_format, "coprocessor.lanes": 4}
    return nm.Machine(settings=settings, faults=faults)


@cache
def compiled(mapping, number_format):
    # Wider samples leave the scales room for what the faults do.
    wider = {} if number_format == "float32" else {"calibrate": np.vstack([SAMPLES, 1.5 * SAMPLES])}
    return machine((), number_format).compile(MODEL, SAMPLES, mapping=mapping, **wider)


def run(faults, mapping="tensor", number_format="float32", **options):
    return machine(faults, number_format).run(compiled(mapping, number_format), SAMPLES, **options)


def replaced():
    layers = healthy_layers()
    layers[0][2, :-1] = np.linspace(-0.4, 0.4, 18)
    layers[2][1] = [1.5, *[0] * 10, -1, 0.5]  # Beyond the range of the neuron's own weights.
    specs = [
        "weights:conv:2=" + ",".join(map(str, layers[0][2, :-1])),
        "weights:3:1=" + ",".join(map(str, layers[2][1])),
    ]
    return specs, {"layers": layers}


def drifted(mean=0.01, variance=0.004, seed=0):
    layers = healthy_layers()
    for place, rows in enumerate(layers):
        generator = seeded_generator(seed, "drift", place, 1)
        rows[:, :-1] += generator.normal(mean, variance**0.5, rows[:, :-1].shape)
        rows[:, -1] += generator.normal(mean, variance**0.5, len(rows))
    return [f"drift:{mean}:{variance}"], {"layers": layers}


CASES = {
    "outputs": (
        ["neuron:rectify:3=1", "neuron:hidden:7=-1", "neuron:2:0", "neuron:last:2=0.5"],
        {"outputs": [(1, 3, 1), (2, 7, -1), (2, 0, 0), (3, 2, 0.5)]},
    ),
    "inputs": (
        ["input:1:4:0=8", "input:1:4:13", "input:2:5:44=9", "input:3:0:6=-4", "input:3:1:2=1"],
        {"inputs": [(1, 4, 0, 8), (1, 4, 13, 0), (2, 5, 44, 9), (3, 0, 6, -4), (3, 1, 2, 1)]},
    ),
    "weights": replaced(),
    "drift": drifted(),
    "together": (
        ["input:2:1:9=2", *drifted()[0], "neuron:1:0=0.5"],
        drifted()[1] | {"inputs": [(2, 1, 9, 2)], "outputs": [(1, 0, 0.5)]},
    ),
}


@pytest.mark.parametrize("number_format", TOLERANCES)
@pytest.mark.parametrize("case", CASES)
def test_faults_do_what_they_do_by_hand_under_every_mapping(case, number_format):
    specs, faults = CASES[case]
    expected, tolerance = by_hand(**faults), TOLERANCES[number_format]
    assert np.abs(expected - by_hand()).max() > 0.45
    outputs = [run(specs, mapping, number_format).outputs["y"] for mapping in MAPPINGS]
    for y in outputs:
        assert np.abs(y - expected).max() < tolerance
    if number_format != "float32":
        assert all(np.array_equal(y, outputs[0]) for y in outputs)


@pytest.mark.parametrize("number_format", TOLERANCES)
def test_faults_reach_every_part_of_a_split_sum(number_format):
    layers, x = (512, 4, 3), np.random.default_rng(0).normal(size=(1, 512)).astype("f")
    w1, b1, w2, b2 = map(
        onnx.numpy_helper.to_array, perceptron(nm.Job(machine().settings), layers).graph.initializer
    )
    faults = ["input:1:2:300=4", "input:1:1:0=-3", "drift:dense1:0.001:0", "neuron:relu1:3=0.25"]
    result = machine(faults, number_format).run(
        "mlp",
        x,
        {"layers": layers},
        "tensor",
        calibrate=None if number_format == "float32" else np.vstack([x, -x, 1.5 * x]),
    )
    assert "partial sums" in result.result["plan"][0]["split"]
    seen = np.repeat(x, 4, axis=0)
    seen[2, 300], seen[1, 0] = 4, -3
    hidden = np.maximum((seen * (w1.T + 0.001)).sum(axis=1) + b1 + 0.001, 0)
    hidden[3] = 0.25
    assert np.abs(result.outputs["y"] - (hidden @ w2 + b2)).max() < TOLERANCES[number_format]


@pytest.mark.parametrize("number_format", ["float32", "int8"])
def test_faults_change_neither_the_mapping_nor_any_time(number_format):
    specs = [*CASES["together"][0], "lane:0:1", "node:3:silent", "bit:0:w1:0:3@1us"]
    healthy, faulty = (machine(each, number_format).run(MODEL, SAMPLES) for each in ((), specs))
    assert not np.array_equal(healthy.outputs["y"], faulty.outputs["y"])
    for key in ("result", "time_ps", "phases", "traffic", "io"):
        assert getattr(healthy, key) == getattr(faulty, key)
    assert np.array_equal(healthy.nodes.compute_ps, faulty.nodes.compute_ps)


@pytest.mark.parametrize(
    ("number_format", "x_shape", "w_shape"),
    [
        pytest.param("int16", (1, 4, 40, 40), (6, 2, 3, 3), id="in strips"),
        pytest.param("int16", (1, 4, 3, 3, 3), (6, 2, 2, 2, 2), id="unrolled in integers"),
        pytest.param("float32", (1, 4, 3, 3, 3), (6, 2, 2, 2, 2), id="unrolled"),
    ],
)
def test_faults_reach_a_grouped_convolution_that_takes_many_instructions(
    number_format, x_shape, w_shape
):
    generator, axes = np.random.default_rng(0), ", ".join("abc"[: len(x_shape) - 2])
    x, w = (generator.uniform(-1, 1, shape).astype("f") for shape in (x_shape, w_shape))
    graph = f"""n (float{list(x_shape)} x) => (float[1, 6, {axes}] y) {{
        s = Conv<group = 2>(x, w) y = Relu(s) }}"""
    sound = nm.Machine(topology="grid:1", settings={"coprocessor.format": number_format})
    image = sound.compile(with_weights(graph, w=w), x)
    assert disassemble(image).count("contract") > 1
    changed = w.copy()
    changed[4].flat[5] = 0
    session = onnxruntime.InferenceSession(with_weights(graph, w=changed).SerializeToString())
    (expected,) = session.run(None, {"x": x})
    expected[:, 1] = 2
    faults = {"faults": ["input:1:4:5", "neuron:1:1=2"], "coprocessor.format": number_format}
    y = nm.Machine(topology="grid:1", settings=faults).run(image, x).outputs["y"]
    assert np.abs(y - expected).max() < TOLERANCES[number_format]


def test_drift_has_its_mean_and_variance_and_follows_the_seed():
    graph = "n (float[1, 100] x) => (float[1, 200] y) { y = MatMul(x, w) }"
    model = with_weights(graph, w=np.ones((100, 200), "f"))

    def errors(seed):
        twice = np.vstack([np.eye(100)] * 2)
        return machine(["drift:0.15:0.04"]).run(model, twice, seed=seed).outputs["y"] - 1

    first = errors(0)
    assert np.array_equal(first[:100], first[100:])
    assert first.mean() == pytest.approx(0.15, abs=0.005)
    assert first.var() == pytest.approx(0.04, rel=0.04)
    assert abs(np.corrcoef(first.ravel(), errors(1).ravel())[0, 1]) < 0.03


def test_weights_come_from_a_file_beside_the_machine_file(tmp_path):
    layers = healthy_layers()
    layers[0][:, :-1] *= -1
    layers[2] = layers[2][::-1]
    np.save(tmp_path / "conv.npy", layers[0][:, :-1].reshape(5, 2, 3, 3))
    np.savetxt(tmp_path / "Last.csv", layers[2], delimiter=",")
    (tmp_path / "m.toml").write_text('faults = ["weights:conv=conv.npy", "weights:3=Last.csv"]')
    y = nm.Machine(tmp_path / "m.toml").run(MODEL, SAMPLES).outputs["y"]
    assert np.abs(y - by_hand(layers)).max() < 2e-5


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Bias,w10,w2\n5,3,2", 2 * 10 + 3 * 100 + 5),
        (",W2,bias,W1\n0,3,5,2", 2 * 10 + 3 * 100 + 5),
        ("threshold;b;a\n5;2;3", 2 * 10 + 3 * 100 + 5),
        ("b,length,width\n5,2,3", 2 * 10 + 3 * 100 + 5),
        ("x1,x0,t\n3,2,5", 2 * 10 + 3 * 100 + 5),
        ("x1,x0\n3,2", 2 * 10 + 3 * 100 + 1),
    ],
)
def test_the_header_of_a_file_of_weights_orders_its_columns(tmp_path, text, expected):
    (path := tmp_path / "w.csv").write_text(text)
    faulty = machine(["weights:1:0=0,0,1", f"weights:1={path}"])
    assert faulty.run("mlp", [[10, 100]], {"layers": "2,1"}).outputs["y"] == expected


def test_a_column_that_is_neither_a_weight_nor_the_bias_is_refused(tmp_path):
    (path := tmp_path / "w.csv").write_text("neuron,w1,w2\n0,2,3")
    with pytest.raises(nm.InputError, match="the column 'neuron' is not named like the weights"):
        machine([f"weights:1={path}"]).run("mlp", params={"layers": "2,1"})


def test_a_threshold_network_refuses_columns_that_are_out_of_order(tmp_path):
    (path := tmp_path / "w.csv").write_text("threshold,w1,w2\n1.5,1,1")
    with pytest.raises(nm.InputError, match="and then the threshold: w1, w2, threshold"):
        machine([]).run("stuck-at", {"layer1": path})


def test_a_file_of_weights_is_never_overwritten(tmp_path):
    np.savez(path := tmp_path / "w.npz", np.ones((4, 12)))
    with pytest.raises(nm.InputError, match="uses that file"):
        run([f"weights:3={path}"], output=path)


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ("g = Sigmoid(s) y = Mul(s, g)", lambda x: 7),
        ("a = Add(s, x) y = Relu(a)", lambda x: 7),
        ("y = Add(s, x)", lambda x: 7 + x),
        ("r = Relu(s) y = Add(r, x)", lambda x: 7 + x),
        ("r = Neg(s) q = ReduceMax(s) z = Sub(q, q) y = Add(r, z)", lambda x: -7),
    ],
)
def test_an_output_is_what_all_of_its_consumers_see(steps, expected):
    graph = f"n (float[1, 3] x) => (float[1, 3] y) {{ s = MatMul(x, w) {steps} }}"
    model, x = with_weights(graph, w=np.eye(3, dtype="f")), np.array([[1, 2, 3]], "f")
    healthy, faulty = (machine(f).run(model, x).outputs["y"][0] for f in ([], ["neuron:1:1=7"]))
    assert faulty.tolist() == [healthy[0], expected(2), healthy[2]]


def test_a_value_beyond_the_format_saturates_and_is_counted():
    healthy, faulty = (run(each, "data", "int8") for each in ([], ["neuron:3:0=1000"]))
    scale = list(faulty.result["fixed_point"]["scales"].values())[-1]
    assert np.allclose(faulty.outputs["y"][:, 0], 127 * scale)
    assert faulty.overflows == healthy.overflows + len(SAMPLES)


def test_recurrent_weights_drift_but_have_no_address():
    generator = np.random.default_rng(0)
    weights = {n: generator.normal(0, 0.4, (1, 12, 3)).astype("f") for n in "wr"}
    graph = "n (float[4, 1, 3] x) => (float[4, 1, 1, 3] y) { y = LSTM<hidden_size = 3>(x, w, r) }"
    x = generator.normal(size=(4, 1, 3)).astype("f")
    shifted = with_weights(graph, **{name: w + np.float32(0.1) for name, w in weights.items()})
    (expected,) = onnxruntime.InferenceSession(shifted.SerializeToString()).run(None, {"x": x})
    y = machine(["drift:0.1:0"]).run(with_weights(graph, **weights), x).outputs["y"]
    assert np.abs(y - expected).max() < 1e-5
    with pytest.raises(nm.InputError, match="there are none to choose from"):
        machine(["neuron:1:0"]).run(with_weights(graph, **weights), x)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("neuron:pool:0", "unknown layer 'pool'; choose from: 1 or conv, 2 or hidden, 3 or last"),
        ("drift:4:0:1", "unknown layer '4'"),
        ("neuron:2:12", "hidden has neurons 0 to 11"),
        ("input:1:0:18=1", "the neurons of conv have inputs 0 to 17"),
        ("weights:3:0=1,2", "has 12 weights and a bias, which may follow them; 2 are given"),
        ("weights:3=absent.npy", "cannot read absent.npy"),
        ("neuron:1:0@5us", "holds from the start, and takes no time"),
        ("drift:0:1@5us", "holds from the start, and takes no time"),
        ("neuron:1:0=nan", "value must be a number"),
        ("drift:0:-1", "variance must be a number from 0"),
        ("neuron:3", "choose from: neuron:LAYER:N[=VALUE]"),
    ],
)
def test_a_fault_that_has_no_place_is_refused(spec, message):
    with pytest.raises(nm.InputError, match=re.escape(message)):
        run([spec])


@pytest.mark.parametrize(
    ("rows", "message"),
    [(np.ones((12, 4)), "a row for each of its 4 neurons"), (np.full((4, 12), np.nan), "NaN")],
)
def test_a_file_that_does_not_fit_is_refused(tmp_path, rows, message):
    np.save(tmp_path / "w.npy", rows)
    with pytest.raises(nm.InputError, match=message):
        run([f"weights:last={tmp_path / 'w.npy'}"])


def test_what_has_no_layers_or_no_values_refuses(tmp_path):
    def generator(node):
        yield node.work(1)

    machine().compile(MODEL, mapping="data", output=tmp_path / "stored.nmx")
    faulty = machine(["neuron:1:0"])
    for program in ("ring", generator):
        with pytest.raises(nm.InputError, match=r"'neuron:1:0': .* no layers .* lane:NODE:LANE"):
            faulty.run(program)
    with pytest.raises(nm.InputError, match="no longer knows its neurons; run the model itself"):
        faulty.run(tmp_path / "stored.nmx")
    with pytest.raises(nm.InputError, match="cannot keep faults of neurons"):
        faulty.compile(MODEL, mapping="data", output=tmp_path / "faulty.nmx")
    with pytest.raises(nm.InputError, match=r"train with -o FILE\.onnx, and give them to `run`"):
        faulty.train(MODEL, SAMPLES, np.zeros(len(SAMPLES), int))
    for spec in ("neuron:1:0", "lane:0:0", "bits:3"):
        with pytest.raises(nm.InputError, match="--timing-only computes no values for the fault"):
            run([spec], timing_only=True)
        with pytest.raises(nm.InputError, match="traffic computes no values for the fault"):
            machine([spec]).traffic()


@pytest.mark.slow
@pytest.mark.skipif(not MODELS.is_dir(), reason="the models are absent")
@pytest.mark.parametrize("mapping", MAPPINGS)
def test_a_residual_network_agrees_with_onnxruntime_on_an_edited_graph(mapping):
    model = onnx.load(MODELS / "resnet8_cifar.onnx")
    x = np.random.default_rng(0).uniform(0, 255, (1, 3, 32, 32)).astype("f")
    y = nm.Machine(faults=["neuron:3:5=4"]).run(model, x, mapping=mapping).outputs.popitem()[1]

    def reference():
        session = onnxruntime.InferenceSession(model.SerializeToString())
        return session.run(None, {"input_1": x})[0]

    healthy = reference()
    place, relu = [each for each in enumerate(model.graph.node) if each[1].op_type == "Relu"][2]
    stuck = {"mask": (np.arange(16) == 5).reshape(16, 1, 1), "four": np.array(4, "f")}
    model.graph.initializer.extend(onnx.numpy_helper.from_array(a, n) for n, a in stuck.items())
    choice = onnx.helper.make_node("Where", ["mask", "four", "sound"], list(relu.output))
    relu.output[0] = "sound"
    model.graph.node.insert(place + 1, choice)
    assert np.abs(y - reference()).max() < 1e-4 < 0.01 < np.abs(y - healthy).max()
