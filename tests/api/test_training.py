"""`Machine.train` and `neuromachine train`: what they accept, report and write."""

import numpy as np
import onnx
import pytest
from support import plain_training as plain
from support.commands import run_command, run_json
from support.models import build_model, node, oracle, reals
from support.small_models import LABELS, SAMPLES, classifier, parsed, save_classifier

import neuromachine as nm
from neuromachine.api import training

COMMAND = ("train", "model.onnx", "--input", "x.npy", "--labels", "labels.npy")


def train(model=None, x=SAMPLES, labels=LABELS, settings=None, **options):
    machine = nm.Machine(topology="ring:3", settings=settings)
    return machine.train(model or classifier(), x, labels, **{"mapping": "data", **options})


def test_the_trained_file_is_the_model_with_new_weights(tmp_path):
    result = train(output=tmp_path / "trained.onnx", epochs=1, batch=4, rate=0.5)
    trained, model = onnx.load(tmp_path / "trained.onnx"), classifier()
    weights = result.outputs["weights"]
    assert not np.array_equal(weights, plain.weights_of(model)["weights"])
    scores = oracle(trained, {"x": SAMPLES})["scores"]
    np.testing.assert_allclose(scores, np.maximum(SAMPLES @ weights, 0), 1e-6)
    trained.graph.initializer[0].CopyFrom(model.graph.initializer[0])
    assert trained == model


def test_figures():
    result = train(epochs=3, batch=3)
    figures, text = result.result, nm.summary(result)
    assert (len(figures["loss"]), figures["steps"], figures["weights"]) == (3, 6, 6)
    seconds = result.phases.solve_ps / 1e12
    assert figures["connection_updates_per_s"] == pytest.approx(3 * 4 * 6 / seconds)
    assert ", ".join(f"{loss:.4g}" for loss in figures["loss"]) in text
    assert "connection updates a second" in text
    assert "96 B in 4 messages" in text
    assert "(50 more; --json has all)" in " ".join(nm.summary(train(epochs=150)).split())


def test_statistics_and_scalars_are_not_weights():
    nodes = [
        node("Sub", "x centre", "a"),
        node("BatchNormalization", "a scale bias mean variance", "b"),
        node("Mul", "b half", "c"),
        node("Identity", "ones", "also"),
        node("BatchNormalization", "c ones bias mean also", "d"),
    ]
    names = ("centre", "scale", "bias", "mean", "variance", "ones", "unused")
    constants = {name: np.ones(2, np.float32) for name in names} | {"half": np.float32(0.5)}
    model = build_model(nodes, {"x": SAMPLES}, constants, dims={"x": ["rows", 2]})
    result = train(model, labels=SAMPLES, loss="squared", epochs=1, rate=1)
    assert result.outputs.keys() == {"scale", "bias", "(loss)"}
    errors = oracle(model, {"x": SAMPLES})["d"] - SAMPLES
    # The bias serves both layers, and the first passes half of it on.
    np.testing.assert_allclose(1 - result.outputs["bias"], 1.5 * errors.mean(axis=0), 1e-4)


