"""Labelled samples for the programs that grow trees and rank features."""

import numpy as np


def xor_clusters(random, count, sigma):
    centres = random.choice([-1, 1], (count, 2))
    x = random.normal(centres, sigma).astype(np.float32)
    return x, (centres[:, 0] != centres[:, 1]).astype(int)


def blobs(random, count, classes, features):
    y = random.integers(classes, size=count)
    return random.normal(random.normal(size=(classes, features))[y]).astype(np.float32), y


# Inputs that both programs refuse, and what they say.
BAD_SAMPLES = [
    ({"x": [[0], [1]], "y": [1, -1]}, r"'y' must be at least 0, but y\[1\] is -1"),
    ({"x": [[0], [1]], "y": [0, 65536]}, r"'y' must be at most 65535, but y\[1\] is 65536"),
    ({"x": [[0], [1]], "y": [0, 0.5]}, "'y' is int32, which cannot hold 0.5"),
    ({"x": [[0], [1]], "y": [0, np.nan]}, r"'y' must be finite, but y\[1\] is nan"),
    ({"x": [[0], [np.nan]], "y": [0, 1]}, r"'x' must be finite, but x\[1, 0\] is nan"),
    ({"x": [[0], [3e38]], "y": [0, 1]}, r"'x' must be at most 1e\+30"),
    ({"x": [[0], [1]], "y": [0, 1, 1]}, r"'y' has shape \(3,\).*'x' has samples = 2"),
    ({"x": [[0], [1]]}, "missing: y"),
]
