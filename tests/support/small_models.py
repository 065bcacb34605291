"""A network small enough to check by eye, for tests of the API and the command."""

import numpy as np
import onnx

WEIGHTS = np.array([[1, 0, -1], [0, 2, 0]], np.float32)
SAMPLES = np.array([[3, 1], [0, 1], [-2, 0], [1, 2]], np.float32)
SCORES = np.array([[3, 2, 0], [0, 2, 0], [0, 0, 2], [1, 4, 0]], np.float32)
LABELS = np.array([0, 1, 2, 0])  # The network gets the last one wrong.


def parsed(graph):
    return onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 17]> {graph}')


def classifier(batch=1):
    """`relu(x @ WEIGHTS)`, which turns `SAMPLES` into `SCORES`."""
    model = parsed(f"""
        classifier (float[{batch}, 2] x) => (float[{batch}, 3] scores) {{
            [dense] sums = MatMul(x, weights)
            [rectify] scores = Relu(sums)
        }}""")
    model.graph.initializer.append(onnx.numpy_helper.from_array(WEIGHTS, "weights"))
    return model


def save_classifier(folder):
    """Write `model.onnx`, `x.npy` and `labels.npy`."""
    onnx.save(classifier(), folder / "model.onnx")
    np.save(folder / "x.npy", SAMPLES)
    np.save(folder / "labels.npy", LABELS)