def test_several_inputs_and_a_fixed_batch():
    model = parsed("""two (float[8, 2] a, uint8[8, 2] b) => (float[8, 1] y)
        <float[2, 1] w = {0, 0}> { c = Cast<to=1>(b) d = Add(a, c) y = MatMul(d, w) }""")
    a, b = reals(50, 2), np.arange(100).reshape(50, 2) % 2
    options = {"loss": "squared", "epochs": 30, "rate": 0.2}
    result = train(model, {"a": a, "b": b}, (a + b) @ [2, -1], **options)
    np.testing.assert_allclose(result.outputs["w"], [[2], [-1]], atol=1e-3)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"labels": [0, 1, 3, 0]}, "label number 3 is 3, but the classes are 0 to 2"),
        ({"labels": [0, -1, 2, 0]}, "label number 2 is -1"),
        ({"labels": [0, 1.5, 2, 0]}, "label number 2 is 1.5"),
        ({"labels": [0, 1, np.nan, 0]}, "label number 3 is nan, but labels must be finite"),
        ({"labels": [0, 1, 2]}, "there are 3 labels for 4 samples"),
        ({"labels": [[0, 1, 2, 0, 1]]}, "there are 5 labels for 4 samples"),
        ({"labels": np.eye(4)}, "each label has 4 values, but the model's output has 3"),
        ({"labels": np.ones((4, 3))}, "label number 1 adds up to 3"),
        ({"labels": np.tile([2, -1, 0], (4, 1))}, "label number 1 holds -1"),
        ({"x": [[0, 1], [2, np.nan]]}, r"input 'x' must be finite, but x\[1, 1\] is nan"),
        ({"x": np.zeros((4, 3))}, r"input 'x' has shape \(4, 3\)"),
        ({"x": np.zeros((0, 2))}, "one or more samples"),
        ({"x": {}}, "add --input x=FILE"),
        ({"loss": "hinge"}, "cross-entropy, squared"),
        ({"epochs": 0}, "epochs must be a whole number from 1"),
        ({"epochs": 10**9}, "more than the 10,000,000 samples"),
        ({"batch": 0}, "batch must be"),
        ({"rate": float("nan")}, "rate must be"),
        ({"momentum": 1}, "momentum must be a number from 0 below 1"),
        ({"mapping": "best"}, "pipeline"),
        ({"params": {"layers": "2,3"}}, "parameter"),
        ({"model": "ring"}, "mlp, FILE.onnx"),
        ({"model": "mlp", "params": {"samples": 3}}, "layers"),
        ({"model": "mlp", "params": {"layers": "2,1"}}, "use --loss squared"),
        ({"output": "trained.npz"}, "must end in .onnx"),
        ({"settings": {"coprocessor.format": "int8"}}, "float32 or int16"),
        ({"settings": {"node.memory_kib": 1}}, "--set node.memory_kib="),
        ({"model": parsed("m (float[1, 2] x) => (y) { y = Concat<axis=1>(x, x) }")}, "nothing to"),
        ({"model": parsed("m (float[N, 2] x) => (y) { y = Softmax<axis=0>(x) }")}, "mixes"),
        ({"model": parsed("m (float[1, 2] x) => (y) { y = ArgMax(x) }")}, "output of float32"),
        ({"model": parsed("m (float[1, 2] x) => (y) { y = Det(x) }")}, "cannot run on the machine"),
    ],
)
def test_bad_input(arguments, message):
    with pytest.raises(nm.InputError, match=message):
        train(**arguments)


@pytest.mark.parametrize("number_format", ["float32", "int16"])
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rate": 1, "epochs": 10**5}, "the loss is no longer finite"),
        ({"rate": 1, "epochs": 4}, "the loss rose from"),
        ({"rate": 1e30, "epochs": 1, "x": SAMPLES * 1e6}, "'dense1.w' is no longer finite"),
    ],
)
def test_divergence(options, message, number_format, tmp_path):
    options = options | {"settings": {"coprocessor.format": number_format}, "loss": "squared"}
    with pytest.raises(nm.MachineError, match=f"training diverged: {message}.*smaller --rate"):
        train("mlp", params={"layers": "2,1"}, output=tmp_path / "trained.onnx", **options)
    assert not list(tmp_path.iterdir())


def test_an_interruption_leaves_the_earlier_file(tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    (path := tmp_path / "trained.onnx").write_text("earlier")
    monkeypatch.setattr(training, "with_weights", interrupt)
    with pytest.raises(KeyboardInterrupt):
        train(output=path)
    assert [each.read_text() for each in tmp_path.iterdir()] == ["earlier"]


def test_the_command_exits_with_1_if_training_diverges(tmp_path):
    save_classifier(tmp_path)
    finished = run_command(*COMMAND, "--rate", "1e9", "-o", "trained.onnx", cwd=tmp_path)
    assert (finished.returncode, finished.stdout) == (1, "")
    assert "training diverged" in finished.stderr
    assert not (tmp_path / "trained.onnx").exists()


@pytest.mark.parametrize(
    "options",
    [
        "--mapping data --momentum 0.5",
        pytest.param("--mapping tensor --no-shuffle", marks=pytest.mark.slow),
        pytest.param("--mapping pipeline --set coprocessor.format=int16", marks=pytest.mark.slow),
    ],
)
def test_any_number_of_ranks_gives_the_same_result_and_file(options, tmp_path):
    np.save(tmp_path / "x.npy", reals(70, 40))
    np.save(tmp_path / "labels.npy", np.arange(70) % 5)
    command = ["train", "mlp", *COMMAND[2:], "--param", "layers=40,90,5", *options.split()]
    command += ["--topology", "grid:3x5", "--epochs", "2"]
    alone = run_json(*command, "-o", "1.onnx", cwd=tmp_path)
    shared = run_json(*command, "-o", "2.onnx", cwd=tmp_path, ranks=2)
    assert (alone.pop("simulator")["ranks"], shared.pop("simulator")["ranks"]) == (1, 2)
    assert alone == shared
    assert alone["request"]["shuffle"] == ("--no-shuffle" not in options)
    assert alone["request"]["params"] == {"layers": [40, 90, 5]}
    assert (tmp_path / "1.onnx").read_bytes() == (tmp_path / "2.onnx").read_bytes()
