"""Models with their values, under each mapping, beside NumPy and onnxruntime on one thread."""

import sys
from collections.abc import Iterator
from functools import partial

import numpy as np
from harness import BUILD, FOLDER, REPEATS, best_time, neuromachine, print_table, run_json
from models import MODELS, RESNET, peer_session
from threadpoolctl import threadpool_info, threadpool_limits

import neuromachine as nm

Row = list[object]

MAPPINGS = ("auto", "tensor", "pipeline")
WIDTH, LAYERS, SAMPLES, IMAGES = 1024, 2, 4096, 5000
MLP_TARGETS = {"float32": 2, "int16": 4, "int8": 4}
ONNX_TARGET = 5


def main() -> None:
    header = ["Work", "Peer", "Peer's seconds", *MAPPINGS, "Target"]
    # A BLAS that is held to older instructions slows NumPy, which would flatter the ratios.
    kernels = ", ".join(each.get("architecture", each["prefix"]) for each in threadpool_info())
    with threadpool_limits(1):
        print_table(f"Times the peer's seconds, by mapping (BLAS: {kernels})", header, _rows())


def _rows() -> Iterator[Row]:
    yield from _mlp_rows()
    yield _resnet_row()
    if (MODELS / "mnist_cnn.onnx").exists():
        yield _mnist_row()


def _row(work: str, peer: str, peer_s: float, seconds: list[float], target: int) -> Row:
    return [work, peer, f"{peer_s:.3f}", *(f"{each / peer_s:.1f}" for each in seconds), target]


def _loop_s(machine: nm.Machine, image: nm.Image) -> float:
    return min(machine.run(image).simulator.simulate_s for _ in range(REPEATS))


def _mlp_rows() -> Iterator[Row]:
    random = np.random.default_rng(0)
    x = random.standard_normal((SAMPLES, WIDTH), np.float32)
    w1, w2 = random.standard_normal((LAYERS, WIDTH, WIDTH), np.float32)
    b1, b2 = random.standard_normal((LAYERS, WIDTH), np.float32)
    params = {"layers": (WIDTH,) * (LAYERS + 1), "samples": SAMPLES}
    for number_format, target in MLP_TARGETS.items():
        peer_s = best_time(lambda: np.maximum(x @ w1 + b1, 0) @ w2 + b2)
        machine = nm.Machine(settings={"host.preloaded": True, "coprocessor.format": number_format})
        images = (machine.compile("mlp", params=params, mapping=each) for each in MAPPINGS)
        seconds = [_loop_s(machine, image) for image in images]
        yield _row(f"`mlp` in {number_format}, event loop", "NumPy", peer_s, seconds, target)


def _resnet_row() -> Row:
    machine = nm.Machine(topology="torus:8x8", settings={"host.preloaded": True})
    images = [machine.compile(RESNET, mapping=each) for each in MAPPINGS]
    seconds = [_loop_s(machine, image) for image in images]
    peer_s = best_time(partial(peer_session(RESNET).run, None, machine.run(images[0]).inputs))
    return _row("ResNet-50, event loop", "onnxruntime", peer_s, seconds, ONNX_TARGET)


def _mnist_row() -> Row:
    model, images = MODELS / "mnist_cnn.onnx", BUILD / "images.npy"
    BUILD.mkdir(parents=True, exist_ok=True)
    np.save(images, np.random.default_rng(0).random((IMAGES, 1, 28, 28), np.float32))
    script = FOLDER / "onnxruntime_by_image.py"
    peer_s = best_time(partial(run_json, sys.executable, script, model, images))
    command = partial(neuromachine, "run", model, "--input", images, "--mapping")
    seconds = [best_time(partial(command, each)) for each in MAPPINGS]
    return _row("mnist_cnn, whole command", "onnxruntime", peer_s, seconds, ONNX_TARGET)
