"""Files, inputs, outputs, constants, and the models that are refused."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto
from support.lowering import check, kinds, lowered, refusal, single
from support.models import build_model, node, reals

from neuromachine.builder.job import UNNAMED
from neuromachine.compiler.frontend import load_model
from neuromachine.errors import InputError

X = {"x": reals(2, 6)}


def parsed(text, opsets='"": 17'):
    return onnx.parser.parse_model(f"<ir_version: 8, opset_import: [{opsets}]> {text}")


@pytest.fixture
def external(tmp_path):
    """The path of a model whose weights are in a file beside it."""
    path, model = tmp_path / "model.onnx", single("MatMul", X, {"w": reals(6, 3)})
    onnx.save(model, path, save_as_external_data=True, location="weights", size_threshold=0)
    return path


def test_external_data(external):
    check(load_model(external), X, {"y": X["x"] @ reals(6, 3)})


def test_missing_external_data_is_named(external):
    external.with_name("weights").unlink()
    with pytest.raises(InputError, match="weights"):
        load_model(external)


def test_external_data_that_was_not_loaded(external):
    assert "cannot read the model's weights" in refusal(
        onnx.load(external, load_external_data=False)
    )


@pytest.mark.parametrize("content", [None, b"", b"not a model at all"])
def test_a_bad_file(tmp_path, content):
    path = tmp_path / "bad.onnx"
    if content is not None:
        path.write_bytes(content)
    with pytest.raises(InputError, match=r"cannot read .*bad\.onnx"):
        load_model(path)


@pytest.mark.parametrize(
    ("dims", "given", "shape"),
    [
        (["batch", "length", 3], (5, 4, 3), (1, 4, 3)),
        (["batch", "length", 3], (4, 3), (1, 4, 3)),
        (["batch", "length", 3], None, (1, 1, 3)),
        ([1, None, 3], (4, 3), (1, 4, 3)),
        ([-1, 2, 3], (2, 3), (1, 2, 3)),
        ([-1, 2, 3], (5, 6), (1, 2, 3)),
        (None, (4, 3), (4, 3)),
    ],
)
def test_free_dimensions_come_from_the_input(dims, given, shape):
    model = build_model([node("Relu", "x")], X, dims={"x": dims})
    assert lowered(model, given and {UNNAMED: reals(*given)}).inputs["x"].shape == shape


@pytest.mark.parametrize(
    ("dims", "inputs", "message"),
    [
        (["batch", "length", 3], {"x": reals(3)}, "has shape (3,), but needs (batch, length, 3)"),
        (None, {}, "does not say what shape 'x' has"),
        ([2, 6], {"z": reals(2, 6)}, "unknown input 'z'; choose from: x"),
        ([1, 1, "height", "width"], {}, "Free dimensions are 1, since no array was given for: x"),
    ],
)
def test_inputs_that_cannot_be_bound(dims, inputs, message):
    model = build_model([node("Conv", "x w")], X, {"w": reals(1, 1, 3, 3)}, dims={"x": dims})
    assert message in refusal(model, inputs)


def test_inputs_that_determine_shapes_are_bound_and_the_rest_run():
    inputs = {**X, "half": np.array([3, 1]), "low": np.array(-0.5, np.float32)}
    nodes = [
        node("Mul", "half factors", "shape"),
        node("Reshape", "x shape", "r", name="fold"),
        node("Clip", "r low"),
    ]
    model = build_model(nodes, inputs, {"factors": [1, 4]})
    network = lowered(model, inputs)
    assert (list(network.inputs), network.notes) == (["x", "low"], {"bound_inputs": ["half"]})
    assert "fold (Reshape): input 'half' determines a shape" in refusal(model)
    check(model, inputs, {"y": X["x"].reshape(3, 4).clip(-0.5)})


def test_data_is_never_bound_to_find_a_shape():
    nodes = [node("ArgMax", "x", "shape", axis=1, keepdims=0), node("Reshape", "x shape")]
    assert "is computed from the values of 'x'" in refusal(build_model(nodes, X), X)


def test_every_output_has_a_tensor_of_its_own():
    nodes = [
        node("Relu", "x", "a"),
        node("Identity", "a", "b"),
        node("Identity", "x", "same"),
        node("Slice", "x zero zero", "empty"),
        node("ReduceMax", "x", "scalar", keepdims=0),
        node("Exp", "x", "unused"),
    ]
    model = build_model(nodes, X, {"zero": [0], "c": reals(3)}, "a b same c empty scalar")
    assert kinds(lowered(model)) == ["Map", "Reduce", "Copy", "Copy", "Copy", "Copy"]
    x = X["x"]
    outputs = {"a": x.clip(0), "b": x.clip(0), "same": x, "c": reals(3), "empty": x[:0]}
    check(model, X, outputs | {"scalar": np.asarray(x.max())})


def test_layers_take_the_names_of_nodes_or_of_their_outputs():
    model = build_model([node("Relu", "x", "h", name="first"), node("Tanh", "h", "out")], X)
    assert [primitive.layer for primitive in lowered(model).primitives] == ["first", "out"]


def test_types_that_the_machine_holds_in_others():
    inputs = {"x": np.uint8([0, 200]), "limit": np.uint8([100, 100])}
    network = lowered(single("Less", inputs))
    assert network.shown_as == {"x": "uint8", "limit": "uint8", "y": "bool"}
    assert (network.inputs["x"].dtype, network.outputs["y"].dtype) == ("int16", "int8")


def test_constants_may_use_any_operator_and_type():
    nodes = [
        node("Sin", "w", "s"),
        node("Cast", "s", "c", to=TensorProto.FLOAT),
        node("Mul", "x c"),
    ]
    model = build_model(nodes, X, {"w": np.arange(6.0)})
    assert kinds(lowered(model)) == ["Map"]
    check(model, X)


def test_local_functions_and_branches_on_shapes():
    model = parsed(
        """
        main (float[2, 6] x) => (float[2, 6] y) {
            size = Size(x)
            limit = Constant<value = int64 {10}>()
            large = Greater(size, limit)
            y = If(large) <
                then_branch = yes () => (float[2, 6] a) { a = own.Twice(x) },
                else_branch = no () => (float[2, 6] b) { b = Sin(x) }
            >
        }
        <domain: "own", opset_import: ["": 17]> Twice (v) => (w) { w = Add(v, v) }
        """,
        '"": 17, "own": 1',
    )
    check(model, X, {"y": 2 * X["x"]})


def test_opsets_before_7_are_converted():
    text = (
        "old (float[2, 6] x, float[2] b) => (float[2, 6] y) { y = Add<broadcast=1, axis=0>(x, b) }"
    )
    inputs = {**X, "b": reals(2)}
    check(parsed(text, '"": 6'), inputs, {"y": X["x"] + reals(2)[:, None]})


def test_an_opset_from_the_future():
    assert "the model has opset 999" in refusal(single("Relu", X, opset=999))


def test_every_obstacle_is_listed_by_its_node():
    nodes = [
        node("Sin", "x", "a", name="wave"),
        node("Relu", "a", "b", name="fine"),
        node("Pad", "b pads", "c", name="border", mode="mirror"),
        node("Cast", "x", "d", name="halve", to=TensorProto.FLOAT16),
        node("Custom", "x", "e", name="private", domain="com.example"),
        node("Cos", "e", "f", name="after"),
        node("MatMul", "x x", "g", name="misfit"),
        node("Dropout", "x _ training", "h", name="noise"),
        node("Gather", "x far", "i", name="beyond"),
        node("Neg", "nowhere", "j", name="orphan"),
        node("RandomNormal", "", "k", name="dice", shape=[2]),
    ]
    constants = {"pads": [1, 1, 1, 1], "training": True, "far": [2]}
    model = build_model(nodes, {**X, "wide": np.zeros(2)}, constants, "c lost")
    first, *lines = refusal(model).splitlines()
    obstacles = dict(line.strip().split(": ", 1) for line in lines)
    assert first == "the model cannot run on the machine:"
    assert "Incompatible dimensions" in obstacles.pop("misfit (MatMul)")
    assert obstacles == {
        "input 'wide'": "the machine has no type for float64",
        "wave (Sin)": "the machine has no such operator",
        "border (Pad)": "mode is 'mirror'; choose from: constant, edge, reflect, wrap",
        "halve (Cast)": "the machine has no type for float16",
        "private (Custom)": "the machine has no operators of the domain 'com.example'",
        "after (Cos)": "the machine has no such operator",
        "noise (Dropout)": "in training mode it is random; export the model for inference",
        "beyond (Gather)": "an index is outside an axis of 2",
        "orphan (Neg)": "nothing before it produces 'nowhere'",
        "dice (RandomNormal)": "the machine has no such operator",
        "output 'lost'": "nothing produces it",
    }
