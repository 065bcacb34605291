"""ONNX models on torus:4x4, compiled and simulated, beside onnxruntime on one thread.

The models are two of the ImageNet graphs in the onnx package, and all in the folder that
`NEUROMACHINE_MODELS` names, which by default is ../shared/models.
"""

import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from harness import FOLDER, REPEATS, best_time, neuromachine, print_table

import neuromachine as nm

IMAGENET = Path(onnx.__file__).parent / "backend/test/data/light"
RESNET = IMAGENET / "light_resnet50.onnx"
MODELS = Path(os.environ.get("NEUROMACHINE_MODELS", FOLDER.parents[1] / "shared/models"))
MACS_A_RUN, MOST_SAMPLES = 2e9, 2000


def main() -> None:
    header = ["Model", "Samples", "Compile", "Simulate", "Event loop", "onnxruntime", "Loop ratio"]
    paths = [*sorted(MODELS.glob("*.onnx")), IMAGENET / "light_squeezenet.onnx", RESNET]
    print_table("Models, in seconds", header, map(_model_row, paths))
    header = ["ResNet-50 on torus:8x8", "Solve time", "Whole command", "Peak memory"]
    print_table("One image, timing-only", header, _resnet_rows())


def peer_session(path: Path) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    return onnxruntime.InferenceSession(path, options)


def _model_row(path: Path) -> list[object]:
    machine = nm.Machine(settings={"host.preloaded": True})
    first = machine.run(path)
    samples = int(np.clip(MACS_A_RUN // first.throughput.macs, 1, MOST_SAMPLES))
    inputs = {name: np.concatenate([rows] * samples) for name, rows in first.inputs.items()}
    compile_s = best_time(lambda: machine.compile(path, inputs))
    image = machine.compile(path, inputs)
    runs = [machine.run(image, inputs).simulator for _ in range(REPEATS)]
    run_s, loop_s = min(run.wall_s for run in runs), min(run.simulate_s for run in runs)

    session = peer_session(path)
    # All rows at once where the model's batch is free, and else one by one.
    batched = not isinstance(session.get_inputs()[0].shape[0], int)
    feeds = [inputs] if batched else [first.inputs] * samples
    peer_s = best_time(lambda: [session.run(None, feed) for feed in feeds])
    seconds = [f"{each:.3g}" for each in (compile_s, run_s, loop_s, peer_s)]
    return [path.stem, samples, *seconds, f"{loop_s / peer_s:.1f}"]


def _resnet_rows() -> Iterator[list[object]]:
    for mapping in ("auto", "tensor"):
        options = ("--topology", "torus:8x8", "--mapping", mapping, "--timing-only")
        result = neuromachine("run", RESNET, *options)
        yield [
            f"`--mapping {mapping}`",
            f"{result['phases']['solve_ps'] / 1e9:.1f} ms",
            f"{result['command_s']:.1f} s",
            f"{result['simulator']['peak_rss_mb']:.0f} MB",
        ]
