"""Dead lanes, silent nodes and flipped bits, which strike any program."""

import re

import numpy as np
import pytest
from support.commands import run_json
from support.faulty_networks import MODEL, SAMPLES, by_hand, healthy_layers, with_weights
from support.machines import ONE_NODE

import neuromachine as nm
from neuromachine import collectives

X = np.arange(1, 7, dtype="f").reshape(2, 3)
W = np.arange(1, 31, dtype="f").reshape(3, 10)
ROUNDS = 3


def machine(*faults, topology="ring:2", **settings):
    settings = {"coprocessor": {"lanes": 4} | settings, "host.preloaded": True}
    return nm.Machine(topology=topology, settings=settings, faults=faults)


def products(job, *, add: bool = False):
    """Each node makes `X @ W` at about 0, 100 and 200 us, on top of 1000 if it adds."""
    builder = nm.Builder(job.settings)
    code = builder.code()
    x, w = code.constant(X, "x"), code.constant(W, "w")
    y = code.tensor((ROUNDS, 2, 10), name="y")
    code.copy(y, 1000)
    for turn in range(ROUNDS):
        code.matmul(y[turn], x, w, add=add)
        code.emit("sleep", 100_000)
    output = builder.output("y", (job.topology.count, *y.shape))
    code.send(y, nm.HOST)
    for node in range(job.topology.count):
        builder.host.receive(output[node], node)
    return builder.image()


def outputs(*faults, add=False, seed=0, direct=True, **settings):
    run = machine(*faults, **settings).run
    return run(products, params={"add": add}, seed=seed, direct=direct).outputs["y"]


def healthy():
    return np.tile(X @ W, (2, ROUNDS, 1, 1))


@pytest.mark.parametrize("add", [False, True])
def test_a_dead_lane_has_every_neuron_of_its_number_modulo_the_lanes(add):
    expected = healthy()
    expected[1, :, :, [1, 5, 9]] = expected[1, 1:, :, [3, 7]] = 0
    assert np.array_equal(outputs("lane:1:1", "lane:1:3@50us", add=add), expected + 1000 * add)


