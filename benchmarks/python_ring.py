"""The ring workload, on nodes written in Python."""

import numpy as np

import neuromachine as nm


def main(node: nm.Node, *, steps: int = 100):
    message = np.zeros(64, np.float32)
    following, preceding = node.next, node.previous
    for _ in range(steps):
        yield node.post(following, message)
        message = yield node.receive(preceding)
