import json
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support.small_models import LABELS, SAMPLES, SCORES, classifier, parsed, save_classifier

import neuromachine as nm
from neuromachine import builder, simulation


@pytest.fixture
def machine():
    return nm.Machine(topology="torus:2x2")


@pytest.fixture
def folder(tmp_path, monkeypatch):
    save_classifier(tmp_path)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def ring(node):
    x = np.full(256, node.id, np.float32)
    yield node.send((node.id + 1) % node.count, x)
    y = yield node.receive((node.id - 1) % node.count)
    return (yield node.coprocessor.dot(x, y))


def test_the_package_exports_the_api_and_the_builder():
    assert {"Machine", "Node", "View", "HOST", "TrapError", *builder.__all__} <= set(nm.__all__)
    assert "Machine" in dir(nm)
    assert not hasattr(nm, "Machin")


def test_a_generator_function_runs_on_every_node():
    machine = nm.Machine("reference", topology="ring:8", settings={"link.latency_ns": 50})
    result = machine.run(ring)
    assert (result.returns[3], result.traffic.payload_bytes) == (1536, 8192)
    with pytest.raises(nm.DeadlockError):
        nm.Machine(topology="ring:8", settings={"link.channels": "rendezvous"}).run(ring)


def test_python_may_replace_a_node_or_run_beside_it(machine):
    seen = []

    def relay(node):
        yield node.post(node.next, np.zeros(4, np.int8))
        return (yield node.receive(node.previous)).tolist()

    def watch(node):
        yield node.sleep(1)
        seen.append(node.id)

    params = {"steps": 1, "bytes": 4}
    result = machine.run("ring", params=params, nodes={3: relay}, processes={2: watch})
    assert (result.returns, seen) == ([None, None, None, [1, 1, 1, 1]], [2])


def test_a_model_is_run_judged_and_saved(machine, folder):
    result = machine.run("model.onnx", "x.npy", labels="labels.npy", check=True, output="y.npz")
    assert_array_equal(result.inputs["x"], SAMPLES)
    assert_array_equal(np.load("y.npz")["scores"], SCORES)
    figures = [result.result[key] for key in ("accuracy", "correct", "samples", "max_difference")]
    assert figures == [0.75, 3, 4, 0]


def test_check_sees_what_fixed_point_loses():
    machine = nm.Machine(topology="ring:2", settings={"coprocessor.format": "int8"})
    result = machine.run(classifier(), SAMPLES / 3, calibrate=SAMPLES, check=True)
    lost = abs(result.outputs["scores"] - SCORES / 3).max()
    assert 0.001 < result.result["max_difference"] == pytest.approx(lost, abs=1e-6)
    assert "int8, scales from the calibration" in nm.summary(result)


def test_every_form_of_a_program_runs_alike(machine, folder):
    (folder / "x.csv").write_text("a;b\n3;1\n0;1\n-2;0\n1;2,0\n")
    image = machine.compile("model.onnx", SAMPLES, output="model.nmx")
    programs = [
        image,
        "model.nmx",
        folder / "model.onnx",
        classifier(),
        partial(nm.compile_model, classifier()),
    ]
    results = [machine.run(program, {"x": "x.csv"}) for program in programs]
    assert len({result.time_ps for result in results}) == 1
    for result in results:
        assert_array_equal(result.outputs["scores"], SCORES)


def test_an_input_that_determines_shapes_is_bound(machine):
    model = parsed("""g (float[2, 3] x, int64[2] shape) => (float[a, b] y) {
        z = Reshape(x, shape)
        y = Relu(z)
    }""")
    inputs = {"x": np.ones((2, 3)), "shape": [3, 2]}
    result = machine.run(model, inputs, check=True)
    assert (result.outputs["y"].shape, result.result["max_difference"]) == ((3, 2), 0)
    image = machine.compile(model, inputs)
    assert machine.run(image, inputs).outputs["y"].shape == (3, 2)
    with pytest.raises(nm.InputError, match="compiled with other values"):
        machine.run(image, inputs | {"shape": [6, 1]})


def test_the_json_is_enough_to_repeat_a_run():
    machine = nm.Machine(topology="grid:3x1", settings={"coprocessor.lanes": 2})
    first = json.loads(nm.to_json(machine.run("mlp", params={"layers": "6,5,2"}, seed=7)))
    request = first["request"]
    again = nm.Machine(settings=first["machine"]).run(
        **{name: value for name, value in request.items() if name != "command"}, seed=first["seed"]
    )
    assert json.loads(nm.to_json(again)) | {"simulator": None} == first | {"simulator": None}


def test_replay_takes_rows(machine):
    # 104 bytes on the wire take 104 ns, and the link adds 100.
    result = machine.replay([(0.5, 0, 1, 100), (7, 2, 2, 100)])
    assert result.delivered_ps.tolist() == [204_500, 7000]


@pytest.mark.parametrize(
    ("program", "options", "message"),
    [
        ("rng", {}, r"unknown program 'rng'; choose from: .*ring.*FILE\.onnx"),
        ("absent.onnx", {}, "cannot read absent.onnx"),
        (3, {}, "a program is a name"),
        ("ring", {"seed": -1}, "seed must be a whole number from 0"),
        ("ring", {"mapping": "data"}, "--mapping applies to .* not to ring"),
        ("ring", {"check": True}, "--check applies to ONNX models"),
        ("ring", {"output": "y.npz"}, "--output applies to programs with outputs"),
        ("ring", {"labels": LABELS}, "--labels applies to programs with outputs"),
        (ring, {"inputs": SAMPLES}, "--input applies to"),
        (ring, {"mapping": "data"}, "--mapping applies to"),
        ("model.onnx", {"mapping": "best"}, "unknown mapping 'best'; choose from: auto"),
        ("model.onnx", {"params": {"a": 1}}, "unknown parameter 'a'"),
        ("model.onnx", {"calibrate": SAMPLES}, "--calibrate is for fixed point"),
        ("model.onnx", {"timing_only": True, "output": "y.npz"}, "no values for --output"),
        ("model.onnx", {"timing_only": True, "check": True}, "no values for --check"),
        ("model.onnx", {"timing_only": True, "labels": LABELS}, "no values for --labels"),
        ("model.onnx", {"output": "absent/y.npz"}, "cannot write absent/y.npz"),
        ("model.onnx", {"inputs": SAMPLES, "labels": LABELS[:2]}, "2 labels for 4 samples"),
    ],
)
def test_bad_requests_cost_no_simulation(machine, folder, monkeypatch, program, options, message):
    monkeypatch.delattr(simulation, "simulate")
    with pytest.raises(nm.InputError, match=message):
        machine.run(program, **options)


def test_an_image_cannot_be_mapped_or_calibrated_again():
    machine = nm.Machine(topology="ring:2", settings={"coprocessor.format": "int16"})
    image = machine.compile(classifier())
    with pytest.raises(nm.InputError, match="--mapping applies"):
        machine.run(image, mapping="data")
    with pytest.raises(nm.InputError, match="--calibrate applies"):
        machine.run(image, calibrate=SAMPLES)