@pytest.mark.parametrize("neurons", [3, 4, 5, 8, 9])
def test_the_first_lane_has_as_many_neurons_as_the_timing_takes_turns(neurons):
    def product(node):
        return (yield node.coprocessor.dot(X[0], W[:, :neurons]))

    result = machine("lane:0:0", topology="grid:1").run(product)
    turns = (result.time_ps // 10_000 - 4) // len(W)
    assert np.flatnonzero(result.returns[0] == 0).tolist() == [4 * turn for turn in range(turns)]


@pytest.mark.parametrize(
    ("settings", "dead"),
    [({}, [[1], [0, 4]]), ({"kind": "systolic", "columns": 3}, [[1, 4], [1, 4]])],
)
def test_separate_products_share_lanes_but_take_an_array_in_turn(settings, dead):
    def product(node):
        return (yield node.coprocessor.contract("gk,gkn->gn", X, np.stack([W[:, :5]] * 2)))

    y = machine("lane:0:1", **settings).run(product).returns[0]
    assert [np.flatnonzero(row == 0).tolist() for row in y] == dead


def test_a_dead_lane_leaves_a_models_neurons_their_biases():
    layers = healthy_layers()
    for rows in layers:
        rows[2::4, :-1] = 0
    y = machine("lane:0:2", topology="grid:1").run(MODEL, SAMPLES).outputs["y"]
    assert np.abs(y - by_hand(layers)).max() < 2e-5


@pytest.mark.parametrize("others", [[], ["drift:0.01:0"]])
def test_a_dead_lane_sums_a_real_0_where_its_inputs_have_a_zero_point(tmp_path, others):
    rows = healthy_layers()[1].astype("f")
    w, v, drift = rows[:, :-1].T, rows[:, :12], 0.01 * len(others)
    graph = (
        "n (float[1, 45] x) => (float[1, 12] y) { s = MatMul(x, w) r = Relu(s) y = MatMul(r, v) }"
    )
    model = with_weights(graph, w=w, v=v)
    x, alive = SAMPLES.reshape(24, -1)[:, :45], np.arange(12) % 4 != 2
    expected = np.maximum(x @ (w + drift) * alive, 0) @ (v + drift) * alive
    faulty = machine("lane:0:2", *others, topology="grid:1", format="int16")
    if not others:
        faulty.compile(model, x, output=(model := tmp_path / "stored.nmx"))
    result = faulty.run(model, x)
    assert list(result.result["fixed_point"]["zero_points"]) == ["v"]
    assert np.abs(result.outputs["y"] - expected).max() < 2e-3


def test_a_silent_node_gives_zeros_from_its_time_on():
    expected = healthy()
    expected[0, 2:] = expected[1] = 0
    assert np.array_equal(outputs("node:0:silent@150us", "node:1:silent"), expected)


def test_a_silent_node_keeps_the_arithmetic_that_programs_steer_by():
    def counter(node):
        return (yield node.coprocessor.activate("floor", (yield node.coprocessor.add(1.5, 2))))

    assert machine("node:1:silent").run(counter).returns == [3, 3]


def test_a_silent_python_node_gives_zeros():
    def neuron(node):
        return (yield node.coprocessor.activate("sigmoid", (yield node.coprocessor.dot(X, W))))

    sound, silent = machine("node:1:silent").run(neuron).returns
    assert sound.min() > 0.99
    assert not silent.any()


@pytest.mark.parametrize("number_format", ["float32", "int16", "int8"])
def test_a_silent_replica_answers_its_samples_with_zeros(number_format):
    sound, faulty = (
        machine(*faults, format=number_format).run(MODEL, SAMPLES, mapping="data").outputs["y"]
        for faults in ([], ["node:1:silent"])
    )
    is_zero = ~faulty.any(axis=1)
    assert 8 <= is_zero.sum() <= 16
    assert np.array_equal(faulty[~is_zero], sound[~is_zero])


@pytest.mark.parametrize("number_format", ["float32", "int8"])
def test_a_silent_node_zeroes_its_share_of_a_layer(number_format):
    def run(*faults):
        faulty = machine(*faults, format=number_format)
        return faulty.run("mlp", params={"layers": "2,64,64"}, mapping="tensor")

    silent = run("node:1:silent")
    assert {row["split"] for row in silent.result["plan"] if row["macs"]} == {"2 neuron groups"}
    stuck = run(*(f"neuron:{layer}:{neuron}" for layer in (1, 2) for neuron in range(32, 64)))
    assert np.array_equal(silent.outputs["y"], stuck.outputs["y"])


@pytest.mark.parametrize("mapping", ["data", "tensor"])
def test_silent_nodes_learn_nothing_and_report_the_loss_of_a_guess(mapping):
    x, labels = SAMPLES.reshape(24, -1), np.arange(24) % 4
    options = {"params": {"layers": "72,8,4"}, "epochs": 1, "batch": 8, "mapping": mapping}
    silent = machine("node:0:silent", "node:1:silent").train("mlp", x, labels, **options)
    assert silent.result["loss"] == pytest.approx([np.log(4)])
    start = machine().train("mlp", x, labels, rate=1e-30, **options).outputs["dense1.w"]
    assert np.array_equal(silent.outputs["dense1.w"], start)


@pytest.mark.parametrize("direct", [True, False])
def test_a_bit_flips_on_one_node_at_its_time(direct):
    flipped = W.copy()
    flipped.view(np.uint32).flat[12] ^= 1 << 31
    expected = healthy()
    expected[0, 1] = X @ flipped
    expected[1, 0, 0, 4] *= -1
    faults = "bit:0:w:12:31@50us", "bit:0:w:12:31@150us", "bit:1:y:4:31@20us"
    assert np.array_equal(outputs(*faults, direct=direct), expected)


def memory(job):
    builder = nm.Builder(job.settings)
    code, output = builder.code(), builder.output("bytes", (job.topology.count, 2, 50), "int8")
    for row, x in enumerate([code.constant(np.zeros(50, np.int8)), code.tensor(50, "int8")]):
        code.send(x, nm.HOST)
        for node in range(job.topology.count):
            builder.host.receive(output[node, row], node)
    return builder.image()


def ones(*faults, seed=0):
    return np.unpackbits(machine(*faults).run(memory, seed=seed).outputs["bytes"].view("B"), -1)


def test_so_many_seeded_bits_flip_in_loaded_and_working_memory():
    assert ones("bits:1:70").sum(axis=(1, 2)).tolist() == [0, 70]
    assert ones("bits:1600").all()
    anywhere = ones("bits:400")
    assert anywhere.sum() == 400
    assert 70 < anywhere.sum(axis=2).min() <= anywhere.sum(axis=2).max() < 130
    assert np.array_equal(anywhere, ones("bits:400"))
    assert not np.array_equal(anywhere, ones("bits:400", seed=1))


def test_a_flip_reaches_weights_that_have_drifted():
    layers = [rows + 0.01 for rows in healthy_layers()]
    layers[2][0, 0] = 0.01 - healthy_layers()[2][0, 0]
    faulty = machine("drift:0.01:0", "bit:0:w3:0:31", topology="grid:1")
    assert np.abs(faulty.run(MODEL, SAMPLES).outputs["y"] - by_hand(layers)).max() < 2e-5


def test_an_instruction_on_a_faulty_coprocessor_still_traps():
    def divide(job):
        builder = nm.Builder(job.settings)
        code = builder.code()
        y = code.tensor(2, "int32")
        code.matmul(y, code.constant([1]), code.constant([[1, 1]]))
        code.lane("div", y, 1, y)
        collectives.collect(code, builder.output("y", (2,), "int32"), y)
        return builder.image()

    assert ONE_NODE.run(divide).outputs["y"].tolist() == [1, 1]
    with pytest.raises(nm.TrapError, match="divided by zero"):
        machine("lane:0:1").run(divide)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("lane:2:0", "ring:2 has nodes 0 to 1"),
        ("lane:1:4", "a coprocessor has lanes 0 to 3"),
        ("node:2:silent", "ring:2 has nodes 0 to 1"),
        ("bit:0:v:0:0", "unknown tensor of node 0: 'v'; choose from: x, w, y"),
        ("bit:0:w:30:0", "node 0 holds 30 elements of it"),
        ("bit:0:w:0:32", "its elements have bits 0 to 31"),
        ("bits:1:9999", "have only 3,072 bits"),
        ("bits:1000001", "count must be a whole number up to 1,000,000"),
    ],
)
def test_a_part_that_the_machine_lacks_is_refused(spec, message):
    with pytest.raises(nm.InputError, match=re.escape(message)):
        outputs(spec)


