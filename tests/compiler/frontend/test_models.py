"""Real models."""

import numpy as np
import pytest
from support.lowering import check, evaluated, kinds, lowered, macs
from support.models import (
    IMAGENET_MODELS,
    SHARED_MODELS,
    imagenet_model,
    oracle,
    seeded_inputs,
    shared_model,
)

from neuromachine.compiler.frontend import load_model


@pytest.mark.parametrize("name", SHARED_MODELS)
def test_shared_models_match_onnxruntime(name):
    model = load_model(shared_model(name))
    assert lowered(model).streamed
    check(model, seeded_inputs(model, samples=2))


def test_mnist_has_the_textbook_macs_and_its_own_weights():
    model = load_model(shared_model("mnist_cnn"))
    network = lowered(model)
    assert macs(network) == 786_560
    assert "Copy" not in kinds(network)
    read = (access.tensor for primitive in network.primitives for access in primitive.reads)
    constants = {tensor.name: tensor.shape for tensor in read if tensor.value is not None}
    weights = (each for each in model.graph.initializer if each.data_type == each.FLOAT)
    assert constants == {each.name: tuple(each.dims) for each in weights}


def test_a_quantised_model_keeps_its_weights_in_int8():
    network = lowered(load_model(shared_model("kws_dscnn_int8")))
    pairs = zip(network.primitives, kinds(network), strict=True)
    products = [primitive for primitive, kind in pairs if kind == "Contract"]
    assert [product.arguments[1].tensor.dtype for product in products] == ["int8"] * 10


def test_resnet_50_has_the_textbook_macs():
    assert macs(lowered(load_model(imagenet_model("resnet50")))) == 4_089_184_256


@pytest.mark.slow
@pytest.mark.parametrize("name", IMAGENET_MODELS)
def test_imagenet_graphs_match_onnxruntime(name):
    """Their weights are all alike, so a final Softmax would hide any mistake. It is cut off."""
    model = load_model(imagenet_model(name))
    if model.graph.node[-1].op_type == "Softmax":
        model.graph.node[-1].op_type = "Identity"
        del model.graph.node[-1].attribute[:]
    inputs = seeded_inputs(model)
    expected = oracle(model, inputs)
    for output, value in evaluated(model, inputs).items():
        np.testing.assert_allclose(value, expected[output], rtol=1e-3, strict=True)


@pytest.mark.slow
def test_a_transformer_matches_onnxruntime():
    hub = pytest.importorskip("huggingface_hub")
    model = load_model(hub.hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))
    words = np.random.default_rng(0).integers(0, 30_000, (2, 9))
    mask = (np.arange(9) < [[9], [6]]).astype(np.int64)
    inputs = {"input_ids": words, "attention_mask": mask, "token_type_ids": words % 2}
    assert lowered(model, inputs).streamed
    check(model, inputs)
