"""ONNX models for tests: the shared ones, small ones built on the spot, and their right answers."""

from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper, numpy_helper

SHARED_MODELS = (
    "iris_mlp",
    "go1_policy_mlp",
    "mnist_cnn",
    "resnet8_cifar",
    "kws_dscnn_int8",
    "dtln_lstm",
    "ultraface_slim",
)
IMAGENET_MODELS = (
    "bvlc_alexnet",
    "densenet121",
    "inception_v1",
    "inception_v2",
    "resnet50",
    "shufflenet",
    "squeezenet",
    "vgg19",
    "zfnet512",
)


def shared_model(name):
    """The path of a shared model. The test is skipped where there is none."""
    path = Path(__file__).resolve().parents[3] / "shared" / "models" / f"{name}.onnx"
    if not path.exists():
        pytest.skip(f"{path} is absent")
    return path


def imagenet_model(name):
    """The path of one of the graphs with constant weights that the onnx package ships."""
    return Path(onnx.__file__).parent / "backend/test/data/light" / f"light_{name}.onnx"


def reals(*shape, seed=0):
    """Seeded normal float32 numbers, which differ from shape to shape."""
    return np.asarray(np.random.default_rng([seed, *shape]).normal(size=shape), np.float32)


def declared_inputs(model):
    constants = {tensor.name for tensor in model.graph.initializer}
    return [each for each in model.graph.input if each.name not in constants]


def seeded_inputs(model, samples=1, seed=0):
    """Real inputs with rows for this many samples. Other free dimensions are 1."""
    inputs = {}
    for number, each in enumerate(declared_inputs(model)):
        first, *rest = (dim.dim_value or 1 for dim in each.type.tensor_type.shape.dim)
        inputs[each.name] = reals(first * samples, *rest, seed=seed * 100 + number)
    return inputs


def oracle(model, inputs):
    """The outputs of onnxruntime, unoptimised. A fixed batch is repeated for further rows."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4
    source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else str(model)
    session = onnxruntime.InferenceSession(source, options, ["CPUExecutionProvider"])
    names = [output.name for output in session.get_outputs()]
    samples = max(
        (
            len(inputs[each.name]) // each.shape[0]
            for each in session.get_inputs()
            if each.shape and isinstance(each.shape[0], int) and each.shape[0]
        ),
        default=1,
    )
    return in_samples(
        lambda sample: dict(zip(names, session.run(None, sample), strict=True)), inputs, samples
    )


def in_samples(run, inputs, samples):
    """Split the inputs' rows into samples, run each, and join the rows of their outputs."""
    if samples == 1:
        return run(inputs)
    parts = {name: np.split(array, samples) for name, array in inputs.items()}
    outputs = [run({name: parts[name][number] for name in parts}) for number in range(samples)]
    return {name: np.concatenate([each[name] for each in outputs]) for name in outputs[0]}


def assert_matches(outputs, expected, share=1e-4):
    """The same names, shapes and types; equal integers; reals within a share of their range."""
    assert outputs.keys() == expected.keys()
    for name, right in expected.items():
        if right.dtype.kind == "f":
            finite = right[np.isfinite(right)]
            spread = (np.ptp(finite) or abs(finite[0])) if finite.size else 0
            np.testing.assert_allclose(
                outputs[name], right, rtol=1e-6, atol=share * spread, err_msg=name, strict=True
            )
        else:
            np.testing.assert_array_equal(outputs[name], right, err_msg=name, strict=True)


def node(op_type, inputs, outputs="y", **attributes):
    """A node whose inputs and outputs are names between spaces. `_` leaves one out."""
    inputs, outputs = ([name.strip("_") for name in names.split()] for names in (inputs, outputs))
    return helper.make_node(op_type, inputs, outputs, **attributes)


def build_model(nodes, inputs, constants=None, outputs=None, opset=17, dims=None):
    """A model whose inputs are declared like these arrays, or with other `dims`, by name.

    The outputs default to those of the last node.
    """
    declared = [
        helper.make_tensor_value_info(
            name, helper.np_dtype_to_tensor_dtype(array.dtype), (dims or {}).get(name, array.shape)
        )
        for name, array in inputs.items()
    ]
    names = outputs.split() if outputs else filter(None, nodes[-1].output)
    weights = [numpy_helper.from_array(np.asarray(v), k) for k, v in (constants or {}).items()]
    results = [onnx.ValueInfoProto(name=name) for name in names]
    graph = helper.make_graph(nodes, "test", declared, results, weights)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=10)
