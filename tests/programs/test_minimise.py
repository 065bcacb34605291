"""The program `minimise`, against answers known in closed form and against SciPy."""

import numpy as np
import onnx
import pytest
import scipy.optimize
from support.commands import run_command
from support.models import oracle, reals
from support.small_models import parsed

import neuromachine as nm

ROSENBROCK = """(float[2] x) => (float[1] y) <float one = {1}, float hundred = {100}> {
    a, b = Split(x) aa = Mul(a, a) c = Sub(b, aa) cc = Mul(c, c) valley = Mul(cc, hundred)
    d = Sub(one, a) dd = Mul(d, d) y = Add(valley, dd) }"""


@pytest.fixture
def minimise(tmp_path):
    def run(graph, start, weights=None, topology="grid:3x2", **params):
        model, weights = parsed(f"f {graph}"), weights or {}
        model.graph.initializer.extend(map(onnx.numpy_helper.from_array, weights.values(), weights))
        onnx.save(model, tmp_path / "f.onnx")
        params = {"model": str(tmp_path / "f.onnx"), **params}
        return nm.Machine(topology=topology).run("minimise", {"start": start}, params)

    return run


def test_the_example_has_the_same_root_on_any_machine():
    machines = [nm.Machine(topology=each) for each in ("grid:1", "grid:3x5", "hypercube:5")]
    machines.append(nm.Machine(settings={"link.channels": "rendezvous"}))
    first, *others = (machine.run("minimise", params={"n": 7}) for machine in machines)
    assert first.result["largest_output"] <= 1e-4
    assert all(np.array_equal(first.outputs["x"], each.outputs["x"]) for each in others)
    assert others[-1].phases.solve_ps < first.phases.solve_ps / 2


@pytest.mark.parametrize("start", [(-1.2, 1), (3, -4), (0, 0), (-30, 50)])
def test_rosenbrock(minimise, start):
    np.testing.assert_allclose(minimise(ROSENBROCK, start).outputs["x"], [1, 1], atol=1e-3)


@pytest.mark.parametrize("seed", range(3))
def test_equations_agree_with_scipy(minimise, seed, tmp_path):
    graph = """(float[N, 11] x) => (float[N, 11] y) {
        s = MatMul(x, a) t = Tanh(x) left = Add(s, t) y = Sub(left, b) }"""
    a, b = reals(11, 11, seed=seed) / 2 + 3 * np.eye(11, dtype="f4"), reals(11, seed=seed)
    result = minimise(graph, np.zeros(11), {"a": a, "b": b})
    root = scipy.optimize.fsolve(lambda x: x @ a + np.tanh(x) - b, np.zeros(11))
    np.testing.assert_allclose(result.outputs["x"], root, atol=3e-4)
    y = oracle(tmp_path / "f.onnx", {"x": result.outputs["x"][None]})["y"]
    np.testing.assert_allclose(result.outputs["y"], y[0], atol=1e-6)


def test_a_minimum_whose_value_is_too_large_for_float32_to_show_the_last_steps(minimise):
    graph = """(float[20] x) => (float y) <float offset = {1000}> {
        s = MatMul(x, a) r = Sub(s, b) rr = Mul(r, r) t = ReduceSum<keepdims=0>(rr)
        y = Add(t, offset) }"""
    a, b = reals(20, 30), reals(30)
    x = minimise(graph, np.zeros(20), {"a": a, "b": b}).outputs["x"]
    np.testing.assert_allclose(x, np.linalg.lstsq(a.T, b, rcond=None)[0], atol=1e-4)


def test_one_equation_and_steps_that_leave_its_domain(minimise):
    graph = "(float[1] x) => (float[1] y) <float c = {5}> { l = Log(x) y = Add(l, c) }"
    assert minimise(graph, [2.0], goal="root").outputs["x"] == pytest.approx(np.exp(-5), 1e-3)


@pytest.mark.parametrize(
    ("nodes", "params", "message"),
    [
        ("e = Mul(x, x) y = Exp(e)", {"goal": "root"}, "no step leads down, but the output"),
        ("y = Neg(x)", {}, "no convergence|not finite"),
        ("e = Mul(x, x) y = Mul(e, e)", {"steps": 2}, "no convergence in 2 steps"),
        ("e = Neg(x) y = Sqrt(e)", {}, "not finite"),
        ("e = Neg(x) y = Log(e)", {}, "not finite"),
    ],
)
def test_it_fails_rather_than_give_a_wrong_answer(minimise, nodes, params, message):
    with pytest.raises(nm.MachineError, match=message):
        minimise(f"(float[1] x) => (float[1] y) {{ {nodes} }}", [2.3], **params)


@pytest.mark.parametrize(
    ("graph", "start", "params", "message"),
    [
        (ROSENBROCK, [1, 2, 3], {}, r"shape \(3,\)"),
        (ROSENBROCK, [[1, 2], [3, 4]], {}, r"shape \(2, 2\)"),
        (ROSENBROCK, [1, np.nan], {}, "must be finite"),
        ("(float[2] x) => (y) { y = Exp(x) }", [1, 2], {"goal": "minimum"}, "one output value"),
        ("(float[2] x) => (y) { y = Floor(x) }", [1, 2], {}, "no gradient"),
        ("(float[2] x, float[2] z) => (y) { y = Add(x, z) }", [1, 2], {}, "one input, not 2"),
    ],
)
def test_bad_input(minimise, graph, start, params, message):
    with pytest.raises(nm.InputError, match=message):
        minimise(graph, start, **params)


def test_a_start_needs_its_model():
    with pytest.raises(nm.InputError, match="give both"):
        nm.Machine().run("minimise", {"start": [1, 2]})


def test_the_command_exits_with_1_and_writes_nothing(tmp_path):
    finished = run_command("run", "minimise", "--param", "steps=1", "-o", "x.npz", cwd=tmp_path)
    assert (finished.returncode, list(tmp_path.iterdir())) == (1, [])
    assert "no convergence" in finished.stderr