def test_python_nodes_have_no_bits_and_plain_processors_no_lanes():
    def idle(node):
        yield node.work(1)

    with pytest.raises(nm.InputError, match="only 0 bits"):
        machine("bits:1").run(idle)
    with pytest.raises(nm.InputError, match="have no lanes"):
        machine("lane:0:0", kind="none")


@pytest.mark.parametrize(
    ("ranks", "number_format"), [(2, "float32"), pytest.param(3, "int8", marks=pytest.mark.slow)]
)
def test_any_number_of_ranks_gives_the_same_result(ranks, number_format):
    faults = ["neuron:1:9=1", "input:2:3:4=1", "drift:0:0.001", "lane:3:2@30us", "bits:40@20us"]
    faults += ["node:1:silent@60us", "bit:2:dense1.w:5:6"]
    arguments = ["run", "mlp", "--param", "layers=300,256,10", "--param", "samples=16"]
    arguments += ["--mapping", "tensor", "--topology", "ring:4", "--set", "host.preloaded=true"]
    arguments += ["--set", f"coprocessor.format={number_format}", *(f"--fault={f}" for f in faults)]
    alone, shared = run_json(*arguments), run_json(*arguments, ranks=ranks)
    assert alone["time_ps"] > 60e6
    assert alone | {"simulator": 0} == shared | {"simulator": 0}
